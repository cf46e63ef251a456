//! Writing to a terminal or a pipe.

use std::io::{self, ErrorKind, IsTerminal, Write};

use unicode_width::UnicodeWidthStr;

/// Prints a line. A reader that has gone away, as `head` does, is no error.
pub(super) fn print(text: &str) -> io::Result<()> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

/// Whether a terminal would obey the character: the controls, and those that reorder a line.
fn is_command(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escape(text: &str, needs_it: impl Fn(char) -> bool) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            _ if !needs_it(character) => shown.push(character),
            '\n' => shown.push_str("\\n"),
            _ => shown.push_str(&format!("\\u{:04x}", u32::from(character))),
        }
    }
    shown
}

/// Somebody's text as one line that can do nothing to the terminal.
pub(super) fn inert(text: &str) -> String {
    escape(text, is_command)
}

/// JSON itself leaves some controls as they are. They can only be in strings, where an escape means the same.
pub(super) fn print_json(value: &serde_json::Value) -> io::Result<()> {
    print(&escape(&format!("{value:#}"), |character| character != '\n' && is_command(character)))
}

/// Lines up the columns. Every cell is made inert.
pub(super) fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<[String; N]> = rows.into_iter().map(|row| row.map(|cell| inert(&cell))).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let padded = |(cell, width): (&String, usize)| {
            format!("{cell}{}", " ".repeat(width - cell.width() + 2))
        };
        row.iter().zip(widths).map(padded).collect::<String>().trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// One line on standard error that is written over, and removed at the end. Only a terminal gets it.
pub(super) struct Progress;

impl Progress {
    const COLUMNS: usize = 72;

    pub(super) fn show(&self, text: &str) {
        if io::stderr().is_terminal() {
            // A line that wraps could not be written over.
            let mut line: String = inert(text).chars().take(Self::COLUMNS).collect();
            while line.width() > Self::COLUMNS {
                line.pop();
            }
            let _ = write!(io::stderr(), "\r\x1b[K{line}");
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.show("");
    }
}

/// Says what to do next, on standard error so that a pipe gets only the table.
pub(super) fn advise(text: &str) {
    let _ = writeln!(io::stderr(), "{text}");
}

/// The text as one word of a command that the user may paste.
pub(super) fn shell_word(text: &str) -> String {
    if text.chars().all(|c| c.is_alphanumeric() || "_-./".contains(c)) {
        text.into()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}
