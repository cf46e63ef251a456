//! Pictures of a saga, from its definition alone. Does no I/O and knows nothing of runs: a page
//! shows those by setting `data-status` on a step and writing in its badge.

mod caption;
mod layout;
mod mermaid;
mod svg;
#[cfg(test)]
mod tests;

pub(crate) use mermaid::mermaid;
pub(crate) use svg::{STYLE, svg};
