//! Whether a failure in a played run is the file's fault, and what to say about it.

use super::data::Data;
use super::play::Play;
use super::story::{self, Beat, Fate};
use super::variation::{Edit, is_identifier, spell};
use super::{Finding, Kind, Report, reading};
use crate::definition::{EvalError, Mention, Position, Sleep, Source, StepIndex, StepKind};
use crate::machine::Entry;
use crate::message::Phase;

const TOP: Position = Position { line: 1, column: 1 };

pub(super) struct Judge<'a> {
    file: &'a str,
    data: &'a Data<'a>,
    conditions: &'a [Vec<StepIndex>],
    /// By step: whether a guess has gone into its command or its reply.
    doubtful: Vec<bool>,
    /// Each with the length of its story.
    findings: Vec<(Finding, (usize, usize))>,
}

impl<'a> Judge<'a> {
    pub(crate) fn new(file: &'a str, data: &'a Data<'a>, conditions: &'a [Vec<StepIndex>]) -> Self {
        let mut judge = Self { file, data, conditions, doubtful: Vec::new(), findings: Vec::new() };
        for step in 0..conditions.len() {
            judge.doubtful.push(data.is_guessed(Source::Step(step)) || judge.echoes_a_guess(step));
        }
        judge
    }

    fn echoes_a_guess(&self, step: StepIndex) -> bool {
        matches!(&self.data.definition.steps[step].kind, StepKind::Command(it) if it.stand_in.reply.as_ref().is_some_and(|reply| reply.source_text().contains("${")))
            && self.is_sent_a_guess(step)
    }

    fn is_sent_a_guess(&self, step: StepIndex) -> bool {
        let StepKind::Command(command) = &self.data.definition.steps[step].kind else {
            return false;
        };
        match &command.action.with {
            Some(with) => self.guess_among(Some(step), with.mentions()).is_some(),
            None => self.data.is_guessed(Source::Input),
        }
    }

