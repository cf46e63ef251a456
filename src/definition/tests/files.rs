//! What sound files turn into.

use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::accepted;
use crate::definition::{CommandStep, Definition, Sleep, StepKind, Template, Trigger};

const EVERYTHING: &str = r#"saga: заказ
description: Uses every field.
key: order/${input.id}
input: {type: object, required: [id]}
example: {id: o-1, price: 1.10}
defaults: {attempts: 3}
deadline: 1h 30m
trigger: {event: Ordered, topic: orders, from: earliest}
steps:
  - &reserve
    step: reserve
    participant: stock
    action: Reserve
    with: {id: "${input.id}"}
    headers: {__TypeId__: Reserve}
    compensation: Release
    timeout: 5s
    stand_in: {reply: {ok: true}, reject_when: "${data.id == 'x'}"}
  - parallel:
      - <<: *reserve
        step: pages
        for_each: ${range(3)}
        with: ${item + index}
      - steps:
          - {step: parallel_1, wait: Paid, topic: payments, timeout: never}
          - step: book
            participant: hotel
            action: Book
            compensation: {action: Cancel, with: "${[steps.book, steps.parallel_1]}"}
  - {step: rest, sleep: 10m, when: "${has(steps.book)}"}
  - {step: until, sleep: "${input.at}"}
  - {step: tell, publish: Placed, topic: order.events, with: "${steps}"}
output: ${steps.pages}
on_compensated:
  - {step: sorry, publish: Failed, topic: order.events, with: "${run.reason}"}
"#;

fn command<'a>(definition: &'a Definition, name: &str) -> &'a CommandStep {
    match &definition.steps[definition.step_named(name).unwrap()].kind {
        StepKind::Command(command) => command,
        other => panic!("{other:?}"),
    }
}

#[test]
fn steps_are_listed_in_file_order_with_groups_named() {
    let saga = accepted(EVERYTHING);
    let names: Vec<_> = saga.steps.iter().map(|step| step.name.as_str()).collect();
    let expected = "reserve parallel_2 pages branch_1 parallel_1 book rest until tell sorry";
    assert_eq!(names.join(" "), expected);
    assert_eq!((&saga.body[..], &saga.on_compensated[..]), (&[0, 1, 6, 7, 8][..], &[9][..]));
    assert!(matches!(&saga.steps[1].kind, StepKind::Parallel(members) if members == &[2, 3]));
    assert!(matches!(&saga.steps[3].kind, StepKind::Sequence(members) if members == &[4, 5]));
    assert!(matches!(&saga.steps[4].kind, StepKind::Wait(wait) if wait.timeout.is_none()));
    assert!(matches!(saga.steps[6].kind, StepKind::Sleep(Sleep::For(it)) if it.as_secs() == 600));
    assert!(matches!(saga.steps[7].kind, StepKind::Sleep(Sleep::Until(_))));
    assert!(matches!(&saga.steps[8].kind, StepKind::Publish(publish) if publish.pivot));
    assert!(matches!(&saga.steps[9].kind, StepKind::Publish(publish) if !publish.pivot));
}

#[test]
fn fields_fall_back_on_defaults() {
    let saga = accepted(EVERYTHING);
    assert_eq!(saga.deadline, Some(Duration::from_secs(5400)));
    assert_eq!(saga.example.as_ref().unwrap().as_str(), r#"{"id":"o-1","price":1.10}"#);
    let trigger = Trigger { event: "Ordered".into(), topic: "orders".into(), from_earliest: true };
    assert_eq!(saga.trigger, Some(trigger));

    let reserve = command(&saga, "reserve");
    let retry = reserve.retry;
    assert_eq!((retry.timeout.as_secs(), retry.attempts, retry.backoff.as_secs()), (5, 3, 1));
    let release = reserve.compensation.as_ref().unwrap();
    assert_eq!(release.with.as_ref().map(Template::source_text), Some(r#"{"id":"${input.id}"}"#));
    assert!(release.headers.is_empty());

    let pages = command(&saga, "pages");
    assert_eq!(pages.participant, "stock");
    assert_eq!(pages.for_each.as_ref().unwrap().concurrency, 16);
}

#[test]
fn line_ends_and_a_byte_order_mark_change_nothing() {
    let windows = accepted(&format!("\u{feff}{}", EVERYTHING.replace('\n', "\r\n")));
    let unix = accepted(EVERYTHING);
    assert_eq!((&windows.version, &windows.source), (&unix.version, &unix.source));
    assert_eq!(format!("{:?}", windows.steps), format!("{:?}", unix.steps));

    let faults = |text: &str| Definition::parse("s.yaml", text).unwrap_err();
    assert_eq!(faults("\u{feff}sag: s\r\nsteps: 1\r\n"), faults("sag: s\nsteps: 1\n"));
}

#[test]
fn the_version_is_the_start_of_the_sha256_of_the_source() {
    assert_eq!(accepted("saga: s\nsteps: [{step: a, sleep: 1s}]\n").version, "cc3f15b2989662a1");
}

#[test]
fn a_definition_can_be_shared_between_threads() {
    let saga = accepted(EVERYTHING);
    let name = std::thread::scope(|scope| scope.spawn(|| saga.name.clone()).join().unwrap());
    assert_eq!(name, "заказ");
}

#[test]
fn the_whole_sagas_in_the_manual_are_sound() {
    let blocks = include_str!("../../../docs/saga-files.md").split("```yaml\n").skip(1);
    let sagas = blocks.filter(|block| block.starts_with("saga:"));
    let names = sagas.map(|block| accepted(block.split("```").next().unwrap()).name);
    assert_eq!(names.collect::<Vec<_>>(), ["booking", "trip"]);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 100,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_damaged_file_is_read_whole_or_refused_without_a_crash(
        at in 0..EVERYTHING.len(),
        cut in 0..12_usize,
        inserted in "[\\[\\]{}$:'\"&*#?.()\n é-]{0,3}",
    ) {
        let (start, end) = (at, at + cut);
        let before = &EVERYTHING[..EVERYTHING.floor_char_boundary(start)];
        let after = &EVERYTHING[EVERYTHING.floor_char_boundary(end)..];
        match Definition::parse("s.yaml", &format!("{before}{inserted}{after}")) {
            Ok(saga) => {
                let mut listed = saga.body.iter().chain(&saga.on_compensated);
                prop_assert!(listed.all(|index| *index < saga.steps.len()));
            }
            Err(faults) => {
                prop_assert!(!faults.0.is_empty());
                prop_assert!(!faults.to_string().contains("could not be checked"), "{faults}");
            }
        }
    }
}
