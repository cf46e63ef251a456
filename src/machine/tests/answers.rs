//! Each thing that can happen to an action: before the pivot, at it, and after it.

use std::time::Duration;

use super::dialogue::{Dialogue, ORDER};
use crate::machine::Status::*;
use crate::machine::{Input, ReasonKind, Tick};

const SECOND: Duration = Duration::from_secs(1);

#[test]
fn successes_complete_the_run() {
    let mut run = Dialogue::queued(ORDER, "{}");
    run.is(Queued).expect("").give(Input::Turn).is(Running).expect("A");
    run.succeed("A").expect("B").steps_are("succeeded running pending pending");
    run.succeed("B").expect("Pivot").succeed("Pivot").expect("After");
    run.succeed("After").expect("").is(Completed);
    assert_eq!((run.run.ended_at, run.run.next_tick()), (Some(run.now), None));
}

#[test]
fn a_rejection_before_the_pivot_undoes_the_earlier_steps() {
    let mut run = Dialogue::at("B");
    run.reject("B").is(Compensating).expect("UndoA").succeed("UndoA").is(Compensated);
    run.steps_are("compensated rejected pending pending").because(ReasonKind::Rejected, Some("b"));
    let reason = run.run.state.reason().unwrap();
    assert_eq!((&*reason.code, &*reason.message), ("no", "it cannot be done"));
}

#[test]
fn a_rejected_pivot_undoes_the_earlier_steps_in_reverse() {
    let mut run = Dialogue::at("Pivot");
    run.reject("Pivot").expect("UndoB").succeed("UndoB").expect("UndoA");
    run.succeed("UndoA").is(Compensated);
}

#[test]
fn a_rejection_after_the_pivot_leaves_the_run_stuck() {
    let mut run = Dialogue::at("After");
    run.reject("After").expect("").is(Stuck).because(ReasonKind::Rejected, Some("after"));
    assert_eq!(run.run.next_tick(), None);
}

#[test]
fn an_error_or_silence_sends_the_same_command_again() {
    for name in ["B", "Pivot", "After"] {
        for silent in [false, true] {
            let mut run = Dialogue::at(name);
            let first = run.command(name);
            if silent { run.tick() } else { run.fail(name) }.expect("").is(Running);
            let again = run.tick().expect(name).command(name);
            assert_eq!(
                (again.task, again.ordinal, again.data),
                (first.task, first.ordinal, first.data)
            );
            assert_eq!(run.run.state.step(first.at.step).attempts, 2);
        }
    }
}

#[test]
fn the_backoff_doubles_with_jitter_up_to_a_minute() {
    let mut run = Dialogue::of(&ORDER.replace("attempts: 2", "attempts: 100"));
    let mut capped = Vec::new();
    for attempt in 0..99 {
        let pause = run.expect("A").fail("A").until_next_timer();
        let least = SECOND * 2_u32.pow(attempt.min(6)).min(60);
        assert!((least..=least + least / 4).contains(&pause), "{pause:?} at {attempt}");
        capped.extend((attempt > 6).then_some(pause));
        run.tick();
    }
    assert!(capped.iter().any(|pause| *pause != capped[0]));
}

#[test]
fn an_unknown_outcome_before_the_pivot_undoes_that_step_too() {
    let mut run = Dialogue::at("B");
    run.exhaust("B").expect("UndoB").because(ReasonKind::Timeout, Some("b"));
    run.succeed("UndoB").expect("UndoA").succeed("UndoA").is(Compensated);

    let mut run = Dialogue::at("B");
    run.fail("B")
        .tick()
        .expect("B")
        .fail("B")
        .expect("UndoB")
        .because(ReasonKind::Error, Some("b"));
}

#[test]
fn an_unknown_outcome_from_the_pivot_on_is_stuck_until_an_answer_comes() {
    for (name, next) in [("Pivot", Running), ("After", Completed)] {
        let mut run = Dialogue::at(name);
        run.exhaust(name).expect("").is(Stuck);
        assert!(run.until_next_timer() >= 16 * SECOND);
        run.tick().expect(name).is(Stuck).succeed(name).is(next);
        assert_eq!(run.run.state.reason(), None);
    }
}

#[test]
fn a_stuck_run_slows_down_even_without_a_backoff() {
    let mut run =
        Dialogue::of("steps: [{step: a, participant: p, action: A, pivot: true, backoff: 0s}]");
    for _ in 0..20 {
        run.fail("A").tick();
    }
    assert!(run.fail("A").is(Stuck).until_next_timer() >= 60 * SECOND);
}

#[test]
fn a_repeated_or_late_reply_changes_nothing() {
    let mut run = Dialogue::at("B");
    let (repeat, late, error) = (run.success("A", "1"), run.success("B", "1"), run.error("A"));
    run.ignores(repeat).ignores(error).exhaust("B").expect("UndoB").ignores(late.clone());
    run.succeed("UndoB").succeed("UndoA").is(Compensated).ignores(late);
}

#[test]
fn an_error_counts_once_for_each_send() {
    let mut run = Dialogue::at("A");
    let error = run.error("A");
    run.fail("A").ignores(error).succeed("A").expect("B");
}

#[test]
fn a_timeout_counts_from_the_acknowledgement() {
    let mut run = Dialogue::at("A");
    assert_eq!(run.until_next_timer(), 11 * SECOND);
    let task = run.task("A");
    run.ignores(Input::Delivered(task));
    run.now = run.now + 600 * SECOND;
    let unsent = Tick { unsent: vec![task], ..Tick::at(run.now) };
    assert_eq!(run.ignores(Input::Tick(unsent)).acknowledge("A").until_next_timer(), 10 * SECOND);
}

#[test]
fn a_timeout_waits_for_unread_replies_and_for_participants_to_catch_up() {
    let mut run = Dialogue::at("A");
    let behind = Tick::at(run.now);
    run.now = run.now + 600 * SECOND;
    let just_back = Tick { listening_since: run.now - SECOND, ..Tick::at(run.now) };
    run.ignores(Input::Tick(behind)).ignores(Input::Tick(just_back)).succeed("A").expect("B");
}

#[test]
fn what_the_broker_lost_goes_again_at_no_cost() {
    let mut run = Dialogue::at("A");
    run.give(Input::Resend).give(Input::Resend).expect("A A").exhaust("A").expect("UndoA");
}

#[test]
fn a_command_that_the_broker_refuses_leaves_the_run_stuck() {
    let mut run = Dialogue::at("B");
    run.bounce("B").expect("").is(Stuck).because(ReasonKind::Undeliverable, Some("b"));
}
