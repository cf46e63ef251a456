package shop.stock.saga;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.LinkedHashMap;
import java.util.Map;
import java.util.concurrent.CompletionException;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.header.Header;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.kafka.KafkaException;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.stereotype.Component;
import shop.stock.saga.CommandInbox.Answer;
import tools.jackson.databind.json.JsonMapper;

/** Commits, then replies, and only then returns, which lets Spring commit the offset. */
@Component
class CommandListener {
  private static final Logger log = LoggerFactory.getLogger(CommandListener.class);

  private final CommandInbox inbox;
  private final KafkaTemplate<byte[], byte[]> kafka;
  private final JdbcClient jdbc;
  private final JsonMapper json;
  private final ParticipantConfiguration participant;

  CommandListener(
      CommandInbox inbox,
      KafkaTemplate<byte[], byte[]> kafka,
      JdbcClient jdbc,
      JsonMapper json,
      ParticipantConfiguration participant) {
    this.inbox = inbox;
    this.kafka = kafka;
    this.jdbc = jdbc;
    this.json = json;
    this.participant = participant;
  }

  @KafkaListener(topics = "#{@participant.topic()}", groupId = "#{@participant.group()}")
  void receive(ConsumerRecord<byte[], byte[]> record) {
    Map<String, String> headers = headersOf(record);
    Command command;
    try {
      command = Command.read(headers, record.value());
    } catch (IllegalArgumentException unreadable) {
      park(record, headers, unreadable.getMessage());
      return;
    }
    inbox.answer(command).ifPresent(answer -> reply(record, command, answer));
  }

  private void reply(ConsumerRecord<byte[], byte[]> record, Command command, Answer answer) {
    var reply = new ProducerRecord<>(command.replyTo(), record.key(), bytes(answer.reply()));
    reply.headers().add("ce_sagarun", bytes(command.run()));
    reply.headers().add("ce_causationid", bytes(command.id()));
    reply.headers().add("ce_sagaoutcome", bytes(answer.outcome()));
    record.headers().headers("traceparent").forEach(reply.headers()::add);
    try {
      kafka.send(reply).join();
    } catch (KafkaException | CompletionException error) {
      // The inbox has the answer, and gives it when the command is sent again.
      log.warn("Kafka did not take a reply", error);
    }
  }

  private void park(
      ConsumerRecord<byte[], byte[]> record, Map<String, String> headers, String cause) {
    jdbc.sql("SELECT sagamill_park(?, 'command', ?, ?, ?, ?, ?)")
        .params(participant.name(), record.topic(), record.key())
        .params(json.writeValueAsString(headers), record.value(), cause)
        .query()
        .singleRow();
    log.warn("Parked the record at {}-{}@{}", record.topic(), record.partition(), record.offset());
  }

  private static Map<String, String> headersOf(ConsumerRecord<?, ?> record) {
    Map<String, String> headers = new LinkedHashMap<>();
    for (Header header : record.headers()) {
      String value = header.value() == null ? "" : new String(header.value(), UTF_8);
      // PostgreSQL refuses NUL in text.
      headers.put(header.key(), value.replace('\0', '\ufffd'));
    }
    return headers;
  }

  private static byte[] bytes(String text) {
    return text.getBytes(UTF_8);
  }
}
