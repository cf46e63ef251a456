//! YAML as a tree whose nodes know their positions and whose numbers keep their digits.

use std::collections::HashMap;
use std::rc::Rc;

use indexmap::IndexMap;
use serde_json::{Number, Value};
use serde_saphyr::granit_parser::{Event, Marker, Parser, ScalarStyle, ScanError, Span, Tag};

use super::Position;
use super::fault::{Fault, Report};
use crate::limits;

/// The most that a file may weigh with its aliases written out.
const EXPANDED_BYTES: usize = 2 * limits::FILE_BYTES;

pub(super) const START: Position = Position { line: 1, column: 1 };

pub(super) struct Node {
    pub position: Position,
    pub content: Content,
    /// Roughly its bytes, with aliases written out.
    weight: usize,
    depth: usize,
}

pub(super) enum Content {
    Scalar(Scalar),
    List(Vec<Rc<Node>>),
    Map(IndexMap<String, Entry>),
}

#[derive(Clone)]
pub(super) struct Entry {
    pub key_position: Position,
    pub value: Rc<Node>,
}

pub(super) struct Scalar {
    pub text: String,
    /// What the text stands for, unless it is a string.
    pub literal: Option<Value>,
    /// Written with `|` or `>`, which add a line end.
    pub is_block: bool,
    /// Where each `${` of the text stands in the file.
    pub openings: Vec<Position>,
}

impl Node {
    pub fn get(&self, key: &str) -> Option<&Entry> {
        match &self.content {
            Content::Map(entries) => entries.get(key),
            _ => None,
        }
    }

    pub fn to_json(&self) -> Value {
        match &self.content {
            Content::Scalar(scalar) => {
                scalar.literal.clone().unwrap_or_else(|| scalar.text.as_str().into())
            }
            Content::List(items) => items.iter().map(|item| item.to_json()).collect(),
            Content::Map(entries) => {
                entries.iter().map(|(key, entry)| (key.clone(), entry.value.to_json())).collect()
            }
        }
    }

    /// Where a JSON pointer leads, or as far as it can be followed.
    pub fn position_of(&self, pointer: &str) -> Position {
        let mut node = self;
        for token in pointer.split('/').skip(1) {
            let token = token.replace("~1", "/").replace("~0", "~");
            let child = match &node.content {
                Content::List(items) => token.parse().ok().and_then(|at: usize| items.get(at)),
                _ => node.get(&token).map(|entry| &entry.value),
            };
            let Some(child) = child else { break };
            node = child;
        }
        node.position
    }
}

/// Reads the file's one document. Faults that reading can go on from are only reported.
pub(super) fn load(source: &str, report: &Report) -> Result<Rc<Node>, Fault> {
    let mut loader = Loader { source, report, anchors: HashMap::new(), open: Vec::new() };
    let mut root = None;
    for event in Parser::new_from_str(source) {
        let (event, span) = event.map_err(|error| syntax_fault(source, &error))?;
        if root.is_some() && matches!(event, Event::DocumentStart { .. }) {
            return Err(Fault::new(position(&span.start), "a second YAML document starts here")
                .help("put each saga in a file of its own"));
        }
        if let Some(node) = loader.accept(event, span)? {
            match loader.open.last_mut() {
                Some(parent) => parent.children.push(node),
                None => root = Some(node),
            }
        }
    }
    root.ok_or_else(|| {
        Fault::new(START, "the file is empty").help("a saga needs `saga` and `steps`")
    })
}

struct Loader<'a> {
    source: &'a str,
    report: &'a Report,
    anchors: HashMap<usize, Rc<Node>>,
    open: Vec<OpenCollection>,
}

struct OpenCollection {
    position: Position,
    anchor: usize,
    children: Vec<Rc<Node>>,
}

