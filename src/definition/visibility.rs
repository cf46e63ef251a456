//! What an expression may use, given where it stands. It sees only what can no longer change,
//! so that a command sent again carries the same data.

use super::fault::Fault;
use super::outline::{Kind, Outline};
use super::{Position, StepIndex};

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr, strum::VariantNames,
)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Variable {
    Input,
    Steps,
    Run,
    Item,
    Index,
    Data,
}

#[derive(Clone, Copy)]
pub(super) enum Place {
    Key,
    StandIn,
    Output,
    /// A step's field, outside any loop.
    Step(StepIndex),
    /// The data or headers of a compensation, which may use its own step's reply.
    Compensation(StepIndex),
    /// The data or headers of either command of a `for_each`.
    Loop(StepIndex),
}

#[derive(Clone, Copy)]
pub(super) struct Visibility<'a> {
    pub outline: &'a Outline<'a>,
    pub place: Place,
}

impl Visibility<'_> {
    pub fn variable(&self, name: &str, at: Position) -> Result<Variable, Fault> {
        let Ok(variable) = name.parse() else {
            let fault = Fault::new(at, format!("unknown variable `{name}`"));
            return Err(match self.outline.find(name) {
                Some(_) => fault.help(format!("that step's reply is `steps.{name}`")),
                None => fault
                    .help("expressions start from `input`, `steps` or `run`; text needs quotes")
                    .suggest(name, <Variable as strum::VariantNames>::VARIANTS.iter().copied()),
            });
        };
        let reason = match (self.place, variable) {
            (Place::Key, Variable::Input) | (Place::StandIn, Variable::Data) => {
                return Ok(variable);
            }
            (Place::Key, _) => "the key is made before the run starts, from `input` alone",
            (Place::StandIn, _) => "a stand-in sees only `data`, the data of its command",
            (_, Variable::Data) => "only a `stand_in` sees `data`",
            (Place::Loop(_), _) | (_, Variable::Input | Variable::Steps | Variable::Run) => {
                return Ok(variable);
            }
            _ => "`item` and `index` exist only in the `with` and `headers` of a for_each",
        };
        Err(Fault::new(at, format!("`{name}` is not available here")).help(reason))
    }

    pub fn sees_reason(&self) -> bool {
        matches!(self.place, Place::Step(index) if self.outline.is_on_compensated(index))
    }

    pub fn check_run_field(&self, field: &str, at: Position) -> Result<(), Fault> {
        const FIELDS: [&str; 4] = ["id", "key", "started_at", "reason"];
        if field == "reason" && !self.sees_reason() {
            Err(Fault::new(at, "`run.reason` is not available here")
                .help("only the steps of `on_compensated` see it"))
        } else if FIELDS.contains(&field) {
            Ok(())
        } else {
            Err(Fault::new(at, format!("`run` has no field `{field}`"))
                .help("it has `id`, `key` and `started_at`")
                .suggest(field, FIELDS))
        }
    }

    pub fn step(&self, name: &str, at: Position) -> Result<StepIndex, Fault> {
        let index = self.outline.find(name).ok_or_else(|| self.unknown_step(name, at))?;
        match self.hidden_because(index) {
            Some(reason) => Err(Fault::new(at, format!("cannot use step `{name}`: {reason}"))),
            None => Ok(index),
        }
    }

    pub fn visible_steps(&self) -> impl Iterator<Item = StepIndex> {
        (0..self.outline.steps.len()).filter(|index| self.hidden_because(*index).is_none())
    }

    fn hidden_because(&self, target: StepIndex) -> Option<&'static str> {
        if !matches!(self.outline.steps[target].kind, None | Some(Kind::Command | Kind::Wait)) {
            return Some("only a command or a wait has a reply");
        }
        let (Place::Step(own) | Place::Compensation(own) | Place::Loop(own)) = self.place else {
            return None;
        };
        if target == own {
            match self.place {
                Place::Compensation(_) => None,
                Place::Loop(_) => Some("a for_each cannot read its own replies"),
                _ => Some("it is this step, which has no reply yet"),
            }
        } else if self.outline.run_together(own, target) {
            Some("it runs in parallel with this step")
        } else {
            (target > own).then_some("it comes later")
        }
    }

    fn unknown_step(&self, name: &str, at: Position) -> Fault {
        let fault = Fault::new(at, format!("no step is named `{name}`"));
        let known = self.outline.steps.iter().map(|step| step.name.as_str());
        let cut_short = |whole: &&str| {
            whole.strip_prefix(name).is_some_and(|rest| rest.starts_with(['-', '.']))
        };
        match known.clone().find(cut_short) {
            Some(whole) => fault.help(format!("write `steps[\"{whole}\"]`")),
            None => fault.suggest(name, known),
        }
    }
}
