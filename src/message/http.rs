//! The CloudEvents HTTP binding's binary mode.

use percent_encoding::{AsciiSet, CONTROLS, percent_decode, utf8_percent_encode};

use super::{Headers, header};

/// Besides all that is not ASCII.
const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'%');

/// A command's headers as an HTTP participant gets them. Its answer is the response, so it is
/// told of no reply topic.
pub fn to_headers(headers: &Headers) -> impl Iterator<Item = (String, String)> {
    let translated = headers.iter().filter(|(name, _)| *name != header::REPLY_TO).map(
        |(name, value)| match name.strip_prefix("ce_") {
            Some(attribute) => {
                (format!("ce-{attribute}"), utf8_percent_encode(value, ESCAPED).to_string())
            }
            None => (name.into(), value.into()),
        },
    );
    translated.chain(headers.get(header::ID).map(|id| ("idempotency-key".into(), id.into())))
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
