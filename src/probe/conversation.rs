use indexmap::IndexMap;
use uuid::Uuid;

use super::sample::Content;
use super::{Patience, Report, Rule, Sample, http, kafka};
use crate::endpoint::Endpoint;
use crate::message::{
    Envelope, Json, Outcome, Phase, Place, Sequence, Timestamp, TraceParent, command_topic, header,
    new_source,
};

/// A participant's answer, or what happened in its place.
pub(super) type Heard = Result<Outcome, String>;

pub(super) enum Line {
    Kafka(kafka::Topics),
    Http(Endpoint),
}

/// A command that can be sent any number of times.
#[derive(Clone)]
pub(super) struct Sent {
    pub(super) run: Uuid,
    phase: Phase,
    /// An error if the saga file could not make its data.
    envelope: Result<Envelope, String>,
}

impl Sent {
    pub(super) fn given_up(&self) -> Self {
        let mut given_up = self.clone();
        if let Ok(envelope) = &mut given_up.envelope {
            envelope.headers.push(header::GIVE_UP, "true");
        }
        given_up
    }
}

/// What the probe believes of one of its runs.
#[derive(Default)]
struct Belief {
    action_reply: Option<Json>,
    may_stand: bool,
}

/// Plays the orchestrator towards one participant, and keeps track of what is left to undo.
pub(super) struct Conversation<'a> {
    sample: &'a Sample,
    line: Line,
    patience: Patience,
    /// One key for all, so that the participant reads the commands in the order they were sent.
    key: String,
    last: Place,
    runs: IndexMap<Uuid, Belief>,
}

impl<'a> Conversation<'a> {
    pub(super) fn new(sample: &'a Sample, line: Line, patience: Patience) -> Self {
        let key = format!("probe/{}", Uuid::now_v7());
        let last = Place { source: new_source(), sequence: Sequence::default() };
        Self { sample, line, patience, key, last, runs: IndexMap::new() }
    }

    pub(super) fn can_compensate(&self) -> bool {
        self.sample.compensation.is_some()
    }

    /// An action with the next sequence, in a new run unless one is given.
    pub(super) fn action(&mut self, run: Option<Uuid>) -> Sent {
        self.issue(run.unwrap_or_else(Uuid::now_v7), Phase::Action)
    }

    pub(super) fn compensation(&mut self, run: Uuid) -> Sent {
        self.issue(run, Phase::Compensation)
    }

    fn issue(&mut self, run: Uuid, phase: Phase) -> Sent {
        self.last.sequence = self.last.sequence.next();
        let reply = self.runs.entry(run).or_default().action_reply.as_ref();
        let content = self.sample.content(phase, run, reply).map_err(|error| format!("{error:#}"));
        Sent { run, phase, envelope: content.map(|content| self.envelope(run, phase, content)) }
    }

    fn envelope(&self, run: Uuid, phase: Phase, content: Content) -> Envelope {
        let (saga, step) = self.sample.saga_and_step();
        let mut headers = content
            .headers
            .with(header::SAGA, saga)
            .with(header::RUN, run.to_string())
            .with(header::STEP, step)
            .with(header::PHASE, phase.to_string())
            .with(header::TRACE_PARENT, TraceParent::rooted_at(run).to_string());
        if let Line::Kafka(topics) = &self.line {
            headers.push(header::REPLY_TO, topics.reply_to());
        }
        Envelope {
            topic: command_topic(&self.sample.participant),
            key: self.key.clone(),
            id: Uuid::now_v7().to_string(),
            name: content.name,
            time: Timestamp::now(),
            subject: None,
            place: Some(self.last.clone()),
            headers,
            data: content.data.as_str().into(),
        }
    }

    /// Sends a command that should be answered.
    pub(super) async fn ask(&mut self, command: &Sent) -> Heard {
        let envelope = command.envelope.as_ref()?;
        let stood = self.suspect(command);
        let heard = match &mut self.line {
            Line::Kafka(topics) => topics.ask(envelope, self.patience.reply).await,
            Line::Http(endpoint) => http::ask(endpoint, envelope, self.patience.reply).await,
        };
        self.learn(command, stood, Some(&heard));
        heard
    }

    /// Sends a command that should be dropped, and returns its answer if it gets one.
    pub(super) async fn expect_silence(&mut self, stale: &Sent, sentinel: &Sent) -> Option<Heard> {
        let (envelope, sentinel) = match (&stale.envelope, &sentinel.envelope) {
            (Ok(envelope), Ok(sentinel)) => (envelope, sentinel),
            (Err(trouble), _) | (_, Err(trouble)) => return Some(Err(trouble.clone())),
        };
        let stood = self.suspect(stale);
        let heard = match &mut self.line {
            Line::Kafka(topics) => topics.expect_silence(envelope, sentinel, self.patience).await,
            Line::Http(endpoint) => {
                http::expect_silence(endpoint, envelope, self.patience.reply).await
            }
        };
        self.learn(stale, stood, heard.as_ref());
        heard
    }

    /// An action counts from before it is sent, in case the probe is interrupted while it waits.
    fn suspect(&mut self, command: &Sent) -> bool {
        let belief = self.runs.entry(command.run).or_default();
        let stood = belief.may_stand;
        belief.may_stand |= command.phase == Phase::Action;
        stood
    }

    fn learn(&mut self, command: &Sent, stood: bool, heard: Option<&Heard>) {
        let belief = self.runs.entry(command.run).or_default();
        match (command.phase, heard) {
            (Phase::Action, Some(Ok(Outcome::Succeeded(reply)))) => {
                belief.action_reply = Some(reply.clone());
            }
            (Phase::Action, None | Some(Ok(Outcome::Rejected(_)))) => belief.may_stand = stood,
            (Phase::Compensation, Some(Ok(Outcome::Succeeded(_)))) => belief.may_stand = false,
            _ => {}
        }
    }

    fn standing(&self) -> Vec<Uuid> {
        self.runs.iter().filter(|(_, belief)| belief.may_stand).map(|(run, _)| *run).collect()
    }

    /// Compensates each action that may have taken effect.
    pub(super) async fn undo(&mut self) {
        for run in self.standing() {
            let compensation = self.compensation(run);
            let _ = self.ask(&compensation).await;
        }
    }

    pub(super) fn conclude(self, report: &mut Report) {
        report.not_undone = self.standing();
        match self.line {
            Line::Kafka(topics) => topics.judge_replies(report),
            Line::Http(_) => {
                report.skip(&[Rule::ReplyKey, Rule::ReplyHeaders], "only for Kafka");
            }
        }
    }
}
