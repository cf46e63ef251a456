//! The reply topic: its records go to their runs, and its partitions say which shards are ours.

use futures::future::join_all;
use tokio::sync::{oneshot, watch};
use uuid::Uuid;

use super::Engine;
use super::directory::Note;
use super::errand::{Ask, Errand, Fault};
use crate::backoff::Backoff;
use crate::kafka::{Assignment, Subscription};
use crate::machine::{Input, MessageId, RunId};
use crate::message::{REPLY_TOPIC, Record, Reply, Timestamp};
use crate::outbox::Shards;
use crate::parked::{self, Kind};
use crate::sql;
use crate::store::runs;

pub(super) const GROUP: &str = "sagamill";

/// Reads until the node drains, and then finishes the replies in hand.
pub(super) async fn serve(engine: &Engine) {
    let subscription = Subscription {
        instance: Some(engine.node.clone()),
        ..Subscription::new(GROUP, vec![REPLY_TOPIC.into()])
    };
    let assignment = subscription.assignment.subscribe();
    let replay = |record| {
        let (done, replayed) = oneshot::channel();
        receive(engine, record, move || done.send(()).unwrap_or(()));
        async { replayed.await.unwrap_or(()) }
    };
    let alongside = async {
        tokio::join!(
            own_shards(engine, assignment),
            parked::serve_replays(&engine.db, GROUP, Kind::Reply, replay)
        )
    };
    tokio::select! {
        () = subscription.run(&engine.kafka, &engine.leaving, |record, receipt| receive(engine, record, || receipt.finish())) => {}
        _ = alongside => {}
    }
}

/// `finish` is called once the reply is applied, found to change nothing, or parked.
fn receive(engine: &Engine, record: Record, finish: impl FnOnce() + Send + 'static) {
    let read = Reply::read(&record).map_err(|cause| cause.to_string()).and_then(|reply| {
        let id: MessageId =
            reply.command.parse().map_err(|cause| format!("ce_causationid: {cause}"))?;
        let same_run = reply.run.parse() == Ok(id.run.0);
        same_run
            .then_some((id, reply.outcome))
            .ok_or_else(|| "ce_sagarun is not the run of ce_causationid".into())
    });
    let (id, outcome) = match read {
        Ok(reply) => reply,
        Err(cause) => return park(engine, record, cause, finish),
    };
    let parker = engine.clone();
    let errand =
        Errand::new(Ask::Input(Input::Reply(id.task, outcome)), move |applied| match applied {
            Ok(_) => finish(),
            Err(Fault::Stopping) => {}
            Err(Fault::NoSuchRun) if parker.retention.may_have_pruned(id.run, parker.now()) => {
                finish()
            }
            Err(fault) => park(&parker, record, fault.to_string(), finish),
        });
    engine.directory.do_send(Note::Deliver(id.run, errand));
}

fn park(engine: &Engine, record: Record, cause: String, finish: impl FnOnce() + Send + 'static) {
    let db = engine.db.clone();
    tokio::spawn(async move {
        parked::insist_on_parking(&db, GROUP, Kind::Reply, &record, &cause).await;
        finish();
    });
}

async fn own_shards(engine: &Engine, mut assignment: watch::Receiver<Assignment>) {
    let mut backoff = Backoff::up_to(std::time::Duration::from_secs(1));
    while assignment.changed().await.is_ok() {
        let held = assignment.borrow_and_update().clone();
        let partitions = match held.len() as i64 {
            0 => Ok(vec![1]),
            _ => engine.kafka.partition_counts(&[REPLY_TOPIC.into()]).await,
        };
        match partitions {
            Ok(counts) => {
                let partitions = counts[0].max(1) as i64;
                let shards: Shards = (0..engine.shard_count)
                    .filter(|shard| held.contains(&((shard % partitions) as i32)))
                    .collect();
                tracing::info!(partitions = ?held, "this node's share of the reply topic changed");
                engine.owned.send_replace(shards);
                engine.relay.own(shards);
            }
            Err(error) => {
                backoff.after("count the reply topic's partitions", error).await;
                assignment.mark_changed();
            }
        }
    }
}

/// The embedded broker has forgotten the commands that it held before this start.
pub(super) async fn resend_if_embedded(engine: Engine, started: Timestamp) {
    if !engine.kafka.is_embedded().await {
        return;
    }
    let mut after = RunId(Uuid::nil());
    loop {
        let page =
            sql::insist("read the runs in flight", || runs::in_flight(&engine.db, started, after))
                .await;
        let Some(last) = page.last() else { return };
        after = *last;
        join_all(page.into_iter().map(|id| engine.tell(id, Input::Resend))).await;
    }
}
