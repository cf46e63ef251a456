//! Inputs against their schemas.

use super::{accepted, check_all, json};
use crate::definition::Document;

/// Each case is an input, and its admitted text or the start of its fault.
#[track_caller]
fn check(schema: &str, cases: &[(&str, Result<&str, &str>)]) {
    let saga = accepted(&format!("saga: s\nsteps: [{{step: a, CMD}}]\n{schema}"));
    check_all(cases, |(input, expected)| match (saga.input.admit(json(input)), expected) {
        (Ok(document), Ok(text)) if document.json().as_str() == *text => Ok(()),
        (Err(fault), Err(text)) if fault.to_string().starts_with(text) => {
            (fault.message.len() < 400).then_some(()).ok_or(fault.message)
        }
        (got, _) => Err(format!("{input:.200}: expected {expected:?}, got {got:?}")),
    });
}

#[test]
fn input_that_needs_no_default_keeps_its_text() {
    let input = "{ \"n\" : 1.10, \"e\": 1E5 }";
    check("", &[(input, Ok(input)), ("7", Ok("7"))]);
    check("input: {properties: {n: {default: 1}}}", &[(input, Ok(input))]);
}

#[test]
fn defaults_are_filled_in_at_every_depth() {
    let schema = "
input:
  required: [fee]
  allOf: [{properties: {fee: {default: 0.50}}}]
  properties:
    options: {default: {}, properties: {gift: {default: false}}}
    address: {properties: {country: {default: DE}}}
    lines: {items: {$ref: '#/$defs/line'}}
  $defs:
    line: {properties: {count: {default: 1}}}";
    check(
        schema,
        &[
            ("{}", Ok(r#"{"options":{"gift":false},"fee":0.50}"#)),
            (
                r#"{"fee":1.10,"options":null,"lines":[{},{"count":2}]}"#,
                Ok(r#"{"fee":1.10,"options":null,"lines":[{"count":1},{"count":2}]}"#),
            ),
        ],
    );
}

#[test]
fn defaults_without_end_are_refused() {
    let schema = "input: {properties: {a: {$ref: '#', default: {}}, b: {$ref: '#', default: {}}}}";
    check(schema, &[("{}", Err("with the schema's defaults"))]);
}

#[test]
fn a_fault_points_at_its_field() {
    let schema = "
input:
  type: object
  additionalProperties: false
  properties:
    n: {type: integer, maximum: 100000000000000000000000000000}
    at: {format: date-time}
    lines: {items: {required: [a/b]}}";
    let huge = format!(r#"{{"n":"{}"}}"#, "x".repeat(400_000));
    check(
        schema,
        &[
            ("[]", Err("the value is not of type \"object\"")),
            (r#"{"lines":[{"a/b":1},{}]}"#, Err("/lines/1/a~1b: ")),
            (r#"{"extra":1}"#, Err("/extra: ")),
            (r#"{"at":"noon"}"#, Err("/at: ")),
            (r#"{"n":100000000000000000000000000001}"#, Err("/n: ")),
            (r#"{"n":{"$serde_json::private::Number":"1"}}"#, Err("/n: ")),
            (&huge, Err("/n: the value is not of type \"integer\"")),
        ],
    );
}

#[test]
fn keys_that_serde_json_reserves_stay_keys() {
    for key in ["$serde_json::private::Number", "\\u0024serde_json::private::Number"] {
        let document = Document::new(json(&format!(r#"[{{"{key}": "x"}}, 1.10]"#)));
        let expected = format!(r#"[{{"{}":"x"}},1.10]"#, key.replace("\\u0024", "$"));
        assert_eq!(document.value().to_string(), expected);
    }
}
