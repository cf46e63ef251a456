//! From a decision's effects to outbox rows.

use std::time::Duration;

use sea_orm::{ConnectionTrait, DbErr};

use super::Engine;
use crate::machine::{Decision, Effect, MessageId, NewCommand, NewPublish};
use crate::message::{
    Envelope, Headers, Json, Phase, REPLY_TOPIC, Timestamp, TraceParent, command_topic, header,
};
use crate::outbox::{self, Row, Ticket};
use crate::sql::Query;
use crate::store::LiveRun;

/// How long a row is left to the node that wrote it and sends it from memory.
const HEAD_START: Duration = Duration::from_secs(2);

/// Rows that are written, and may be sent once their transaction has committed.
pub(super) struct Outgoing {
    rows: Vec<Row>,
    tickets: Vec<Option<Ticket>>,
}

impl Engine {
    pub(super) async fn append_outgoing<'a>(
        &self,
        tx: &impl ConnectionTrait,
        decided: impl Iterator<Item = (&'a LiveRun, &'a Decision)>,
        alongside: Vec<Query<'static>>,
    ) -> Result<Outgoing, DbErr> {
        let (now, mut rows, mut tickets) = (self.now(), Vec::new(), Vec::new());
        for (live, decision) in decided {
            for effect in &decision.effects {
                let (row, ticket) = match effect {
                    Effect::Send(command) => self.command_row(live, command, now),
                    // Events wait for their shard's relay, which numbers them and keeps their order.
                    Effect::Publish(event) => (
                        Row {
                            shard: self.shard_of(&event.key),
                            ..event_row(live, event, self.observer.trace_parent(live, None), now)
                        },
                        None,
                    ),
                    Effect::Listen { .. } | Effect::StopListening { .. } => continue,
                };
                rows.push(row);
                tickets.push(ticket);
            }
        }
        outbox::append(tx, &mut rows, alongside).await?;
        Ok(Outgoing { rows, tickets })
    }

    pub(super) fn send_outgoing(&self, outgoing: Outgoing) {
        let mut from_memory = Vec::with_capacity(outgoing.rows.len());
        for (row, ticket) in outgoing.rows.into_iter().zip(outgoing.tickets) {
            match ticket {
                Some(ticket) => from_memory.push((row, ticket)),
                None => self.relay.poke(&row.envelope.topic),
            }
        }
        self.relay.send_committed(from_memory);
    }

    fn command_row(
        &self,
        live: &LiveRun,
        command: &NewCommand,
        now: Timestamp,
    ) -> (Row, Option<Ticket>) {
        let (run, topic) = (&live.run, command_topic(&command.participant));
        let over_http = self.http_topics.contains(&topic);
        let mut headers = command.headers.clone();
        headers.push(header::SAGA, &run.definition.name);
        headers.push(header::RUN, run.id);
        headers.push(header::STEP, run.label(command.at));
        headers.push(header::PHASE, <&str>::from(command.at.phase));
        headers.push(header::REPLY_TO, self.kafka.settings().topic_name(REPLY_TOPIC));
        headers.push(header::TRACE_PARENT, self.observer.trace_parent(live, Some(command)));
        headers.extend(self.retention.settled().map(|below| (header::SETTLED, below)));
        headers.extend(command.give_up.then_some((header::GIVE_UP, "true")));
        headers.extend(over_http.then_some((header::TIMEOUT, command.timeout.as_millis())));
        let mut row = row(live, command.task, topic, &command.name, headers, &command.data, now);
        row.envelope.place = live.streams.as_ref().map(|streams| streams.place(command));
        // In the lost past this run may have got further, and participants would drop its
        // compensations as overtaken. Its actions keep their numbers, so that none runs twice.
        if let Some(place) = &mut row.envelope.place
            && command.at.phase == Phase::Compensation
            && run.started_at < self.restored_at
        {
            place.sequence.0 += self.restored_at.0;
        }
        (row.is_event, row.prompt_until) = (false, Some(command.prompt_until));
        let ticket = self.relay.reserve(&row);
        if ticket.is_some() {
            row.due_at =
                now + HEAD_START + if over_http { command.timeout } else { Duration::ZERO };
        }
        (row, ticket)
    }
}

fn event_row(live: &LiveRun, event: &NewPublish, trace: TraceParent, now: Timestamp) -> Row {
    let mut row = row(
        live,
        event.task,
        event.topic.clone(),
        &event.name,
        event.headers.clone().with(header::TRACE_PARENT, trace),
        &event.data,
        now,
    );
    (row.envelope.key, row.envelope.subject) = (event.key.clone(), Some(event.subject.clone()));
    row
}

fn row(
    live: &LiveRun,
    task: u32,
    topic: String,
    name: &str,
    headers: Headers,
    data: &Json,
    now: Timestamp,
) -> Row {
    let run = &live.run;
    let envelope = Envelope {
        topic,
        key: run.key.clone(),
        id: MessageId { run: run.id, task }.to_string(),
        name: name.into(),
        time: now,
        subject: None,
        place: None,
        headers,
        data: data.as_str().into(),
    };
    Row { run: Some(run.id.0), shard: live.shard, ..Row::event(envelope) }
}
