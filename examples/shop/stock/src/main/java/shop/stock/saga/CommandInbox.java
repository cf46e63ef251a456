package shop.stock.saga;

import java.util.Optional;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;
import org.springframework.transaction.TransactionStatus;
import org.springframework.transaction.support.TransactionTemplate;
import tools.jackson.databind.json.JsonMapper;

/** Makes each command take effect once. The rules themselves are Sagamill's SQL functions. */
@Component
class CommandInbox {
  record Answer(String outcome, String reply) {}

  record Admission(String ruling, String outcome, String reply, String actionReply) {}

  record Failure(String code, String message) {}

  private static final Logger log = LoggerFactory.getLogger(CommandInbox.class);

  private final JdbcClient jdbc;
  private final TransactionTemplate transactions;
  private final JsonMapper json;
  private final CommandHandler handler;

  CommandInbox(
      JdbcClient jdbc, TransactionTemplate transactions, JsonMapper json, CommandHandler handler) {
    this.jdbc = jdbc;
    this.transactions = transactions;
    this.json = json;
    this.handler = handler;
  }

  /** Returns once the answer is committed. Empty if a later command overtook this one. */
  Optional<Answer> answer(Command command) {
    try {
      return transactions.execute(transaction -> decide(command, transaction));
    } catch (RuntimeException error) {
      log.warn("A command ended in an error", error);
      return Optional.of(failure("error", "error", error));
    }
  }

  private Optional<Answer> decide(Command command, TransactionStatus transaction) {
    Admission admission =
        jdbc.sql(
                "SELECT * FROM sagamill_command_admit(:run, :step, :sequence, :phase, :giveUp,"
                    + " reply_to => :replyTo)")
            .paramSource(command)
            .query(Admission.class)
            .single();
    return switch (admission.ruling()) {
      case "drop" -> Optional.empty();
      case "reply" -> Optional.of(new Answer(admission.outcome(), admission.reply()));
      default -> Optional.of(run(command, admission.actionReply(), transaction));
    };
  }

  private Answer run(Command command, String actionReply, TransactionStatus transaction) {
    Object beforeHandler = transaction.createSavepoint();
    Answer answer;
    try {
      Object reply = handler.handle(command, actionReply);
      answer = new Answer("succeeded", json.writeValueAsString(reply));
    } catch (Rejection rejection) {
      transaction.rollbackToSavepoint(beforeHandler);
      answer = failure("rejected", rejection.code, rejection);
    }
    jdbc.sql("SELECT sagamill_command_record(?, ?, ?, ?, ?, ?)")
        .params(command.run(), command.step(), command.sequence(), command.phase())
        .params(answer.outcome(), answer.reply())
        .query()
        .singleRow();
    return answer;
  }

  private Answer failure(String outcome, String code, RuntimeException cause) {
    return new Answer(outcome, json.writeValueAsString(new Failure(code, cause.getMessage())));
  }
}