impl Loader<'_> {
    /// Returns the node that this event completes.
    fn accept(&mut self, event: Event<'_>, span: Span) -> Result<Option<Rc<Node>>, Fault> {
        let position = position(&span.start);
        let is_tagged_text = event.tag().is_some_and(|tag| self.tags_text(tag, position));
        let (anchor, node) = match event {
            Event::Scalar { value, style, anchor_id, .. } => {
                let is_plain = matches!(style, ScalarStyle::Plain { .. }) && !is_tagged_text;
                let scalar = Scalar {
                    literal: if is_plain { literal(&value) } else { None },
                    is_block: matches!(
                        style,
                        ScalarStyle::Literal { .. } | ScalarStyle::Folded { .. }
                    ),
                    openings: openings(span.slice(self.source).unwrap_or_default(), position),
                    text: value.into_owned(),
                };
                let weight = scalar.text.len() + 1;
                (anchor_id, Node { position, content: Content::Scalar(scalar), weight, depth: 0 })
            }
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                self.open.push(OpenCollection { position, anchor: anchor_id, children: vec![] });
                return Ok(None);
            }
            Event::SequenceEnd { .. } => self.close(|_, children| Content::List(children))?,
            Event::MappingEnd { .. } => self.close(Self::map)?,
            Event::Alias { anchor_id, .. } => {
                let anchored = self.anchors.get(&anchor_id).cloned();
                let fault = || Fault::new(position, "an alias cannot stand inside its own anchor");
                return anchored.map(Some).ok_or_else(fault);
            }
            _ => return Ok(None),
        };
        let node = Rc::new(node);
        if anchor != 0 {
            self.anchors.insert(anchor, node.clone());
        }
        Ok(Some(node))
    }

    fn tags_text(&self, tag: &Tag, position: Position) -> bool {
        let is_text = tag.is_yaml_core_schema_tag("str");
        if !is_text {
            let message = format!("the YAML tag `{}` has no meaning here", tag.original());
            self.report.add(Fault::new(position, message).help("quote text that starts with `!`"));
        }
        is_text
    }

    fn close(
        &mut self,
        content: impl FnOnce(&Self, Vec<Rc<Node>>) -> Content,
    ) -> Result<(usize, Node), Fault> {
        let OpenCollection { position, anchor, children } =
            self.open.pop().expect("the parser ends only what it started");
        let weight = children.iter().fold(1_usize, |sum, child| sum.saturating_add(child.weight));
        let depth = 1 + children.iter().map(|child| child.depth).max().unwrap_or(0);
        if weight > EXPANDED_BYTES {
            return Err(Fault::new(position, "aliases expand this past the limit of 2 MiB"));
        }
        if depth > limits::JSON_DEPTH {
            return Err(Fault::new(position, "this is nested deeper than the limit of 64 levels"));
        }
        Ok((anchor, Node { position, content: content(self, children), weight, depth }))
    }

    fn map(&self, children: Vec<Rc<Node>>) -> Content {
        let mut entries = IndexMap::new();
        let mut merged = Vec::new();
        for [key, value] in children.as_chunks::<2>().0 {
            let key_position = key.position;
            let Content::Scalar(Scalar { text, .. }) = &key.content else {
                self.report.add(Fault::new(key_position, "a key must be text"));
                continue;
            };
            if text.contains("${") && text.matches('{').count() > text.matches('}').count() {
                self.report.add(unquoted_expression(key_position));
            } else if text == "<<" {
                match &value.content {
                    Content::List(maps) => merged.extend(maps),
                    _ => merged.push(value),
                }
            } else if entries.contains_key(text) {
                self.report.add(Fault::new(key_position, format!("`{text}` is given twice")));
            } else {
                entries.insert(text.clone(), Entry { key_position, value: value.clone() });
            }
        }
        for node in merged {
            let Content::Map(inherited) = &node.content else {
                self.report.add(Fault::new(node.position, "`<<` merges only mappings"));
                continue;
            };
            for (key, entry) in inherited {
                entries.entry(key.clone()).or_insert_with(|| entry.clone());
            }
        }
        Content::Map(entries)
    }
}

/// Only what JSON would call a number is one, so `007` and `+4930123` stay text, as `no` does.
fn literal(plain: &str) -> Option<Value> {
    match plain {
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::Null),
        "true" | "True" | "TRUE" => Some(true.into()),
        "false" | "False" | "FALSE" => Some(false.into()),
        _ => plain.parse::<Number>().ok().map(Value::Number),
    }
}

fn position(marker: &Marker) -> Position {
    Position { line: marker.line().max(1), column: marker.col() + 1 }
}

fn openings(written: &str, mut at: Position) -> Vec<Position> {
    let mut found = Vec::new();
    for (offset, character) in written.char_indices() {
        if written[offset..].starts_with("${") {
            found.push(at);
        }
        at = match character {
            '\n' => Position { line: at.line + 1, column: 1 },
            _ => Position { column: at.column + 1, ..at },
        };
    }
    found
}

fn syntax_fault(source: &str, error: &ScanError) -> Fault {
    let at = position(error.marker());
    let line = source.lines().nth(at.line - 1).unwrap_or_default();
    match last_unquoted_opening(line, at.column) {
        Some(column) => unquoted_expression(Position { column, ..at }),
        None => false_space(source, at.line)
            .unwrap_or_else(|| Fault::new(at, format!("not valid YAML: {}", error.info()))),
    }
}

/// Text pasted from a page can hold a space that YAML takes for a letter. It matters in the
/// indentation or after the key, and YAML may notice only on the next line.
fn false_space(source: &str, noticed_on: usize) -> Option<Fault> {
    let mut lines = source.lines().zip(1..=noticed_on).skip(noticed_on.saturating_sub(2));
    lines.find_map(|(text, line)| {
        let (at, space) = text.char_indices().find(|(_, c)| c.is_whitespace() && !c.is_ascii())?;
        let before = &text[..at];
        let message = format!("not valid YAML: this is U+{:04X}, not a space", u32::from(space));
        let fault = Fault::new(Position { line, column: before.chars().count() + 1 }, message);
        (before.ends_with(':') || before.trim_matches([' ', '-']).is_empty())
            .then(|| fault.help("type an ordinary space in its place"))
    })
}

/// The column of the unquoted `${` that YAML was inside when it gave up at `column`.
fn last_unquoted_opening(line: &str, column: usize) -> Option<usize> {
    let (mut quote, mut opening, mut braces, mut previous) = (None, None, 0_usize, ' ');
    for (character, at) in line.chars().zip(1..=column) {
        match (character, quote) {
            (_, Some(open)) if character == open && previous != '\\' => quote = None,
            (_, Some(_)) => {}
            ('"' | '\'', None) if opening.is_none() && " [{,".contains(previous) => {
                quote = Some(character);
            }
            ('{', None) if previous == '$' || opening.is_some() => {
                opening.get_or_insert(at - 1);
                braces += 1;
            }
            ('}', None) if opening.is_some() && at < column => {
                braces -= 1;
                opening = opening.filter(|_| braces > 0);
            }
            _ => {}
        }
        previous = character;
    }
    opening
}

fn unquoted_expression(position: Position) -> Fault {
    Fault::new(position, "this expression must be quoted").help(
        "inside `{}` or `[]`, or around `: `, YAML takes an expression apart; \
         put the whole value in quotes: '${...}'",
    )
}
