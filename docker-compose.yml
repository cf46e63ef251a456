# The orchestrator and the competition's three services, on PostgreSQL, Apache Kafka and Redis:
#
#   export SAGAMILL_OPERATOR_TOKEN=$(openssl rand -hex 16)
#   docker compose up --build --wait
#
# For one machine: the database password is fixed, and ports are published on loopback only.
name: sagamill

x-health: &health
  interval: 5s
  timeout: 10s
  retries: 24

x-healthy: &healthy
  condition: service_healthy

x-stores: &stores
  postgres: *healthy
  kafka: *healthy

x-application: &application
  build: .
  restart: unless-stopped
  depends_on: *stores

x-brokers: &brokers
  SAGAMILL_KAFKA_BROKERS: kafka:19092

services:
  sagamill:
    <<: *application
    command: sagamill serve
    environment:
      <<: *brokers
      SAGAMILL_DATABASE_URL: postgres://sagamill:sagamill@postgres/sagamill
      SAGAMILL_LISTEN: 0.0.0.0:8080
      SAGAMILL_TOKEN: operate:${SAGAMILL_OPERATOR_TOKEN:?set it to a secret of at least 16 characters}
    ports: ["127.0.0.1:8080:8080"]
    healthcheck:
      <<: *health
      test: curl -fsS http://127.0.0.1:8080/readyz

  competition:
    <<: *application
    command: competition serve competition --listen 0.0.0.0:8081
    environment:
      <<: *brokers
      SAGAMILL_DATABASE_URL: postgres://sagamill:sagamill@postgres/competition
    ports: ["127.0.0.1:8081:8081"]
    healthcheck:
      <<: *health
      test: curl -fsS http://127.0.0.1:8081/healthz

  asset:
    <<: *application
    command: competition serve asset --listen 0.0.0.0:8082
    environment:
      <<: *brokers
      SAGAMILL_DATABASE_URL: postgres://sagamill:sagamill@postgres/asset
    ports: ["127.0.0.1:8082:8082"]
    healthcheck:
      <<: *health
      test: curl -fsS http://127.0.0.1:8082/healthz

  ranking:
    <<: *application
    command: competition serve ranking --listen 0.0.0.0:8083
    environment:
      <<: *brokers
      SAGAMILL_DATABASE_URL: postgres://sagamill:sagamill@postgres/ranking
      SAGAMILL_REDIS_URL: redis://redis:6379
    depends_on:
      <<: *stores
      redis: *healthy
    ports: ["127.0.0.1:8083:8083"]
    healthcheck:
      <<: *health
      test: curl -fsS http://127.0.0.1:8083/healthz

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: sagamill
      POSTGRES_PASSWORD: sagamill
      POSTGRES_DB: sagamill
    configs:
      - source: databases
        target: /docker-entrypoint-initdb.d/databases.sql
    volumes: ["postgres:/var/lib/postgresql/data"]
    ports: ["127.0.0.1:5432:5432"]
    healthcheck:
      <<: *health
      # Over TCP, because the Unix socket already answers while the databases are being created.
      test: pg_isready --host 127.0.0.1 --username sagamill

  kafka:
    image: apache/kafka:4.1.1
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      # Containers and the host reach the broker by different names, so each has a listener.
      KAFKA_LISTENERS: INTERNAL://:19092,HOST://:9092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: INTERNAL://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INTERNAL:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    volumes: ["kafka:/var/lib/kafka/data"]
    ports: ["127.0.0.1:9092:9092"]
    healthcheck:
      <<: *health
      # Each check starts a JVM.
      interval: 15s
      test: /opt/kafka/bin/kafka-cluster.sh cluster-id --bootstrap-server 127.0.0.1:9092

  redis:
    image: redis:7
    restart: unless-stopped
    # No snapshots: the board is rebuilt from SQL.
    command: ["redis-server", "--save", ""]
    ports: ["127.0.0.1:6379:6379"]
    healthcheck:
      <<: *health
      test: redis-cli ping

configs:
  databases:
    content: |
      CREATE DATABASE competition;
      CREATE DATABASE asset;
      CREATE DATABASE ranking;

volumes:
  postgres:
  kafka:
