use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use actix::{Actor, ActorFutureExt, AsyncContext, Context, Handler, WrapFuture};

use super::Engine;
use super::directory::Note;
use super::errand::{Ask, Errand, Fault};
use crate::definition::StepKind;
use crate::inbox::gaps;
use crate::machine::{Decision, Input, MessageId, Refusal, Run, RunId, Stage, Tick};
use crate::message::Timestamp;
use crate::store::waits::{self, Signal};
use crate::store::{Change, LiveRun};
use crate::{outbox, sql};

/// A run may grow by this much before the directory hears of it.
const SLACK_BYTES: usize = 1024;

/// One live run. It has one uncommitted decision at a time, and what arrives meanwhile goes into
/// the next.
pub(super) struct RunActor {
    engine: Engine,
    id: RunId,
    cached: Option<Box<LiveRun>>,
    /// As the directory knows it.
    weight: usize,
    waiting: Vec<Errand>,
    busy: bool,
}

impl Actor for RunActor {
    type Context = Context<Self>;
}

impl Handler<Errand> for RunActor {
    type Result = ();

    fn handle(&mut self, errand: Errand, context: &mut Context<Self>) {
        self.waiting.push(errand);
        if !std::mem::replace(&mut self.busy, true) {
            self.work(context);
        }
    }
}

impl RunActor {
    pub(super) fn new(engine: Engine, id: RunId, cached: Option<Box<LiveRun>>) -> Self {
        let weight = weight_of(&cached);
        Self { engine, id, cached, weight, waiting: Vec::new(), busy: false }
    }

    fn work(&mut self, context: &mut Context<Self>) {
        // Deferred by one poll, so that the rest of the mailbox joins this decision.
        let begin = actix::fut::ready(()).then(|(), actor: &mut Self, _| {
            let (errands, cached) = (std::mem::take(&mut actor.waiting), actor.cached.take());
            settle(actor.engine.clone(), actor.id, cached, errands).into_actor(actor)
        });
        context.spawn(begin.map(|live, actor, context| {
            let weight = weight_of(&live);
            if weight > actor.weight + SLACK_BYTES {
                actor.weight = weight;
                actor.engine.directory.do_send(Note::Weighs(actor.id, weight));
            }
            actor.cached = live;
            actor.busy = !actor.waiting.is_empty();
            if actor.busy {
                actor.work(context);
            } else if !actor.cached.as_ref().is_some_and(|live| expects_answer(&live.run)) {
                actor.engine.directory.do_send(Note::Forget(actor.id));
            }
        }));
    }
}

pub(super) fn weight_of(cached: &Option<Box<LiveRun>>) -> usize {
    cached.as_ref().map_or(0, |live| live.run.weight())
}

/// Whether the run is worth keeping in memory.
pub(super) fn expects_answer(run: &Run) -> bool {
    run.state.tasks.iter().any(|task| matches!(task.stage, Stage::Sent(_) | Stage::Publishing))
}

/// Sees the errands through, and returns the run as it is stored afterwards.
async fn settle(
    engine: Engine,
    id: RunId,
    cached: Option<Box<LiveRun>>,
    errands: Vec<Errand>,
) -> Option<Box<LiveRun>> {
    let (asks, answers): (Vec<Ask>, Vec<_>) =
        errands.into_iter().map(|errand| (errand.ask, errand.done)).unzip();
    match transition(&engine, id, cached, &asks).await {
        Ok((live, verdicts)) => {
            for (done, verdict) in answers.into_iter().zip(verdicts) {
                done(verdict.map(|()| &live.run).map_err(Fault::from));
            }
            Some(live)
        }
        Err(Fault::Broken(_)) if asks.len() > 1 => {
            for (ask, done) in asks.into_iter().zip(answers) {
                Box::pin(settle(engine.clone(), id, None, vec![Errand { ask, done }])).await;
            }
            None
        }
        Err(fault) => {
            answers.into_iter().for_each(|done| done(Err(fault.clone())));
            None
        }
    }
}

type Verdicts = Vec<Result<(), Refusal>>;

