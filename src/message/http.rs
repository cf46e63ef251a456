//! The CloudEvents HTTP binding's binary mode.

use percent_encoding::{AsciiSet, CONTROLS, percent_decode, utf8_percent_encode};

use super::{Headers, header};

/// Besides all that is not ASCII.
const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'%');

const IDEMPOTENCY_KEY: &str = "idempotency-key";

/// A command's headers as an HTTP participant gets them. Its answer is the response, so it is
/// told of no reply topic. Its idempotency key is the command's id, whatever the saga file says.
pub fn to_headers(headers: &Headers) -> impl Iterator<Item = (String, String)> {
    let passes =
        |name: &str| name != header::REPLY_TO && !name.eq_ignore_ascii_case(IDEMPOTENCY_KEY);
    let translate = |(name, value): (&str, &str)| match name.strip_prefix("ce_") {
        Some(attribute) => {
            (format!("ce-{attribute}"), utf8_percent_encode(value, ESCAPED).to_string())
        }
        None => (name.into(), value.into()),
    };
    let translated = headers.iter().filter(move |(name, _)| passes(name)).map(translate);
    translated.chain(headers.get(header::ID).map(|id| (IDEMPOTENCY_KEY.into(), id.into())))
}

/// The CloudEvents attributes and the trace among a request's headers, whose names are in lower case.
pub fn from_headers<'a>(headers: impl Iterator<Item = (&'a str, &'a [u8])>) -> Headers {
    let translate = |(name, value): (&str, &[u8])| {
        let name = name
            .strip_prefix("ce-")
            .map(|attribute| format!("ce_{attribute}"))
            .or_else(|| (name == header::TRACE_PARENT).then(|| name.into()))?;
        Some((name, percent_decode(value).decode_utf8_lossy().into_owned()))
    };
    headers.filter_map(translate).collect()
}
