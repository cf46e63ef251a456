//! Which runs to play. An expression sees only which earlier replies are there, and the first
//! mishap turns a run back, so one mishap a run is enough. Conditions are turned one at a time,
//! and together only where one step reads another. That keeps the work far from exponential.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;
use strum::VariantArray;

use super::data::{Data, look_up, of_one_reply};
use super::judge::Judge;
use super::play::{Mishap, Play};
use super::story::Beat;
use super::variation::{self, Edit};
use super::{Kind, Report, reading};
use crate::definition::{Definition, Document, Scope, Source, StepIndex, StepKind, Template};
use crate::machine::{StepStatus, Task};

/// Decisions, each weighted by the saga's size. A saga of fifty steps stays well below it.
const MOST_WORK: usize = 3_000_000;

/// That a step runs, or that it is skipped.
type Aim = (StepIndex, bool);

/// A run in which every step succeeds, on edited data.
struct Trial {
    edits: Vec<Edit>,
    /// By step: whether it ran. Absent if the run did not get that far.
    ran: Vec<Option<bool>>,
    replies: Vec<Option<Value>>,
}

/// A moment at which a trial could have gone wrong.
struct Fork {
    trial: usize,
    play: Play,
    task: Task,
}

struct Explorer<'a> {
    definition: &'a Arc<Definition>,
    data: &'a Data<'a>,
    conditions: &'a [Vec<StepIndex>],
    judge: Judge<'a>,
    trials: Vec<Trial>,
    /// Forks that no expression depends on. They come last, and are the first to be left out.
    later: Vec<Fork>,
    /// The steps that have had a fork in some trial.
    begun: BTreeSet<StepIndex>,
    runs: usize,
    work: usize,
}

pub(super) fn explore(file: &str, definition: &Arc<Definition>) -> Report {
    let (data, conditions) = (&Data::of(definition), &reading::conditions(definition));
    let mut explorer = Explorer {
        definition,
        data,
        conditions,
        judge: Judge::new(file, data, conditions),
        trials: Vec::new(),
        later: Vec::new(),
        begun: BTreeSet::new(),
        runs: 0,
        work: 0,
    };
    explorer.trial(Vec::new(), true);
    explorer.turn_conditions();
    for fork in std::mem::take(&mut explorer.later) {
        explorer.go_wrong_if_affordable(&fork);
    }
    explorer.note_what_is_left();
    explorer.judge.report(explorer.runs)
}

