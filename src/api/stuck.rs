//! Stuck runs, grouped by cause.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use actix_web::HttpResponse;
use actix_web::web::Data;
use schemars::JsonSchema;
use sea_orm::DbErr;
use serde::{Deserialize, Serialize};

use super::{Problem, Role, Route, request};
use crate::engine::Engine;
use crate::machine::{Reason, RunId, Status};
use crate::message::Timestamp;
use crate::store::counts;
use crate::store::search::{self, Summary};

/// Shared out among the sagas that have stuck runs.
pub(super) const MOST_EXAMINED: u32 = 2000;
const MOST_GROUPS: usize = 100;
const EXAMPLES: usize = 5;

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::get("/v1/stuck", Role::Read, show)
            .about("list_stuck_causes", "Stuck runs grouped by cause, the largest group first.")
            .json::<StuckGroups>(200, "The groups."),
    ]
}

/// What stuck runs have in common. Messages are left out, since they often name a run's own data.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Cause {
    pub(super) saga: String,
    /// Without an item's number. Null if the run's output failed.
    pub(super) step: Option<String>,
    pub(super) kind: String,
    pub(super) code: String,
}

impl Cause {
    pub(super) fn of(saga: &str, reason: &Reason) -> Self {
        Self {
            saga: saga.into(),
            step: reason.step.as_deref().and_then(|label| label.split('[').next()).map(Into::into),
            kind: reason.kind.to_string(),
            code: reason.code.clone(),
        }
    }
}

/// A saga's newest stuck runs, each with its reason.
pub(super) async fn newest(
    engine: &Engine,
    saga: &str,
    limit: u32,
) -> Result<impl Iterator<Item = (Reason, Summary)>, DbErr> {
    let runs = search::in_status(&engine.db, saga, Status::Stuck, None, limit).await?;
    Ok(runs
        .into_iter()
        .filter_map(|run| Some((serde_json::from_str(run.reason.as_ref()?).ok()?, run))))
}

#[derive(Default, Serialize, JsonSchema)]
struct StuckGroups {
    /// All stuck runs.
    runs: i64,
    examined: usize,
    /// Whether only the newest of a saga were examined, so that each count is a least.
    sampled: bool,
    /// The largest 100.
    groups: Vec<StuckGroup>,
    other_groups: usize,
}

#[derive(Serialize, JsonSchema)]
struct StuckGroup {
    cause: Cause,
    runs: usize,
    /// The newest run's.
    message: String,
    oldest_started_at: String,
    /// The newest 5.
    examples: Vec<StuckExample>,
}

#[derive(Serialize, JsonSchema)]
struct StuckExample {
    id: RunId,
    key: String,
}

async fn show(engine: Data<Engine>) -> Result<HttpResponse, Problem> {
    Ok(HttpResponse::Ok().json(request::timely(group(&engine)).await?))
}

async fn group(engine: &Engine) -> Result<StuckGroups, DbErr> {
    let mut sagas = counts::read(&engine.db).await?;
    sagas.retain(|(_, status, _)| *status == Status::Stuck);
    // The smallest first, so that what they leave of their shares goes to the larger.
    sagas.sort_by_key(|(.., runs)| *runs);
    let (mut answer, mut by_cause) = (StuckGroups::default(), BTreeMap::<Cause, Vec<_>>::new());
    for (index, (saga, _, runs)) in sagas.iter().enumerate() {
        let left = MOST_EXAMINED.saturating_sub(answer.examined as u32);
        let share = (left / (sagas.len() - index) as u32).max(1);
        answer.runs += runs;
        answer.sampled |= *runs > share.into();
        for (reason, run) in newest(engine, saga, share).await? {
            answer.examined += 1;
            by_cause.entry(Cause::of(saga, &reason)).or_default().push((reason, run));
        }
    }
    answer.other_groups = by_cause.len().saturating_sub(MOST_GROUPS);
    answer.groups = by_cause.into_iter().map(|(cause, runs)| summarise(cause, &runs)).collect();
    answer.groups.sort_by_key(|group| Reverse(group.runs));
    answer.groups.truncate(MOST_GROUPS);
    Ok(answer)
}

fn summarise(cause: Cause, newest_first: &[(Reason, Summary)]) -> StuckGroup {
    let ((reason, _), (_, oldest)) = (&newest_first[0], &newest_first[newest_first.len() - 1]);
    let example =
        |(_, run): &(_, Summary)| StuckExample { id: RunId(run.id), key: run.key.clone() };
    StuckGroup {
        cause,
        runs: newest_first.len(),
        message: reason.message.clone(),
        oldest_started_at: Timestamp(oldest.started_at).to_string(),
        examples: newest_first.iter().take(EXAMPLES).map(example).collect(),
    }
}
