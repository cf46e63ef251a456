use std::sync::Arc;

use anyhow::anyhow;
use sea_orm::{DatabaseTransaction, DbErr};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::context::Published;
use super::handlers::event_span;
use super::service::Service;
use super::{Refusal, Tx};
use crate::inbox::{EventConsumer, EventSink};
use crate::kafka::Subscription;
use crate::message::Event;

pub(super) async fn serve(service: &Service, stop: &CancellationToken) {
    let participant = &service.participant;
    if participant.events.is_empty() {
        return;
    }
    let topics = participant.events.keys().cloned().collect();
    let subscription = Subscription {
        instance: participant.instance.clone(),
        ..Subscription::new(format!("{}.events", participant.name), topics)
    };
    let consumer =
        EventConsumer { db: service.db.clone(), name: participant.name.clone(), sink: service };
    consumer.run(&service.kafka, subscription, stop).await;
}

impl EventSink for &Service {
    type Applied = Published;

    async fn prepare(&self, tx: &DatabaseTransaction) -> Result<(), DbErr> {
        crate::sql::limit(tx, self.participant.handler_timeout, "").await
    }

    fn wants(&self, topic: &str, name: &str) -> bool {
        self.participant.events.get(topic).is_some_and(|handlers| handlers.contains_key(name))
    }

    async fn apply(
        &self,
        transaction: &Arc<DatabaseTransaction>,
        events: Vec<Event>,
    ) -> anyhow::Result<Published> {
        let published = Published::default();
        for event in events {
            let handler = &self.participant.events[&event.topic][&event.name];
            let tx = Tx {
                transaction: transaction.clone(),
                call: None,
                trace: event.trace,
                published: published.clone(),
            };
            let handled = handler.run_within(tx, &event.data, self.participant.handler_timeout);
            match handled.instrument(event_span(&event)).await {
                Ok(_) => {}
                Err(Refusal::Error(error)) => return Err(error.context(event.name)),
                Err(Refusal::Rejected(failure)) => return Err(anyhow!(failure.message)),
            }
        }
        Ok(published)
    }

    fn committed(&self, published: Published) {
        self.announce(&published);
    }
}

impl Service {
    pub(super) fn announce(&self, published: &Published) {
        published.lock().iter().for_each(|topic| self.relay.poke(topic));
    }
}