    fn guess_among<'m>(
        &self,
        step: Option<StepIndex>,
        mentions: impl IntoIterator<Item = &'m Mention>,
    ) -> Option<Source> {
        mentions.into_iter().find_map(|mention| match mention.source {
            Source::Input => self.data.is_guessed(Source::Input).then_some(Source::Input),
            Source::Step(read) => {
                (self.doubtful.get(read) == Some(&true)).then_some(mention.source)
            }
            Source::Item => match &self.data.definition.steps[step?].kind {
                StepKind::Command(it) => {
                    self.guess_among(None, it.for_each.as_ref()?.list.mentions())
                }
                _ => None,
            },
        })
    }

    pub(crate) fn has_faults(&self) -> bool {
        self.findings.iter().any(|(finding, _)| finding.kind.is_fault())
    }

    /// Judges all that failed in the run. False if something did that is no fault of the file.
    pub(crate) fn review(&mut self, play: &Play, edits: &[Edit]) -> bool {
        for (step, error) in &play.stand_in_failures {
            if edits.is_empty() && !self.is_sent_a_guess(*step) {
                let message = format!("the stand-in cannot answer: {}", error.message);
                let help = "`data` is the step's `with`, or without one the run's input";
                self.find(Kind::StandIn, error.position, &message, help, (&[], &[]));
            }
            // A guess took the place of its reply.
            self.doubtful[*step] |= edits.is_empty();
        }
        let judged = play
            .failures
            .iter()
            .map(|(entry, told)| self.failure(entry, edits, &play.beats[..*told]));
        judged.filter(|is_fault| !is_fault).count() == 0
    }

    fn failure(&mut self, entry: &Entry, edits: &[Edit], beats: &[Beat]) -> bool {
        let (definition, story) = (self.data.definition, (edits, beats));
        let step = entry.step.map(|step| &definition.steps[step]);
        let (position, cause, mentions) = match (&entry.cause, &entry.error, step) {
            (Some(error), ..) => (error.position, &error.message, error.mentions.clone()),
            (None, Some(error), Some(step)) => {
                (step.position, &error.message, reading::mentions_of_step(step))
            }
            _ => return false,
        };
        let subject = match step {
            Some(step) if entry.phase == Some(Phase::Compensation) => {
                format!("the compensation of `{}`", step.name)
            }
            Some(step) => format!("`{}`", step.name),
            None => "`output`".into(),
        };
        if let Some(absent) = entry.cause.as_ref().and_then(|error| error.absent_step) {
            self.absence(&subject, absent, position, &mentions, story);
            return true;
        }
        let reads_what_is_left_out = |edit: &Edit| {
            edit.value.is_none()
                && mentions
                    .iter()
                    .any(|it| it.source == edit.source && it.path.starts_with(&edit.path))
        };
        let (kind, help) = match self.guess_among(entry.step, &mentions) {
            _ if matches!(edits, [only] if reads_what_is_left_out(only)) => (
                Kind::Expression,
                "a `when` allows for that field's absence, so test it with `has` here too",
            ),
            // Edited data may lack something that would come with it.
            _ if !edits.is_empty() => return false,
            Some(source) => {
                let message =
                    format!("cannot explore past {subject}, which fails on guessed data: {cause}");
                self.find(Kind::Unexplored, position, &message, &self.remedy(source), (&[], &[]));
                return false;
            }
            None if entry.error.as_ref().is_some_and(|error| error.code == "limit") => {
                (Kind::Limit, "send less at a time: `range(n)` makes page numbers for a `for_each`")
            }
            None => (
                Kind::Expression,
                "correct the expression, or the `example` or stand-in reply that it reads",
            ),
        };
        self.find(kind, position, &format!("{subject} fails: {cause}"), help, story);
        true
    }

    fn absence(
        &mut self,
        subject: &str,
        absent: StepIndex,
        position: Position,
        mentions: &[Mention],
        story: (&[Edit], &[Beat]),
    ) {
        let name = &self.data.definition.steps[absent].name;
        let path = mentions
            .iter()
            .find(|it| it.source == Source::Step(absent) && !it.optional)
            .map(|it| spell(&it.path));
        let (reply, test) = match is_identifier(name) {
            true => (format!("steps.?{name}"), format!("has(steps.{name})")),
            false => (format!("steps[?{name:?}]"), format!("{name:?} in steps")),
        };
        let fallback = format!("${{{reply}{}.orValue(null)}}", path.unwrap_or_default());
        if self.conditions[absent]
            .iter()
            .any(|&step| story.1.contains(&Beat::Step(step, Fate::Skipped)))
        {
            let message = format!("{subject} reads the reply of `{name}`, which can be skipped");
            let help = format!("test `{test}` first, or give a fallback: {fallback}");
            self.find(Kind::SkippedStep, position, &message, &help, story);
        } else {
            let message = format!(
                "{subject} needs the reply of `{name}`, which may never come, so the run gets stuck"
            );
            let help = format!("use the input instead, or give a fallback: {fallback}");
            self.find(Kind::MissingReply, position, &message, &help, story);
        }
    }

    pub(crate) fn key_failure(&mut self, error: &EvalError) {
        if !self.data.is_guessed(Source::Input) {
            let message = format!("the example gets no key: {}", error.message);
            self.find(
                Kind::Expression,
                error.position,
                &message,
                "correct the `key` or the `example`",
                (&[], &[]),
            );
        }
    }

    /// For a run in which nothing went wrong, and yet the deadline passed during this step.
    pub(crate) fn too_slow(&mut self, step: StepIndex, play: &Play, edits: &[Edit]) {
        let step = &self.data.definition.steps[step];
        if edits.is_empty() || matches!(step.kind, StepKind::Sleep(Sleep::For(_))) {
            let message = format!(
                "the deadline passes during `{}` even if every step answers at once",
                step.name
            );
            let help = "lengthen `deadline`, shorten the sleep, or put the pivot before it";
            self.find(Kind::Deadline, step.position, &message, help, (edits, &play.beats));
        }
    }

    pub(crate) fn note(&mut self, kind: Kind, step: Option<StepIndex>, message: &str, help: &str) {
        let position = step.map_or(TOP, |step| self.data.definition.steps[step].position);
        self.find(kind, position, message, help, (&[], &[]));
    }

    fn remedy(&self, source: Source) -> String {
        let Source::Step(step) = source else { return "add an `example` input to the file".into() };
        let name = &self.data.definition.steps[step].name;
        match self.data.definition.steps[step].kind {
            StepKind::Wait(_) => {
                format!("the data of the event that `{name}` waits for is always guessed")
            }
            _ if self.data.is_guessed(source) => {
                format!("give `{name}` a `stand_in` with a `reply`")
            }
            _ => format!("the stand-in of `{name}` answers from guessed data"),
        }
    }

    /// Keeps the shortest story for each thing found.
    fn find(
        &mut self,
        kind: Kind,
        position: Position,
        message: &str,
        help: &str,
        (edits, beats): (&[Edit], &[Beat]),
    ) {
        let length = (edits.len(), beats.len());
        let is_same = |other: &Finding| {
            other.kind == kind
                && other.fault.position == position
                && (kind.is_fault() || other.fault.message == message)
        };
        if self.findings.iter().any(|(other, shortest)| is_same(other) && *shortest <= length) {
            return;
        }
        self.findings.retain(|(other, _)| !is_same(other));
        let definition = self.data.definition;
        let story =
            edits.iter().map(|edit| edit.tell(definition)).chain(story::tell(definition, beats));
        let fault = definition.fault(self.file, position, message, help);
        self.findings.push((Finding { kind, fault, story: story.collect() }, length));
    }

    fn note_guesses(&mut self) {
        let definition = self.data.definition;
        let commands = (0..definition.steps.len())
            .filter(|&it| matches!(definition.steps[it].kind, StepKind::Command(_)));
        for step in commands.map(Some).chain([None]) {
            let source = step.map_or(Source::Input, Source::Step);
            if self.data.is_guessed(source)
                && self.data.mentions_of(source).any(|it| !it.path.is_empty())
            {
                let what = step.map_or("the input".into(), |it| {
                    format!("the reply of `{}`", definition.steps[it].name)
                });
                let message =
                    format!("{what} is guessed, so the fields read from it are not checked");
                self.note(Kind::Guessed, step, &message, &self.remedy(source));
            }
        }
    }

    fn note_unused_compensations(&mut self) {
        let steps = self.data.definition.steps.iter().enumerate();
        let mut from_pivot = steps
            .skip_while(|(index, step)| !step.is_pivot() || !self.conditions[*index].is_empty())
            .peekable();
        let pivot = from_pivot.peek().map_or("", |(_, step)| &step.name);
        let unused = from_pivot.filter(
            |(_, step)| matches!(&step.kind, StepKind::Command(it) if it.compensation.is_some()),
        );
        for (index, step) in unused.collect::<Vec<_>>() {
            let message = format!(
                "the compensation of `{}` is never sent, since `{pivot}` is a pivot",
                step.name
            );
            let help = "a run only goes forward from a pivot; a publish is one unless it says `compensation: none`";
            self.note(Kind::UnusedCompensation, Some(index), &message, help);
        }
    }

    pub(crate) fn report(mut self, runs: usize) -> Report {
        self.note_guesses();
        self.note_unused_compensations();
        let mut findings: Vec<_> = self.findings.into_iter().map(|(finding, _)| finding).collect();
        findings.sort_by_key(|it| (it.fault.position.line, it.fault.position.column));
        let (faults, notes) = findings.into_iter().partition(|finding| finding.kind.is_fault());
        Report { runs, faults, notes }
    }
}
