use crate::outbox::Delivery;
use crate::settings::Pair;
use crate::telemetry::TraceSettings;

/// How the orchestrator works.
#[derive(Clone, clap::Args)]
pub struct EngineSettings {
    /// How events reach Kafka.
    #[arg(long, env = "SAGAMILL_KAFKA_DELIVERY", value_enum, default_value_t)]
    pub kafka_delivery: Delivery,
    /// This node's name in its consumer groups: unique, and kept across restarts
    /// [default: host name and listen address]
    #[arg(long, env = "SAGAMILL_NODE_ID", value_name = "NAME")]
    pub node_id: Option<String>,
    /// How long final runs and idle keys are kept, such as 30d or 12h.
    #[arg(long, env = "SAGAMILL_RETENTION", default_value = "30d", value_name = "DURATION")]
    #[arg(value_parser = humantime::parse_duration)]
    pub retention: std::time::Duration,
    /// Send a participant's commands over HTTP, as POST URL/TYPE.
    #[arg(
        long,
        env = "SAGAMILL_PARTICIPANT_URL",
        hide_env_values = true,
        value_name = "PARTICIPANT=URL"
    )]
    #[arg(value_delimiter = '\n', value_parser = Pair)]
    pub participant_url: Vec<(String, String)>,
    /// A header for an HTTP participant, such as "payment=Authorization: Bearer ...".
    #[arg(
        long,
        env = "SAGAMILL_PARTICIPANT_HEADER",
        hide_env_values = true,
        value_name = "PARTICIPANT=NAME: VALUE"
    )]
    #[arg(value_delimiter = '\n', value_parser = Pair)]
    pub participant_header: Vec<(String, String)>,
    /// The statuses by which an HTTP participant rejects, such as payment=402,422 [default: 422]
    #[arg(long, env = "SAGAMILL_PARTICIPANT_REJECTS", value_name = "PARTICIPANT=STATUSES")]
    #[arg(value_delimiter = '\n', value_parser = Pair)]
    pub participant_rejects: Vec<(String, String)>,
    /// The most requests that one HTTP participant gets at once from this node.
    #[arg(long, env = "SAGAMILL_PARTICIPANT_CONCURRENCY", default_value_t = 256, value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=10_000))]
    pub participant_concurrency: u32,
    #[command(flatten)]
    pub traces: TraceSettings,
}
