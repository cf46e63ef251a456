//! What is wrong with a saga file, and where.

use std::cell::RefCell;
use std::fmt;

use super::{Definition, Position};
use crate::limits;

/// Faults reported for one file. Past this, they are mostly echoes of each other.
const MOST_FAULTS: usize = 100;
/// Characters of the source line shown on each side of the caret.
const EXCERPT_REACH: usize = 80;

/// One thing wrong with a saga file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fault {
    pub file: String,
    pub position: Position,
    pub message: String,
    pub help: Option<String>,
    /// The source line and the caret under it.
    excerpt: String,
}

/// Everything found wrong with a saga file, in file order. Never empty.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Faults(pub Vec<Fault>);

impl Fault {
    pub(super) fn new(position: Position, message: impl AsRef<str>) -> Self {
        let message = printable(&limits::shorten(message.as_ref()));
        Self { file: String::new(), position, message, help: None, excerpt: String::new() }
    }

    /// A fault of a file as a whole.
    pub fn of_file(file: &str, message: impl AsRef<str>) -> Self {
        Self { file: file.into(), ..Self::new(super::yaml::START, message) }
    }

    pub(super) fn help(mut self, help: impl AsRef<str>) -> Self {
        self.help = Some(printable(&limits::shorten(help.as_ref())));
        self
    }

    /// Offers the known name closest to a mistyped one, in place of any other help.
    pub(super) fn suggest<'a>(self, typed: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        let (typed, tolerance) = (typed.to_lowercase(), (typed.chars().count() / 3).max(1));
        let closest = known
            .into_iter()
            .filter(|name| typed.len() <= 2 * name.len() + 4)
            .map(|name| (strsim::osa_distance(&typed, &name.to_lowercase()), name))
            .min();
        match closest {
            Some((distance, name)) if distance <= tolerance => {
                self.help(format!("did you mean `{name}`?"))
            }
            _ => self,
        }
    }

    fn place_in(&mut self, file: &str, source: &str) {
        file.clone_into(&mut self.file);
        let Position { line, column } = self.position;
        let Some(text) = source.lines().nth(line - 1) else { return };
        let skipped = (column - 1).saturating_sub(EXCERPT_REACH);
        let shown: String = text.chars().skip(skipped).take(2 * EXCERPT_REACH).collect();
        let (gutter, indent) = (line.to_string().len(), column - 1 - skipped);
        self.excerpt =
            format!("\n {line} | {}\n {:gutter$} | {:indent$}^", printable(&shown), "", "");
    }
}

impl Definition {
    /// A fault that is found only after the file was read.
    pub(crate) fn fault(&self, file: &str, at: Position, message: &str, help: &str) -> Fault {
        let mut fault = Fault::new(at, message).help(help);
        fault.place_in(file, &self.source);
        fault
    }
}

/// Keeps a file's text from steering the terminal that shows it.
fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Position { line, column } = self.position;
        write!(f, "{}:{line}:{column}: {}{}", self.file, self.message, self.excerpt)?;
        self.help.iter().try_for_each(|help| write!(f, "\n help: {help}"))
    }
}

impl fmt::Display for Faults {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let faults: Vec<String> = self.0.iter().map(Fault::to_string).collect();
        f.write_str(&faults.join("\n\n"))
    }
}

impl std::error::Error for Fault {}
impl std::error::Error for Faults {}

/// Collects faults, so that reading goes on past each one.
#[derive(Default)]
pub(super) struct Report(RefCell<Vec<Fault>>);

impl Report {
    pub fn add(&self, fault: Fault) {
        // An alias repeats the faults of its anchor.
        if !self.is_full() && !self.0.borrow().contains(&fault) {
            self.0.borrow_mut().push(fault);
        }
    }

    pub fn keep<T>(&self, result: Result<T, Fault>) -> Option<T> {
        result.map_err(|fault| self.add(fault)).ok()
    }

    pub fn is_empty(&self) -> bool {
        self.0.borrow().is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.0.borrow().len() >= MOST_FAULTS
    }

    pub fn into_faults(self, file: &str, source: &str) -> Faults {
        let mut faults = self.0.into_inner();
        faults.sort_by_key(|fault| (fault.position.line, fault.position.column));
        faults.iter_mut().for_each(|fault| fault.place_in(file, source));
        Faults(faults)
    }
}

/// The start of a text that may be long, for quoting in a message.
pub(crate) fn abridge(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
