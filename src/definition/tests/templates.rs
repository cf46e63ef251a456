//! Rendering.

use serde_json::Value;
use uuid::Uuid;

use super::{accepted, check_all, json};
use crate::definition::{Definition, Document, EvalError, RunFacts, Scope, StepKind, Template};

const INPUT: &str = r#"{"n":2,"price":1.10,"big":123456789012345678901234567890,"yes":true,
"none":null,"name":"Zoë \"Z\"","at":"2030-01-01T02:00:00+02:00","pair":[1,2],
"items":[{"z":1,"a":0.10},{"z":2,"a":2.50}]}"#;

/// A loop's `with`. The steps before it are `first`, `skipped` and `шаг-2`.
fn try_template(yaml: &str) -> Result<Template, String> {
    let text = super::expand(&format!(
        "saga: s
steps:
- {{step: first, CMD}}
- {{step: skipped, CMD}}
- {{step: шаг-2, CMD}}
- parallel:
  - {{step: sibling, CMD}}
  - step: own
    participant: p
    action: A
    compensation: none
    for_each: [1]
    with: {yaml}
- {{step: later, CMD}}"
    ));
    let saga = Definition::parse("s.yaml", &text).map_err(|faults| faults.to_string())?;
    let StepKind::Command(own) = &saga.steps[5].kind else { panic!("not a command") };
    Ok(own.action.with.clone().unwrap())
}

