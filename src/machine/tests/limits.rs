use super::dialogue::{Dialogue, ORDER};
use crate::limits::{Exceeded, KEY_BYTES, LOOP_ITEMS, PAYLOAD_BYTES, RUN_REPLY_BYTES};
use crate::machine::Status::*;
use crate::machine::{Input, ReasonKind};

const LOOP: &str = "steps: [{step: a, participant: p, action: A, compensation: UndoA, for_each: '${input}', with: 1, concurrency: 1}]";

fn text(bytes: usize) -> String {
    format!("\"{}\"", "x".repeat(bytes - 2))
}

fn list(items: usize) -> String {
    serde_json::to_string(&vec![0; items]).unwrap()
}

#[track_caller]
fn assert_refused(saga: &str, input: &str, limit: &str) {
    let mut run = Dialogue::with_input(saga, input);
    run.expect("").is(Compensated).because(ReasonKind::Limit, Some("a"));
    let message = &run.run.state.reason().unwrap().message;
    assert!(message.contains(limit), "{message}");
}

#[test]
fn a_command_too_large_or_too_deep_is_never_sent() {
    let saga =
        "steps: [{step: a, participant: p, action: A, compensation: UndoA, with: ['${input}']}]";
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    Dialogue::with_input(saga, &text(PAYLOAD_BYTES - 2)).expect("A");
    assert_refused(saga, &text(PAYLOAD_BYTES - 1), "512 KiB");
    Dialogue::with_input(saga, &nested(63)).expect("A");
    assert_refused(saga, &nested(64), "64 levels");
}

#[test]
fn a_key_too_long_rejects_its_publish() {
    let saga = "steps: [{step: a, publish: E, topic: t, with: 1, key: '${input}'}]";
    Dialogue::with_input(saga, &text(KEY_BYTES + 2)).expect("E");
    assert_refused(saga, &text(KEY_BYTES + 3), "512 bytes");
}

#[test]
fn a_list_too_long_rejects_its_loop() {
    Dialogue::with_input(LOOP, &list(LOOP_ITEMS)).expect("A[0]");
    assert_refused(LOOP, &list(LOOP_ITEMS + 1), "10,000");
}

#[test]
fn a_success_too_large_to_keep_is_undone_or_from_the_pivot_on_stuck() {
    for (name, sent, status) in
        [("B", "UndoB", Compensating), ("Pivot", "", Stuck), ("After", "", Stuck)]
    {
        let mut run = Dialogue::at(name);
        run.give(Input::Reply(run.task(name), Err(Exceeded::Payload(PAYLOAD_BYTES + 1))));
        run.expect(sent).is(status).because(ReasonKind::Limit, Some(&name.to_lowercase()));
    }
}

#[test]
fn the_reply_that_passes_the_runs_total_is_undone_too() {
    let (mut run, reply) = (Dialogue::with_input(LOOP, &list(100)), text(PAYLOAD_BYTES));
    let fitting = RUN_REPLY_BYTES / PAYLOAD_BYTES;
    for name in (0..=fitting).map(|item| format!("A[{item}]")) {
        run.expect(&name).reply(&name, &reply);
    }
    run.expect(&format!("UndoA[{fitting}]"));
    assert!(run.run.state.reason().unwrap().message.contains("32 MiB"));
}

#[test]
fn the_stored_state_does_not_grow_with_the_items_done() {
    let mut run = Dialogue::with_input(LOOP, &list(500));
    (0..499).for_each(|item| _ = run.succeed(&format!("A[{item}]")));
    let size = |run: &Dialogue| serde_json::to_string(&run.run.state).unwrap().len();
    assert!(size(&run) < 2 * size(&Dialogue::of(ORDER)));
}
