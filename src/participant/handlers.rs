use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow};
use futures::FutureExt;
use futures::future::BoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tracing::Span;

use super::answer::{self, Answer};
use crate::message::{Command, Event, Json};

/// What a command's handler runs in, so that its logs say which run and trace they belong to.
pub(super) fn command_span(command: &Command) -> Span {
    let traceparent = command.trace.map(tracing::field::display);
    tracing::info_span!(
        "command",
        "type" = command.name,
        run = command.run,
        step = command.step,
        traceparent
    )
}

pub(super) fn event_span(event: &Event) -> Span {
    let traceparent = event.trace.map(tracing::field::display);
    tracing::info_span!("event", "type" = event.name, topic = event.topic, traceparent)
}

#[derive(Debug, thiserror::Error)]
#[error("the handler took more than {0:?}")]
pub(super) struct TooSlow(Duration);

/// A user's function, with its types erased. `C` is what it works in.
pub(super) struct Handler<C>(
    Arc<dyn Fn(C, Json) -> BoxFuture<'static, Answer<Json>> + Send + Sync>,
);

impl<C: Send + 'static> Handler<C> {
    pub(super) fn new<D, R, F>(handle: impl Fn(C, D) -> F + Send + Sync + 'static) -> Self
    where
        D: DeserializeOwned,
        R: Serialize,
        F: Future<Output = Answer<R>> + Send + 'static,
    {
        let handle = Arc::new(handle);
        Self(Arc::new(move |context, data| {
            let handle = handle.clone();
            async move {
                let answer =
                    handle(context, data.decode().context("the message's data does not fit")?);
                answer::encode(&answer.await?)
            }
            .boxed()
        }))
    }

    /// A panic is an error like any other.
    pub(super) async fn run(
        &self,
        context: C,
        data: &Json,
        limit: Duration,
    ) -> Result<Answer<Json>, TooSlow> {
        let guarded = AssertUnwindSafe((self.0)(context, data.clone())).catch_unwind();
        let ended = tokio::time::timeout(limit, guarded).await.map_err(|_| TooSlow(limit))?;
        Ok(ended.unwrap_or_else(|_| Err(anyhow!("the handler panicked").into())))
    }

    /// Like [`Handler::run`], where running out of time is an error too.
    pub(super) async fn run_within(
        &self,
        context: C,
        data: &Json,
        limit: Duration,
    ) -> Answer<Json> {
        self.run(context, data, limit).await.unwrap_or_else(|late| Err(anyhow!(late).into()))
    }
}
