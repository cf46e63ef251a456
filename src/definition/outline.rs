//! The names, kinds and nesting of a file's steps. Read first, so that any expression can be
//! told why it may not use a step, wherever that step stands.

use std::collections::HashMap;

use super::fault::{Fault, Report};
use super::fields::{expected, mapping};
use super::yaml::{Content, Node};
use super::{StepIndex, names};
use crate::limits;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Command,
    Publish,
    Wait,
    Sleep,
    Parallel,
    Sequence,
}

impl Kind {
    pub const ALL: [Self; 6] =
        [Self::Command, Self::Publish, Self::Wait, Self::Sleep, Self::Parallel, Self::Sequence];

    /// The fields of this kind of step. The first is the one that marks the kind.
    pub fn fields(self) -> &'static [&'static str] {
        match self {
            Self::Command => &[
                "action",
                "participant",
                "with",
                "headers",
                "compensation",
                "pivot",
                "timeout",
                "attempts",
                "backoff",
                "for_each",
                "concurrency",
                "stand_in",
            ],
            Self::Publish => {
                &["publish", "topic", "with", "key", "subject", "headers", "compensation"]
            }
            Self::Wait => &["wait", "topic", "subject", "timeout"],
            Self::Sleep => &["sleep"],
            Self::Parallel => &["parallel"],
            Self::Sequence => &["steps"],
        }
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::Command => "a command",
            Self::Publish => "a publish",
            Self::Wait => "a wait",
            Self::Sleep => "a sleep",
            Self::Parallel => "a parallel group",
            Self::Sequence => "a list of steps",
        }
    }

    fn of(node: &Node) -> Option<Self> {
        let marked = |field: &String| Self::ALL.into_iter().find(|kind| kind.fields()[0] == field);
        let kind = mapping(node, "a step").ok()?.keys().find_map(marked);
        kind.or(node.get("participant").map(|_| Self::Command))
    }
}

pub(super) struct Heading<'a> {
    pub name: String,
    pub node: &'a Node,
    /// Absent when the step does not say what it does.
    pub kind: Option<Kind>,
    pub parent: Option<StepIndex>,
    pub members: Vec<StepIndex>,
}

#[derive(Default)]
pub(super) struct Outline<'a> {
    pub steps: Vec<Heading<'a>>,
    pub body: Vec<StepIndex>,
    pub on_compensated: Vec<StepIndex>,
    by_name: HashMap<String, StepIndex>,
}

impl<'a> Outline<'a> {
    /// Fails only past the limit on steps; other faults are reported.
    pub fn read(
        body: Option<&'a Node>,
        on_compensated: Option<&'a Node>,
        report: &Report,
    ) -> Result<Self, Fault> {
        let mut outline = Self::default();
        if let Some(list) = body {
            outline.body = outline.add_members(list, None, report)?;
        }
        if let Some(list) = on_compensated {
            outline.on_compensated = outline.add_list(list, None, report)?;
        }
        outline.name_the_nameless();
        Ok(outline)
    }

    pub fn find(&self, name: &str) -> Option<StepIndex> {
        self.by_name.get(name).copied()
    }

    pub fn is_on_compensated(&self, index: StepIndex) -> bool {
        self.on_compensated.first().is_some_and(|first| index >= *first)
    }

    /// The groups around a step, innermost first.
    pub fn groups_around(&self, index: StepIndex) -> impl Iterator<Item = StepIndex> {
        std::iter::successors(self.steps[index].parent, |group| self.steps[*group].parent)
    }

    /// Whether two steps are in different branches of one parallel group.
    pub fn run_together(&self, one: StepIndex, other: StepIndex) -> bool {
        let holds = |group, step| step == group || self.groups_around(step).any(|it| it == group);
        let shared = self.groups_around(one).find(|group| holds(*group, other));
        !holds(one, other) && shared.is_some_and(|it| self.steps[it].kind == Some(Kind::Parallel))
    }

    fn add_members(
        &mut self,
        list: &'a Node,
        parent: Option<StepIndex>,
        report: &Report,
    ) -> Result<Vec<StepIndex>, Fault> {
        if matches!(&list.content, Content::List(items) if items.is_empty()) {
            report.add(Fault::new(list.position, "this list needs at least one step"));
        }
        self.add_list(list, parent, report)
    }

    fn add_list(
        &mut self,
        list: &'a Node,
        parent: Option<StepIndex>,
        report: &Report,
    ) -> Result<Vec<StepIndex>, Fault> {
        let Content::List(items) = &list.content else {
            report.add(expected(list, "a list of steps"));
            return Ok(Vec::new());
        };
        items.iter().map(|node| self.add_step(node, parent, report)).collect()
    }

    fn add_step(
        &mut self,
        node: &'a Node,
        parent: Option<StepIndex>,
        report: &Report,
    ) -> Result<StepIndex, Fault> {
        let index = self.steps.len();
        if index == limits::FILE_STEPS {
            return Err(Fault::new(node.position, "the file is over the limit of 500 steps"));
        }
        let name = node.get("step").and_then(|it| report.keep(self.claim_name(&it.value, index)));
        let kind = Kind::of(node);
        let name = name.unwrap_or_default();
        self.steps.push(Heading { name, node, kind, parent, members: Vec::new() });
        if let Some(group @ (Kind::Parallel | Kind::Sequence)) = kind
            && let Some(list) = node.get(group.fields()[0])
        {
            self.steps[index].members = self.add_members(&list.value, Some(index), report)?;
        }
        Ok(index)
    }

    fn claim_name(&mut self, node: &Node, index: StepIndex) -> Result<String, Fault> {
        let name = names::step(node)?;
        if let Some(first) = self.find(&name) {
            let line = self.steps[first].node.position.line;
            return Err(Fault::new(node.position, format!("two steps are named `{name}`"))
                .help(format!("the first is on line {line}")));
        }
        self.by_name.insert(name.clone(), index);
        Ok(name)
    }

    fn name_the_nameless(&mut self) {
        for (index, step) in self.steps.iter_mut().enumerate().filter(|it| it.1.name.is_empty()) {
            let stem = if step.kind == Some(Kind::Parallel) { "parallel" } else { "branch" };
            let mut names = (1..).map(|number| format!("{stem}_{number}"));
            step.name = names.find(|name| !self.by_name.contains_key(name)).unwrap_or_default();
            self.by_name.insert(step.name.clone(), index);
        }
    }
}