fn in_scope<T>(render: impl FnOnce(&Scope<'_>) -> T) -> T {
    let input = Document::new(json(INPUT));
    let mut steps = vec![Some(Document::new(json(r#"{"id":[7.0]}"#))); 7];
    steps[1] = None;
    let (item, reason) = (serde_json::from_str("{\"v\":0.30}").unwrap(), Value::from("hidden"));
    let started_at = "2030-01-01T00:00:00Z".parse().unwrap();
    let run = Some(RunFacts { id: Uuid::nil(), key: "k", started_at, reason: Some(&reason) });
    render(&Scope { input: Some(&input), steps: &steps, run, item: Some((1, &item)), data: None })
}

/// Each case is a template and its JSON, or `error: ` or `limit: ` and part of the message.
#[track_caller]
fn check(cases: &[(&str, &str)]) {
    check_all(cases, |(yaml, expected)| {
        let template = try_template(yaml)?;
        let got = in_scope(|scope| template.render(scope));
        let fits = match &got {
            Ok(json) => json.as_str() == *expected,
            Err(EvalError { message, limit, .. }) => expected
                .strip_prefix(if *limit { "limit: " } else { "error: " })
                .is_some_and(|part| message.contains(part)),
        };
        fits.then_some(()).ok_or(format!("{yaml}: expected {expected}, got {got:?}"))
    });
}

#[test]
fn literals() {
    check(&[
        (
            "[1.10, 1E5, 123456789012345678901234567890]",
            "[1.10,1E5,123456789012345678901234567890]",
        ),
        ("[no, on, 007, +49, '1', !!str 2, .inf]", r#"["no","on","007","+49","1","2",".inf"]"#),
        ("{z: ~, a: true, 1: '', e: {}}", r#"{"z":null,"a":true,"1":"","e":{}}"#),
        ("$${input.n} costs $5", r#""${input.n} costs $5""#),
    ]);
}

#[test]
fn paths() {
    check(&[
        ("${input}", INPUT),
        ("${ input.price }", "1.10"),
        ("${input.big}", "123456789012345678901234567890"),
        ("${input.none}", "null"),
        ("${input.items[1]}", r#"{"z":2,"a":2.50}"#),
        ("${steps['шаг-2'].id[0]}", "7.0"),
        ("['${item.v}', '${index}', '${run.key}']", r#"[0.30,1,"k"]"#),
        ("${run.id}", r#""00000000-0000-0000-0000-000000000000""#),
        ("|\n      ${input.n}", "2"),
        ("${input.items[0].b}", "error: ${input.items[0].b}: input.items[0] has no field `b`"),
        ("${input.items[2]}", "error: input.items has no item 2"),
        ("${steps.skipped.id}", "error: steps.skipped is absent"),
    ]);
}

#[test]
fn text_around_expressions() {
    check(&[
        ("${input.name}/${input.price}/${input.yes}", r#""Zoë \"Z\"/1.10/true""#),
        (r#"${'}'}${"\"}"}${r'\'}${'''a'}'''}${'${'}"#, r#""}\"}\\a'}${""#),
        ("at ${run.started_at}", r#""at 2030-01-01T00:00:00Z""#),
        ("x${input.none}", "error: found null"),
        ("x${input.pair}", "error: found a list"),
    ]);
}

#[test]
fn cel() {
    check(&[
        ("${input.n + 1}", "3"),
        (
            "${[input.n > 1.5, input.price < 2, 2 > input.price, 1.1 == input.price]}",
            "[true,true,true,true]",
        ),
        ("${[[1, 2] == input.pair, input.pair == [1, 2], 2 in input.pair]}", "[true,true,true]"),
        ("'${input.items[0] == {\"a\": 0.1, \"z\": 1}}'", "true"),
        ("${input.pair + [3] + input.pair}", "[1,2,3,1,2]"),
        ("${[input.price * 2.0, -input.price, math.floor(input.price)]}", "[2.2,-1.1,1.0]"),
        ("${[has(steps.first), has(steps.skipped), 'шаг-2' in steps]}", "[true,false,true]"),
        ("${[steps.?skipped.id.orValue(0), input.?n, input.?gone]}", "[0,2,null]"),
        ("${range(3)}", "[0,1,2]"),
        ("${size(range(10000))}", "10000"),
        ("${input.name.upperAscii().split(' ').reverse().join('-')}", r#""\"Z\"-ZOë""#),
        (
            "${[input.pair.reverse(), [input.pair].flatten(), math.greatest(input.pair)]}",
            "[[2,1],[1,2],2]",
        ),
        (
            "${['%d/%s'.format(input.pair), type(input.n) == int, 'a'.matches('^a')]}",
            r#"["1/2",true,true]"#,
        ),
        ("${input.pair.map(item, item * 2)}", "[2,4]"),
        ("${run.started_at + duration('90m')}", r#""2030-01-01T01:30:00Z""#),
        ("${duration('90m')}", r#""5400s""#),
        ("${input.n * 1.5}", "error: `mul` does not apply to int and"),
        ("${input.gone + 1}", "error: `gone` is absent"),
        ("${input.price[0] + 1}", "error: input.price[0]"),
        ("${1.0 / 0.0}", "error: not a JSON number"),
        ("${[0.0 / 0.0]}", "error: not a JSON number"),
        ("'${{1: 2}}'", "error: must be strings"),
        ("${b'a'}", "error: no JSON form"),
        ("${range(-1)}", "error: negative"),
        ("${range(9000000000000)}", "limit: 10,000 items"),
    ]);
}

#[test]
fn loops_have_a_budget() {
    let template = try_template("${input.all(a, input.all(b, true))}").unwrap();
    let input = Document::new(json(&format!("{:?}", [0; 2000])));
    let error = template.render(&Scope { input: Some(&input), ..Scope::default() }).unwrap_err();
    assert!(error.limit && error.message.contains("1,000,000 rounds"), "{error}");
}

#[test]
fn selected_numbers_keep_their_digits_and_objects_their_order() {
    check(&[
        ("'${input.yes ? input.big : input.price}'", "123456789012345678901234567890"),
        ("${input.items[index]}", r#"{"z":2,"a":2.50}"#),
        ("${input.items.filter(it, it.z > 0).map(it, it.a)}", "[0.10,2.50]"),
        ("${input.items.sortBy(it, -it.a)[0].a}", "2.50"),
        ("${input.items[0].map(key, key)}", r#"["z","a"]"#),
        ("'${{\"d\": item.v, \"c\": 1, \"b\": 2, \"a\": 3}}'", r#"{"a":3,"b":2,"c":1,"d":0.30}"#),
        ("'${{\"d\": 0, \"c\": 1, \"b\": 2, \"a\": 3}.map(key, key)}'", r#"["a","b","c","d"]"#),
    ]);
}

#[test]
fn a_bare_variable_shows_only_what_could_be_named() {
    check(&[
        ("${steps.map(name, name)}", r#"["first","шаг-2"]"#),
        ("${steps['sib' + 'ling']}", "error: `sibling` is absent"),
        ("${run.map(name, name)}", r#"["id","key","started_at"]"#),
    ]);
}

#[test]
fn conditions_text_and_times() {
    let template = |yaml| try_template(yaml).unwrap();
    in_scope(|scope| {
        assert_eq!(template("${input.n > 1}").render_bool(scope), Ok(true));
        let error = template("${input.n}").render_bool(scope).unwrap_err();
        assert_eq!(error.to_string(), "${input.n}: expected true or false, found 2 (line 13)");

        assert_eq!(template("${input.name}").render_text(scope).unwrap(), "Zoë \"Z\"");
        assert_eq!(template("${input.price}").render_text(scope).unwrap(), "1.10");
        assert!(template("${input.none}").render_text(scope).is_err());

        let start = scope.run.unwrap().started_at;
        assert_eq!(template("${input.at}").render_time(scope), Ok(start));
        assert_eq!(template("${timestamp(input.at)}").render_time(scope), Ok(start));
        assert!(template("${input.name}").render_time(scope).is_err());
    });
}

#[test]
fn stand_ins_read_data_and_on_compensated_the_reason() {
    let saga = accepted(
        "saga: s
steps: [{step: a, CMD, stand_in: {reply: ['${data.n}', '${data.n + 1}']}}]
on_compensated: [{step: b, publish: E, topic: t, with: ['${run.reason.kind}', '${size(run.reason)}']}]",
    );
    let [StepKind::Command(a), StepKind::Publish(b)] = [0, 1].map(|at| &saga.steps[at].kind) else {
        panic!("not a command and a publish")
    };
    let (data, reason) = (Document::new(json("{\"n\":1}")), serde_json::json!({"kind": "limit"}));
    let run = in_scope(|scope| scope.run.map(|run| (run.id, run.started_at)));
    let run =
        run.map(|(id, started_at)| RunFacts { id, key: "", started_at, reason: Some(&reason) });
    let scope = Scope { data: Some(&data), run, ..Scope::default() };
    assert_eq!(a.stand_in.reply.as_ref().unwrap().render(&scope), Ok(json("[1,2]")));
    assert_eq!(b.with.render(&scope), Ok(json("[\"limit\",1]")));
}

/// Converting the list for each item would be 100 million conversions.
#[test]
fn every_item_of_a_full_list_can_be_picked() {
    let template = try_template("${input.items[index].n}").unwrap();
    let items: Vec<String> = (0..10_000).map(|n| format!("{{\"n\":{n}.50}}")).collect();
    let input = Document::new(json(&format!("{{\"items\":[{}]}}", items.join(","))));
    for index in 0..10_000 {
        let item = Some((index, &Value::Null));
        let scope = Scope { input: Some(&input), item, ..Scope::default() };
        assert_eq!(template.render_text(&scope), Ok(format!("{index}.50")));
    }
}

#[test]
fn the_deepest_expressions_allowed_leave_room_on_a_2_mib_stack() {
    let wrappers =
        [("[", "]"), ("dyn(", ")"), ("[0].map(x, ", ")"), ("{\"k\": ", "}"), ("", " + 1")];
    for (open, close) in wrappers {
        let nest = |depth| format!("'${{{}input.n{}}}'", open.repeat(depth), close.repeat(depth));
        assert!(try_template(&nest(40)).unwrap_err().contains("limit of 32 levels"));
        let deepest = (8..40).rev().find_map(|depth| try_template(&nest(depth)).ok()).unwrap();
        let render = move || in_scope(|scope| deepest.render(scope));
        let thread = std::thread::Builder::new().stack_size(1536 * 1024).spawn(render).unwrap();
        assert!(thread.join().unwrap().is_ok());
    }
}
