use clap::{ArgAction, Args, Command, FromArgMatches};
use rdkafka::ClientConfig;
use rdkafka::config::RDKafkaLogLevel;

/// How to reach Kafka, and what things are called there.
#[derive(Clone, Args)]
pub struct KafkaSettings {
    /// Bootstrap servers, separated by commas.
    #[arg(long, env = "SAGAMILL_KAFKA_BROKERS", default_value = "127.0.0.1:9092")]
    #[arg(value_name = "HOST:PORT")]
    pub kafka_brokers: String,
    /// A librdkafka property, such as security.protocol=SASL_SSL. Repeat it, or give one a line.
    #[arg(long, env = "SAGAMILL_KAFKA_OPTION", hide_env_values = true, value_name = "NAME=VALUE")]
    #[arg(value_delimiter = '\n', value_parser = crate::settings::Pair)]
    pub kafka_option: Vec<(String, String)>,
    /// Put NAME. before every topic, group and transactional id.
    #[arg(long, env = "SAGAMILL_NAMESPACE", value_name = "NAME", value_parser = legal_name)]
    pub namespace: Option<String>,
    /// Use an existing topic in place of NAME, such as stock.commands=inventory-in.
    #[arg(long, env = "SAGAMILL_TOPIC", value_name = "NAME=EXISTING")]
    #[arg(value_delimiter = '\n', value_parser = crate::settings::Pair)]
    pub topic: Vec<(String, String)>,
    /// Whether to create topics that are missing.
    #[arg(long, env = "SAGAMILL_CREATE_TOPICS", default_value_t = true, action = ArgAction::Set)]
    pub create_topics: bool,
    /// Partitions of each topic that is created.
    #[arg(long, env = "SAGAMILL_PARTITIONS", default_value_t = 4, value_name = "N")]
    #[arg(value_parser = clap::value_parser!(i32).range(1..=1024))]
    pub partitions: i32,
}

pub(crate) fn legal_name(name: &str) -> Result<String, &'static str> {
    crate::message::is_topic_name(name)
        .then(|| name.into())
        .ok_or("Kafka allows only ASCII letters, digits, '.', '_' and '-' here")
}

impl KafkaSettings {
    /// These brokers, and the default of everything else.
    pub fn new(brokers: impl Into<String>) -> Self {
        Self { kafka_brokers: brokers.into(), ..crate::settings::defaults() }
    }

    /// Reads the `SAGAMILL_*` variables.
    pub fn from_env() -> Result<Self, clap::Error> {
        Self::from_arg_matches(&Self::augment_args(Command::new("")).try_get_matches_from([""])?)
    }

    /// The broker's name for a topic.
    pub fn topic_name(&self, topic: &str) -> String {
        match self.topic.iter().find(|(name, _)| name == topic) {
            Some((_, existing)) => existing.clone(),
            None => self.in_namespace(topic),
        }
    }

    /// The broker's name for a group or a transactional id.
    pub fn in_namespace(&self, name: &str) -> String {
        match &self.namespace {
            Some(namespace) => format!("{namespace}.{name}"),
            None => name.into(),
        }
    }

    /// `tuning` gives way to the user's options. `required` does not: safety rests on it.
    pub fn client_config(
        &self,
        tuning: &[(&str, &str)],
        required: &[(&str, &str)],
    ) -> ClientConfig {
        let common = [
            ("bootstrap.servers", self.kafka_brokers.as_str()),
            ("client.id", "sagamill"),
            ("socket.nagle.disable", "true"),
            ("reconnect.backoff.max.ms", "1000"),
            ("enable.metrics.push", "false"),
        ];
        let options = self.kafka_option.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let mut config = blank_config();
        // Every client would report the same broker as being away. One producer speaks for all.
        config.set_log_level(RDKafkaLogLevel::Critical);
        for (name, value) in common
            .into_iter()
            .chain(tuning.iter().copied())
            .chain(options)
            .chain(required.iter().copied())
        {
            config.set(name, value);
        }
        config
    }
}

/// Every client starts from this. Left to librdkafka, OpenSSL would free itself at exit, under
/// threads that are still closing their clients.
pub(super) fn blank_config() -> ClientConfig {
    openssl_sys::init();
    ClientConfig::new()
}
