use std::sync::Arc;

use super::{Finding, Kind, Report, check};
use crate::definition::Definition;

fn report(saga: &str) -> Report {
    let definition = Definition::parse("t.yaml", &format!("saga: t{saga}"));
    check("t.yaml", &Arc::new(definition.unwrap_or_else(|faults| panic!("{faults}"))))
}

/// A command step with these fields besides, and nothing to undo unless they say so.
fn step(name: &str, fields: &str) -> String {
    let undo = if fields.contains("compensation") { "" } else { "compensation: none, " };
    format!("\n  - {{step: {name}, participant: p, action: Do, {undo}{fields}}}")
}

fn saga(top: &str, steps: &[(&str, &str)]) -> String {
    format!(
        "\n{top}\nsteps:{}",
        steps.iter().map(|(name, fields)| step(name, fields)).collect::<String>()
    )
}

#[track_caller]
fn only_fault(saga: &str, kind: Kind, story: &[&str]) -> Finding {
    let mut report = report(saga);
    assert_eq!(report.faults.len(), 1, "{report:#?}");
    let fault = report.faults.remove(0);
    assert_eq!((fault.kind, fault.story.join("; ")), (kind, story.join("; ")), "{fault}");
    fault
}

#[track_caller]
fn assert_only_notes(saga: &str, kinds: &[Kind]) -> Report {
    let report = report(saga);
    assert!(report.faults.is_empty(), "{report:#?}");
    assert_eq!(report.notes.iter().map(|note| note.kind).collect::<Vec<_>>(), kinds, "{report:#?}");
    report
}

const REPLIES: &str = "stand_in: {reply: {id: 1}}";
const READS_A: &str = "with: '${steps.a.id}'";

#[test]
fn a_compensation_that_needs_a_reply_that_never_came() {
    let fields = format!("{REPLIES}, compensation: {{action: Undo, with: '${{steps.b.id}}'}}");
    let saga = saga("example: {}", &[("a", ""), ("b", &fields), ("c", "")]);
    let fault = only_fault(&saga, Kind::MissingReply, &["a succeeds", "b times out"]).fault;
    let column = saga.lines().nth(4).unwrap().find("${").unwrap() + 1;
    assert_eq!((fault.position.line, fault.position.column), (5, column));
    let fix = fault.help.unwrap().split_once("fallback: ").unwrap().1.to_owned();
    assert_only_notes(&saga.replace("${steps.b.id}", &fix), &[]);
}

