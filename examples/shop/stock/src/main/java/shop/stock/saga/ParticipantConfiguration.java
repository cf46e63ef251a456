package shop.stock.saga;

import org.apache.kafka.clients.admin.NewTopic;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.kafka.config.TopicBuilder;
import org.springframework.kafka.listener.DefaultErrorHandler;
import org.springframework.util.backoff.FixedBackOff;

/** The participant's names in Kafka, and how it consumes. */
@Configuration(value = "participant", proxyBeanMethods = false)
public class ParticipantConfiguration {
  private final String name;
  private final String namespace;

  ParticipantConfiguration(
      @Value("${spring.application.name}") String name,
      @Value("${sagamill.namespace:}") String namespace) {
    this.name = name;
    this.namespace = namespace;
  }

  String name() {
    return name;
  }

  public String group() {
    return namespace.isEmpty() ? name : namespace + "." + name;
  }

  public String topic() {
    return group() + ".commands";
  }

  @Bean
  NewTopic commands(@Value("${sagamill.partitions:4}") int partitions) {
    return TopicBuilder.name(topic()).partitions(partitions).build();
  }

  /** Spring's default skips a record after ten tries, which would lose it in an outage. */
  @Bean
  DefaultErrorHandler neverSkip() {
    return new DefaultErrorHandler(new FixedBackOff(1000, FixedBackOff.UNLIMITED_ATTEMPTS));
  }
}
