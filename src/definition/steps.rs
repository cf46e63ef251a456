//! The fields of each kind of step.

use std::time::Duration;

use super::fault::{Fault, Report};
use super::fields::{self, Fields};
use super::outline::{Kind, Outline};
use super::template::{Shape, Template};
use super::visibility::{Place, Visibility};
use super::yaml::{Content, Node};
use super::{
    Call, CommandStep, ForEach, PublishStep, RetryPolicy, Sleep, StandIn, Step, StepIndex,
    StepKind, WaitStep, names, pivot,
};

const BUILT_IN_RETRY: RetryPolicy =
    RetryPolicy { timeout: Duration::from_secs(30), attempts: 5, backoff: Duration::from_secs(1) };
const BUILT_IN_CONCURRENCY: usize = 16;
const COMMON_FIELDS: [&str; 2] = ["step", "when"];

pub(super) fn read_defaults(node: Option<&Node>, report: &Report) -> RetryPolicy {
    match node.and_then(|node| Fields::of(node, "the defaults", report)) {
        Some(it) => read_retry(&it.only(&["timeout", "attempts", "backoff"]), BUILT_IN_RETRY),
        None => BUILT_IN_RETRY,
    }
}

fn read_retry(from: &Fields, defaults: RetryPolicy) -> RetryPolicy {
    RetryPolicy {
        timeout: from.optional("timeout", fields::positive_duration).unwrap_or(defaults.timeout),
        attempts: from.optional("attempts", fields::count).unwrap_or(defaults.attempts),
        backoff: from.optional("backoff", fields::duration).unwrap_or(defaults.backoff),
    }
}

/// Each method reads every field before it gives up, and returns `None` only after a fault.
pub(super) struct StepReader<'a> {
    pub outline: &'a Outline<'a>,
    pub defaults: RetryPolicy,
    pub report: &'a Report,
}

