//! A faulty network between the orchestrator and the services. The orchestrator is told to send
//! its commands to other topics, and the wire passes them on, or does not.

use std::sync::{Arc, Mutex};

use sagamill::kafka::{Kafka, KafkaSettings, Receipt, Subscription};
use sagamill::message::{Command, Failure, Outcome, Record, command_topic, header};
use testkit::eventually;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::world::SERVICES;

const PREFIX: &str = "wire.";
const NOWHERE: &str = "nowhere";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// The service never sees the command, and the orchestrator is told no.
    Rejected,
    /// The service never sees the command, and the orchestrator is told that it broke.
    Failing,
    /// The command arrives three times.
    Repeated,
    /// The command is held back until the wire is mended.
    Delayed,
    /// The command takes effect, and its reply is lost.
    Unanswered,
}

struct Rule {
    key: String,
    command: String,
    fault: Fault,
    struck: bool,
}

#[derive(Default)]
struct State {
    rules: Vec<Rule>,
    delayed: Vec<Record>,
}

pub struct Wire {
    kafka: Kafka,
    state: Arc<Mutex<State>>,
    _stop: DropGuard,
}

impl Wire {
    /// The orchestrator's `SAGAMILL_TOPIC`.
    pub fn detours(settings: &KafkaSettings) -> String {
        let detour =
            |topic| format!("{topic}={}", settings.topic_name(&format!("{PREFIX}{topic}")));
        SERVICES.map(command_topic).map(detour).join("\n")
    }

    pub async fn new(settings: &KafkaSettings) -> Self {
        let (kafka, stop) = (Kafka::new(settings.clone()).unwrap(), CancellationToken::new());
        let detours = SERVICES.map(|service| format!("{PREFIX}{}", command_topic(service)));
        kafka
            .await_topics(&[&detours[..], &SERVICES.map(command_topic), &[NOWHERE.into()]].concat())
            .await;
        let state = Arc::new(Mutex::new(State::default()));
        let (client, shared, stopped) = (kafka.clone(), state.clone(), stop.clone());
        tokio::spawn(async move {
            let carry = |record, receipt: Receipt| {
                shared.lock().unwrap().carry(&client, record);
                receipt.finish();
            };
            Subscription::new("wire", detours.into()).run(&client, &stopped, carry).await;
        });
        Self { kafka, state, _stop: stop.drop_guard() }
    }

    /// From now on, this befalls that command of the runs with that key.
    pub fn spoil(&self, key: &str, command: &str, fault: Fault) {
        let rule = Rule { key: key.into(), command: command.into(), fault, struck: false };
        self.state.lock().unwrap().rules.push(rule);
    }

    /// Waits until every fault has befallen a command.
    pub async fn struck(&self) {
        let all =
            async || self.state.lock().unwrap().rules.iter().all(|it| it.struck).then_some(());
        eventually("every fault to strike", all).await;
    }

    /// Ends the faults, and delivers what was delayed.
    pub async fn mend(&self) {
        let State { delayed, .. } = std::mem::take(&mut *self.state.lock().unwrap());
        for record in delayed {
            self.kafka.send(&record).await.unwrap();
        }
    }
}

impl State {
    fn carry(&mut self, kafka: &Kafka, mut record: Record) {
        record.topic = record.topic.trim_start_matches(PREFIX).into();
        let command = Command::read(record.clone()).unwrap();
        let applies =
            |it: &&mut Rule| it.key.as_bytes() == record.key && it.command == command.name;
        let fault = self.rules.iter_mut().find(applies).map(|rule| {
            rule.struck = true;
            rule.fault
        });
        let send = |record: &Record| drop(tokio::spawn(kafka.send(record)));
        let answer = |outcome| drop(tokio::spawn(kafka.send_reply(&command.reply(&outcome))));
        let failure = Failure::new("wire", "spoiled by the test");
        match fault {
            None => send(&record),
            Some(Fault::Rejected) => answer(Outcome::Rejected(failure)),
            Some(Fault::Failing) => answer(Outcome::Error(failure)),
            Some(Fault::Repeated) => (0..3).for_each(|_| send(&record)),
            Some(Fault::Delayed) => self.delayed.push(record),
            Some(Fault::Unanswered) => {
                let nowhere = kafka.settings().topic_name(NOWHERE);
                let headers = record.headers.iter().map(|(name, value)| {
                    (name.to_owned(), if name == header::REPLY_TO { &nowhere } else { value })
                });
                send(&Record { headers: headers.collect(), ..record.clone() });
            }
        }
    }
}
