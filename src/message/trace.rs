use std::fmt;

use uuid::Uuid;

/// A W3C `traceparent`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TraceParent {
    pub trace: u128,
    pub span: u64,
    pub flags: u8,
}

impl TraceParent {
    /// A malformed header is ignored, as the standard asks.
    pub fn parse(header: &str) -> Option<Self> {
        let mut fields = header.trim().split('-');
        let mut hex = |digits: usize| {
            let field = fields.next().filter(|field| field.len() == digits)?;
            let lower_hex = field.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
            u128::from_str_radix(field, 16).ok().filter(|_| lower_hex)
        };
        let (version, trace, span, flags) = (hex(2)?, hex(32)?, hex(16)?, hex(2)?);
        (version != 0xff && trace != 0 && span != 0).then_some(Self {
            trace,
            span: span as u64,
            flags: flags as u8,
        })
    }

    /// The trace of a run that nobody traced into: its trace id is the run's id.
    pub fn rooted_at(run: Uuid) -> Self {
        Self { trace: run.as_u128(), span: run.as_u64_pair().1, flags: 1 }
    }
}

impl fmt::Display for TraceParent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "00-{:032x}-{:016x}-{:02x}", self.trace, self.span, self.flags)
    }
}
