use serde::{Deserialize, Serialize};

#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
    schemars::JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Status {
    /// Another run holds its key.
    #[default]
    Queued,
    Running,
    Compensating,
    /// It needs an answer that has not come, or an operator.
    Stuck,
    Completed,
    Compensated,
    Abandoned,
}

impl Status {
    pub(crate) fn is_final(self) -> bool {
        matches!(self, Self::Completed | Self::Compensated | Self::Abandoned)
    }
}

#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    schemars::JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum StepStatus {
    #[default]
    Pending,
    Skipped,
    Running,
    Succeeded,
    Rejected,
    /// Its action may or may not have taken effect.
    Unknown,
    Compensating,
    Compensated,
    /// An operator settled it by hand.
    Resolved,
}

/// Why a run is undone or stuck.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub(crate) struct Reason {
    pub(crate) kind: ReasonKind,
    pub(crate) step: Option<String>,
    pub(crate) code: String,
    pub(crate) message: String,
}

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::IntoStaticStr,
    schemars::JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum ReasonKind {
    Rejected,
    Timeout,
    Error,
    Cancelled,
    Deadline,
    Expression,
    Limit,
    Undeliverable,
}
