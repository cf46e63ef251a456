use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Json, JsonError, Record, Unreadable, header};
use crate::limits::{self, Exceeded};

/// What a participant says of a command.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Outcome {
    Succeeded(Json),
    /// A business no. The command had no effect.
    Rejected(Failure),
    /// Something broke, and the command may be sent again.
    Error(Failure),
}

/// The body of a rejection or an error.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
pub struct Failure {
    pub code: String,
    pub message: String,
}

impl Failure {
    pub fn new(code: &str, message: impl AsRef<str>) -> Self {
        Self { code: limits::shorten(code), message: limits::shorten(message.as_ref()) }
    }

    /// A rejection counts whatever its body looks like, so this cannot fail.
    pub fn read(body: &[u8], default_code: &str) -> Self {
        let fields: Value = serde_json::from_slice(body).unwrap_or_default();
        let field = |name: &str| match &fields[name] {
            Value::Null => None,
            Value::String(text) => Some(text.clone()),
            other => Some(other.to_string()),
        };
        let message = field("message").unwrap_or_else(|| String::from_utf8_lossy(body).into());
        Self::new(field("code").as_deref().unwrap_or(default_code), message)
    }
}

impl Outcome {
    /// The value of `ce_sagaoutcome`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Succeeded(_) => "succeeded",
            Self::Rejected(_) => "rejected",
            Self::Error(_) => "error",
        }
    }

    pub fn body(&self) -> String {
        match self {
            Self::Succeeded(data) => data.as_str().into(),
            Self::Rejected(failure) | Self::Error(failure) => {
                serde_json::to_string(failure).expect("strings always serialise")
            }
        }
    }
}

/// A reply as the orchestrator receives it.
#[derive(Debug, Clone)]
pub struct Reply {
    pub run: String,
    /// The id of the command that it answers.
    pub command: String,
    /// An error here is a success whose data is past a limit: the action did take effect.
    pub outcome: Result<Outcome, Exceeded>,
}

impl Reply {
    pub fn read(record: &Record) -> Result<Self, Unreadable> {
        let (run, command) = (record.name(header::RUN)?, record.name(header::CAUSATION_ID)?);
        let name = record.parsed(header::OUTCOME, "succeeded, rejected or error", |name| {
            ["succeeded", "rejected", "error"].contains(&name).then_some(name)
        })?;
        let outcome = match name {
            "rejected" => Ok(Outcome::Rejected(Failure::read(&record.value, name))),
            "error" => Ok(Outcome::Error(Failure::read(&record.value, name))),
            _ => match record.data() {
                Ok(data) => Ok(Outcome::Succeeded(data)),
                Err(JsonError::Limit(limit)) => Err(limit),
                Err(syntax) => return Err(syntax.into()),
            },
        };
        Ok(Self { run: run.into(), command: command.into(), outcome })
    }
}
