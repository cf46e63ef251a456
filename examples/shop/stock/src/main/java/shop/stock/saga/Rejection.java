package shop.stock.saga;

/** A business no. None of the handler's writes are kept. */
public class Rejection extends RuntimeException {
  final String code;

  public Rejection(String code, String message) {
    super(message);
    this.code = code;
  }
}
