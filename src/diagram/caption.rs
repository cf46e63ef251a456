//! What a picture says about a step, in any format.

use humantime::format_duration;
use unicode_width::UnicodeWidthChar;

use crate::definition::{Definition, Sleep, StepIndex, StepKind, Template};

pub(super) struct Caption {
    pub(crate) kind: &'static str,
    pub(crate) name: String,
    pub(crate) lines: Vec<(Role, String)>,
    /// Whether it can be the run's point of no return.
    pub(crate) pivot: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Role {
    Detail,
    Undo,
    Note,
}

/// By step index.
pub(super) fn captions(definition: &Definition) -> Vec<Caption> {
    let mut captions: Vec<_> = (0..definition.steps.len()).map(|it| of(definition, it)).collect();
    mark_pivots(definition, &definition.body, &mut captions);
    captions
}

fn of(definition: &Definition, index: StepIndex) -> Caption {
    let step = &definition.steps[index];
    let mut lines = Vec::new();
    let mut say = |role, text: String| lines.push((role, one_line(&text)));
    let kind = match &step.kind {
        StepKind::Command(command) => {
            say(Role::Detail, format!("{} · {}", command.participant, command.action.name));
            if let Some(compensation) = &command.compensation {
                say(Role::Undo, format!("undo: {}", compensation.name));
            }
            if let Some(each) = &command.for_each {
                say(Role::Note, format!("for each of {}", bare(&each.list)));
            }
            if command.for_each.is_some() { "loop" } else { "command" }
        }
        StepKind::Publish(publish) => {
            say(Role::Detail, format!("publish {}", publish.event));
            say(Role::Note, format!("to {}", publish.topic));
            "publish"
        }
        StepKind::Wait(wait) => {
            say(Role::Detail, format!("wait for {}", wait.event));
            let limit = wait.timeout.map(|it| format!(", up to {}", format_duration(it)));
            say(Role::Note, format!("on {}{}", wait.topic, limit.unwrap_or_default()));
            "wait"
        }
        StepKind::Sleep(sleep) => {
            let how_long = match sleep {
                Sleep::For(duration) => format_duration(*duration).to_string(),
                Sleep::Until(time) => format!("until {}", bare(time)),
            };
            say(Role::Detail, format!("sleep {how_long}"));
            "sleep"
        }
        StepKind::Parallel(_) => "parallel",
        StepKind::Sequence(_) => "sequence",
    };
    if let Some(when) = &step.when {
        say(Role::Note, format!("when {}", bare(when)));
    }
    Caption { kind, name: step.name.clone(), lines, pivot: false }
}

/// Returns whether the steps always issue a pivot, so that none after them is the first.
fn mark_pivots(definition: &Definition, steps: &[StepIndex], captions: &mut [Caption]) -> bool {
    steps.iter().any(|&index| {
        let step = &definition.steps[index];
        captions[index].pivot = step.is_pivot();
        let within = matches!(&step.kind, StepKind::Sequence(members) if mark_pivots(definition, members, captions));
        (within || step.is_pivot()) && step.when.is_none()
    })
}

/// The saga's name, and what starts it or cuts it short.
pub(super) fn heading(definition: &Definition) -> String {
    let trigger = definition.trigger.as_ref().map(|it| format!("on {}", it.event));
    let deadline = definition.deadline.map(|it| format!("deadline {}", format_duration(it)));
    let parts: Vec<_> =
        [Some(definition.name.clone()), trigger, deadline].into_iter().flatten().collect();
    one_line(&parts.join(" · "))
}

fn bare(template: &Template) -> &str {
    let text = template.source_text().trim();
    text.strip_prefix("${").and_then(|rest| rest.strip_suffix('}')).unwrap_or(text).trim()
}

/// Also leaves out the characters that XML cannot hold.
pub(super) fn one_line(text: &str) -> String {
    let is_gap = |c: char| c.is_whitespace() || c.is_control() || "\u{fffe}\u{ffff}".contains(c);
    text.split(is_gap).filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

/// A generous guess at a text's width, in ems, since the viewer chooses the font.
pub(super) fn ems(text: &str) -> f32 {
    text.chars().map(character_ems).sum()
}

fn character_ems(character: char) -> f32 {
    match (character, character.width()) {
        (_, None | Some(0)) => 0.0,
        ('i' | 'j' | 'l' | 'f' | 't' | 'r' | 'I' | ' ' | '.' | ',' | ':' | '·', _) => 0.38,
        ('m' | 'w' | 'M' | 'W' | '@' | '%', _) | (_, Some(2..)) => 1.0,
        ('a'..='z' | '0'..='9' | '_', _) => 0.62,
        _ => 0.76,
    }
}

/// The text, cut short with an ellipsis if it is wider than `room` ems.
pub(super) fn fit(text: &str, room: f32) -> String {
    if ems(text) <= room {
        return text.to_owned();
    }
    let mut used = 1.0;
    let fits = |character: &char| {
        used += character_ems(*character);
        used <= room
    };
    text.chars().take_while(fits).chain(['…']).collect()
}
