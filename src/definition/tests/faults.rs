//! In each file, `§` stands just before the line and column of a fault.

use super::{accepted, check_all, expand};
use crate::definition::{Definition, Position};

/// The file must have exactly the marked faults, and their text must hold `expected`.
fn refused(marked: &str, expected: &str) -> Result<(), String> {
    let marked = expand(marked);
    let mut marks = Vec::new();
    for (text, line) in marked.lines().zip(1..) {
        let columns = text.chars().zip(1..).filter(|(character, _)| *character == '§');
        marks.extend(columns.zip(0..).map(|((_, at), seen)| Position { line, column: at - seen }));
    }
    let Err(faults) = Definition::parse("test.yaml", &marked.replace('§', "")) else {
        return Err(format!("accepted:\n{marked:.400}"));
    };
    let positions: Vec<Position> = faults.0.iter().map(|fault| fault.position).collect();
    let said = |fault: &crate::definition::Fault| {
        format!("{} {}", fault.message, fault.help.as_deref().unwrap_or_default())
    };
    if positions == marks && faults.0.iter().any(|fault| said(fault).contains(expected)) {
        return Ok(());
    }
    Err(format!("expected `{expected}` at {marks:?}, got:\n{faults}"))
}

#[track_caller]
fn check_files(cases: &[(&str, &str)]) {
    check_all(cases, |(file, expected)| refused(file, expected));
}

/// Each case is a top-level field of an otherwise sound file.
#[track_caller]
fn check_fields(cases: &[(&str, &str)]) {
    check_all(cases, |(field, expected)| {
        refused(&format!("saga: s\nsteps: [{{step: a, CMD}}]\n{field}\n"), expected)
    });
}

/// Each case is the list of steps.
#[track_caller]
fn check_steps(cases: &[(&str, &str)]) {
    check_all(cases, |(steps, expected)| refused(&format!("saga: s\nsteps:\n{steps}\n"), expected));
}

#[test]
fn yaml() {
    check_files(&[
        ("§", "the file is empty"),
        ("§# nothing", "the file is empty"),
        ("§- a", "expected a mapping for a saga"),
        ("§saga: s", "needs `steps`"),
        ("saga: s\nsteps: §[]", "at least one step"),
        ("saga: s\n§---\nsaga: t", "second YAML document"),
        ("saga: §a/b\nsteps: [{step: a, CMD}]", "part of a URL"),
        ("saga: a§: b", "not valid YAML"),
    ]);
    check_fields(&[
        ("§saga: t", "`saga` is given twice"),
        ("output: !env §HOME", "tag `!env`"),
        ("output: &a [§*a]", "its own anchor"),
        ("output: {§[a]: b}", "key must be text"),
    ]);
}

#[test]
fn expressions_that_yaml_takes_apart() {
    check_fields(&[
        ("output: {a: §${input.a}}", "must be quoted"),
        ("output: {a: \"${input.a}\", b: x-§${input.b}, c: 1}", "must be quoted"),
        ("output: [§${input.a}, 2]", "must be quoted"),
        ("output: {\n  a: §${input.a},\n  b: 1}", "must be quoted"),
        ("output: §${input.a ? 1 : 2}", "must be quoted"),
        ("output: §${{\"a\": 1}}", "must be quoted"),
        ("output:\n  - §${input.a ? 1 : 2}", "must be quoted"),
        ("output: §${input.a + \" #1\"}", "never closed"),
    ]);
}

#[test]
fn top_level_fields() {
    check_fields(&[
        ("§ouput: 1", "did you mean `output`?"),
        ("§colour: red", "the fields are saga, description"),
        ("deadline: §60", "expected a duration"),
        ("deadline: §0s", "above zero"),
        ("deadline: §101years", "at most 100 years"),
        ("deadline: §99999999999999999999s", "at most 100 years"),
        ("defaults: {attempts: §0, timeout: §0s, §retries: 1}", "from 1 up"),
        ("trigger: §{event: E}", "needs `topic`"),
        ("trigger: {event: E, topic: t, from: §start}", "`earliest` or `latest`"),
        ("key: §[a]", "expected text"),
        ("input: {type: §objekt}", "not a valid JSON Schema"),
        ("input: §{$ref: other.json}", "not a valid JSON Schema"),
        ("input: {required: [id]}\nexample: §{}", "/id: \"id\" is a required property"),
        ("input: {properties: {n: {type: integer}}}\nexample: {n: §x}", "not of type"),
        ("on_compensated: [§{step: b, CMD}]", "can only publish"),
    ]);
}

