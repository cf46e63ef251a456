//! Who did what.

use actix_web::HttpResponse;
use actix_web::web::{Data, Query};
use schemars::JsonSchema;
use serde::Serialize;
use uuid::Uuid;

use super::request::PageQuery;
use super::{Caller, Problem, Role, Route, request};
use crate::engine::Engine;
use crate::limits;
use crate::message::Timestamp;
use crate::store::audit::{self, Model};

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::get("/v1/audit", Role::Read, list)
            .about("list_audit", "What operators did or tried, newest first.")
            .paged()
            .json::<AuditPage>(200, "A page of actions."),
    ]
}

/// Something that an operator asks for.
pub(super) struct Deed {
    pub(super) action: String,
    pub(super) target: String,
    pub(super) note: Option<String>,
    pub(super) force: bool,
}

impl Deed {
    pub(super) fn new(action: impl ToString, target: impl ToString) -> Self {
        Self { action: action.to_string(), target: target.to_string(), note: None, force: false }
    }
}

/// Writes the deed down and only then does it, so that not even a crash leaves one unrecorded.
pub(super) async fn record<T>(
    engine: &Engine,
    caller: &Caller,
    deed: Deed,
    doing: impl Future<Output = Result<T, Problem>>,
) -> Result<T, Problem> {
    let (id, Deed { action, target, note, force }) = (Uuid::now_v7(), deed);
    let target = limits::shorten(&target);
    let row = Model {
        id,
        at: engine.now().0,
        actor: caller.name.clone(),
        action: action.clone(),
        target: target.clone(),
        note: note.as_deref().map(limits::shorten),
        forced: force,
        outcome: "unknown".into(),
        detail: None,
    };
    request::timely(audit::append(&engine.db, row)).await?;
    let result = request::timely(doing).await;
    let outcome = match &result {
        Ok(_) => "done",
        Err(problem) if problem.status() < 500 => "refused",
        Err(_) => "unknown",
    };
    tracing::info!(by = caller.name, action, ?target, force, outcome, "an operator acted");
    let detail = result.as_ref().err().map(Problem::to_string);
    // The caller is owed the result even if the row must stay at `unknown`.
    let _ = request::timely(audit::conclude(&engine.db, id, outcome, detail)).await;
    result
}

#[derive(Serialize, JsonSchema)]
struct AuditPage {
    actions: Vec<AuditEntry>,
    next_cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct AuditEntry {
    at: String,
    /// The token's name.
    by: String,
    /// A verb, `replay`, `discard` or `skip`.
    action: String,
    /// A run's id, a parked message's id, or a gap's consumer, source and first missing sequence.
    target: String,
    note: Option<String>,
    force: bool,
    /// `done`, `refused`, or `unknown` while it is under way and if it was cut off.
    outcome: String,
    /// Why it was not done.
    detail: Option<String>,
}

async fn list(engine: Data<Engine>, query: Query<PageQuery>) -> Result<HttpResponse, Problem> {
    let before = request::parameter("cursor", &query.cursor, "a page's next_cursor")?;
    let limit = request::page_size(&query.limit)?;
    let mut rows = request::timely(audit::list(&engine.db, before, limit + 1)).await?;
    let next_cursor = request::cut_page(&mut rows, limit).map(|last| last.id.to_string());
    let entry = |row: Model| AuditEntry {
        at: Timestamp(row.at).to_string(),
        by: row.actor,
        action: row.action,
        target: row.target,
        note: row.note,
        force: row.forced,
        outcome: row.outcome,
        detail: row.detail,
    };
    Ok(HttpResponse::Ok()
        .json(AuditPage { actions: rows.into_iter().map(entry).collect(), next_cursor }))
}
