use super::{Headers, Json, JsonError, Sequence, TraceParent, header};
use crate::limits;

/// Leaves room for arithmetic on a sequence.
const HIGHEST_SEQUENCE: i64 = 1_000_000_000_000_000_000;

/// A message as a broker carries it, before anything is known to be well formed.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Record {
    /// The name that saga files use, without a namespace.
    pub topic: String,
    pub key: Vec<u8>,
    pub headers: Headers,
    pub value: Vec<u8>,
}

/// Why a record is not the message it should be.
#[derive(Debug, thiserror::Error)]
pub enum Unreadable {
    #[error("the header {0} is missing")]
    Missing(&'static str),
    #[error("the header {name} should be {expected}, not {found:?}")]
    Header { name: &'static str, expected: &'static str, found: String },
    #[error("the record's value is refused: {0}")]
    Value(#[from] JsonError),
}

impl Record {
    pub(crate) fn bytes(&self) -> usize {
        self.key.len() + self.headers.bytes() + self.value.len()
    }

    /// A header that names something, and so may end up in an index.
    pub(super) fn name(&self, name: &'static str) -> Result<&str, Unreadable> {
        self.parsed(name, "1 to 512 bytes of text", |value| limits::is_name(value).then_some(value))
    }

    pub(super) fn parsed<'a, T>(
        &'a self,
        name: &'static str,
        expected: &'static str,
        parse: impl FnOnce(&'a str) -> Option<T>,
    ) -> Result<T, Unreadable> {
        let value = self.headers.get(name).ok_or(Unreadable::Missing(name))?;
        parse(value).ok_or_else(|| Unreadable::Header {
            name,
            expected,
            found: limits::shorten(value),
        })
    }

    pub(super) fn sequence(&self) -> Result<Sequence, Unreadable> {
        self.parsed(header::SEQUENCE, "a whole number from 1", |value| {
            value.parse().ok().filter(|number| (1..HIGHEST_SEQUENCE).contains(number)).map(Sequence)
        })
    }

    pub(super) fn data(&self) -> Result<Json, JsonError> {
        Json::parse_or_empty(&self.value)
    }

    pub(super) fn trace(&self) -> Option<TraceParent> {
        self.headers.get(header::TRACE_PARENT).and_then(TraceParent::parse)
    }
}