#[test]
fn step_fields() {
    check_steps(&[
        ("- §just text", "expected a mapping for a step"),
        ("- §{CMD}", "needs `step`"),
        ("- §{step: a}", "does not say what it does"),
        ("- §{step: a, §pubish: E}", "did you mean `publish`?"),
        ("- §{step: a, participant: p, compensation: none}", "needs `action`"),
        ("- {step: a, CMD, §timout: 1s}", "did you mean `timeout`?"),
        ("- {step: a, CMD, §topic: t}", "does not belong on a command"),
        ("- {step: a, publish: E, topic: t, with: {}, §for_each: [1]}", "field of a command"),
        ("- §{step: a, publish: E, topic: t}", "needs `with`"),
        ("- {step: a, publish: E, topic: t, with: {}, compensation: §Undo}", "expected `none`"),
        ("- §{step: a, wait: E, topic: t}", "needs `timeout`"),
        ("- {step: a, sleep: §soon}", "expected a duration"),
        ("- {step: a, CMD, pivot: §yes}", "`true` or `false`"),
        ("- {step: a, CMD, when: §input.a}", "expected a condition"),
        ("- {step: a, CMD, when: §'${input.a} > 1'}", "expected a condition"),
        ("- {step: a, CMD, for_each: §input.a}", "expected a list"),
        ("- {step: a, CMD, for_each: [1], concurrency: §0}", "from 1 up"),
        ("- {step: a, CMD, concurrency: §2}", "needs a `for_each`"),
        ("- {step: a, participant: p, action: A, compensation: §null}", "or `none`"),
        ("- {step: a, CMD, stand_in: {§replay: 1}}", "did you mean `reply`?"),
        ("- {parallel: §[]}", "at least one step"),
    ]);
}

#[test]
fn names() {
    check_steps(&[
        ("- {step: a, CMD}\n- parallel: [{step: §a, CMD}]", "the first is on line 3"),
        ("- {step: §'a[1]', CMD}", "without `[`"),
        ("- {step: §\"a\\nb\", CMD}", "control characters"),
        ("- {step: a, participant: §склад, action: A, compensation: none}", "Kafka allows"),
        ("- {step: a, participant: p, action: §'${input.a}', compensation: none}", "fixed name"),
        ("- {step: a, publish: E, topic: §a b, with: {}}", "Kafka allows"),
        ("- {step: a, CMD, headers: {§ce_id: x, §CE_SagaRun: x, ce_tenant: x}}", "sets the header"),
        ("- {step: a, CMD, headers: {§Content-Type: x, §traceparent: x}}", "sets the header"),
        ("- {step: a, CMD, headers: {§a b: x}}", "name of a header"),
    ]);
}

#[test]
fn expressions() {
    let nested = format!("output: §${{{}1{}}}", "(".repeat(500), ")".repeat(500));
    let chained = format!("output: §${{1{}}}", "+1".repeat(1000));
    let long = format!("output: §${{'{}'}}", "x".repeat(5000));
    check_fields(&[
        ("output: §${}", "empty"),
        ("output: §${input.a +}", "bad expression"),
        ("output: é ${input.a} $${ §${inptu.b}", "did you mean `input`?"),
        ("output: |\n  ${input.a}\n  and §${a.b}", "that step's reply is `steps.a`"),
        ("output: §${now()}", "unknown function `now`"),
        ("output: §${input.a.shout()}", "unknown function `shout`"),
        ("output: §${range(1, 2)}", "with 2 argument(s)"),
        ("output: §${[1].map(x, x) + [x]}", "unknown variable `x`"),
        ("output: §${Thing{}}", "no message types"),
        ("output: §${run.ids}", "did you mean `id`?"),
        ("output: §${run.reason}", "only the steps of `on_compensated`"),
        ("output: §${item}", "for_each"),
        ("output: §${data.a}", "only a `stand_in`"),
        ("output: §${has(steps['a'])}", "in steps"),
        ("output: §${steps.шаг}", "goes in brackets"),
        ("output: {§'${input.a}': 1}", "key cannot hold"),
        ("key: §${run.id}", "from `input` alone"),
        (&nested, "limit of 32 levels"),
        (&chained, "limit of 32 levels"),
        (&long, "limit of 4 KiB"),
    ]);
}

