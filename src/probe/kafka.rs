use std::time::Duration;

use anyhow::{Context, ensure};
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::sync::{CancellationToken, DropGuard};
use uuid::Uuid;

use super::conversation::Heard;
use super::{Patience, Report, Rule};
use crate::kafka::{Kafka, KafkaSettings, Receipt, Subscription};
use crate::message::{Envelope, Headers, Record, Reply, command_topic, header};

/// Where a probe's replies go, so that no orchestrator sees them.
const REPLY_TOPIC: &str = "sagamill.probe.replies";
const AN_HOUR_MS: &str = "3600000";

/// The participant's command topic, and the probe's reply topic.
pub(super) struct Topics {
    kafka: Kafka,
    /// The receipts bound it.
    replies: mpsc::UnboundedReceiver<(Record, Receipt)>,
    sent: Vec<Envelope>,
    /// Each reply, with the place in `sent` of the command that it answers.
    heard: Vec<(usize, Record)>,
    _stop: DropGuard,
}

impl Topics {
    pub(super) async fn open(
        settings: KafkaSettings,
        participant: &str,
        patience: Duration,
    ) -> anyhow::Result<Self> {
        // On one partition, a sentinel's reply cannot overtake an earlier one.
        let kafka = Kafka::new(KafkaSettings { partitions: 1, ..settings })?;
        let (settings, commands) = (kafka.settings(), [command_topic(participant)]);
        let partitions = timeout(patience, kafka.partition_counts(&commands)).await.ok();
        let partitions = partitions
            .with_context(|| format!("Kafka does not answer at {}", settings.kafka_brokers))??;
        ensure!(
            partitions[0] > 0,
            "there is no topic {}: start the participant, or check --namespace and --topic",
            settings.topic_name(&commands[0])
        );
        kafka.ensure_topics(&[REPLY_TOPIC.into()], &[("retention.ms", AN_HOUR_MS)]).await?;

        let group = format!("sagamill.probe.{}", Uuid::new_v4().simple());
        let subscription = Subscription::new(&group, vec![REPLY_TOPIC.into()]);
        let mut assignment = subscription.assignment.subscribe();
        let ((sender, replies), stop) = (mpsc::unbounded_channel(), CancellationToken::new());
        let (client, stopped, _stop) = (kafka.clone(), stop.clone(), stop.drop_guard());
        tokio::spawn(async move {
            let forward = |record, receipt| drop(sender.send((record, receipt)));
            subscription.run(&client, &stopped, forward).await;
        });
        let joined = timeout(patience, assignment.wait_for(|held| !held.is_empty())).await;
        ensure!(
            matches!(joined, Ok(Ok(_))),
            "could not read {} as the group {}",
            settings.topic_name(REPLY_TOPIC),
            settings.in_namespace(&group)
        );
        Ok(Self { kafka, replies, sent: Vec::new(), heard: Vec::new(), _stop })
    }

    pub(super) fn reply_to(&self) -> String {
        self.kafka.settings().topic_name(REPLY_TOPIC)
    }

    pub(super) async fn ask(&mut self, command: &Envelope, patience: Duration) -> Heard {
        let deadline = Instant::now() + patience;
        self.send(command, deadline).await?;
        while let Some((id, heard)) = self.next(deadline).await {
            if id == command.id {
                return heard;
            }
        }
        Err(format!("no reply within {}", humantime::format_duration(patience)))
    }

    /// The sentinel follows the stale command in its partition, so its reply shows that the
    /// participant has read both. The quiet window is for one that answers out of order.
    pub(super) async fn expect_silence(
        &mut self,
        stale: &Envelope,
        sentinel: &Envelope,
        patience: Patience,
    ) -> Option<Heard> {
        let mut deadline = Instant::now() + patience.reply;
        for command in [stale, sentinel] {
            if let Err(trouble) = self.send(command, deadline).await {
                return Some(Err(trouble));
            }
        }
        let (mut answer, mut passed) = (None, false);
        while !(passed && answer.is_some())
            && let Some((id, heard)) = self.next(deadline).await
        {
            if id == stale.id {
                answer = Some(heard);
            } else if id == sentinel.id && !passed {
                (passed, deadline) = (true, Instant::now() + patience.quiet);
            }
        }
        let unproven = "no reply to the repeated command that followed it, so nothing is proven";
        answer.or_else(|| (!passed).then(|| Err(unproven.into())))
    }

    async fn send(&mut self, command: &Envelope, deadline: Instant) -> Result<(), String> {
        self.sent.push(command.clone());
        match timeout_at(deadline, self.kafka.send(&command.to_record())).await {
            Ok(sent) => sent.map_err(|error| format!("Kafka did not take the command: {error}")),
            Err(_) => Err("Kafka did not acknowledge the command".into()),
        }
    }

    /// The next reply to this probe, and the id of the command that it answers.
    async fn next(&mut self, deadline: Instant) -> Option<(String, Heard)> {
        loop {
            let (record, receipt) = timeout_at(deadline, self.replies.recv()).await.ok()??;
            receipt.finish();
            let Some(index) = self.cause_of(&record) else { continue };
            // Wrong addressing is one rule's failure, so the others see the reply as it was meant.
            let headers: Headers = addressing(&self.sent[index])
                .into_iter()
                .chain(record.headers.get(header::OUTCOME).map(|name| (header::OUTCOME, name)))
                .collect();
            let heard = match Reply::read(&Record { headers, ..record.clone() }) {
                Ok(reply) => reply.outcome.map_err(|limit| limit.to_string()),
                Err(cause) => Err(format!("a reply that cannot be read: {cause}")),
            };
            self.heard.push((index, record));
            return Some((self.sent[index].id.clone(), heard));
        }
    }

    /// None for a reply to another probe.
    fn cause_of(&self, reply: &Record) -> Option<usize> {
        let last = |matches: &dyn Fn(&Envelope) -> bool| self.sent.iter().rposition(matches);
        last(&|command| reply.headers.get(header::CAUSATION_ID) == Some(&command.id))
            .or_else(|| {
                last(&|command| reply.headers.get(header::RUN) == command.headers.get(header::RUN))
            })
            .or_else(|| last(&|command| reply.key == command.key.as_bytes()))
    }

    pub(super) fn judge_replies(&self, report: &mut Report) {
        if self.heard.is_empty() {
            return;
        }
        let pairs = || self.heard.iter().map(|(index, reply)| (&self.sent[*index], reply));
        report.judge(Rule::ReplyKey, pairs().try_for_each(check_key));
        report.judge(Rule::ReplyHeaders, pairs().try_for_each(check_headers));
    }
}

/// The headers that tie a reply to this command.
fn addressing(command: &Envelope) -> [(&'static str, &str); 2] {
    let run = command.headers.get(header::RUN).unwrap_or_default();
    [(header::RUN, run), (header::CAUSATION_ID, &command.id)]
}

fn check_key((command, reply): (&Envelope, &Record)) -> Result<(), String> {
    if reply.key == command.key.as_bytes() {
        return Ok(());
    }
    Err(format!("the key {:?}, not {:?}", String::from_utf8_lossy(&reply.key), command.key))
}

fn check_headers((command, reply): (&Envelope, &Record)) -> Result<(), String> {
    Reply::read(reply).map_err(|cause| cause.to_string())?;
    for (name, expected) in addressing(command) {
        let found = reply.headers.get(name).unwrap_or_default();
        if found != expected {
            return Err(format!("{name} is {found:?}, not {expected:?}"));
        }
    }
    Ok(())
}