impl Explorer<'_> {
    fn is_spent(&self) -> bool {
        self.work > MOST_WORK
    }

    fn count(&mut self, decisions: usize) {
        self.runs += 1;
        self.work += decisions * self.definition.steps.len().max(30);
    }

    /// Plays the data through. If that takes a new way, or `always`, it also lets it go wrong.
    fn trial(&mut self, edits: Vec<Edit>, always: bool) {
        let mut trial =
            Trial { edits, ran: vec![None; self.definition.steps.len()], replies: Vec::new() };
        let mut forks = Vec::new();
        if let Some(input) = self.data.input_with(&trial.edits) {
            forks = self.play_through(&mut trial, input);
        }
        let is_new = always || self.trials.iter().all(|earlier| earlier.ran != trial.ran);
        self.trials.push(trial);
        let last = forks.len().saturating_sub(1);
        for (place, fork) in forks.into_iter().enumerate().filter(|_| is_new) {
            let step = fork.task.at.step;
            let is_fresh =
                !self.begun.contains(&step) || fork.task.at.item.is_some() && fork.trial == 0;
            self.begun.insert(step);
            let read = self.read_when_undoing(step);
            if place == 0 || place == last || is_fresh && read.contains(&step) {
                self.go_wrong(&fork);
            } else if read.iter().any(|&read| self.trials[fork.trial].ran[read] == Some(false)) {
                self.go_wrong_if_affordable(&fork);
            } else if is_fresh {
                self.later.push(fork);
            }
        }
    }

    fn play_through(&mut self, trial: &mut Trial, input: Document) -> Vec<Fork> {
        let scope = Scope { input: Some(&input), ..Scope::default() };
        let key = self.definition.key.as_ref().map(|key| key.render_key(&scope));
        if let (Some(Err(error)), []) = (&key, &trial.edits[..]) {
            self.judge.key_failure(error);
        }
        let key = key.and_then(Result::ok).unwrap_or_else(|| "key".into());
        let (mut play, mut forks) = (Play::begin(self.definition, key, input), Vec::new());
        while let Some(task) = play.next().filter(|_| play.failures.is_empty()) {
            let step = task.at.step;
            let is_inner_item = task
                .at
                .item
                .is_some_and(|it| it > 0 && Some(it as usize + 1) != play.run.items(step));
            // After a pivot a mishap only leaves the run stuck, as it should.
            if !is_inner_item
                && (play.run.state.can_turn_back() || self.definition.steps[step].is_pivot())
            {
                forks.push(Fork {
                    trial: self.trials.len(),
                    play: play.clone(),
                    task: task.clone(),
                });
            }
            play.succeed(&task, self.data, &trial.edits);
            if play.beats.contains(&Beat::DeadlinePassed) {
                self.judge.too_slow(step, &play, &trial.edits);
                break;
            }
        }
        self.count(play.decisions);
        let is_judged = self.judge.review(&play, &trial.edits);
        for (step, ran) in trial.ran.iter_mut().enumerate() {
            *ran = match play.run.state.step(step).status {
                StepStatus::Pending => None,
                StepStatus::Skipped => Some(false),
                StepStatus::Rejected if !is_judged => None,
                _ => Some(true),
            };
            trial.replies.push(
                play.run
                    .reply(step)
                    .filter(|_| trial.edits.is_empty())
                    .map(|it| Document::new(it.clone()).value().clone()),
            );
        }
        forks
    }

    /// The steps whose replies are read by a step's compensation, or by `on_compensated`.
    fn read_when_undoing(&self, step: StepIndex) -> Vec<StepIndex> {
        let steps = &self.definition.steps;
        let farewells = self.definition.on_compensated.iter();
        let mut mentions: Vec<_> =
            farewells.flat_map(|&it| reading::mentions_of_step(&steps[it])).collect();
        mentions.retain(|mention| mention.source == Source::Step(step));
        if let StepKind::Command(command) = &steps[step].kind {
            mentions
                .extend(command.compensation.iter().flat_map(reading::mentions_of_call).cloned());
        }
        reading::steps_in(&mentions)
    }

    fn go_wrong_if_affordable(&mut self, fork: &Fork) {
        if !self.is_spent() {
            self.go_wrong(fork);
        }
    }

    fn go_wrong(&mut self, fork: &Fork) {
        let edits = self.trials[fork.trial].edits.clone();
        for &mishap in Mishap::VARIANTS {
            let mut play = fork.play.clone();
            if play.suffer(mishap, &fork.task) {
                play.finish(self.data, &edits);
                self.count(play.decisions - fork.play.decisions);
                self.judge.review(&play, &edits);
            }
        }
    }

    fn turn_conditions(&mut self) {
        let (definition, conditions) = (self.definition, self.conditions);
        let runs =
            |step: StepIndex| conditions[step].iter().map(|&it| (it, true)).collect::<Vec<_>>();
        let mut readers = Vec::new();
        for (index, step) in definition.steps.iter().enumerate() {
            if definition.on_compensated.contains(&index) {
                for edit in self.edits_for(index) {
                    self.trial(vec![edit], true);
                }
            } else if step.when.is_some() {
                let around = &runs(index)[..conditions[index].len() - 1];
                self.pursue(&runs(index));
                self.pursue(&[around, &[(index, false)]].concat());
            }
            if !definition.on_compensated.contains(&index) {
                readers.push((runs(index), reading::steps_in(&reading::mentions_of_step(step))));
            }
        }
        readers.push((
            Vec::new(),
            reading::steps_in(definition.output.iter().flat_map(Template::mentions)),
        ));
        for (reader_runs, read) in readers {
            let skips: Vec<_> = read
                .into_iter()
                .filter(|&it| !conditions[it].is_empty())
                .map(|it| (it, false))
                .collect();
            skips.iter().for_each(|&skip| self.pursue(&[&reader_runs[..], &[skip]].concat()));
            self.pursue(&[reader_runs, skips].concat());
        }
    }

    fn trial_that_meets(&self, aims: &[Aim]) -> Option<&Trial> {
        let meets = |trial: &&Trial| aims.iter().all(|&(step, runs)| trial.ran[step] == Some(runs));
        self.trials.iter().filter(meets).min_by_key(|trial| trial.edits.len())
    }

    /// Looks for data that meets the aims, adding edits for one aim after another.
    fn pursue(&mut self, aims: &[Aim]) {
        for met in 0..aims.len() {
            let Some(start) = self.trial_that_meets(&aims[..met]).map(|it| it.edits.clone()) else {
                return;
            };
            if self.trial_that_meets(&aims[..=met]).is_some() {
                continue;
            }
            for more in variation::combinations(&self.edits_for(aims[met].0)) {
                let kept = start.iter().filter(|old| !more.iter().any(|new| new.is_at(old)));
                let edits: Vec<_> = kept.chain(&more).cloned().collect();
                if !self.is_spent() && self.trials.iter().all(|trial| trial.edits != edits) {
                    self.trial(edits, false);
                    if self.trial_that_meets(&aims[..=met]).is_some() {
                        break;
                    }
                }
            }
        }
    }

    /// Edits to what a step's conditions look at, and the conditions of the steps that those read.
    fn edits_for(&self, step: StepIndex) -> Vec<Edit> {
        let (mut pending, mut seen, mut edits) =
            (self.conditions[step].clone(), BTreeSet::new(), Vec::new());
        while let Some(conditional) = pending.pop() {
            let mentions = reading::mentions_of_when(&self.definition.steps[conditional]);
            let read = reading::steps_in(&mentions).into_iter().flat_map(|it| &self.conditions[it]);
            pending.extend(read.filter(|&&step| seen.insert(step)));
            for mention in mentions.into_iter().filter_map(|it| of_one_reply(self.definition, it)) {
                let document = self.unedited(mention.source);
                for edit in variation::alternatives(self.data, &mention, &document) {
                    let is_change = edit.value.as_ref() != look_up(&document, &edit.path);
                    if is_change && !edits.contains(&edit) {
                        edits.push(edit);
                    }
                }
            }
        }
        edits
    }

    fn unedited(&self, source: Source) -> Value {
        let Source::Step(step) = source else { return self.data.input.clone() };
        let is_loop = matches!(&self.definition.steps[step].kind, StepKind::Command(it) if it.for_each.is_some());
        let reply = self.trials[0].replies.get(step).and_then(Option::as_ref);
        let reply = if is_loop { reply.and_then(|replies| replies.get(0)) } else { reply };
        reply.cloned().unwrap_or_else(|| self.data.guess(source))
    }

    fn note_what_is_left(&mut self) {
        if self.is_spent() {
            let message = "the saga is too large for every mishap and condition to be tried";
            return self.judge.note(
                Kind::Unexplored,
                None,
                message,
                "shorten the lists in the `example`, or split the saga",
            );
        }
        for (index, step) in self.definition.steps.iter().enumerate() {
            let [ran, skipped] =
                [true, false].map(|runs| self.trial_that_meets(&[(index, runs)]).is_some());
            let name = &step.name;
            if step.when.is_some() && ran != skipped && !self.judge.has_faults() {
                let way = if ran { "is skipped" } else { "runs" };
                let message =
                    format!("found no data with which `{name}` {way}, so that is not explored");
                self.judge.note(
                    Kind::Unexplored,
                    Some(index),
                    &message,
                    "check once more with an `example` and stand-in replies that go that way",
                );
            }
        }
    }
}
