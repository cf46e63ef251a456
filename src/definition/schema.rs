//! A saga's input schema: fills in its defaults, and refuses what does not fit.

use std::fmt;

use jsonschema::error::ValidationErrorKind;
use jsonschema::{ValidationError, Validator};
use serde_json::Value;

use super::Document;
use super::fault::{Fault, abridge};
use super::yaml::Node;
use crate::limits;
use crate::message::Json;

const MESSAGE_CHARACTERS: usize = 300;

/// The default admits any input.
#[derive(Debug, Default)]
pub struct InputSchema(Option<Box<Compiled>>);

#[derive(Debug)]
struct Compiled {
    json: Value,
    validator: Validator,
    mentions_defaults: bool,
}

/// Why an input was refused.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct InputFault {
    /// The JSON pointer of the field at fault; empty for the input as a whole.
    pub pointer: String,
    pub message: String,
}

impl InputSchema {
    pub(super) fn compile(node: &Node) -> Result<Self, Fault> {
        let json = node.to_json();
        let options = jsonschema::options().offline().should_validate_formats(true);
        let validator = options.build(&json).map_err(|error| {
            let position = node.position_of(error.instance_path().as_str());
            let cause = abridge(&error.to_string(), MESSAGE_CHARACTERS);
            Fault::new(position, format!("`input` is not a valid JSON Schema: {cause}"))
        })?;
        let mentions_defaults = json.to_string().contains("\"default\":");
        Ok(Self(Some(Box::new(Compiled { json, validator, mentions_defaults }))))
    }

    /// Applies the defaults and validates. Input that needs no default keeps its exact text.
    pub fn admit(&self, input: Json) -> Result<Document, InputFault> {
        let mut document = Document::new(input);
        let Some(schema) = &self.0 else { return Ok(document) };
        if schema.mentions_defaults {
            document = with_defaults(document, &schema.json)?;
        }
        schema.validator.validate(document.value()).map_err(|error| InputFault::of(&error))?;
        Ok(document)
    }

    pub fn as_json(&self) -> Option<&Value> {
        self.0.as_ref().map(|schema| &schema.json)
    }
}

fn with_defaults(document: Document, schema: &Value) -> Result<Document, InputFault> {
    let mut value = document.value().clone();
    let mut defaults = Defaults { root: schema, bytes_added: 0 };
    defaults.apply(&mut value, vec![schema], 0);
    if defaults.bytes_added == 0 {
        return Ok(document);
    }
    Json::parse(value.to_string().as_bytes()).map(Document::new).map_err(|error| InputFault {
        pointer: String::new(),
        message: format!("with the schema's defaults, {error}"),
    })
}

struct Defaults<'a> {
    root: &'a Value,
    bytes_added: usize,
}

impl<'a> Defaults<'a> {
    fn apply(&mut self, value: &mut Value, schemas: Vec<&'a Value>, depth: usize) {
        // A recursive schema can ask for defaults without end. Past a limit the input is refused.
        let past_limit = depth > limits::JSON_DEPTH || self.bytes_added > limits::PAYLOAD_BYTES;
        if schemas.is_empty() || past_limit {
            return;
        }
        let schemas = self.with_included(schemas);
        match value {
            Value::Object(members) => {
                let declared = schemas.iter().filter_map(|it| it.get("properties")?.as_object());
                for (name, property) in declared.flatten() {
                    if !members.contains_key(name)
                        && let Some(default) = self.default_of(property)
                    {
                        self.bytes_added += name.len() + default.to_string().len();
                        members.insert(name.clone(), default.clone());
                    }
                }
                for (name, member) in members {
                    let inner = schemas.iter().filter_map(|schema| {
                        schema["properties"].get(name).or(schema.get("additionalProperties"))
                    });
                    self.apply(member, inner.collect(), depth + 1);
                }
            }
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    let inner = schemas.iter().filter_map(|schema| {
                        schema["prefixItems"].get(index).or(schema.get("items"))
                    });
                    self.apply(item, inner.collect(), depth + 1);
                }
            }
            _ => {}
        }
    }

    fn default_of(&self, property: &'a Value) -> Option<&'a Value> {
        self.with_included(vec![property]).into_iter().find_map(|schema| schema.get("default"))
    }

    /// Adds the schemas that always apply along with these, through `$ref` and `allOf`.
    fn with_included(&self, mut pending: Vec<&'a Value>) -> Vec<&'a Value> {
        let mut found: Vec<&Value> = Vec::new();
        while let Some(schema) = pending.pop() {
            if !found.iter().any(|seen| std::ptr::eq(*seen, schema)) {
                found.push(schema);
                let pointer = schema["$ref"].as_str().and_then(|it| it.strip_prefix('#'));
                pending.extend(pointer.and_then(|pointer| self.root.pointer(pointer)));
                pending.extend(schema["allOf"].as_array().into_iter().flatten());
            }
        }
        found
    }
}

impl InputFault {
    fn of(error: &ValidationError<'_>) -> Self {
        let field = match error.kind() {
            ValidationErrorKind::Required { property } => property.as_str(),
            ValidationErrorKind::AdditionalProperties { unexpected }
            | ValidationErrorKind::UnevaluatedProperties { unexpected } => {
                unexpected.first().map(String::as_str)
            }
            _ => None,
        };
        let path = error.instance_path();
        let pointer = field.map_or_else(|| path.clone(), |field| path.join(field));
        // The value is left out, as it may be huge or secret.
        let message = error.masked_with("the value").to_string();
        Self {
            pointer: limits::shorten(pointer.as_str()),
            message: abridge(&message, MESSAGE_CHARACTERS),
        }
    }
}

impl fmt::Display for InputFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.pointer.as_str() {
            "" => f.write_str(&self.message),
            pointer => write!(f, "{pointer}: {}", self.message),
        }
    }
}

impl std::error::Error for InputFault {}
