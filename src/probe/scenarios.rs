//! Each scenario is a run of its own, and is undone before the next, so that all can use the
//! same sample data.

use serde_json::Value;

use super::conversation::{Conversation, Heard, Sent};
use super::{Report, Rule};
use crate::message::Outcome;

pub(super) async fn play(talk: &mut Conversation<'_>, report: &mut Report) {
    if !action_and_compensation(talk, report).await {
        return;
    }
    talk.undo().await;
    if talk.can_compensate() {
        compensation_first(talk, report).await;
        talk.undo().await;
    } else {
        let about_undoing = [
            Rule::Compensation,
            Rule::DuplicateCompensation,
            Rule::EarlyCompensation,
            Rule::LateAction,
        ];
        report.skip(&about_undoing, "the step has no compensation");
    }
    give_up_first(talk, report).await;
}

/// False if the action did not succeed, which leaves nothing to learn from the rest.
async fn action_and_compensation(talk: &mut Conversation<'_>, report: &mut Report) -> bool {
    let action = talk.action(None);
    let reply = talk.ask(&action).await;
    if !report.judge(Rule::Action, succeeded(&reply)) {
        return false;
    }
    report.judge(Rule::DuplicateAction, same(&reply, &talk.ask(&action).await));
    report.judge(Rule::GiveUpAfterAction, same(&reply, &talk.ask(&action.given_up()).await));
    if !talk.can_compensate() {
        return true;
    }
    let compensation = talk.compensation(action.run);
    let undone = talk.ask(&compensation).await;
    if report.judge(Rule::Compensation, succeeded(&undone)) {
        report.judge(Rule::DuplicateCompensation, same(&undone, &talk.ask(&compensation).await));
        report.judge(Rule::StaleSequence, dropped(talk, &action, &compensation).await);
    }
    true
}

async fn compensation_first(talk: &mut Conversation<'_>, report: &mut Report) {
    let action = talk.action(None);
    let compensation = talk.compensation(action.run);
    report.judge(Rule::EarlyCompensation, succeeded(&talk.ask(&compensation).await));
    report.judge(Rule::LateAction, dropped(talk, &action, &compensation).await);
}

async fn give_up_first(talk: &mut Conversation<'_>, report: &mut Report) {
    let action = talk.action(None);
    let refusal = talk.ask(&action.given_up()).await;
    let rejected = matches!(refusal, Ok(Outcome::Rejected(_)));
    if !report.judge(Rule::GiveUpBeforeAction, expect(rejected, &refusal)) {
        return report.skip(&[Rule::ActionAfterGiveUp], "the give-up was not rejected");
    }
    report.judge(Rule::ActionAfterGiveUp, same(&refusal, &talk.ask(&action).await));
    if !talk.can_compensate() {
        // With no compensation, only an operator's retry overtakes an action.
        let retry = talk.action(Some(action.run)).given_up();
        let _ = talk.ask(&retry).await;
        report.judge(Rule::StaleSequence, dropped(talk, &action, &retry).await);
    }
}

/// `overtaker` was answered already, so sending it again as the sentinel changes nothing.
async fn dropped(
    talk: &mut Conversation<'_>,
    stale: &Sent,
    overtaker: &Sent,
) -> Result<(), String> {
    match talk.expect_silence(stale, overtaker).await {
        None => Ok(()),
        Some(heard) => expect(false, &heard),
    }
}

fn succeeded(heard: &Heard) -> Result<(), String> {
    expect(matches!(heard, Ok(Outcome::Succeeded(_))), heard)
}

fn expect(held: bool, heard: &Heard) -> Result<(), String> {
    if held { Ok(()) } else { Err(describe(heard)) }
}

/// Compares values, since a reply kept as `jsonb` comes back spelt another way.
fn same(first: &Heard, second: &Heard) -> Result<(), String> {
    let meaning = |heard: &Heard| {
        let outcome = heard.as_ref().ok()?;
        Some((outcome.name(), serde_json::from_str::<Value>(&outcome.body()).ok()))
    };
    if meaning(first) == meaning(second) {
        return Ok(());
    }
    Err(format!("first {}, then {}", describe(first), describe(second)))
}

fn describe(heard: &Heard) -> String {
    match heard {
        Ok(outcome) => format!("{} {}", outcome.name(), crate::limits::shorten(&outcome.body())),
        Err(trouble) => trouble.clone(),
    }
}
