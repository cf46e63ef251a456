//! The data that templates read.

use std::fmt;
use std::sync::{Arc, OnceLock};

use cel::common::value::Val;
use chrono::{DateTime, Utc};
use indexmap::IndexMap;
use serde_json::Value;
use serde_json::value::RawValue;
use uuid::Uuid;

use super::expression;
use crate::message::Json;

/// JSON that is parsed at most once, and only if an expression looks inside. Cheap to clone.
#[derive(Clone)]
pub struct Document(Arc<Forms>);

struct Forms {
    json: Json,
    value: OnceLock<Value>,
    cel: OnceLock<Box<dyn Val>>,
}

/// What a template is rendered from.
#[derive(Debug, Default, Clone, Copy)]
pub struct Scope<'a> {
    pub input: Option<&'a Document>,
    /// Replies by step index. A step past the end, or `None`, is absent.
    pub steps: &'a [Option<Document>],
    pub run: Option<RunFacts<'a>>,
    /// The index and item of a `for_each`.
    pub item: Option<(usize, &'a Value)>,
    /// The command's data, for a stand-in.
    pub data: Option<&'a Document>,
}

/// What expressions know as `run`.
#[derive(Debug, Clone, Copy)]
pub struct RunFacts<'a> {
    pub id: Uuid,
    pub key: &'a str,
    pub started_at: DateTime<Utc>,
    pub reason: Option<&'a Value>,
}

impl Document {
    pub fn new(json: Json) -> Self {
        Self(Arc::new(Forms { json, value: OnceLock::new(), cel: OnceLock::new() }))
    }

    pub fn json(&self) -> &Json {
        &self.0.json
    }

    pub fn value(&self) -> &Value {
        self.0.value.get_or_init(|| to_value(self.json().as_str()))
    }

    pub(super) fn cel(&self) -> Box<dyn Val> {
        self.0.cel.get_or_init(|| expression::to_cel(self.value())).clone()
    }
}

impl fmt::Debug for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.json().fmt(f)
    }
}

/// serde_json takes an object whose first key is one of its private markers for a number or for
/// raw JSON. Text that could spell such a key is taken apart a level at a time instead.
fn to_value(json: &str) -> Value {
    let may_hold_marker = json.contains("$serde_json::")
        || json.split("\\u00").skip(1).any(|rest| rest.starts_with(['2', '3', '4', '5', '6', '7']));
    if !may_hold_marker && let Ok(value) = serde_json::from_str(json) {
        return value;
    }
    let value = match json.as_bytes().first() {
        Some(b'{') => serde_json::from_str::<IndexMap<String, &RawValue>>(json)
            .map(|it| it.into_iter().map(|(key, raw)| (key, to_value(raw.get()))).collect()),
        Some(b'[') => serde_json::from_str::<Vec<&RawValue>>(json)
            .map(|it| it.into_iter().map(|raw| to_value(raw.get())).collect()),
        _ => serde_json::from_str(json),
    };
    // What is left to fail is half a surrogate pair, which `Json::parse` lets no payload hold.
    value.unwrap_or_default()
}
