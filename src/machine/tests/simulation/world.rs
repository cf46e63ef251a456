//! A run's surroundings: its database, the broker, the clock and an operator.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use strum::VariantArray;
use uuid::Uuid;

use super::participant::{Ledger, Mood, Sabotage};
use super::sagas::{INPUT, Saga};
use super::{Violation, verdict};
use crate::definition::Document;
use crate::inbox::Delivery;
use crate::limits::Exceeded;
use crate::machine::tests::dialogue::json;
use crate::machine::*;
use crate::message::{Json, Outcome, Phase, Sequence, Timestamp};

/// Far more moves than any of these runs needs once nothing goes wrong.
const PATIENCE: usize = 1000;

#[derive(Clone)]
enum Message {
    Command(NewCommand),
    Reply(Input),
    /// The relay's word on a message. It can be late, but is not lost.
    Receipt(Input),
}

pub struct World<'a> {
    saga: &'a Saga,
    rng: Rng,
    sabotage: Option<Sabotage>,
    /// Of a hundred chances, how many go wrong.
    malice: u32,
    now: Timestamp,
    run: Run,
    committed: State,
    kept: Vec<(Slot, Json)>,
    in_transit: Vec<Message>,
    /// Every command that the broker ever took.
    taken: Vec<Message>,
    first_sends: BTreeMap<TaskNumber, NewCommand>,
    listening: BTreeSet<TaskNumber>,
    /// By place in the saga's works.
    ledgers: Vec<Ledger>,
}

impl<'a> World<'a> {
    pub fn new(saga: &'a Saga, seed: u64, sabotage: Option<Sabotage>) -> Self {
        let (mut rng, now) = (Rng::with_seed(seed), Timestamp(0));
        let (id, input) = (RunId(Uuid::from_u64_pair(0, seed)), Document::new(json(INPUT)));
        let (run, accepted) = Run::accept(id, saga.definition.clone(), "key".into(), input, now);
        Self {
            saga,
            malice: rng.u32(2..30),
            rng,
            sabotage,
            now,
            committed: run.state.clone(),
            run,
            kept: accepted.records.into_iter().filter_map(|record| record.kept).collect(),
            in_transit: vec![Message::Receipt(Input::Turn)],
            taken: Vec::new(),
            first_sends: BTreeMap::new(),
            listening: BTreeSet::new(),
            ledgers: saga.works.iter().map(|_| Ledger::default()).collect(),
        }
    }

    pub fn play(mut self) -> Result<Status, Violation> {
        for _ in 0..self.rng.usize(10..200) {
            self.stormy_move()?;
        }
        self.malice = 0;
        for _ in 0..PATIENCE {
            if self.run.state.status.is_final() && self.in_transit.is_empty() {
                return self.replay_everything().map(|()| self.run.state.status);
            }
            self.calm_move()?;
        }
        Err(format!("the run never ends: {:?}", self.run.state))
    }

    fn goes_wrong(&mut self) -> bool {
        self.rng.u32(..100) < self.malice
    }

    fn goes_badly_wrong(&mut self) -> bool {
        self.goes_wrong() && self.rng.u32(..5) == 0
    }

    fn stormy_move(&mut self) -> Result<(), Violation> {
        if self.goes_badly_wrong() || self.run.state.status == Status::Stuck && self.rng.bool() {
            let verb = *self.rng.choice(Verb::VARIANTS).unwrap();
            let (thinks_twice, force) = (self.rng.u32(..6) > 0, self.rng.u32(..6) == 0);
            if verb == Verb::Abandon && thinks_twice { Ok(()) } else { self.order(verb, force) }
        } else if self.goes_badly_wrong() {
            self.decide(Input::Resend)
        } else if self.in_transit.is_empty() || self.goes_wrong() {
            self.let_time_pass()
        } else {
            self.deliver()
        }
    }

    fn calm_move(&mut self) -> Result<(), Violation> {
        let state = &self.run.state;
        if !self.in_transit.is_empty() {
            self.deliver()
        } else if state.status != Status::Stuck
            || state.tasks.iter().any(|task| task.stuck.is_some() && task.is_unanswered())
        {
            self.let_time_pass()
        } else if !matches!(
            state.reason().unwrap().kind,
            ReasonKind::Expression | ReasonKind::Limit
        ) {
            self.order(Verb::Retry, false)
        } else if self.run.allows(Verb::Resolve, false).is_ok() {
            self.order(Verb::Resolve, false)
        } else {
            self.order(Verb::GiveUp, false)?;
            self.let_time_pass()
        }
    }

    fn let_time_pass(&mut self) -> Result<(), Violation> {
        if let Some(&task) = self.listening.first()
            && self.rng.bool()
        {
            return self.decide(Input::Event(task, Json::empty()));
        }
        self.now = self.now.max(self.run.next_tick().unwrap_or_default());
        self.decide(Input::Tick(Tick::at(self.now)))
    }

    fn deliver(&mut self) -> Result<(), Violation> {
        let message = self.in_transit.swap_remove(self.rng.usize(..self.in_transit.len()));
        if self.goes_wrong() {
            self.in_transit.push(message.clone());
        }
        match message {
            Message::Command(_) | Message::Reply(_) if self.goes_wrong() => Ok(()),
            Message::Command(command) => self.handle(&command),
            Message::Reply(input) | Message::Receipt(input) => self.decide(input),
        }
    }

    fn work(&self, at: Place) -> Option<usize> {
        let label = self.run.label(at);
        self.saga.works.iter().position(|work| work.label == label)
    }

