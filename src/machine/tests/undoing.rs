use std::time::Duration;

use super::dialogue::{Dialogue, ORDER};
use crate::machine::Status::*;
use crate::machine::{Effect, Input, ReasonKind, Verb};

const BRANCHES: &str = "
defaults: {attempts: 2}
steps:
  - {step: a, participant: p, action: A, compensation: UndoA}
  - parallel:
      - {step: b, participant: p, action: B, compensation: UndoB}
      - steps:
          - {step: c, participant: p, action: C, compensation: UndoC}
          - {step: d, participant: p, action: D, compensation: UndoD}
  - {step: e, participant: p, action: E, compensation: UndoE}
";

#[test]
fn branches_are_undone_together_each_in_reverse() {
    let mut run = Dialogue::of(BRANCHES);
    run.succeed("A").expect("A B C").succeed("C").expect("D").succeed("D").expect("");
    run.succeed("B").expect("E").reject("E").expect("UndoB UndoD");
    run.succeed("UndoD").expect("UndoC").succeed("UndoC").expect("");
    run.succeed("UndoB").expect("UndoA").succeed("UndoA").is(Compensated);
    run.steps_are(
        "compensated compensated compensated compensated compensated compensated rejected",
    );
}

#[test]
fn nothing_new_starts_and_actions_in_flight_answer_first() {
    let mut run = Dialogue::of(BRANCHES);
    run.succeed("A").expect("A B C").reject("B").expect("").is(Compensating);
    run.succeed("C").expect("UndoC").succeed("UndoC").expect("UndoA").succeed("UndoA");
    run.steps_are("compensated compensated rejected compensated compensated pending pending");
}

#[test]
fn an_action_in_flight_that_times_out_is_undone_and_not_sent_again() {
    let mut run = Dialogue::of(BRANCHES);
    run.succeed("A").expect("A B C").reject("B").tick().expect("UndoC");
    run.because(ReasonKind::Rejected, Some("b"));
}

#[test]
fn items_are_undone_together_except_the_rejected() {
    let mut run = Dialogue::of(
        "steps: [{step: a, participant: p, action: A, compensation: UndoA, for_each: '${range(9)}', concurrency: 3, with: '${item}'}]",
    );
    run.expect("A[0] A[1] A[2]").succeed("A[0]").expect("A[3]").reject("A[2]");
    run.succeed("A[1]").expect("").succeed("A[3]").expect("UndoA[3] UndoA[1] UndoA[0]");
    assert_eq!(run.command("UndoA[3]").data.as_str(), "3");
    run.succeed("UndoA[0]").succeed("UndoA[1]").succeed("UndoA[3]").is(Compensated);
    run.because(ReasonKind::Rejected, Some("a[2]"));
}

#[test]
fn an_unknown_step_with_nothing_to_undo_is_given_up() {
    let mut run = Dialogue::of(&ORDER.replace("UndoB", "none"));
    run.succeed("A").expect("A B").exhaust("B").expect("B?");
    assert_eq!(run.task("B?"), run.task("B"));
    run.reject("B?").expect("UndoA").succeed("UndoA").is(Compensated);
}

#[test]
fn a_compensation_is_retried_and_then_stuck_until_an_answer_comes() {
    let mut run = Dialogue::at("Pivot");
    run.reject("Pivot").expect("UndoB").exhaust("UndoB").is(Stuck);
    run.because(ReasonKind::Timeout, Some("b")).tick().expect("UndoB");
    run.succeed("UndoB")
        .expect("UndoA")
        .is(Compensating)
        .because(ReasonKind::Rejected, Some("pivot"));
}

#[test]
fn a_rejected_compensation_is_stuck_with_the_cause() {
    let mut run = Dialogue::at("Pivot");
    run.reject("Pivot").expect("UndoB").reject("UndoB").expect("").is(Stuck);
    run.because(ReasonKind::Rejected, Some("b"));
}

#[test]
fn a_compensation_has_the_data_of_its_action_unless_it_states_its_own() {
    let mut run = Dialogue::of(
        "
steps:
  - {step: a, participant: p, action: A, compensation: UndoA, with: {n: 1}, headers: {h: x}}
  - step: b
    participant: p
    action: B
    compensation: {action: UndoB, with: '${steps.b.id}', headers: {h: '${run.key}'}}
  - {step: c, participant: p, action: C, compensation: none}",
    );
    run.succeed("A").reply("B", r#"{"id":7}"#).reject("C").succeed("UndoB");
    let (a, b) = (run.command("UndoA"), run.command("UndoB"));
    assert_eq!((a.data.as_str(), a.headers.get("h")), (r#"{"n":1}"#, None));
    assert_eq!((b.data.as_str(), b.headers.get("h")), ("7", Some("the-key")));
    assert!(a.ordinal > b.ordinal && b.ordinal > run.command("C").ordinal);
}

#[test]
fn on_compensated_is_published_last_and_sees_the_reason() {
    let farewell =
        "on_compensated: [{step: tell, publish: Told, topic: t, with: '${run.reason.step}'}]";
    let mut run = Dialogue::of(&format!("{ORDER}{farewell}"));
    run.succeed("A").reject("B").expect("A B UndoA").succeed("UndoA").expect("Told");
    assert!(matches!(run.latest("Told"), Effect::Publish(it) if it.data.as_str() == "\"b\""));
    run.is(Compensating).acknowledge("Told").is(Compensated);
}

#[test]
fn waits_and_sleeps_end_when_the_run_turns_back() {
    let mut run = Dialogue::of(
        "steps: [{parallel: [{step: w, wait: W, topic: t, timeout: never}, {step: s, sleep: 1h}]}]",
    );
    run.expect("+W").order(Verb::Cancel).expect("-W").is(Compensated);
    run.steps_are("skipped skipped skipped");
}

#[test]
fn a_deadline_cancels_the_run_until_a_pivot_is_issued() {
    let saga = format!("deadline: 5s{ORDER}");
    let mut run = Dialogue::of(&saga);
    run.expect("A").tick().because(ReasonKind::Deadline, None).succeed("A").expect("UndoA");

    let mut run = Dialogue::of(&saga);
    run.succeed("A").succeed("B").expect("A B Pivot").exhaust("Pivot").is(Stuck);

    Dialogue::queued(&saga, "{}").tick().expect("").is(Compensated).ignores(Input::Turn);
}

#[test]
fn no_pivot_is_issued_past_the_deadline_even_before_its_tick() {
    let mut run = Dialogue::of(&format!("deadline: 5s{ORDER}"));
    run.succeed("A").expect("A B");
    run.now = run.now + Duration::from_secs(6);
    run.succeed("B").expect("UndoB").because(ReasonKind::Deadline, None);
}
