//! The input and the replies that runs are played with: the file's own where it has them, and
//! otherwise a guess that has every field the expressions ask for.

use std::cmp::Reverse;

use serde_json::{Value, json};

use super::reading;
use super::variation::Edit;
use crate::definition::{
    Definition, Document, EvalError, Hop, Mention, Scope, Source, StepIndex, StepKind,
};
use crate::message::Json;

pub(super) struct Data<'a> {
    pub(crate) definition: &'a Definition,
    /// Longest first, and for a `for_each` as if of one item's reply.
    pub(crate) mentions: Vec<Mention>,
    pub(crate) input: Value,
    /// A guess may be too poor for the schema.
    fits_schema: bool,
}

impl<'a> Data<'a> {
    pub(crate) fn of(definition: &'a Definition) -> Self {
        let all = reading::all_mentions(definition).into_iter();
        let mut mentions: Vec<_> = all.filter_map(|it| of_one_reply(definition, it)).collect();
        mentions.sort_by_key(|mention| (Reverse(mention.path.len()), mention.samples.is_empty()));
        let mut data = Self { definition, mentions, input: Value::Null, fits_schema: true };
        let given =
            definition.example.clone().unwrap_or_else(|| encode(&data.guess(Source::Input)));
        let admitted = definition.input.admit(given.clone());
        data.fits_schema = admitted.is_ok();
        data.input = admitted.unwrap_or_else(|_| Document::new(given)).value().clone();
        data
    }

    /// Nothing if the saga would refuse it.
    pub(crate) fn input_with(&self, edits: &[Edit]) -> Option<Document> {
        let mut input = self.input.clone();
        let edited = self.edit(Source::Input, &mut input, edits);
        let admit = |input: &Value| self.definition.input.admit(encode(input)).ok();
        if !self.fits_schema {
            let is_removal = |edit: &Edit| edit.source == Source::Input && edit.value.is_none();
            return (!edits.iter().any(is_removal)).then(|| Document::new(encode(&input)));
        }
        // What is filled in may not suit the schema, where the edits alone do.
        admit(&input).or_else(|| admit(&edited))
    }

    /// What a step answers to a command's data, or what its event holds.
    pub(crate) fn reply(
        &self,
        step: StepIndex,
        data: Json,
        edits: &[Edit],
    ) -> (Json, Option<EvalError>) {
        let given = self.stand_in_reply(step, data);
        let mut reply = match &given {
            Ok(Some(reply)) if edits.is_empty() => return (reply.clone(), None),
            Ok(Some(reply)) => Document::new(reply.clone()).value().clone(),
            _ => self.guess(Source::Step(step)),
        };
        self.edit(Source::Step(step), &mut reply, edits);
        (encode(&reply), given.err())
    }

    fn stand_in_reply(&self, step: StepIndex, data: Json) -> Result<Option<Json>, EvalError> {
        let StepKind::Command(command) = &self.definition.steps[step].kind else { return Ok(None) };
        let data = Document::new(data);
        let scope = Scope { data: Some(&data), ..Scope::default() };
        command.stand_in.reject_when.as_ref().map(|it| it.render_bool(&scope)).transpose()?;
        command.stand_in.reply.as_ref().map(|reply| reply.render(&scope)).transpose()
    }

    pub(crate) fn is_guessed(&self, source: Source) -> bool {
        match source {
            Source::Input => self.definition.example.is_none(),
            Source::Step(step) => {
                !matches!(&self.definition.steps[step].kind, StepKind::Command(it) if it.stand_in.reply.is_some())
            }
            Source::Item => false,
        }
    }

    pub(crate) fn mentions_of(&self, source: Source) -> impl Iterator<Item = &Mention> {
        self.mentions.iter().filter(move |mention| mention.source == source)
    }

