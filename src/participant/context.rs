use std::sync::Arc;

use anyhow::Context;
use parking_lot::Mutex;
use sea_orm::prelude::async_trait::async_trait;
use sea_orm::{
    ConnectionTrait, DatabaseTransaction, DbBackend, DbErr, ExecResult, QueryResult, Statement,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::message::{Command, Json, TraceParent, header};
use crate::outbox::{self, NewEvent};

/// The command that a handler is answering.
#[derive(Clone)]
pub struct Call {
    pub(super) command: Arc<Command>,
    pub(super) action_reply: Option<Json>,
}

impl Call {
    /// The same on every send of the command. Pass it on as the idempotency key.
    pub fn id(&self) -> &str {
        &self.command.id
    }

    /// Its run, step and headers.
    pub fn command(&self) -> &Command {
        &self.command
    }

    /// In a compensation, what the action replied. An external action that only ever ended in
    /// errors has no reply, and may still have taken effect.
    pub fn action_reply<T: DeserializeOwned>(&self) -> anyhow::Result<Option<T>> {
        self.action_reply.as_ref().map(Json::decode).transpose().context("the action's reply")
    }
}

/// The topics that a transaction published to, so that the relay can be told.
pub(super) type Published = Arc<Mutex<Vec<String>>>;

/// The transaction that a handler works in. Use it wherever SeaORM takes a connection. Its
/// writes commit together with the inbox's.
pub struct Tx {
    pub(super) transaction: Arc<DatabaseTransaction>,
    pub(super) call: Option<Call>,
    pub(super) trace: Option<TraceParent>,
    pub(super) published: Published,
}

impl Tx {
    /// The command in hand. An event's handler has none.
    pub fn call(&self) -> anyhow::Result<&Call> {
        self.call.as_ref().context("this handler is for an event, not a command")
    }

    /// In a compensation, what the action replied.
    pub fn action_reply<T: DeserializeOwned>(&self) -> anyhow::Result<T> {
        self.call()?.action_reply()?.context("only a compensation has an action's reply")
    }

    /// Publishes the event if the handler succeeds, in the trace of the message in hand.
    pub async fn publish<T: Serialize>(&self, mut event: NewEvent<T>) -> anyhow::Result<()> {
        if let Some(trace) = self.trace {
            event = event.header(header::TRACE_PARENT, trace.to_string());
        }
        let topic = event.topic().to_owned();
        outbox::publish(self, event).await?;
        let mut published = self.published.lock();
        if !published.contains(&topic) {
            published.push(topic);
        }
        Ok(())
    }
}

#[async_trait]
impl ConnectionTrait for Tx {
    fn get_database_backend(&self) -> DbBackend {
        self.transaction.get_database_backend()
    }

    async fn execute_raw(&self, statement: Statement) -> Result<ExecResult, DbErr> {
        self.transaction.execute_raw(statement).await
    }

    async fn execute_unprepared(&self, sql: &str) -> Result<ExecResult, DbErr> {
        self.transaction.execute_unprepared(sql).await
    }

    async fn query_one_raw(&self, statement: Statement) -> Result<Option<QueryResult>, DbErr> {
        self.transaction.query_one_raw(statement).await
    }

    async fn query_all_raw(&self, statement: Statement) -> Result<Vec<QueryResult>, DbErr> {
        self.transaction.query_all_raw(statement).await
    }
}
