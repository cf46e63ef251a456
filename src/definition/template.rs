//! A YAML value with `${...}` in its strings, compiled to JSON text with holes in it.

use std::fmt;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde_json::Value;

use super::expression::{Expression, Failure, JsonText};
use super::fault::{Fault, Report, abridge};
use super::fields;
use super::visibility::Visibility;
use super::yaml::{Content, Node, Scalar};
use super::{EvalError, Mention, Position, Scope};
use crate::limits::{self, Exceeded};
use crate::message::Json;

/// A value that is worked out for each run. Cheap to clone.
#[derive(Clone)]
pub struct Template(Arc<Compiled>);

struct Compiled {
    chunks: Vec<Chunk>,
    source_text: String,
    position: Position,
}

enum Chunk {
    Json(String),
    Value(Expression),
    /// An expression in the midst of a string.
    Splice(Expression),
}

/// What a field's template must give.
#[derive(Clone, Copy)]
pub(super) enum Shape {
    Any,
    Text,
    Condition,
    List,
}

impl Template {
    /// The result is fit to render only if nothing was reported.
    pub(super) fn compile(
        node: &Node,
        shape: Shape,
        visibility: Visibility<'_>,
        report: &Report,
    ) -> Self {
        let mut compiler = Compiler { chunks: Vec::new(), visibility, report };
        compiler.node(node);
        report.keep(check_shape(node, shape));
        let source_text =
            fields::text(node).map_or_else(|_| node.to_json().to_string(), str::to_owned);
        Self(Arc::new(Compiled { chunks: compiler.chunks, source_text, position: node.position }))
    }

    /// The result is not held to the limits on a payload, since a `for_each` list may be larger.
    pub fn render(&self, scope: &Scope<'_>) -> Result<Json, EvalError> {
        Json::from_stored(self.write(scope)?).map_err(|error| self.error(error.to_string().into()))
    }

    pub fn render_bool(&self, scope: &Scope<'_>) -> Result<bool, EvalError> {
        let json = self.write(scope)?;
        json.parse().map_err(|_| self.error(unexpected(&json, "true or false")))
    }

    /// A string as it is, a number or a boolean as JSON spells it.
    pub fn render_text(&self, scope: &Scope<'_>) -> Result<String, EvalError> {
        into_text(self.write(scope)?).map_err(|failure| self.error(failure))
    }

    /// Text that can be a key or a subject.
    pub fn render_key(&self, scope: &Scope<'_>) -> Result<String, EvalError> {
        match self.render_text(scope)? {
            key if limits::is_name(&key) => Ok(key),
            key if key.len() > limits::KEY_BYTES => {
                Err(self.error(Failure::limit(Exceeded::Key(key.len()).to_string())))
            }
            _ => Err(self.error(Failure::from(
                "a key or a subject can neither be empty nor hold NUL".to_owned(),
            ))),
        }
    }

    /// Takes a CEL timestamp or an RFC 3339 string.
    pub fn render_time(&self, scope: &Scope<'_>) -> Result<DateTime<Utc>, EvalError> {
        let json = self.write(scope)?;
        let text = serde_json::from_str::<String>(&json).ok();
        let time = text.and_then(|text| DateTime::parse_from_rfc3339(&text).ok());
        let wanted = "a timestamp such as 2030-01-31T09:00:00Z";
        time.map(|time| time.to_utc()).ok_or_else(|| self.error(unexpected(&json, wanted)))
    }

    /// The data that it looks at.
    pub fn mentions(&self) -> impl Iterator<Item = &Mention> {
        self.expressions().flat_map(|expression| &expression.mentions)
    }

    fn expressions(&self) -> impl Iterator<Item = &Expression> {
        self.0.chunks.iter().filter_map(|chunk| match chunk {
            Chunk::Json(_) => None,
            Chunk::Value(expression) | Chunk::Splice(expression) => Some(expression),
        })
    }

    /// A scalar as it was written; a list or a mapping as JSON, with its expressions in place.
    pub fn source_text(&self) -> &str {
        &self.0.source_text
    }

    fn write(&self, scope: &Scope<'_>) -> Result<String, EvalError> {
        let mut out = JsonText::default();
        for chunk in &self.0.chunks {
            match chunk {
                Chunk::Json(json) => out.push(json).map_err(|failure| self.error(failure))?,
                Chunk::Value(expression) => {
                    expression.write(scope, &mut out).map_err(|it| expression.error(it))?;
                }
                Chunk::Splice(expression) => {
                    splice(expression, scope, &mut out).map_err(|it| expression.error(it))?;
                }
            }
        }
        Ok(out.into_string())
    }

    fn error(&self, failure: Failure) -> EvalError {
        failure.at(self.source_text(), self.0.position, self.mentions().cloned().collect())
    }
}

impl fmt::Debug for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Template").field(&self.source_text()).finish()
    }
}

fn splice(expression: &Expression, scope: &Scope<'_>, out: &mut JsonText) -> Result<(), Failure> {
    let mut value = JsonText::default();
    expression.write(scope, &mut value)?;
    out.push(&escaped(&into_text(value.into_string())?))
}

fn into_text(json: String) -> Result<String, Failure> {
    match json.as_bytes().first() {
        Some(b'"') => serde_json::from_str(&json).map_err(|error| error.to_string().into()),
        Some(b'n' | b'[' | b'{') => Err(unexpected(&json, "text, a number or a boolean")),
        _ => Ok(json),
    }
}

fn unexpected(json: &str, wanted: &str) -> Failure {
    let found = match json.as_bytes().first() {
        Some(b'[') => "a list".to_owned(),
        Some(b'{') => "an object".to_owned(),
        _ => abridge(json, 60),
    };
    format!("expected {wanted}, found {found}").into()
}