    pub(crate) fn guess(&self, source: Source) -> Value {
        let schema = self.definition.input.as_json().filter(|_| source == Source::Input);
        let mut guess = schema.and_then(sample).unwrap_or_default();
        for mention in self.mentions_of(source) {
            if !(mention.path.is_empty() && mention.samples.is_empty()) {
                fill(&mut guess, &mention.path, &leaf(mention));
            }
        }
        if guess.is_null() { json!({}) } else { guess }
    }

    /// Makes the edits, and returns the value as it is then. After that it fills in what the
    /// example had no need of, because it belongs to steps that the example skips.
    fn edit(&self, source: Source, value: &mut Value, edits: &[Edit]) -> Value {
        edits.iter().filter(|edit| edit.source == source).for_each(|edit| edit.apply(value));
        let edited = value.clone();
        let is_left_out =
            |mention: &&Mention| mention.optional && look_up(&edited, &mention.path).is_none();
        let left_out: Vec<_> = self.mentions_of(source).filter(is_left_out).collect();
        for mention in self.mentions_of(source).filter(|_| !edits.is_empty()) {
            let is_there = look_up(value, &mention.path).is_some();
            if !is_there && !left_out.iter().any(|absent| mention.path.starts_with(&absent.path)) {
                fill(value, &mention.path, &leaf(mention));
            }
        }
        edited
    }
}

/// A `for_each` gives a list of replies, and a mention of the list itself says nothing of them.
pub(super) fn of_one_reply(definition: &Definition, mut mention: Mention) -> Option<Mention> {
    if let Source::Step(step) = mention.source
        && matches!(&definition.steps[step].kind, StepKind::Command(it) if it.for_each.is_some())
    {
        mention.path = mention.path.strip_prefix(&[Hop::Element])?.to_vec();
    }
    Some(mention)
}

pub(super) fn look_up<'a>(value: &'a Value, path: &[Hop]) -> Option<&'a Value> {
    path.iter().try_fold(value, |value, hop| match hop {
        Hop::Field(name) => value.get(name),
        Hop::Element => value.get(0),
    })
}

/// Puts `leaf` at the path, unless something is there or in the way.
pub(super) fn fill(value: &mut Value, path: &[Hop], leaf: &Value) {
    if value.is_null() {
        *value = match path.first() {
            None => leaf.clone(),
            Some(Hop::Field(_)) => json!({}),
            Some(Hop::Element) => json!([null]),
        };
    }
    match (value, path) {
        (Value::Object(fields), [Hop::Field(name), rest @ ..]) => {
            fill(fields.entry(name).or_insert(Value::Null), rest, leaf)
        }
        (Value::Array(items), [Hop::Element, rest @ ..]) => {
            items.iter_mut().for_each(|item| fill(item, rest, leaf))
        }
        _ => {}
    }
}

fn leaf(mention: &Mention) -> Value {
    let mut leaf = mention.samples.iter().find(|it| !it.is_null()).cloned().unwrap_or_default();
    fill(&mut leaf, &[], &json!("example"));
    fill(&mut leaf, &[Hop::Element], &json!("example"));
    leaf
}

/// A value of the schema's shape, as far as its plain keywords tell.
fn sample(schema: &Value) -> Option<Value> {
    let stated = ["/default", "/const", "/enum/0", "/examples/0", "/minimum"];
    if let Some(value) = stated.iter().find_map(|keyword| schema.pointer(keyword)) {
        return Some(value.clone());
    }
    if let Some(properties) = schema["properties"].as_object() {
        let field = |(name, schema): (&String, _)| Some((name.clone(), sample(schema)?));
        return Some(Value::Object(properties.iter().filter_map(field).collect()));
    }
    Some(match schema["type"].as_str()? {
        "string" if schema["format"] == "date-time" => Mention::times().remove(0),
        "string" => json!("example"),
        "integer" | "number" => json!(1),
        "boolean" => json!(true),
        "array" => json!([sample(&schema["items"])]),
        "object" => json!({}),
        _ => return None,
    })
}

fn encode(value: &Value) -> Json {
    Json::encode(value).expect("JSON always serialises")
}
