//! Random sagas on the real machine and the real inbox rules, in a world where everything goes
//! wrong for a while. A seed fixes the saga and all that happens to its run.

mod participant;
mod sagas;
mod verdict;
mod world;

use std::collections::BTreeSet;
use std::sync::LazyLock;

use strum::VariantArray;

use self::participant::Sabotage;
use self::sagas::Saga;
use self::world::World;
use crate::machine::Status;

/// What must never happen.
type Violation = String;

static SAGAS: LazyLock<Vec<Saga>> = LazyLock::new(|| (0..120).map(Saga::random).collect());

/// `SAGAMILL_SIMULATED_RUNS` asks for a longer search.
fn seeds() -> std::ops::Range<usize> {
    0..std::env::var("SAGAMILL_SIMULATED_RUNS").map_or(3000, |runs| runs.parse().unwrap())
}

fn simulate(seed: usize, sabotage: Option<Sabotage>) -> Result<Status, Violation> {
    World::new(&SAGAS[seed % SAGAS.len()], seed as u64, sabotage).play()
}

#[test]
fn every_run_ends_wholly_done_or_wholly_undone() {
    let ending = |seed| {
        simulate(seed, None).unwrap_or_else(|violation| {
            panic!("seed {seed}: {violation}\n{}", SAGAS[seed % SAGAS.len()].definition.source)
        })
    };
    let endings: BTreeSet<_> = seeds().map(ending).collect();
    assert_eq!(endings, [Status::Completed, Status::Compensated, Status::Abandoned].into());
}

#[test]
fn breaking_any_inbox_rule_is_noticed() {
    for &sabotage in Sabotage::VARIANTS {
        let noticed = seeds().any(|seed| simulate(seed, Some(sabotage)).is_err());
        assert!(noticed, "{sabotage:?} went unnoticed");
    }
}
