//! Plays the world's part opposite one run, on a clock that moves only when told to.

use std::sync::Arc;
use std::time::Duration;

use uuid::Uuid;

use crate::definition::{Definition, Document};
use crate::machine::*;
use crate::message::{Failure, Json, Outcome, Phase, Timestamp};

/// Two steps that can be undone, a pivot, and a step after it.
pub const ORDER: &str = "
defaults: {timeout: 10s, attempts: 2, backoff: 1s}
steps:
  - {step: a, participant: p, action: A, compensation: UndoA}
  - {step: b, participant: p, action: B, compensation: UndoB}
  - {step: pivot, participant: p, action: Pivot, pivot: true}
  - {step: after, participant: p, action: After}
";

pub fn json(text: &str) -> Json {
    Json::from_stored(text.into()).unwrap()
}

/// A message goes by its type, with `[item]` for an item and `?` if it is being given up.
pub struct Dialogue {
    pub run: Run,
    pub now: Timestamp,
    pub history: Vec<Entry>,
    sent: Vec<(String, Effect)>,
    /// How many of `sent` the test has expected.
    heard: usize,
}

impl Dialogue {
    pub fn queued(saga: &str, input: &str) -> Self {
        let definition = Definition::parse("test.yaml", &format!("saga: test\n{saga}"));
        let definition = Arc::new(definition.unwrap_or_else(|faults| panic!("{faults}")));
        let (id, input, now) = (RunId(Uuid::nil()), Document::new(json(input)), Timestamp(0));
        let (run, _) = Run::accept(id, definition, "the-key".into(), input, now);
        Self { run, now, history: Vec::new(), sent: Vec::new(), heard: 0 }
    }

    pub fn with_input(saga: &str, input: &str) -> Self {
        let mut dialogue = Self::queued(saga, input);
        dialogue.give(Input::Turn);
        dialogue
    }

    pub fn of(saga: &str) -> Self {
        Self::with_input(saga, "{}")
    }

    /// A run of [`ORDER`] that has just sent the command.
    pub fn at(command: &str) -> Self {
        let mut dialogue = Self::of(ORDER);
        for earlier in ["A", "B", "Pivot"].into_iter().take_while(|name| *name != command) {
            dialogue.expect(earlier).succeed(earlier);
        }
        dialogue.expect(command);
        dialogue
    }

    pub fn give(&mut self, input: Input) -> &mut Self {
        let decision = self.run.decide(&input, self.now).unwrap();
        self.history.extend(decision.records.into_iter().flat_map(|record| record.entries));
        self.sent.extend(decision.effects.into_iter().map(|effect| (name_of(&effect), effect)));
        self
    }

    /// Exactly these went out since the last expectation.
    #[track_caller]
    pub fn expect(&mut self, names: &str) -> &mut Self {
        let fresh: Vec<_> = self.sent[self.heard..].iter().map(|it| it.0.as_str()).collect();
        assert_eq!(fresh.join(" "), names);
        self.heard = self.sent.len();
        self
    }

    #[track_caller]
    pub fn is(&mut self, status: Status) -> &mut Self {
        assert_eq!(self.run.state.status, status);
        self
    }

    /// The statuses of all steps, in file order.
    #[track_caller]
    pub fn steps_are(&mut self, statuses: &str) -> &mut Self {
        let steps = 0..self.run.definition.steps.len();
        let found: Vec<_> = steps.map(|it| self.run.state.step(it).status.to_string()).collect();
        assert_eq!(found.join(" "), statuses);
        self
    }

    #[track_caller]
    pub fn because(&mut self, kind: ReasonKind, step: Option<&str>) -> &mut Self {
        let reason = self.run.state.reason().unwrap();
        assert_eq!((reason.kind, reason.step.as_deref()), (kind, step), "{reason:?}");
        self
    }