#[test]
fn references_to_steps() {
    check_steps(&[
        ("- {step: pay, CMD}\n- {step: b, CMD, with: '§${steps.pya}'}", "did you mean `pay`?"),
        ("- {step: a-b, CMD}\n- {step: c, CMD, with: '§${steps.a-1}'}", "steps[\"a-b\"]"),
        ("- {step: a, CMD, with: '§${steps.b.x}'}\n- {step: b, CMD}", "comes later"),
        ("- {step: a, CMD, when: '§${\"b\" in steps}'}\n- {step: b, CMD}", "comes later"),
        ("- {step: a, CMD, when: '§${has(steps.a)}'}", "it is this step"),
        ("- {step: a, sleep: 1s}\n- {step: b, CMD, with: '§${steps.a}'}", "has a reply"),
        ("- {step: a, CMD, for_each: '§${[index]}'}", "for_each"),
        ("- {step: a, CMD, for_each: [1], when: '§${item}'}", "for_each"),
        ("- {step: a, CMD, stand_in: {reply: '§${input}'}}", "sees only `data`"),
        (
            "- parallel: [{steps: [{step: a, CMD}]}, {step: b, CMD, with: '§${steps.a}'}]",
            "runs in parallel",
        ),
        (
            "- {step: a, participant: p, action: A, for_each: [1],\n   \
             compensation: {action: U, with: '§${steps.a}'}}",
            "its own replies",
        ),
    ]);
}

#[test]
fn pivots_and_compensations() {
    let bare = "participant: p, action: A";
    check_steps(&[
        (&format!("- §{{step: a, {bare}}}"), "must state `compensation`"),
        (
            &format!("- {{step: a, {bare}, pivot: true, when: true}}\n- §{{step: b, {bare}}}"),
            "must state `compensation`",
        ),
        (
            &format!(
                "- {{when: true, steps: [{{step: a, {bare}, pivot: true}}, {{step: b, {bare}}}]}}\n\
                 - §{{step: c, {bare}}}"
            ),
            "must state `compensation`",
        ),
        (
            &format!(
                "- {{step: a, publish: E, topic: t, with: {{}}, compensation: none}}\n\
                 - §{{step: b, {bare}}}"
            ),
            "must state `compensation`",
        ),
        (&format!("- §{{step: a, {bare}, pivot: true, for_each: [1]}}"), "inside `for_each`"),
        (&format!("- parallel: [§{{step: a, {bare}, pivot: true}}]"), "inside `parallel`"),
        ("- parallel: [{steps: [§{step: a, publish: E, topic: t, with: {}}]}]", "so it is a pivot"),
    ]);
    accepted(&format!(
        "saga: s\nsteps:\n- {{step: a, {bare}, pivot: true}}\n- parallel:\n  \
         - {{step: b, {bare}}}\n  - {{step: c, publish: E, topic: t, with: {{}}}}"
    ));
}

#[test]
fn limits() {
    let steps: String = (0..500).map(|n| format!("- {{step: s{n}, sleep: 1s}}\n")).collect();
    assert_eq!(accepted(&format!("saga: s\nsteps:\n{steps}")).steps.len(), 500);
    let bomb: String = (1..40)
        .map(|n| {
            let mark = if n == 20 { "§" } else { "" };
            format!("  - &a{n} {mark}[*a{0}, *a{0}]\n", n - 1)
        })
        .collect();
    check_files(&[
        (&format!("saga: s\nsteps:\n{steps}- §{{step: z, sleep: 1s}}"), "limit of 500 steps"),
        (&format!("§saga: s\n#{}", "x".repeat(1024 * 1024)), "limit of 1 MiB"),
        (&format!("output:\n  - &a0 x\n{bomb}"), "limit of 2 MiB"),
        (&format!("output: [§{}{}]", "[".repeat(65), "]".repeat(65)), "limit of 64 levels"),
    ]);
}

#[test]
fn every_fault_is_shown_in_file_order_under_its_line() {
    let text = "saga: s\noutput: ${itme}\nsteps:\n  - step: a\n    sleep: 1s\n    wen: true\n";
    let shown = Definition::parse("sagas/s.yaml", text).unwrap_err().to_string();
    let expected = "\
sagas/s.yaml:2:9: unknown variable `itme`
 2 | output: ${itme}
   |         ^
 help: did you mean `item`?

sagas/s.yaml:6:5: unknown field `wen` in a sleep
 6 |     wen: true
   |     ^
 help: did you mean `when`?";
    assert_eq!(shown, expected);
}

#[test]
fn a_space_that_only_looks_like_one_is_named() {
    check_files(&[("saga:§\u{a0}s\nsteps: [{step: a, CMD}]\n", "U+00A0")]);
}
