//! What must hold between a run and the effects at its participants.

use super::Violation;
use super::participant::Ledger;
use super::sagas::Saga;
use crate::machine::{Run, Status, StepStatus};

/// An effect stands only on top of all those before it. So actions land in order, compensations
/// in reverse order, and no action lands once the undoing has passed it.
pub fn check_order(saga: &Saga, ledgers: &[Ledger]) -> Result<(), Violation> {
    for (work, ledger) in saga.works.iter().zip(ledgers) {
        let is_missing = |earlier: &&usize| {
            let Ledger { stands, by_hand, waived, .. } = ledgers[**earlier];
            !(stands || by_hand || waived)
        };
        if ledger.stands
            && work.undoable
            && !ledger.waived
            && let Some(&earlier) = work.after.iter().find(is_missing)
        {
            return Err(format!("{} stands without {}", work.label, saga.works[earlier].label));
        }
    }
    Ok(())
}

pub fn check_ending(saga: &Saga, ledgers: &[Ledger], run: &Run) -> Result<(), Violation> {
    let status = run.state.status;
    for (work, ledger) in saga.works.iter().zip(ledgers).filter(|(_, ledger)| !ledger.waived) {
        let step = run.definition.step_named(work.label.split('[').next().unwrap()).unwrap();
        let must_be_gone = work.undoable || run.definition.steps[step].is_pivot();
        match status {
            Status::Completed if !ledger.stands && !ledger.by_hand => {
                return Err(format!("the run completed without {}", work.label));
            }
            Status::Compensated if ledger.stands && must_be_gone => {
                return Err(format!("the run is compensated, but {} stands", work.label));
            }
            _ => {}
        }
    }
    let is_busy = |status| matches!(status, StepStatus::Running | StepStatus::Compensating);
    if run.state.steps.iter().any(|step| is_busy(step.status))
        || run.next_tick().is_some()
        || !run.state.tasks.is_empty()
    {
        return Err(format!("the run is {status}, but still at work"));
    }
    Ok(())
}
