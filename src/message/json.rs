use std::fmt;
use std::sync::{Arc, LazyLock};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::limits::{self, Exceeded};

/// JSON kept as the text it came in, so that numbers keep their digits. Cheap to clone.
#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Json(Arc<RawValue>);

#[derive(Debug, thiserror::Error)]
pub enum JsonError {
    #[error("not valid JSON: {0}")]
    Syntax(#[from] serde_json::Error),
    #[error(transparent)]
    Limit(#[from] Exceeded),
}

impl Json {
    /// Reads a payload from outside, within the limits on size and depth.
    pub fn parse(bytes: &[u8]) -> Result<Self, JsonError> {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        check_limits(bytes)?;
        // Raw text is not checked for lone surrogates, which no later reader could decode.
        if [br"\ud", br"\uD"].iter().any(|half| memchr::memmem::find(bytes, *half).is_some()) {
            serde_json::from_slice::<serde_json::Value>(bytes)?;
        }
        Ok(Self(serde_json::from_slice::<Box<RawValue>>(bytes)?.into()))
    }

    /// Like [`Json::parse`], where no payload at all reads as `{}`.
    pub fn parse_or_empty(bytes: &[u8]) -> Result<Self, JsonError> {
        if bytes.trim_ascii().is_empty() { Ok(Self::empty()) } else { Self::parse(bytes) }
    }

    /// Reads text that Sagamill stored itself, whatever its size.
    pub fn from_stored(text: String) -> Result<Self, serde_json::Error> {
        Ok(Self(RawValue::from_string(text)?.into()))
    }

    pub fn encode(value: &(impl Serialize + ?Sized)) -> Result<Self, serde_json::Error> {
        Ok(Self(serde_json::value::to_raw_value(value)?.into()))
    }

    pub fn decode<T: DeserializeOwned>(&self) -> Result<T, serde_json::Error> {
        serde_json::from_str(self.as_str())
    }

    /// `{}`, which stands for an empty payload.
    pub fn empty() -> Self {
        static EMPTY: LazyLock<Json> =
            LazyLock::new(|| Json::from_stored("{}".into()).expect("{} is JSON"));
        EMPTY.clone()
    }

    pub fn as_str(&self) -> &str {
        self.0.get()
    }

    /// Whether this may be sent as a payload.
    pub fn check_limits(&self) -> Result<(), Exceeded> {
        check_limits(self.as_str().as_bytes())
    }
}

fn check_limits(bytes: &[u8]) -> Result<(), Exceeded> {
    if bytes.len() > limits::PAYLOAD_BYTES {
        return Err(Exceeded::Payload(bytes.len()));
    }
    let (mut depth, mut rest) = (0_usize, bytes);
    while let [byte, after @ ..] = rest {
        rest = after;
        match byte {
            b'"' => rest = past_string(rest),
            b'[' | b'{' if depth == limits::JSON_DEPTH => return Err(Exceeded::Depth),
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    Ok(())
}

/// What follows the closing quote.
fn past_string(mut rest: &[u8]) -> &[u8] {
    while let Some(at) = memchr::memchr2(b'"', b'\\', rest) {
        if rest[at] == b'"' {
            return &rest[at + 1..];
        }
        rest = rest.get(at + 2..).unwrap_or_default();
    }
    &[]
}

impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl Eq for Json {}

impl fmt::Debug for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
