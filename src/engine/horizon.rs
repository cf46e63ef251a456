//! How far the orchestrator has listened. Silence means a timeout only up to that point.

use std::collections::HashMap;
use std::time::Duration;

use parking_lot::Mutex;

use super::Engine;
use crate::backoff::Backoff;
use crate::kafka::GroupProgress;
use crate::message::{REPLY_TOPIC, Timestamp};

const LOOK_EVERY: Duration = Duration::from_millis(150);

/// One consumer group's standing in its topic.
#[derive(Debug, Clone, Default)]
pub(crate) struct Horizon {
    pub(crate) topic: String,
    /// All that reached the broker before this has been applied, by whichever node.
    pub(crate) heard_until: Timestamp,
    /// Since when the broker has been answering. Absent while it is not.
    pub(crate) reachable_since: Option<Timestamp>,
    /// Records that are not applied yet.
    pub(crate) lag: i64,
}

/// By consumer group.
#[derive(Default)]
pub(crate) struct Horizons(Mutex<HashMap<String, Horizon>>);

impl Horizons {
    pub(crate) fn all(&self) -> Vec<(String, Horizon)> {
        self.0.lock().clone().into_iter().collect()
    }

    pub(crate) fn replies(&self) -> Horizon {
        self.0.lock().get(super::replies::GROUP).cloned().unwrap_or_default()
    }

    /// Until when the replies and these topics are heard, and when the last outage ended.
    pub(super) fn heard<'a>(
        &self,
        topics: impl Iterator<Item = &'a str>,
    ) -> (Timestamp, Timestamp) {
        let horizons = self.0.lock();
        let of = |topic: &str| {
            let readers = horizons.values().filter(|horizon| horizon.topic == topic);
            readers.map(|horizon| horizon.heard_until).min().unwrap_or_default()
        };
        let reachable_since =
            horizons.get(super::replies::GROUP).and_then(|replies| replies.reachable_since);
        (
            topics.map(of).fold(of(REPLY_TOPIC), Timestamp::min),
            reachable_since.unwrap_or(Timestamp(i64::MAX)),
        )
    }

    /// The consumers that read a topic.
    pub(super) fn readers(&self, topic: &str) -> Vec<String> {
        self.0
            .lock()
            .iter()
            .filter(|(_, horizon)| horizon.topic == topic)
            .map(|(group, _)| group.clone())
            .collect()
    }

    pub(super) fn forget(&self, group: &str) {
        self.0.lock().remove(group);
    }

    fn update(&self, group: &str, change: impl FnOnce(&mut Horizon)) {
        change(self.0.lock().entry(group.into()).or_default());
    }
}

/// Notes the topic's end again and again, and waits each time for the group to get there.
pub(super) async fn follow(engine: &Engine, group: &str, topic: &str) {
    let mut backoff = Backoff::up_to(Duration::from_secs(1));
    engine.horizons.update(group, |horizon| horizon.topic = topic.into());
    loop {
        engine.kafka.await_topics(&[topic.into()]).await;
        let Err(error) = watch(engine, group, topic, &mut backoff).await;
        engine.horizons.update(group, |horizon| horizon.reachable_since = None);
        engine.kafka.doubt_topic(topic);
        backoff.after(&format!("read Kafka's offsets for {topic}"), error).await;
    }
}

async fn watch(
    engine: &Engine,
    group: &str,
    topic: &str,
    backoff: &mut Backoff,
) -> anyhow::Result<std::convert::Infallible> {
    let progress = GroupProgress::new(&engine.kafka, group, topic)?;
    let mut goals = std::collections::VecDeque::new();
    loop {
        let (asked_at, ends) = (engine.now(), progress.ends().await?);
        let read = progress.read(&ends).await?;
        let lag = ends.beyond(&read);
        goals.truncate(63);
        goals.push_back((asked_at, ends));
        // The newest goal that is met, which after a topic was made anew need not be the oldest.
        let met = goals.iter().rposition(|(_, ends)| ends.beyond(&read) == 0);
        let heard_until = met.and_then(|met| goals.drain(..=met).next_back()).map(|(at, _)| at);
        engine.horizons.update(group, |horizon| {
            horizon.heard_until = heard_until.unwrap_or(horizon.heard_until);
            horizon.reachable_since.get_or_insert(asked_at);
            (horizon.topic, horizon.lag) = (topic.into(), lag);
        });
        backoff.reset();
        tokio::time::sleep(LOOK_EVERY).await;
    }
}
