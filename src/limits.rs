//! The sizes past which input is refused.

/// Bytes in an input, a reply, a command or an event.
pub const PAYLOAD_BYTES: usize = 512 * 1024;
/// Levels of nesting in JSON.
pub const JSON_DEPTH: usize = 64;
/// Bytes in a key or a subject.
pub const KEY_BYTES: usize = 512;
/// Items in one `for_each`.
pub const LOOP_ITEMS: usize = 10_000;
/// Steps in one saga file.
pub const FILE_STEPS: usize = 500;
/// Bytes in one saga file.
pub const FILE_BYTES: usize = 1024 * 1024;
/// Bytes of reply data that one run keeps.
pub const RUN_REPLY_BYTES: usize = 32 * 1024 * 1024;
/// Bytes kept of an error's text; the rest is cut off.
const ERROR_BYTES: usize = 2048;

/// A limit that was passed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Exceeded {
    #[error("the data is {0} bytes, over the limit of 512 KiB")]
    Payload(usize),
    #[error("the JSON is nested deeper than the limit of 64 levels")]
    Depth,
    #[error("the key is {0} bytes, over the limit of 512 bytes")]
    Key(usize),
    #[error("the list has {0} items, over the limit of 10,000 for a for_each")]
    Items(usize),
    #[error("the run's replies together are over the limit of 32 MiB")]
    Replies,
}

/// Whether the text can be a key, a subject or an id, any of which may end up in an index.
pub(crate) fn is_name(text: &str) -> bool {
    (1..=KEY_BYTES).contains(&text.len()) && !text.contains('\0')
}

/// Makes foreign text fit to store: short, and without the NUL that PostgreSQL refuses.
pub(crate) fn shorten(text: &str) -> String {
    let kept = &text[..text.floor_char_boundary(ERROR_BYTES)];
    let ellipsis = if kept.len() < text.len() { "…" } else { "" };
    kept.replace('\0', "\u{fffd}") + ellipsis
}
