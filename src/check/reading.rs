//! What the expressions of a saga look at.

use serde_json::json;

use crate::definition::{
    Call, Definition, Hop, Mention, Sleep, Source, Step, StepIndex, StepKind, Template,
};

/// Every mention in the file. One of `item` becomes one of the list that the item comes from.
pub(super) fn all_mentions(definition: &Definition) -> Vec<Mention> {
    let of_run = definition.key.iter().chain(&definition.output).flat_map(Template::mentions);
    of_run.cloned().chain(definition.steps.iter().flat_map(mentions_of_step)).collect()
}

pub(super) fn mentions_of_step(step: &Step) -> Vec<Mention> {
    let mut found = mentions_of_when(step);
    match &step.kind {
        StepKind::Command(command) => {
            found.extend(
                [&command.action]
                    .into_iter()
                    .chain(&command.compensation)
                    .flat_map(mentions_of_call)
                    .cloned(),
            );
            let lists =
                command.for_each.iter().flat_map(|each| expecting(&each.list, &[json!([null])]));
            let lists: Vec<_> = lists.collect();
            for item in found.iter_mut().filter(|it| it.source == Source::Item) {
                if let [list @ Mention { whole: true, .. }] = lists.as_slice() {
                    item.path = [&list.path[..], &[Hop::Element], &item.path].concat();
                    item.source = list.source;
                }
            }
            found.extend(lists);
        }
        StepKind::Publish(publish) => {
            let headers = publish.headers.iter().map(|(_, value)| value);
            let templates =
                headers.chain(&publish.key).chain(&publish.subject).chain([&publish.with]);
            found.extend(templates.flat_map(Template::mentions).cloned());
        }
        StepKind::Wait(wait) => {
            found.extend(wait.subject.iter().flat_map(Template::mentions).cloned())
        }
        StepKind::Sleep(Sleep::Until(time)) => found.extend(expecting(time, &Mention::times())),
        _ => {}
    }
    found
}

pub(super) fn mentions_of_when(step: &Step) -> Vec<Mention> {
    step.when.iter().flat_map(|when| expecting(when, &[json!(true), json!(false)])).collect()
}

pub(super) fn mentions_of_call(call: &Call) -> impl Iterator<Item = &Mention> {
    call.with.iter().chain(call.headers.iter().map(|(_, value)| value)).flat_map(Template::mentions)
}

/// Adds what the template's field needs to what its expression tells.
fn expecting(template: &Template, samples: &[serde_json::Value]) -> Vec<Mention> {
    let adapt = |mention: &Mention| match mention.whole {
        true => Mention { samples: samples.to_vec(), ..mention.clone() },
        false => mention.clone(),
    };
    template.mentions().map(adapt).collect()
}

pub(super) fn steps_in<'a>(mentions: impl IntoIterator<Item = &'a Mention>) -> Vec<StepIndex> {
    let step = |mention: &Mention| match mention.source {
        Source::Step(step) => Some(step),
        _ => None,
    };
    let mut steps: Vec<_> = mentions.into_iter().filter_map(step).collect();
    steps.sort_unstable();
    steps.dedup();
    steps
}

/// For each step, the steps whose `when` it runs under, outermost first. It may be one of them.
pub(super) fn conditions(definition: &Definition) -> Vec<Vec<StepIndex>> {
    let mut conditions = vec![Vec::new(); definition.steps.len()];
    for (index, step) in definition.steps.iter().enumerate() {
        conditions[index].extend(step.when.as_ref().map(|_| index));
        for &member in step.members() {
            conditions[member] = conditions[index].clone();
        }
    }
    conditions
}