#[test]
fn one_failing_compensation_hides_no_other() {
    let undo =
        |name| format!("compensation: {{action: Undo, with: '${{steps[\"{name}\"].id + 1}}'}}");
    let saga = saga("", &[("a-1", &undo("a-1")), ("b", &undo("b"))]);
    let faults = report(&saga).faults;
    assert_eq!(faults.iter().map(|it| it.kind).collect::<Vec<_>>(), [Kind::MissingReply; 2]);
    assert!(faults[0].to_string().ends_with(r#"${steps[?"a-1"].id.orValue(null)}"#));
}

#[test]
fn on_compensated_that_needs_a_reply() {
    let farewell = |with| {
        format!(
            "example: {{}}\non_compensated: [{{step: z, publish: Z, topic: t, with: '{with}'}}]"
        )
    };
    only_fault(
        &saga(&farewell("${steps.a.id}"), &[("a", REPLIES)]),
        Kind::MissingReply,
        &["a is rejected"],
    );
    let story = ["the run is cancelled", "a succeeds"];
    only_fault(&saga(&farewell("at ${run.reason.step}"), &[("a", "")]), Kind::Expression, &story);
}

#[test]
fn a_use_of_a_skipped_step() {
    for (example, when, change) in [
        ("{vip: true}", "input.vip", "input.vip is false"),
        ("{n: 500}", "input.n * 2 > 100", "input.n is 3"),
        ("{pay: card}", "input.pay == \"card\"", "input.pay is \"other\""),
        ("{hotel: {}}", "has(input.hotel)", "input.hotel is absent"),
        ("{items: [7, 8]}", "size(input.items) > 1", "input.items is [7]"),
        ("{items: [{big: true}]}", "input.items.exists(it, it.big)", "input.items is []"),
    ] {
        let fields = format!("{REPLIES}, when: '${{{when}}}'");
        let saga = saga(&format!("example: {example}"), &[("a", &fields), ("b", READS_A)]);
        only_fault(&saga, Kind::SkippedStep, &[change, "a is skipped"]);
    }
}

#[test]
fn a_reply_can_skip_a_step_that_the_output_reads() {
    let steps = [
        ("risk", "stand_in: {reply: {score: 90}}"),
        ("a", &format!("{REPLIES}, when: '${{steps.risk.score >= 80}}'")),
    ];
    let story = ["steps.risk.score is 79", "risk succeeds", "a is skipped"];
    only_fault(&saga("example: {}\noutput: ${steps.a.id}", &steps), Kind::SkippedStep, &story);
}

#[test]
fn a_fault_that_takes_two_conditions_and_a_mishap() {
    let steps = [
        ("a", &*format!("{REPLIES}, when: '${{input.x}}'")),
        ("b", &format!("when: '${{input.y}}', compensation: {{action: Undo, {READS_A}}}")),
        ("c", ""),
    ];
    let story = ["input.y is true", "input.x is false", "a is skipped", "b times out"];
    only_fault(&saga("example: {x: true, y: false}", &steps), Kind::SkippedStep, &story);
}

#[test]
fn conditions_that_go_together_raise_no_alarm() {
    let top = "example: {pay: card, card: 1}\noutput: '${has(steps.a) ? steps.a.id : steps.b.id}'";
    let steps = [
        ("a", &*format!("{REPLIES}, when: '${{input.pay == \"card\"}}', with: '${{input.card}}'")),
        ("b", &format!("{REPLIES}, when: '${{input.pay == \"bank\"}}', with: '${{input.iban}}'")),
        ("c", &format!("when: '${{\"card\" == input.pay}}', {READS_A}")),
        ("d", &format!("when: '${{has(steps.a)}}', {READS_A}")),
    ];
    assert_only_notes(&saga(top, &steps), &[]);
}

#[test]
fn data_that_the_schema_refuses_is_not_tried() {
    let top = "input: {properties: {n: {type: integer, minimum: 1}}}\nexample: {n: 5}";
    let steps = [("a", &*format!("{REPLIES}, when: '${{input.n > 0}}'")), ("b", READS_A)];
    let report = assert_only_notes(&saga(top, &steps), &[Kind::Unexplored]);
    assert!(report.notes[0].fault.message.contains("`a` is skipped"));
}

#[test]
fn a_field_that_one_step_tests_and_another_takes_for_granted() {
    let steps = [("a", "when: '${has(input.coupon)}'"), ("b", "with: '${input.coupon}'")];
    only_fault(
        &saga("example: {coupon: x}", &steps),
        Kind::Expression,
        &["input.coupon is absent", "a is skipped"],
    );
}

#[test]
fn an_expression_that_fails_on_the_files_own_data() {
    only_fault(
        &saga("example: {}", &[("a", REPLIES), ("b", "with: '${steps.a.di}'")]),
        Kind::Expression,
        &["a succeeds"],
    );
    only_fault(&saga("example: {n: 1}", &[("a", "for_each: '${input.n}'")]), Kind::Expression, &[]);
    only_fault(&saga("example: {}\nkey: ${input.id}", &[("a", "")]), Kind::Expression, &[]);
}

#[test]
fn a_limit_that_the_example_passes() {
    only_fault(
        &saga("example: {n: 20000}", &[("a", "for_each: '${range(input.n)}'")]),
        Kind::Limit,
        &[],
    );
}

#[test]
fn a_stand_in_that_cannot_answer() {
    let steps = [("a", "with: {}, stand_in: {reply: {id: '${data.sku}'}}"), ("b", READS_A)];
    only_fault(&saga("example: {sku: pen}", &steps), Kind::StandIn, &[]);
}

#[test]
fn a_deadline_that_no_run_can_meet() {
    let saga = saga("deadline: 1h", &[("a", "")]) + "\n  - {step: pause, sleep: 2h}";
    only_fault(&saga, Kind::Deadline, &["a succeeds", "the run's deadline passes"]);
    assert_only_notes(&saga.replace("2h", "59m"), &[]);
}

#[test]
fn missing_data_is_guessed_and_said_to_be() {
    let steps = [
        ("a", "for_each: '${input.lines}', with: '${item.price * item.count}'"),
        ("b", "with: '${steps.a[0].id}'"),
    ];
    let report = assert_only_notes(&saga("", &steps), &[Kind::Guessed; 2]);
    assert!(report.notes[0].to_string().contains("add an `example`"));
    assert!(report.notes[1].to_string().contains("give `a` a `stand_in`"));
}

#[test]
fn it_says_where_a_guess_was_not_enough() {
    let steps = [("a", ""), ("b", "with: '${steps.a.prices[run.key]}'")];
    let report =
        assert_only_notes(&saga("example: {}", &steps), &[Kind::Guessed, Kind::Unexplored]);
    assert!(report.notes[1].fault.message.starts_with("cannot explore past `b`"));
}

#[test]
fn a_compensation_after_a_publish_is_never_sent() {
    let saga = format!(
        "\nsteps:\n  - {{step: e, publish: E, topic: t, with: 1}}{}",
        step("a", "compensation: Undo")
    );
    assert_only_notes(&saga, &[Kind::UnusedCompensation]);
}

#[test]
fn thirty_steps_with_branches_and_conditions_take_few_runs() {
    let mut saga = format!(
        "\nexample: {{{}}}\nsteps:",
        (0..10).map(|it| format!("n{it}: {it},")).collect::<String>()
    );
    for group in 0..10 {
        let undo =
            format!("compensation: {{action: Undo, with: '${{steps.?a{group}.id.orValue(0)}}'}}");
        let branches = step(
            &format!("a{group}"),
            &format!("{REPLIES}, {undo}, when: '${{input.n{group} > 4}}'"),
        ) + &step(&format!("b{group}"), "compensation: Undo, for_each: [1, 2, 3]");
        saga += &format!("\n  - parallel:{}", branches.replace('\n', "\n    "));
        saga += &step(&format!("c{group}"), &undo);
    }
    let runs = assert_only_notes(&saga, &[]).runs;
    assert!((90..600).contains(&runs), "{runs}");
}

#[test]
fn an_example_whose_key_the_server_would_refuse() {
    let faults = report(&saga("key: ${input.id}\nexample: {id: ''}", &[("a", "")])).faults;
    assert!(
        matches!(&faults[..], [only] if only.to_string().contains("neither be empty")),
        "{faults:#?}"
    );
}