    #[track_caller]
    pub fn ignores(&mut self, input: Input) -> &mut Self {
        let before = self.run.state.clone();
        assert!(!self.run.decide(&input, self.now).unwrap().changed);
        assert_eq!(self.run.state, before);
        self
    }

    #[track_caller]
    pub fn latest(&self, name: &str) -> &Effect {
        let found = self.sent.iter().rfind(|(sent, _)| sent == name);
        &found.unwrap_or_else(|| panic!("{name} was never sent")).1
    }

    #[track_caller]
    pub fn command(&self, name: &str) -> NewCommand {
        let Effect::Send(command) = self.latest(name) else { panic!("{name} is no command") };
        command.clone()
    }

    #[track_caller]
    pub fn task(&self, name: &str) -> TaskNumber {
        match self.latest(name) {
            Effect::Send(NewCommand { task, .. })
            | Effect::Publish(NewPublish { task, .. })
            | Effect::Listen { task, .. }
            | Effect::StopListening { task, .. } => *task,
        }
    }

    pub fn success(&self, name: &str, data: &str) -> Input {
        Input::Reply(self.task(name), Ok(Outcome::Succeeded(json(data))))
    }

    pub fn reply(&mut self, name: &str, data: &str) -> &mut Self {
        self.give(self.success(name, data))
    }

    pub fn succeed(&mut self, name: &str) -> &mut Self {
        self.reply(name, "{}")
    }

    pub fn reject(&mut self, name: &str) -> &mut Self {
        let outcome = Outcome::Rejected(Failure::new("no", "it cannot be done"));
        self.give(Input::Reply(self.task(name), Ok(outcome)))
    }

    pub fn error(&self, name: &str) -> Input {
        Input::Reply(self.task(name), Ok(Outcome::Error(Failure::new("down", "it broke"))))
    }

    pub fn fail(&mut self, name: &str) -> &mut Self {
        self.give(self.error(name))
    }

    pub fn acknowledge(&mut self, name: &str) -> &mut Self {
        self.give(Input::Delivered(self.task(name)))
    }

    pub fn bounce(&mut self, name: &str) -> &mut Self {
        self.give(Input::Undeliverable(self.task(name), "the record is too large".into()))
    }

    pub fn until_next_timer(&self) -> Duration {
        self.run.next_tick().expect("a timer is set").since(self.now)
    }

    /// Jumps to the run's next timer.
    pub fn tick(&mut self) -> &mut Self {
        self.now = self.now + self.until_next_timer();
        self.give(Input::Tick(Tick::at(self.now)))
    }

    /// Lets both attempts of a command time out.
    #[track_caller]
    pub fn exhaust(&mut self, name: &str) -> &mut Self {
        self.tick().expect("").tick().expect(name).tick()
    }

    pub fn order(&mut self, verb: Verb) -> &mut Self {
        self.give(Input::Operator(Order::new(verb, "ada")))
    }

    pub fn force(&mut self, verb: Verb) -> &mut Self {
        self.give(Input::Operator(Order { force: true, ..Order::new(verb, "ada") }))
    }

    #[track_caller]
    pub fn refuses(&mut self, verb: Verb, refusal: Refusal) -> &mut Self {
        let before = self.run.state.clone();
        let order = Input::Operator(Order::new(verb, "ada"));
        assert_eq!(self.run.decide(&order, self.now).err(), Some(refusal));
        assert_eq!(self.run.state, before);
        self
    }
}

fn name_of(effect: &Effect) -> String {
    match effect {
        Effect::Send(NewCommand { name, at, give_up, .. }) => {
            assert_eq!(name.starts_with("Undo"), at.phase == Phase::Compensation);
            let item = at.item.map(|item| format!("[{item}]")).unwrap_or_default();
            format!("{name}{item}{}", if *give_up { "?" } else { "" })
        }
        Effect::Publish(publish) => publish.name.clone(),
        Effect::Listen { event, .. } => format!("+{event}"),
        Effect::StopListening { event, .. } => format!("-{event}"),
    }
}
