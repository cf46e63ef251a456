//! Each kind of step, and expressions that fail.

use std::time::Duration;

use super::dialogue::{Dialogue, ORDER, json};
use crate::machine::Status::*;
use crate::machine::{Effect, Input, ReasonKind, Refusal, Tick, Verb};

const FIRST: &str = "steps:\n  - {step: a, participant: p, action: A, compensation: UndoA}\n";

#[test]
fn data_flows_from_the_input_through_replies_to_the_output_with_its_digits() {
    let saga = format!(
        "{FIRST}  - {{step: b, participant: p, action: B, pivot: true, with: '${{steps.a.price}}'}}\noutput: '${{steps.b}}'"
    );
    let mut run = Dialogue::with_input(&saga, r#"{"n": 1.10}"#);
    run.reply("A", r#"{"price": 12345678901234567890123.50}"#).reply("B", "[1e3]").is(Completed);
    assert_eq!(run.command("A").data.as_str(), r#"{"n": 1.10}"#);
    assert_eq!(run.command("B").data.as_str(), "12345678901234567890123.50");
    assert_eq!(run.run.output(), Some(&json("[1e3]")));
}

#[test]
fn a_skipped_step_is_absent_and_is_not_undone() {
    let mut run = Dialogue::of(
        "
steps:
  - when: ${has(input.x)}
    steps: [{step: a, participant: p, action: A, compensation: UndoA}]
  - {step: b, participant: p, action: B, compensation: UndoB, with: '${has(steps.a)}'}",
    );
    assert_eq!(run.expect("B").command("B").data.as_str(), "false");
    run.reject("B").expect("").is(Compensated).steps_are("skipped skipped rejected");
}

#[test]
fn a_skipped_pivot_is_no_pivot() {
    let saga = ORDER.replace("pivot: true", "pivot: true, when: false");
    let mut run = Dialogue::of(&saga.replace("After}", "After, compensation: none}"));
    run.succeed("A").succeed("B").expect("A B After").reject("After").expect("UndoB");
}

#[test]
fn a_loop_keeps_its_window_and_gives_replies_in_item_order() {
    let saga = "
steps: [{step: a, participant: p, action: A, compensation: none, for_each: '${input}', concurrency: 2, with: ['${index}', '${item}']}]
output: ${steps.a}";
    let mut run = Dialogue::with_input(saga, r#"["x","y","z"]"#);
    run.expect("A[0] A[1]").reply("A[1]", "11").expect("A[2]").reply("A[2]", "12");
    run.is(Running).reply("A[0]", "10").is(Completed);
    assert_eq!(run.command("A[2]").data.as_str(), r#"[2,"z"]"#);
    assert_eq!(run.run.output(), Some(&json("[10,11,12]")));
    assert_eq!(Dialogue::with_input(saga, "[]").is(Completed).run.output(), Some(&json("[]")));
    Dialogue::with_input(saga, "7").is(Compensated).because(ReasonKind::Expression, Some("a"));
}

#[test]
fn a_publish_is_a_pivot_and_is_over_when_the_broker_has_it() {
    let saga = format!("{FIRST}  - {{step: e, publish: E, topic: t, with: 1, subject: s}}");
    let mut run = Dialogue::of(&saga);
    run.succeed("A").expect("A E").is(Running).refuses(Verb::Cancel, Refusal::PastPivot);
    assert!(
        matches!(run.latest("E"), Effect::Publish(it) if it.key == "the-key" && it.subject == "s")
    );
    run.acknowledge("E").is(Completed);

    let mut run = Dialogue::of(&saga);
    run.succeed("A").bounce("E").is(Stuck).because(ReasonKind::Undeliverable, Some("e"));

    let mut run = Dialogue::of(&saga.replace("subject: s", "compensation: none"));
    run.succeed("A").order(Verb::Cancel).expect("A E").acknowledge("E").expect("UndoA");
}

#[test]
fn a_wait_takes_its_event_as_the_reply_or_is_rejected_by_its_timeout() {
    let saga =
        format!("{FIRST}  - {{step: w, wait: W, topic: t, timeout: 1h}}\noutput: ${{steps.w}}");
    let mut run = Dialogue::of(&saga);
    let event = Input::Event(run.succeed("A").expect("A +W").task("+W"), json("42"));
    let behind = Tick::at(run.now);
    run.now = run.now + Duration::from_secs(7200);
    run.ignores(Input::Tick(behind)).give(event.clone()).expect("-W").is(Completed).ignores(event);
    assert_eq!(run.run.output(), Some(&json("42")));

    let mut run = Dialogue::of(&saga);
    run.succeed("A").tick().expect("A +W -W UndoA").because(ReasonKind::Timeout, Some("w"));
}

#[test]
fn a_sleep_lasts_for_a_duration_or_until_a_time() {
    let saga = "steps: [{step: s, sleep: 10m}, {step: t, sleep: '${input}'}]";
    let mut run = Dialogue::with_input(saga, r#""1970-01-01T01:00:00Z""#);
    assert_eq!(run.until_next_timer(), Duration::from_secs(600));
    assert_eq!(run.tick().until_next_timer(), Duration::from_secs(3000));
    run.tick().is(Completed);
}

#[test]
fn a_failing_expression_rejects_its_step() {
    for field in ["with", "when", "for_each"] {
        let failing = |action: &str| {
            let broken = format!("action: {action}, {field}: '${{input.nothing}}'");
            Dialogue::of(&ORDER.replace(&format!("action: {action}"), &broken))
        };
        failing("B").succeed("A").expect("A UndoA").because(ReasonKind::Expression, Some("b"));
        let mut run = failing("After");
        run.succeed("A").succeed("B").succeed("Pivot").is(Stuck);
        run.because(ReasonKind::Expression, Some("after"));
    }
}

#[test]
fn a_failing_expression_in_a_compensation_or_the_output_leaves_the_run_stuck() {
    let mut run =
        Dialogue::of(&ORDER.replace("UndoA", "{action: UndoA, with: '${input.nothing}'}"));
    run.succeed("A").reject("B").expect("A B").is(Stuck).because(ReasonKind::Expression, Some("a"));

    let mut run = Dialogue::of(&format!("{FIRST}output: ${{input.nothing}}"));
    run.succeed("A").is(Stuck).because(ReasonKind::Expression, None);
}
