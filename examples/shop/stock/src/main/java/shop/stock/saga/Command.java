package shop.stock.saga;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Map;

/** A command as Sagamill sends it. {@code data} is JSON text. */
public record Command(
    String id,
    String type,
    String run,
    String step,
    long sequence,
    String phase,
    boolean giveUp,
    String replyTo,
    String data) {

  /** Throws {@link IllegalArgumentException} if the record is not a command. */
  static Command read(Map<String, String> headers, byte[] value) {
    long sequence = Long.parseLong(required(headers, "ce_sequence"));
    String phase = required(headers, "ce_sagaphase");
    if (sequence < 1) {
      throw new IllegalArgumentException("the header ce_sequence should be 1 or more");
    }
    if (!phase.equals("action") && !phase.equals("compensation")) {
      throw new IllegalArgumentException("the header ce_sagaphase should be action or compensation");
    }
    return new Command(
        required(headers, "ce_id"),
        required(headers, "ce_type"),
        required(headers, "ce_sagarun"),
        required(headers, "ce_sagastep"),
        sequence,
        phase,
        "true".equals(headers.get("ce_sagagiveup")),
        required(headers, "ce_sagareplyto"),
        value == null || value.length == 0 ? "{}" : new String(value, UTF_8));
  }

  private static String required(Map<String, String> headers, String name) {
    String value = headers.get(name);
    if (value == null || value.isEmpty()) {
      throw new IllegalArgumentException("the header " + name + " is missing");
    }
    return value;
  }
}
