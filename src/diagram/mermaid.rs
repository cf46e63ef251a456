use super::caption::{self, Caption, fit};
use crate::definition::{Definition, StepIndex, StepKind};

/// The widest line of a label, in ems.
const LABEL_WIDTH: f32 = 40.0;

/// A Mermaid flowchart. Nodes are numbered, so that no step's name is read as syntax.
pub(crate) fn mermaid(definition: &Definition) -> String {
    let captions = caption::captions(definition);
    let mut chart = Chart { definition, captions, lines: vec!["flowchart TD".into()] };
    chart.path(("start", &caption::heading(definition)), &definition.body, "completed");
    if !definition.on_compensated.is_empty() {
        chart.path(("undone", "if the run is undone"), &definition.on_compensated, "compensated");
    }
    chart.lines.push("classDef pivot stroke:#7c3aed,stroke-width:3px".into());
    chart.lines.join("\n  ") + "\n"
}

struct Chart<'a> {
    definition: &'a Definition,
    captions: Vec<Caption>,
    lines: Vec<String>,
}

impl Chart<'_> {
    fn path(&mut self, (start, label): (&str, &str), steps: &[StepIndex], status: &str) {
        self.lines.push(format!("{start}([\"{}\"])", escape(label)));
        steps.iter().for_each(|&step| self.declare(step));
        self.lines.push(format!("{status}([\"{status}\"])"));
        let last = self.link_in_order(vec![start.into()], steps);
        self.lines.push(format!("{} --> {status}", last.join(" & ")));
    }

    fn declare(&mut self, step: StepIndex) {
        let caption = &self.captions[step];
        let pivot = if caption.pivot { " (pivot)" } else { "" };
        let mut label = format!("<b>{}</b>{pivot}", escape(&caption.name));
        let members = self.definition.steps[step].members();
        let joint = if members.is_empty() { "<br/>" } else { " " };
        label.extend(caption.lines.iter().map(|(_, line)| format!("{joint}{}", escape(line))));
        if members.is_empty() {
            let (open, close) = match caption.kind {
                "loop" => ("[[", "]]"),
                "publish" => ("[/", "/]"),
                "wait" | "sleep" => ("{{", "}}"),
                _ => ("(", ")"),
            };
            let class = if caption.pivot { ":::pivot" } else { "" };
            self.lines.push(format!("s{step}{open}\"{label}\"{close}{class}"));
        } else {
            self.lines.push(format!("subgraph s{step} [\"{label}\"]"));
            members.iter().for_each(|&member| self.declare(member));
            self.lines.push("end".into());
        }
    }

    fn link_in_order(&mut self, from: Vec<String>, steps: &[StepIndex]) -> Vec<String> {
        steps.iter().fold(from, |from, &step| self.link(from, step))
    }

    /// Leads the nodes `from` into a step. Returns the nodes that the step ends with.
    fn link(&mut self, from: Vec<String>, step: StepIndex) -> Vec<String> {
        match &self.definition.steps[step].kind {
            StepKind::Sequence(steps) => self.link_in_order(from, steps),
            StepKind::Parallel(branches) => {
                branches.iter().flat_map(|&branch| self.link(from.clone(), branch)).collect()
            }
            _ => {
                self.lines.push(format!("{} --> s{step}", from.join(" & ")));
                vec![format!("s{step}")]
            }
        }
    }
}

fn escape(text: &str) -> String {
    let escaped = |character: char| match character {
        _ if character.is_ascii_punctuation() && !"_-.,".contains(character) => {
            format!("#{};", u32::from(character))
        }
        _ => character.to_string(),
    };
    fit(text, LABEL_WIDTH).chars().map(escaped).collect()
}
