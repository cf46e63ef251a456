//! The rules that keep a run undoable until its pivot. They read the file's own words, so they
//! are checked even for a step that has other faults.

use super::StepIndex;
use super::fault::{Fault, Report};
use super::fields::boolean;
use super::outline::{Heading, Kind, Outline};

pub(super) fn check(outline: &Outline, report: &Report) {
    check_in_order(outline, &outline.body, false, report);
}

/// Takes and returns whether a pivot is certain to have been issued.
fn check_in_order(outline: &Outline, steps: &[StepIndex], past: bool, report: &Report) -> bool {
    steps.iter().fold(past, |past, index| past || check_step(outline, *index, report))
}

/// Checks a step that can run before any pivot. Returns whether it always issues one.
fn check_step(outline: &Outline, index: StepIndex, report: &Report) -> bool {
    let step = &outline.steps[index];
    let states = |field| step.node.get(field).is_some();
    let pivots = match step.kind {
        Some(Kind::Sequence) => check_in_order(outline, &step.members, false, report),
        Some(Kind::Parallel) => {
            for member in &step.members {
                check_step(outline, *member, report);
            }
            false
        }
        _ if is_pivot(step) => {
            report.keep(check_placement(outline, index));
            true
        }
        Some(Kind::Command) if !states("compensation") => {
            let message = "this command can run before a pivot, so it must state `compensation`";
            report.add(Fault::new(step.node.position, message).help(
                "name the command that undoes it, or write `compensation: none` if there is \
                 nothing to undo, or `pivot: true` if it cannot be undone",
            ));
            false
        }
        _ => false,
    };
    pivots && !states("when")
}

pub(super) fn is_pivot(step: &Heading) -> bool {
    match step.kind {
        Some(Kind::Command) => {
            step.node.get("pivot").is_some_and(|it| boolean(&it.value) == Ok(true))
        }
        Some(Kind::Publish) => step.node.get("compensation").is_none(),
        _ => false,
    }
}

fn check_placement(outline: &Outline, index: StepIndex) -> Result<(), Fault> {
    let step = &outline.steps[index];
    let is_parallel = |group: StepIndex| outline.steps[group].kind == Some(Kind::Parallel);
    let construct = if outline.groups_around(index).any(is_parallel) {
        "parallel"
    } else if step.kind == Some(Kind::Command) && step.node.get("for_each").is_some() {
        "for_each"
    } else {
        return Ok(());
    };
    let help = match step.kind {
        Some(Kind::Publish) => {
            "a publish cannot be taken back, so it is a pivot; move it out of the group, \
             or write `compensation: none` if the run may still be undone after it"
        }
        _ => "the point of no return must be one command; put a pivot without `when` before this",
    };
    let message = format!("the run's first pivot cannot be inside `{construct}`");
    Err(Fault::new(step.node.position, message).help(help))
}
