//! From the relay's news back to runs.

use std::sync::OnceLock;

use futures::FutureExt;
use futures::future::{BoxFuture, join_all};

use super::Engine;
use crate::machine::{Input, MessageId};
use crate::message::Timestamp;
use crate::outbox::{Ledger, Row, RowId};

/// The engine, for the parts that it is built from and that must reach back to it.
#[derive(Default)]
pub(super) struct Backlink(pub(super) OnceLock<Engine>);

impl Backlink {
    pub(super) fn engine(&self) -> &Engine {
        self.0.get().expect("it is set before anything runs")
    }

    /// Tells a row's run, if it has one, and waits until that is durable.
    pub(super) async fn tell(&self, row: &Row, input: impl FnOnce(u32) -> Input) {
        if let Some(id) = row.run.and(row.envelope.id.parse::<MessageId>().ok()) {
            self.engine().tell(id.run, input(id.task)).await;
        }
    }
}

impl Ledger for Backlink {
    fn now(&self) -> Timestamp {
        self.engine().now()
    }

    fn delivered<'a>(&'a self, rows: &'a [Row]) -> BoxFuture<'a, ()> {
        let now = self.now();
        let news = rows.iter().filter(move |row| row.prompt_until.is_none_or(|until| until < now));
        join_all(news.map(|row| self.tell(row, Input::Delivered))).map(drop).boxed()
    }

    fn refused<'a>(&'a self, row: &'a Row, cause: &'a str) -> BoxFuture<'a, ()> {
        let cause =
            format!("{} cannot be sent to {}: {cause}", row.envelope.name, row.envelope.topic);
        tracing::warn!(id = row.envelope.id, ?cause, "a message is undeliverable");
        self.tell(row, |task| Input::Undeliverable(task, cause)).boxed()
    }

    fn remove(&self, ids: Vec<RowId>) -> BoxFuture<'_, ()> {
        self.engine().committer.remove(ids).boxed()
    }
}
