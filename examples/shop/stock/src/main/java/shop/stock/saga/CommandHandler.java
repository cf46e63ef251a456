package shop.stock.saga;

/** The business side of a participant. It runs in the inbox's transaction. */
public interface CommandHandler {
  /**
   * Returns the reply's data, or throws {@link Rejection}. Any other exception is an error, and the
   * command will come again.
   *
   * @param actionReply in a compensation, the JSON that its action replied
   */
  Object handle(Command command, String actionReply);
}
