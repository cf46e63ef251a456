use anyhow::{Context, bail};
use chrono::{DateTime, Utc};
use uuid::Uuid;

use crate::definition::{
    Call, CommandStep, Definition, Document, RunFacts, Scope, StepIndex, StepKind,
};
use crate::message::{Headers, Json, Outcome, Phase};
use crate::stand_in;

/// The commands to try a participant with.
pub struct Sample {
    pub participant: String,
    pub action: String,
    /// Without one, the action's effect stays and the rules about undoing are skipped.
    pub compensation: Option<String>,
    /// Sent with both commands, in place of what the saga file would give.
    pub data: Option<Json>,
    step: Option<FileStep>,
}

struct FileStep {
    definition: Definition,
    index: StepIndex,
    input: Document,
    started_at: DateTime<Utc>,
}

/// What a command carries, apart from its place in a run.
pub(super) struct Content {
    pub(super) name: String,
    pub(super) data: Json,
    pub(super) headers: Headers,
}

impl Sample {
    pub fn new(participant: &str, action: &str, compensation: Option<&str>, data: Json) -> Self {
        Self {
            participant: participant.into(),
            action: action.into(),
            compensation: compensation.map(String::from),
            data: Some(data),
            step: None,
        }
    }

    /// A step as it would be sent for `input`, or for the file's `example`, with stand-ins
    /// answering the steps before it. `step` may be left out if the file has one command.
    pub fn from_saga(
        definition: Definition,
        step: Option<&str>,
        input: Option<Json>,
    ) -> anyhow::Result<Self> {
        let commands: Vec<_> = commands(&definition).collect();
        let name = |index: StepIndex| definition.steps[index].name.as_str();
        let chosen = match step {
            Some(step) => commands.iter().find(|(index, _)| name(*index) == step),
            None => commands.first().filter(|_| commands.len() == 1),
        };
        let Some(&(index, command)) = chosen else {
            let names: Vec<_> = commands.iter().map(|(index, _)| name(*index)).collect();
            let saga = &definition.name;
            bail!("name a command step of {saga} with --step; it has: {}", names.join(", "));
        };
        let input = input.or_else(|| definition.example.clone());
        let input = input.context("the saga has no `example`: add one, or give --input")?;
        let input = match definition.input.admit(input) {
            Ok(input) => input,
            Err(fault) => bail!("the input is refused at {:?}: {}", fault.pointer, fault.message),
        };
        Ok(Self {
            participant: command.participant.clone(),
            action: command.action.name.clone(),
            compensation: command.compensation.as_ref().map(|call| call.name.clone()),
            data: None,
            step: Some(FileStep { definition, index, input, started_at: Utc::now() }),
        })
    }

    /// The action's data, as one run would send it.
    pub(crate) fn preview(&self) -> anyhow::Result<Json> {
        Ok(self.content(Phase::Action, Uuid::now_v7(), None)?.data)
    }

    /// Fails before anything is sent if the action could not be undone afterwards.
    pub(super) fn check(&self) -> anyhow::Result<()> {
        self.preview()?;
        if self.compensation.is_some() {
            self.content(Phase::Compensation, Uuid::now_v7(), None)?;
        }
        Ok(())
    }

    pub(super) fn saga_and_step(&self) -> (&str, &str) {
        self.step.as_ref().map_or(("probe", "probe"), |FileStep { definition, index, .. }| {
            (&definition.name, &definition.steps[*index].name)
        })
    }

    pub(super) fn content(
        &self,
        phase: Phase,
        run: Uuid,
        action_reply: Option<&Json>,
    ) -> anyhow::Result<Content> {
        let name = match phase {
            Phase::Action => &self.action,
            Phase::Compensation => self.compensation.as_ref().context("nothing undoes it")?,
        };
        let (data, headers) = match &self.step {
            Some(step) => {
                step.render(phase, run, action_reply, self.data.as_ref()).with_context(|| {
                    format!("{name} cannot be made from the saga file; give --input or --data")
                })?
            }
            None => (self.data.clone().unwrap_or_else(Json::empty), Headers::default()),
        };
        data.check_limits()?;
        Ok(Content { name: name.clone(), data, headers })
    }
}

fn commands(definition: &Definition) -> impl Iterator<Item = (StepIndex, &CommandStep)> {
    definition.steps.iter().enumerate().filter_map(|(index, step)| match &step.kind {
        StepKind::Command(command) => Some((index, &**command)),
        _ => None,
    })
}

