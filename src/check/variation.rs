//! Changes to the data that might turn a `when` the other way. A condition is never forced, since
//! a run that no data could bring about would raise false alarms.

use serde_json::{Value, json};

use super::data::{Data, fill, look_up};
use crate::definition::{Definition, Hop, Mention, Source, abridge};

/// Sets of edits that are tried for one aim.
const MOST_TRIES: usize = 64;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Edit {
    pub(crate) source: Source,
    pub(crate) path: Vec<Hop>,
    /// Absent to leave the field out.
    pub(crate) value: Option<Value>,
}

impl Edit {
    pub(crate) fn apply(&self, value: &mut Value) {
        if let Some(new) = &self.value {
            fill(value, &self.path, new);
        }
        self.apply_at(value, &self.path);
    }

    fn apply_at(&self, value: &mut Value, path: &[Hop]) {
        match (value, path, &self.value) {
            (value, [], Some(new)) => *value = new.clone(),
            (Value::Object(fields), [Hop::Field(name)], None) => _ = fields.shift_remove(name),
            (Value::Object(fields), [Hop::Field(name), rest @ ..], _) => {
                fields.get_mut(name).into_iter().for_each(|field| self.apply_at(field, rest))
            }
            (Value::Array(items), [Hop::Element, rest @ ..], _) => {
                items.iter_mut().for_each(|item| self.apply_at(item, rest))
            }
            _ => {}
        }
    }

    pub(crate) fn is_at(&self, other: &Self) -> bool {
        self.source == other.source && self.path == other.path
    }

    pub(crate) fn tell(&self, definition: &Definition) -> String {
        let root = match self.source {
            Source::Step(step) => format!("steps.{}", definition.steps[step].name),
            _ => "input".into(),
        };
        let value = self.value.as_ref().map_or("absent".into(), |it| abridge(&it.to_string(), 60));
        format!("{root}{} is {value}", spell(&self.path)).replace(char::is_control, " ")
    }
}

pub(super) fn spell(path: &[Hop]) -> String {
    let hop = |hop: &Hop| match hop {
        Hop::Field(name) if is_identifier(name) => format!(".{name}"),
        Hop::Field(name) => format!("[{}]", json!(name)),
        Hop::Element => "[0]".into(),
    };
    path.iter().map(hop).collect()
}

pub(super) fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Other values for what a condition looks at in `document`.
pub(super) fn alternatives(data: &Data, mention: &Mention, document: &Value) -> Vec<Edit> {
    let Mention { source, path, .. } = mention;
    let current = look_up(document, path);
    let mut values = Vec::new();
    if mention.optional && !path.is_empty() {
        values.push(current.map_or_else(|| look_up(&data.guess(*source), path).cloned(), |_| None));
    }
    let is_presence_test = mention.optional && mention.samples.iter().all(Value::is_boolean);
    if let Some(choices) = choices_in_schema(data.definition, mention) {
        values.extend(choices.iter().cloned().map(Some));
    } else if !is_presence_test || current.is_some_and(Value::is_boolean) {
        let same_place = data.mentions_of(*source).filter(|other| other.path == *path);
        let mut samples: Vec<_> = same_place.flat_map(|other| other.samples.clone()).collect();
        samples.extend(
            current.map(|current| others_of_its_type(current, &samples)).unwrap_or_default(),
        );
        values.extend(samples.into_iter().filter_map(|sample| suit(sample, current)).map(Some));
    }
    values.into_iter().map(|value| Edit { source: *source, path: path.clone(), value }).collect()
}

fn choices_in_schema<'a>(definition: &'a Definition, mention: &Mention) -> Option<&'a Vec<Value>> {
    let root = definition.input.as_json().filter(|_| mention.source == Source::Input)?;
    let schema = mention.path.iter().fold(root, |schema, hop| match hop {
        Hop::Field(name) => &schema["properties"][name],
        Hop::Element => &schema["items"],
    });
    schema["enum"].as_array()
}

fn others_of_its_type(current: &Value, samples: &[Value]) -> Vec<Value> {
    match current {
        Value::Bool(truth) => vec![json!(!truth)],
        Value::Number(_) => vec![json!(0), json!(1_000_000)],
        // A file that tells two texts apart is taken to know that there is no third.
        Value::String(_) if samples.iter().any(|it| it.is_string() && it != current) => Vec::new(),
        Value::String(_) | Value::Null => vec![json!("other")],
        Value::Array(_) => vec![json!([])],
        Value::Object(_) => Vec::new(),
    }
}

/// The sample as a value of the type that is there now, if it can be one.
fn suit(sample: Value, current: Option<&Value>) -> Option<Value> {
    let size = sample.as_array().filter(|it| it.iter().all(Value::is_null)).map(Vec::len);
    match (current, size) {
        (Some(Value::Array(items)), Some(size)) => {
            Some(vec![items.first().cloned().unwrap_or_default(); size].into())
        }
        (Some(Value::String(_)), Some(size)) => Some("x".repeat(size).into()),
        (Some(current), _) if !current.is_null() && !sample.is_null() => {
            (std::mem::discriminant(current) == std::mem::discriminant(&sample)).then_some(sample)
        }
        _ => Some(sample),
    }
}

/// Sets of edits to different places, the smallest first.
pub(super) fn combinations(edits: &[Edit]) -> Vec<Vec<Edit>> {
    let mut sets: Vec<Vec<usize>> = vec![Vec::new()];
    let mut grown = 0;
    while grown < sets.len() && sets.len() <= MOST_TRIES {
        let set = sets[grown].clone();
        let later = set.last().map_or(0, |last| last + 1)..edits.len();
        let fitting = later.filter(|&new| !set.iter().any(|&old| edits[old].is_at(&edits[new])));
        sets.extend(fitting.map(|new| [&set[..], &[new]].concat()));
        grown += 1;
    }
    let as_edits = |set: &Vec<usize>| set.iter().map(|&edit| edits[edit].clone()).collect();
    sets.iter().skip(1).take(MOST_TRIES).map(as_edits).collect()
}