/// Text as it stands between the quotes of a JSON string.
fn escaped(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

/// Refuses a template that no data could make fit its field.
fn check_shape(node: &Node, shape: Shape) -> Result<(), Fault> {
    let is_expression = match &node.content {
        // A text that does not split has its own fault.
        Content::Scalar(scalar) => split(scalar, node.position).ok().is_none_or(|it| is_whole(&it)),
        _ => false,
    };
    let wanted = match shape {
        Shape::Text => return fields::text(node).map(drop),
        Shape::Condition if !is_expression && fields::boolean(node).is_err() => "a condition",
        Shape::List if !is_expression && !matches!(node.content, Content::List(_)) => "a list",
        _ => return Ok(()),
    };
    Err(fields::expected(node, wanted).help("write the whole value as one expression: ${...}"))
}

struct Compiler<'a> {
    chunks: Vec<Chunk>,
    visibility: Visibility<'a>,
    report: &'a Report,
}

impl Compiler<'_> {
    fn node(&mut self, node: &Node) {
        match &node.content {
            Content::Scalar(Scalar { literal: Some(Value::Number(_)), text, .. }) => {
                self.json(text)
            }
            Content::Scalar(Scalar { literal: Some(value), .. }) => self.json(&value.to_string()),
            Content::Scalar(scalar) => self.string(scalar, node.position),
            Content::List(items) => {
                self.json("[");
                for (index, item) in items.iter().enumerate() {
                    self.json(if index > 0 { "," } else { "" });
                    self.node(item);
                }
                self.json("]");
            }
            Content::Map(entries) => {
                self.json("{");
                for (index, (key, entry)) in entries.iter().enumerate() {
                    self.json(if index > 0 { "," } else { "" });
                    self.key(key, entry.key_position);
                    self.node(&entry.value);
                }
                self.json("}");
            }
        }
    }

    fn key(&mut self, key: &str, position: Position) {
        if key.replace("$${", "").contains("${") {
            let help = "build the object in one expression: '${{input.name: input.value}}'";
            self.report.add(Fault::new(position, "a key cannot hold an expression").help(help));
        }
        self.json(&format!("\"{}\":", escaped(&key.replace("$${", "${"))));
    }

    fn string(&mut self, scalar: &Scalar, position: Position) {
        let pieces = self.report.keep(split(scalar, position)).unwrap_or_default();
        let whole = is_whole(&pieces);
        let quote = if whole { "" } else { "\"" };
        self.json(quote);
        for piece in pieces {
            match piece {
                Piece::Text(text) => self.json(&escaped(text)),
                Piece::Expression(..) if self.report.is_full() => {}
                Piece::Expression(text, at) => {
                    let expression = Expression::compile(text, at, self.visibility, self.report);
                    let chunk = if whole { Chunk::Value } else { Chunk::Splice };
                    self.chunks.extend(expression.map(chunk));
                }
            }
        }
        self.json(quote);
    }

    fn json(&mut self, json: &str) {
        match self.chunks.last_mut() {
            Some(Chunk::Json(last)) => last.push_str(json),
            _ if json.is_empty() => {}
            _ => self.chunks.push(Chunk::Json(json.to_owned())),
        }
    }
}

enum Piece<'a> {
    Text(&'a str),
    Expression(&'a str, Position),
}

fn is_whole(pieces: &[Piece<'_>]) -> bool {
    matches!(pieces, [Piece::Expression(..)])
}

fn split(scalar: &Scalar, position: Position) -> Result<Vec<Piece<'_>>, Fault> {
    let (mut pieces, mut rest, mut openings_passed) = (Vec::new(), scalar.text.as_str(), 0);
    while let Some((before, after)) = rest.split_once("${") {
        let at = scalar.openings.get(openings_passed).copied().unwrap_or(position);
        openings_passed += 1;
        if !before.is_empty() {
            pieces.push(Piece::Text(before));
        }
        if before.ends_with('$') {
            pieces.push(Piece::Text("{"));
            rest = after;
            continue;
        }
        let end = closing_brace(after).ok_or_else(|| {
            Fault::new(at, "this `${` is never closed")
                .help("quote the value if it holds ` #`; write `$${` for a literal `${`")
        })?;
        openings_passed += after[..end].matches("${").count();
        pieces.push(Piece::Expression(after[..end].trim(), at));
        rest = &after[end + 1..];
    }
    let is_block_end = scalar.is_block && is_whole(&pieces) && rest.trim().is_empty();
    if !rest.is_empty() && !is_block_end {
        pieces.push(Piece::Text(rest));
    }
    Ok(pieces)
}

/// Finds the `}` that ends an expression, past those of its maps and strings.
fn closing_brace(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    let (mut at, mut depth) = (0, 0_usize);
    loop {
        match *bytes.get(at)? {
            b'}' if depth == 0 => return Some(at),
            b'}' => depth -= 1,
            b'{' => depth += 1,
            quote @ (b'"' | b'\'') => {
                let is_raw = at > 0 && bytes[at - 1].eq_ignore_ascii_case(&b'r');
                let width = if bytes[at..].starts_with(&[quote; 3]) { 3 } else { 1 };
                let delimiter = &bytes[at..at + width];
                at += width;
                while !bytes.get(at..)?.starts_with(delimiter) {
                    at += if *bytes.get(at)? == b'\\' && !is_raw { 2 } else { 1 };
                }
                at += width - 1;
            }
            _ => {}
        }
        at += 1;
    }
}