impl FileStep {
    fn render(
        &self,
        phase: Phase,
        id: Uuid,
        action_reply: Option<&Json>,
        given_data: Option<&Json>,
    ) -> anyhow::Result<(Json, Headers)> {
        let base = Scope { input: Some(&self.input), ..Scope::default() };
        let key = self.definition.key.as_ref().map(|key| key.render_key(&base)).transpose()?;
        let key = key.unwrap_or_else(|| id.to_string());
        let run = RunFacts { id, key: &key, started_at: self.started_at, reason: None };
        let base = Scope { run: Some(run), ..base };

        let mut replies = Vec::new();
        for step in &self.definition.steps[..self.index] {
            let scope = Scope { steps: &replies, ..base };
            let runs = step.when.as_ref().is_none_or(|when| when.render_bool(&scope) == Ok(true));
            // A reply that cannot be worked out matters only if the probed step reads it.
            let reply = match &step.kind {
                StepKind::Command(command) if runs => stand_in_reply(command, scope).ok(),
                StepKind::Wait(_) if runs => Some(Json::empty()),
                _ => None,
            };
            replies.push(reply.map(Document::new));
        }
        replies.push(action_reply.cloned().map(Document::new));

        let StepKind::Command(command) = &self.definition.steps[self.index].kind else {
            bail!("the step sends no command");
        };
        let scope = Scope { steps: &replies, ..base };
        let items = items(command, &scope)?;
        let item = items.as_ref().map(|items| items.value().get(0).context("for_each is empty"));
        let scope = Scope { item: item.transpose()?.map(|item| (0, item)), ..scope };
        let call = command.call(phase == Phase::Compensation);
        let mut headers = Headers::default();
        for (name, value) in &call.headers {
            headers.push(name.clone(), value.render_text(&scope)?);
        }
        Ok((given_data.cloned().map_or_else(|| data(call, &scope), Ok)?, headers))
    }
}

fn items(command: &CommandStep, scope: &Scope<'_>) -> anyhow::Result<Option<Document>> {
    let list = command.for_each.as_ref().map(|each| each.list.render(scope));
    Ok(list.transpose()?.map(Document::new))
}

fn data(call: &Call, scope: &Scope<'_>) -> anyhow::Result<Json> {
    match &call.with {
        Some(with) => Ok(with.render(scope)?),
        None => Ok(scope.input.context("there is no input")?.json().clone()),
    }
}

fn stand_in_reply(command: &CommandStep, scope: Scope<'_>) -> anyhow::Result<Json> {
    let reply = |item| -> anyhow::Result<Json> {
        let data = data(&command.action, &Scope { item, ..scope })?;
        match stand_in::answer(&command.stand_in, data) {
            Outcome::Succeeded(reply) => Ok(reply),
            _ => bail!("its stand-in does not succeed"),
        }
    };
    let Some(items) = items(command, &scope)? else { return reply(None) };
    let items = items.value().as_array().context("for_each is not a list")?;
    let replies: anyhow::Result<Vec<_>> = items.iter().enumerate().map(Some).map(reply).collect();
    Ok(Json::encode(&replies?)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    const TRIP: &str = r#"
saga: trip
example: {guests: [ada, bob]}
steps:
  - step: quote
    participant: rooms
    action: Quote
    for_each: ${input.guests}
    with: {guest: "${item}"}
    compensation: none
    stand_in: {reply: {offer: "for ${data.guest}"}}
  - step: hold
    participant: rooms
    action: Hold
    with: {offer: "${steps.quote[1].offer}"}
    headers: {__TypeId__: hold}
    compensation: {action: Free, with: {ticket: "${steps.?hold.ticket.orValue(null)}"}}
"#;

    fn sample(step: Option<&str>) -> anyhow::Result<Sample> {
        Sample::from_saga(Definition::parse("trip.yaml", TRIP).unwrap(), step, None)
    }

    #[test]
    fn a_step_reads_stand_ins_and_its_own_real_reply() {
        let (sample, run) = (sample(Some("hold")).unwrap(), Uuid::now_v7());
        let action = sample.content(Phase::Action, run, None).unwrap();
        assert_eq!(action.data.as_str(), r#"{"offer":"for bob"}"#);
        assert_eq!(action.headers.get("__TypeId__"), Some("hold"));
        let reply = Json::parse(br#"{"ticket":7}"#).unwrap();
        let undo = |reply| sample.content(Phase::Compensation, run, reply).unwrap().data;
        assert_eq!(undo(Some(&reply)), reply);
        assert_eq!(undo(None).as_str(), r#"{"ticket":null}"#);
    }

    #[test]
    fn a_loop_is_tried_with_its_first_item() {
        let data = sample(Some("quote")).unwrap().preview().unwrap();
        assert_eq!(data.as_str(), r#"{"guest":"ada"}"#);
    }

    #[test]
    fn a_missing_or_mistyped_step_lists_the_choices() {
        for step in [None, Some("hodl")] {
            assert!(sample(step).err().unwrap().to_string().ends_with("it has: quote, hold"));
        }
    }
}