    fn handle(&mut self, command: &NewCommand) -> Result<(), Violation> {
        let label = self.run.label(command.at);
        let work = self.work(command.at).ok_or(format!("{label} should have been skipped"))?;
        let mood = match () {
            () if self.goes_wrong() => Mood::Fail,
            () if self.goes_wrong() && self.rng.bool() => Mood::Reject,
            () => Mood::Succeed,
        };
        let (phase, external) = (command.at.phase, self.saga.works[work].external);
        let delivery = Delivery {
            sequence: Sequence(command.ordinal),
            phase,
            give_up: command.give_up,
            external,
        };
        let ledger = &mut self.ledgers[work];
        let stood = ledger.stands;
        let outcome =
            ledger.receive(delivery, mood, self.sabotage).map_err(|it| format!("{label}: {it}"))?;
        if ledger.stands != stood && !ledger.waived && self.committed.status.is_final() {
            return Err(format!("{label} changed after the run had ended"));
        }
        if let Some(outcome) = outcome {
            let too_large = matches!(outcome, Outcome::Succeeded(_))
                && self.goes_badly_wrong()
                && self.goes_wrong();
            let outcome = if too_large { Err(Exceeded::Depth) } else { Ok(outcome) };
            self.in_transit.push(Message::Reply(Input::Reply(command.task, outcome)));
        }
        verdict::check_order(self.saga, &self.ledgers)
    }

    fn order(&mut self, verb: Verb, force: bool) -> Result<(), Violation> {
        if self.run.allows(verb, force).is_err() {
            return Ok(());
        }
        let is_forced = self.run.allows(verb, false).is_err();
        let tasks = self.run.state.tasks.clone();
        let first_stuck = tasks.iter().position(|task| task.stuck.is_some());
        for (place, task) in tasks.iter().enumerate() {
            let Some(work) = self.work(task.at) else { continue };
            let (ledger, external) = (&mut self.ledgers[work], self.saga.works[work].external);
            match verb {
                Verb::Abandon => ledger.waived |= is_forced,
                Verb::Resolve if Some(place) == first_stuck => {
                    ledger.waived |= is_forced;
                    ledger.by_hand |= task.at.phase == Phase::Action;
                    ledger.stands &= task.at.phase == Phase::Action;
                }
                // A participant cannot tell what a vendor did in an attempt that ended in an error.
                Verb::GiveUp => ledger.waived |= external && self.run.state.undoing.is_none(),
                _ => {}
            }
        }
        self.decide(Input::Operator(Order { force, ..Order::new(verb, "ada") }))
    }

    fn decide(&mut self, input: Input) -> Result<(), Violation> {
        let mut decision = self.run.decide(&input, self.now).unwrap();
        if self.goes_wrong() {
            // A crash before the commit. The input comes again, and must be decided alike.
            let lost = self.run.state.clone();
            self.restart();
            decision = self.run.decide(&input, self.now).unwrap();
            if self.run.state != lost {
                return Err(format!("after a restart, {input:?} was decided otherwise"));
            }
        }
        if !decision.changed && (self.run.state != self.committed || !decision.effects.is_empty()) {
            return Err(format!("{input:?} made a change that would not be stored"));
        }
        if self.committed.status.is_final()
            && (self.run.state.status != self.committed.status || !decision.effects.is_empty())
        {
            return Err(format!("{input:?} moved a run that had ended"));
        }
        self.committed = self.run.state.clone();
        self.kept.extend(decision.records.into_iter().filter_map(|record| record.kept));
        decision.effects.into_iter().try_for_each(|effect| self.act(effect))?;
        if decision.changed && self.committed.status.is_final() {
            verdict::check_ending(self.saga, &self.ledgers, &self.run)?;
        }
        Ok(())
    }

    fn restart(&mut self) {
        let state = serde_json::from_str(&serde_json::to_string(&self.committed).unwrap()).unwrap();
        let Run { id, definition, key, started_at, .. } = self.run.clone();
        self.run = Run::restore(id, definition, key, started_at, state);
        self.kept.iter().for_each(|(slot, json)| self.run.recall(*slot, json.clone()));
    }

    fn act(&mut self, effect: Effect) -> Result<(), Violation> {
        let refusal = |task| Message::Receipt(Input::Undeliverable(task, "refused".into()));
        let bounces = self.goes_badly_wrong();
        match effect {
            Effect::Send(command) => {
                let first = self.first_sends.entry(command.task).or_insert(command.clone());
                let essence =
                    |it: &NewCommand| (it.at, it.name.clone(), it.ordinal, it.data.clone());
                if essence(first) != essence(&command) {
                    return Err(format!("{first:?} was sent again as {command:?}"));
                }
                if bounces {
                    self.in_transit.push(refusal(command.task));
                } else {
                    self.taken.push(Message::Command(command.clone()));
                    self.in_transit.push(Message::Command(command));
                }
            }
            Effect::Publish(event) if bounces => self.in_transit.push(refusal(event.task)),
            Effect::Publish(event) => {
                let task = self.run.state.tasks.iter().find(|task| task.number == event.task);
                if let Some(work) = task.and_then(|task| self.work(task.at)) {
                    self.ledgers[work].write(true)?;
                }
                self.in_transit.push(Message::Receipt(Input::Delivered(event.task)));
            }
            Effect::Listen { task, .. } => _ = self.listening.insert(task),
            Effect::StopListening { task, .. } => _ = self.listening.remove(&task),
        }
        Ok(())
    }

    /// Every command that the broker took comes once more, as when consumers are rewound.
    fn replay_everything(&mut self) -> Result<(), Violation> {
        self.in_transit = std::mem::take(&mut self.taken);
        while !self.in_transit.is_empty() {
            self.deliver()?;
        }
        if !self.listening.is_empty() {
            return Err("the run has ended, but still listens".into());
        }
        verdict::check_ending(self.saga, &self.ledgers, &self.run)
    }
}
