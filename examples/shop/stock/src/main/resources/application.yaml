# The database comes from SPRING_DATASOURCE_URL, _USERNAME and _PASSWORD.
server:
  address: 127.0.0.1
  port: 8081
spring:
  application.name: stock
  main.banner-mode: "off"
  mvc.problemdetails.enabled: true
  jackson.property-naming-strategy: SNAKE_CASE
  kafka:
    bootstrap-servers: ${SAGAMILL_KAFKA_BROKERS:127.0.0.1:9092}
    consumer:
      auto-offset-reset: earliest
      isolation-level: read_committed
      key-deserializer: org.apache.kafka.common.serialization.ByteArrayDeserializer
      value-deserializer: org.apache.kafka.common.serialization.ByteArrayDeserializer
    producer:
      key-serializer: org.apache.kafka.common.serialization.ByteArraySerializer
      value-serializer: org.apache.kafka.common.serialization.ByteArraySerializer
      properties:
        linger.ms: 0
        max.block.ms: 10000
logging.level.org.apache.kafka: warn
