//! Commands whose handlers run outside any transaction: the inbox is asked before and told after.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use sea_orm::DbErr;
use tokio::sync::oneshot;
use tracing::Instrument;

use super::Call;
use super::answer::outcome;
use super::dispatch::Job;
use super::handlers::command_span;
use super::service::Service;
use crate::inbox::command_table::Entries;
use crate::inbox::{Entry, Ruling};
use crate::message::Outcome;
use crate::sql;

type Step = (String, String);

/// Keeps the commands of one step in line. No row lock does that here, and a compensation must
/// not pass its action while that is still at the vendor.
#[derive(Clone, Default)]
pub(super) struct Lines(Arc<Mutex<HashMap<Step, Line>>>);

struct Line {
    length: usize,
    /// Closes when the last in line is done.
    last: oneshot::Receiver<()>,
}

/// A command's place in its step's line. Dropping it lets the next one go.
pub(super) struct Turn {
    lines: Lines,
    step: Step,
    before: Option<oneshot::Receiver<()>>,
    _done: oneshot::Sender<()>,
}

impl Lines {
    pub(super) fn join(&self, job: &Job) -> Turn {
        let (step, (done, last)) =
            ((job.command.run.clone(), job.command.step.clone()), oneshot::channel());
        let mut lines = self.0.lock();
        let (ahead, before) = lines.remove(&step).map(|line| (line.length, line.last)).unzip();
        lines.insert(step.clone(), Line { length: ahead.unwrap_or(0) + 1, last });
        Turn { lines: self.clone(), step, before, _done: done }
    }
}

impl Turn {
    pub(super) async fn wait(&mut self) {
        if let Some(before) = self.before.take() {
            let _ = before.await;
        }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let mut lines = self.lines.0.lock();
        match lines.get_mut(&self.step) {
            Some(line) if line.length > 1 => line.length -= 1,
            _ => drop(lines.remove(&self.step)),
        }
    }
}

/// No outcome if the command is dropped.
pub(super) async fn answer(service: &Service, job: &Job) -> Option<Outcome> {
    let (participant, command, delivery) = (&service.participant, &job.command, job.delivery(true));
    let ask = |entry: &mut Entry| (entry.rule(delivery), entry.effect.clone());
    let action_reply = match sql::insist("read the inbox", || with_entry(service, job, ask)).await {
        (Ruling::Run, action_reply) => action_reply,
        (Ruling::Reply(outcome), _) => return Some(outcome),
        (Ruling::Drop, _) => return None,
    };
    let (handler, call) =
        (&participant.external[&command.name], Call { command: command.clone(), action_reply });
    let outcome = outcome(
        handler
            .run_within(call, &command.data, participant.handler_timeout)
            .instrument(command_span(command))
            .await,
    );
    // Another process may have answered meanwhile. Its answer stands.
    let tell = |entry: &mut Entry| match entry.rule(delivery) {
        Ruling::Run => {
            entry.record(delivery, &outcome);
            Some(outcome.clone())
        }
        Ruling::Reply(earlier) => Some(earlier),
        Ruling::Drop => None,
    };
    sql::insist("write the inbox", || with_entry(service, job, tell)).await
}

async fn with_entry<T>(
    service: &Service,
    job: &Job,
    change: impl Fn(&mut Entry) -> T,
) -> Result<T, DbErr> {
    let tx = sql::begin_own(&service.db).await?;
    let mut entries = Entries::lock(&tx, std::iter::once(&*job.command)).await?;
    let result = change(entries.of(&job.command));
    entries.save(&tx).await?;
    sql::commit(tx).await.map(|()| result)
}