impl StepReader<'_> {
    pub fn read(&self, index: StepIndex) -> Option<Step> {
        let heading = &self.outline.steps[index];
        let position = heading.node.position;
        let Some(kind) = heading.kind else {
            self.report_unknown_kind(heading.node);
            return None;
        };
        if self.outline.is_on_compensated(index) && kind != Kind::Publish {
            let message = format!("`on_compensated` can only publish, but this is {}", kind.noun());
            self.report.add(Fault::new(position, message));
            return None;
        }
        let step = Fields::of(heading.node, kind.noun(), self.report)?
            .only_or_explain(&[&COMMON_FIELDS, kind.fields()].concat(), where_it_belongs);
        if !matches!(kind, Kind::Parallel | Kind::Sequence) {
            step.need("step");
        }
        let when = self.optional(&step, "when", Shape::Condition, Place::Step(index));
        let kind = match kind {
            Kind::Command => StepKind::Command(Box::new(self.command(&step, index)?)),
            Kind::Publish => StepKind::Publish(Box::new(self.publish(&step, index)?)),
            Kind::Wait => StepKind::Wait(Box::new(self.wait(&step, index)?)),
            Kind::Sleep => StepKind::Sleep(step.required("sleep", |it| self.sleep(it, index))?),
            Kind::Parallel => StepKind::Parallel(heading.members.clone()),
            Kind::Sequence => StepKind::Sequence(heading.members.clone()),
        };
        Some(Step { name: heading.name.clone(), when, kind, position })
    }

    fn report_unknown_kind(&self, node: &Node) {
        let Some(step) = Fields::of(node, "a step", self.report) else { return };
        let mut known = [COMMON_FIELDS.as_slice(), &Kind::ALL.map(Kind::fields).concat()].concat();
        known.sort_unstable();
        known.dedup();
        step.only(&known);
        self.report
            .add(Fault::new(node.position, "this step does not say what it does").help(
                "give it one of `action`, `publish`, `wait`, `sleep`, `parallel` or `steps`",
            ));
    }

    fn command(&self, step: &Fields, index: StepIndex) -> Option<CommandStep> {
        let for_each = self.for_each(step, index);
        let (action_place, compensation_place) = match for_each {
            Some(_) => (Place::Loop(index), Place::Loop(index)),
            None => (Place::Step(index), Place::Compensation(index)),
        };
        let participant = step.required("participant", names::participant);
        let action = self.call(step, action_place);
        let compensation = step
            .get("compensation")
            .and_then(|node| self.compensation(node, compensation_place))
            .map(|call| Call { with: call.with.or_else(|| action.as_ref()?.with.clone()), ..call });
        let pivot = step.optional("pivot", fields::boolean).unwrap_or(false);
        let retry = read_retry(step, self.defaults);
        let stand_in = step.get("stand_in").and_then(|it| self.stand_in(it)).unwrap_or_default();
        let (participant, action) = (participant?, action?);
        Some(CommandStep { participant, action, compensation, pivot, retry, for_each, stand_in })
    }

    fn call(&self, from: &Fields, place: Place) -> Option<Call> {
        let with = self.optional(from, "with", Shape::Any, place);
        let headers = self.headers(from, place);
        Some(Call { name: from.required("action", names::message_type)?, with, headers })
    }

    /// Also `None` for `compensation: none`.
    fn compensation(&self, node: &Node, place: Place) -> Option<Call> {
        if let Content::Map(_) = node.content {
            let compensation = Fields::of(node, "a compensation", self.report)?;
            return self.call(&compensation.only(&["action", "with", "headers"]), place);
        }
        let name = self.report.keep(compensation_name(node))?;
        (name != "none").then_some(Call { name, with: None, headers: Vec::new() })
    }

    fn for_each(&self, step: &Fields, index: StepIndex) -> Option<ForEach> {
        let list = self.optional(step, "for_each", Shape::List, Place::Step(index));
        let concurrency = step.optional("concurrency", |node| match list {
            Some(_) => fields::count(node).map(|count| count as usize),
            None => Err(Fault::new(node.position, "`concurrency` needs a `for_each`")),
        });
        Some(ForEach { list: list?, concurrency: concurrency.unwrap_or(BUILT_IN_CONCURRENCY) })
    }

    fn stand_in(&self, node: &Node) -> Option<StandIn> {
        let stand_in = Fields::of(node, "a stand-in", self.report)?.only(&["reply", "reject_when"]);
        Some(StandIn {
            reply: self.optional(&stand_in, "reply", Shape::Any, Place::StandIn),
            reject_when: self.optional(&stand_in, "reject_when", Shape::Condition, Place::StandIn),
        })
    }

    fn publish(&self, step: &Fields, index: StepIndex) -> Option<PublishStep> {
        let place = Place::Step(index);
        if let Some(node) = step.get("compensation").filter(|it| !fields::is_word(it, "none")) {
            let help = "an event cannot be taken back; `on_compensated` can publish another";
            self.report.add(fields::expected(node, "`none`").help(help));
        }
        let event = step.required("publish", names::message_type);
        let topic = step.required("topic", names::topic);
        let with = step.need("with").map(|node| self.template(node, Shape::Any, place));
        Some(PublishStep {
            key: self.optional(step, "key", Shape::Text, place),
            subject: self.optional(step, "subject", Shape::Text, place),
            headers: self.headers(step, place),
            pivot: pivot::is_pivot(&self.outline.steps[index])
                && !self.outline.is_on_compensated(index),
            event: event?,
            topic: topic?,
            with: with?,
        })
    }

    fn wait(&self, step: &Fields, index: StepIndex) -> Option<WaitStep> {
        let event = step.required("wait", names::message_type);
        let topic = step.required("topic", names::topic);
        let subject = self.optional(step, "subject", Shape::Text, Place::Step(index));
        let timeout = step.required("timeout", |node| {
            (!fields::is_word(node, "never")).then(|| fields::positive_duration(node)).transpose()
        });
        Some(WaitStep { event: event?, topic: topic?, subject, timeout: timeout? })
    }

    fn sleep(&self, node: &Node, index: StepIndex) -> Result<Sleep, Fault> {
        let names_a_time =
            |text: &str| text.contains("${") || chrono::DateTime::parse_from_rfc3339(text).is_ok();
        if fields::text(node).is_ok_and(names_a_time) {
            Ok(Sleep::Until(self.template(node, Shape::Text, Place::Step(index))))
        } else {
            fields::duration(node).map(Sleep::For)
        }
    }

    fn headers(&self, from: &Fields, place: Place) -> Vec<(String, Template)> {
        let entries = from.optional("headers", |node| fields::mapping(node, "headers"));
        let mut headers = Vec::new();
        for (name, entry) in entries.into_iter().flatten() {
            self.report.keep(names::check_header(name, entry.key_position));
            headers.push((name.clone(), self.template(&entry.value, Shape::Text, place)));
        }
        headers
    }

    fn optional(&self, from: &Fields, name: &str, shape: Shape, place: Place) -> Option<Template> {
        from.get(name).map(|node| self.template(node, shape, place))
    }

    fn template(&self, node: &Node, shape: Shape, place: Place) -> Template {
        Template::compile(node, shape, Visibility { outline: self.outline, place }, self.report)
    }
}

/// Refuses the ways of saying "nothing" that would otherwise be sent as a command.
fn compensation_name(node: &Node) -> Result<String, Fault> {
    match fields::text(node) {
        Ok("None" | "NONE" | "true" | "false" | "no") | Err(_) => {
            Err(fields::expected(node, "the name of a command, or `none`"))
        }
        Ok(_) => names::message_type(node),
    }
}

fn where_it_belongs(field: &str) -> Option<String> {
    let kinds = Kind::ALL.into_iter().filter(|kind| kind.fields().contains(&field));
    let nouns: Vec<_> = kinds.map(Kind::noun).collect();
    (!nouns.is_empty()).then(|| format!("it is a field of {}", nouns.join(" or ")))
}