async fn transition(
    engine: &Engine,
    id: RunId,
    mut cached: Option<Box<LiveRun>>,
    asks: &[Ask],
) -> Result<(Box<LiveRun>, Verdicts), Fault> {
    let woken = asks.iter().any(|ask| matches!(ask, Ask::Wake));
    loop {
        let is_fresh = cached.is_none();
        let (mut live, _room) = match cached.take() {
            Some(live) => (live, None),
            None => {
                Box::pin(engine.load_for_work(id)).await.map(|(live, room)| (live, Some(room)))?
            }
        };
        let due = if woken { Box::pin(due_inputs(engine, &live)).await? } else { Vec::new() };
        let (before, now) = (live.run.state.status, engine.now());
        let (decision, verdicts) =
            catch_unwind(AssertUnwindSafe(|| decide(&mut live, &due, asks, now)))
                .map_err(|_| Fault::Broken("the run's state does not fit its definition".into()))?;
        let wake_at = next_wake(&live, woken, now);
        if !decision.changed && wake_at == live.wake_at {
            // A commit would vouch for the cache. Without one, only a fresh read can.
            if is_fresh {
                return Ok((live, verdicts));
            }
            continue;
        }
        live.wake_at = wake_at;
        if let Some(live) = engine.committer.change(Change { live, before, decision }).await? {
            return Ok((live, verdicts));
        }
    }
}

fn decide(live: &mut LiveRun, due: &[Input], asks: &[Ask], now: Timestamp) -> (Decision, Verdicts) {
    let mut decision = Decision::default();
    let turn = live.streams.is_some().then_some(Input::Turn);
    let mut apply = |input: &Input| live.run.decide_further(input, now, &mut decision).map(drop);
    let answer = |ask: &Ask| match ask {
        Ask::Input(input) => apply(input),
        Ask::Wake => Ok(()),
    };
    let verdicts = asks.iter().map(answer).collect();
    // After the asks, so that a reply in hand beats a timeout, and a cancel the run's first step.
    for input in turn.iter().chain(due) {
        let _ = apply(input);
    }
    (decision, verdicts)
}

/// The events that have come for the run's waits, and then the time.
async fn due_inputs(engine: &Engine, live: &LiveRun) -> Result<Vec<Input>, Fault> {
    let (run, db) = (&live.run, &engine.db);
    let waits = run.state.tasks.iter().filter_map(|task| {
        match (&task.stage, &run.definition.steps[task.at.step].kind) {
            (Stage::Waiting { subject, .. }, StepKind::Wait(wait)) => {
                Some((task.number, wait, subject))
            }
            _ => None,
        }
    });
    // Read before the events are, so that it vouches only for what that read can see.
    let (heard_until, listening_since) =
        engine.horizons.heard(waits.clone().map(|(_, wait, _)| wait.topic.as_str()));
    let gather = || async {
        let (mut inputs, mut heard_until) = (Vec::new(), heard_until);
        for (task, wait, subject) in waits.clone() {
            if wait.timeout.is_some() && run.next_tick().is_some_and(|tick| tick <= heard_until) {
                for consumer in engine.horizons.readers(&wait.topic) {
                    let held_since = gaps::oldest_passing(db, &consumer).await?;
                    heard_until = held_since.map_or(heard_until, |since| since.min(heard_until));
                }
            }
            let event =
                waits::find(db, Signal::new(&wait.event, subject), &wait.topic, run.started_at)
                    .await?;
            inputs.extend(event.map(|data| Input::Event(task, data)));
        }
        let may_time_out = run
            .state
            .tasks
            .iter()
            .any(|task| matches!(task.stage, Stage::Sent(at) if at <= heard_until));
        let unsent =
            if may_time_out { outbox::unsent_of_run(db, run.id.0).await? } else { Vec::new() };
        let unsent =
            unsent.iter().filter_map(|id| id.parse::<MessageId>().ok()).map(|id| id.task).collect();
        inputs.push(Input::Tick(Tick { heard_until, listening_since, unsent }));
        Ok(inputs)
    };
    sql::persist("read what a run waits for", gather)
        .await
        .map_err(|error| Fault::Broken(error.to_string()))
}

/// A timer that is too early costs one idle wake, and moving it costs a write to every index. So
/// it is left alone until it fires, unless it must be earlier or the run goes to sleep for long.
fn next_wake(live: &LiveRun, woken: bool, now: Timestamp) -> Option<Timestamp> {
    const LONG: Duration = Duration::from_secs(300);
    let next = live.run.next_tick();
    match (live.wake_at, next) {
        _ if live.run.state.status.is_final() => None,
        // It is overdue and could not fire, because replies are unread or the broker is away.
        (_, Some(next)) if woken && next <= now => Some(
            now + (now.since(next) / 2).clamp(Duration::from_millis(50), Duration::from_secs(30)),
        ),
        _ if woken => next,
        (Some(set), _)
            if set > now
                && !expects_answer(&live.run)
                && next.is_none_or(|next| next > set + LONG) =>
        {
            next
        }
        (Some(set), Some(next)) => Some(set.min(next)),
        (set, next) => set.or(next),
    }
}
