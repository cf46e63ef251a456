use super::dialogue::{Dialogue, ORDER, json};
use crate::machine::Status::*;
use crate::machine::Verb::*;
use crate::machine::{EntryKind, Input, Order, ReasonKind, Refusal};

fn unanswered(step: &str) -> Refusal {
    Refusal::Unanswered(step.into())
}

#[test]
fn cancel_undoes_the_run_and_records_who_and_why() {
    let order = Order { note: Some("a duplicate".into()), ..Order::new(Cancel, "ada") };
    let mut run = Dialogue::at("B");
    run.give(Input::Operator(order.clone())).expect("").because(ReasonKind::Cancelled, None);
    run.refuses(Cancel, Refusal::Already(Compensating)).succeed("B").expect("UndoB");
    assert!(run.history.iter().any(|entry| entry.order.as_deref() == Some(&order)));
    Dialogue::queued(ORDER, "{}").order(Cancel).expect("").is(Compensated);
}

#[test]
fn a_verb_is_refused_where_it_does_not_apply() {
    Dialogue::at("Pivot").refuses(Cancel, Refusal::PastPivot);
    Dialogue::at("After").reject("After").refuses(GiveUp, Refusal::NothingOpen);
    for verb in [Retry, GiveUp, Resolve, Abandon] {
        Dialogue::at("B").refuses(verb, Refusal::NotStuck(Running));
        Dialogue::at("After").succeed("After").refuses(verb, Refusal::Already(Completed));
    }
}

#[test]
fn retry_after_a_rejection_is_a_new_command() {
    let mut run = Dialogue::at("After");
    let (first, stale) = (run.command("After"), run.success("After", "{}"));
    let second = run.reject("After").order(Retry).is(Running).expect("After").command("After");
    assert!(second.task != first.task && second.ordinal > first.ordinal);
    run.ignores(stale).succeed("After").is(Completed);
}

#[test]
fn retry_without_an_answer_is_the_same_command_with_fresh_attempts() {
    let mut run = Dialogue::at("Pivot");
    let first = run.task("Pivot");
    run.exhaust("Pivot").order(Retry).is(Running).expect("Pivot").exhaust("Pivot").is(Stuck);
    assert_eq!(run.task("Pivot"), first);
}

#[test]
fn retry_finishes_every_remaining_compensation() {
    let mut run = Dialogue::at("Pivot");
    run.reject("Pivot").reject("UndoB").expect("UndoB").order(Retry).expect("UndoB");
    run.succeed("UndoB").expect("UndoA").succeed("UndoA").is(Compensated);
}

#[test]
fn give_up_follows_whichever_answer_comes() {
    let given_up = || {
        let mut run = Dialogue::at("Pivot");
        run.exhaust("Pivot")
            .refuses(Resolve, unanswered("pivot"))
            .refuses(Abandon, unanswered("pivot"));
        run.order(GiveUp).expect("Pivot?");
        run
    };
    given_up().reject("Pivot?").expect("UndoB");
    given_up().succeed("Pivot?").expect("After");
    given_up().exhaust("Pivot?").is(Stuck).refuses(Resolve, unanswered("pivot"));
}

#[test]
fn give_up_turns_back_from_a_pivot_that_never_left() {
    Dialogue::at("Pivot").bounce("Pivot").is(Stuck).order(GiveUp).expect("UndoB");
}

#[test]
fn resolve_gives_the_step_its_reply_or_the_run_its_output() {
    let resolve =
        |data| Input::Operator(Order { data: Some(json(data)), ..Order::new(Resolve, "ada") });
    let mut run = Dialogue::of(&format!("{ORDER}output: ${{steps.after.id}}"));
    run.succeed("A").succeed("B").succeed("Pivot").reject("After").give(resolve("[]"));
    run.steps_are("succeeded succeeded succeeded resolved").because(ReasonKind::Expression, None);
    assert_eq!(run.run.reply(3), Some(&json("[]")));
    assert_eq!(run.give(resolve("9")).is(Completed).run.output(), Some(&json("9")));
}

#[test]
fn resolve_settles_a_compensation_and_the_rest_go_on() {
    let mut run = Dialogue::at("Pivot");
    run.reject("Pivot").reject("UndoB").order(Resolve).expect("UndoB UndoA").succeed("UndoA");
    run.is(Compensated).steps_are("compensated resolved rejected pending");
}

#[test]
fn abandon_ends_the_run_and_keeps_its_reason() {
    let mut run = Dialogue::at("After");
    run.reject("After").order(Abandon).is(Abandoned).because(ReasonKind::Rejected, Some("after"));
}

#[test]
fn a_success_after_force_is_flagged_once() {
    for (verb, status) in [(Resolve, Completed), (Abandon, Abandoned)] {
        let mut run = Dialogue::at("After");
        let repeat = run.success("After", "{}");
        run.exhaust("After").force(verb).is(status).succeed("After").is(status).ignores(repeat);
        assert!(run.run.state.waived[0].succeeded);
        assert_eq!(run.history.last().unwrap().kind, EntryKind::LateSuccess);
    }
}

#[test]
fn an_action_stays_unanswered_while_its_compensation_cannot_be_sent() {
    let stuck = || {
        let mut run =
            Dialogue::of(&ORDER.replace("UndoA", "{action: UndoA, with: '${steps.a.id}'}"));
        run.expect("A").exhaust("A").is(Stuck);
        run.refuses(Resolve, unanswered("a")).refuses(Abandon, unanswered("a"));
        run.order(GiveUp).expect("A?");
        run
    };
    stuck().reject("A?").order(Resolve).expect("").is(Compensated);
    stuck()
        .reply("A?", r#"{"id":1}"#)
        .order(Retry)
        .expect("UndoA")
        .succeed("UndoA")
        .is(Compensated);
}

#[test]
fn a_compensation_that_gets_out_takes_over_from_a_give_up() {
    let mut run = Dialogue::of(ORDER);
    run.expect("A").exhaust("A").expect("UndoA").bounce("UndoA").is(Stuck);
    run.order(GiveUp).expect("A?").exhaust("A?").order(Retry).expect("A? UndoA");
    run.exhaust("UndoA").force(Resolve).expect("").is(Compensated);
}
