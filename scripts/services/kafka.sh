# shellcheck shell=bash disable=SC2154 # with-services sets services_dir, credentials.sh sets tls_*
# One Apache Kafka node in KRaft mode, run from its Maven artifacts.

kafka_install() {
  local pom=$services_dir/kafka-pom.xml cache=${XDG_CACHE_HOME:-$HOME/.cache}/sagamill download
  java_is_recent || install_packages default-jre-headless
  if ! java_is_recent; then
    echo 'Kafka needs Java 17 or later as the first java on the PATH.' >&2
    return 1
  fi

  kafka_jars=$cache/kafka-$(sha256sum "$pom" | cut -c 1-12)
  [[ ! -d $kafka_jars ]] || return 0
  need_command mvn maven
  echo "Fetching Apache Kafka into $kafka_jars" >&2
  mkdir -p "$cache"
  # Renamed once complete, so an interrupted or concurrent download is never taken for the cache.
  download=$(mktemp -d "$kafka_jars.XXXXXX")
  if mvn --batch-mode --quiet --file "$pom" dependency:copy-dependencies -DoutputDirectory="$download" </dev/null >&2; then
    mv -T "$download" "$kafka_jars" 2>/dev/null || true
  fi
  rm -rf "$download"
  [[ -d $kafka_jars ]]
}

java_is_recent() {
  [[ $(java -version 2>&1) =~ version\ \"([0-9]+) ]] && ((BASH_REMATCH[1] >= 17))
}

kafka_start() {
  local port sasl_port controller_port
  claim_ports port sasl_port controller_port
  export SAGAMILL_KAFKA_BROKERS=127.0.0.1:$port
  export SAGAMILL_TEST_SASL_BROKERS=127.0.0.1:$sasl_port
  export SAGAMILL_TEST_SASL_USER=sagamill
  SAGAMILL_TEST_SASL_PASSWORD=$(random_password)
  export SAGAMILL_TEST_SASL_PASSWORD
  # An orderly shutdown takes seconds to save data that is about to be removed.
  start_service kafka KILL 'Kafka Server started' kafka_serve "127.0.0.1:$controller_port"
}

kafka_serve() {
  local java=(
    java -cp "$kafka_jars/*" -XX:-UsePerfData -Djava.io.tmpdir="$PWD" -Djava.net.preferIPv4Stack=true
    -Dorg.slf4j.simpleLogger.defaultLogLevel=warn
  )
  cat "$tls_key" "$tls_certificate" >keystore.pem
  kafka_properties "$1" >server.properties

  "${java[@]}" -XX:TieredStopAtLevel=1 -XX:+UseSerialGC kafka.tools.StorageTool format \
    --config server.properties --cluster-id c2FnYW1pbGwtY2x1c3Rlcg \
    --add-scram "SCRAM-SHA-512=[name=$SAGAMILL_TEST_SASL_USER,password=$SAGAMILL_TEST_SASL_PASSWORD]"
  # The parallel collector has no background threads to compete for shared cores.
  # KafkaRaftServer logs the line that says the broker is ready.
  exec "${java[@]}" -Xms1g -Xmx1g -XX:+UseParallelGC -XX:+ExitOnOutOfMemoryError \
    -Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info kafka.Kafka server.properties
}

kafka_properties() {
  local controller=$1 listeners=PLAINTEXT://$SAGAMILL_KAFKA_BROKERS,SASL_SSL://$SAGAMILL_TEST_SASL_BROKERS
  cat <<PROPERTIES
node.id=1
process.roles=broker,controller
controller.quorum.voters=1@$controller
controller.listener.names=CONTROLLER
listeners=$listeners,CONTROLLER://$controller
advertised.listeners=$listeners
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT
log.dirs=$PWD/data

auto.create.topics.enable=false
group.initial.rebalance.delay.ms=0
offsets.topic.num.partitions=4
offsets.topic.replication.factor=1
transaction.state.log.num.partitions=4
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1

sasl.enabled.mechanisms=SCRAM-SHA-512
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
ssl.keystore.type=PEM
ssl.keystore.location=$PWD/keystore.pem
PROPERTIES
}
