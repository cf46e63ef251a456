//! One `${...}`: checked when the file is read, and evaluated to JSON text. A plain path is
//! followed directly, and anything else goes to CEL. Knows nothing of YAML.

mod analysis;
mod mentions;
mod output;
mod path;
mod program;
mod values;

use std::fmt;

pub use mentions::{Hop, Mention, Source};
pub(super) use output::JsonText;
pub(super) use values::to_cel;

use self::path::Path;
use self::program::Program;
use super::fault::{Fault, Report, abridge};
use super::visibility::Visibility;
use super::{Position, Scope, StepIndex};
use crate::limits;

const LONGEST_BYTES: usize = 4096;

pub(super) struct Expression {
    /// With its `${` and `}`.
    written: String,
    position: Position,
    form: Form,
    pub mentions: Vec<Mention>,
}

enum Form {
    Path(Path),
    Cel(Box<Program>),
}

impl Expression {
    pub fn compile(
        text: &str,
        position: Position,
        visibility: Visibility<'_>,
        report: &Report,
    ) -> Option<Self> {
        let mut tree = report.keep(parse(text, position))?;
        let reads = analysis::analyse(&mut tree, position, visibility, report);
        let mentions = mentions::find(&tree, visibility.outline);
        let form = match Path::of(&tree, visibility.outline) {
            Some(path) => Form::Path(path),
            None => Form::Cel(Box::new(Program::new(tree, reads))),
        };
        Some(Self { written: format!("${{{text}}}"), position, form, mentions })
    }

    pub fn write(&self, scope: &Scope<'_>, out: &mut JsonText) -> Result<(), Failure> {
        match &self.form {
            Form::Path(path) => path.write(scope, out),
            Form::Cel(program) => out.push(&program.evaluate(scope)?),
        }
    }

    pub fn error(&self, failure: Failure) -> EvalError {
        failure.at(&self.written, self.position, self.mentions.clone())
    }
}

fn parse(text: &str, position: Position) -> Result<cel::IdedExpr, Fault> {
    if text.is_empty() {
        return Err(Fault::new(position, "the expression is empty"));
    }
    if text.len() > LONGEST_BYTES {
        return Err(Fault::new(position, "the expression is over the limit of 4 KiB"));
    }
    let parser = program::environment().parser().max_recursion_depth(analysis::DEEPEST);
    parser.parse(text).map_err(|faults| {
        let said = |word| faults.errors.iter().any(|it| format!("{it:?}").contains(word));
        if said("ecursion") {
            return analysis::too_deep(position);
        }
        let cause = faults.errors.first().map_or("", |error| error.msg.as_str());
        let cause = cause.trim_start_matches("Syntax error: ").replace("'<EOF>'", "at the end");
        let cause = cause.split(" expecting {").next().unwrap_or_default();
        let fault = Fault::new(position, format!("bad expression: {}", abridge(cause, 200)));
        if cause.contains("has()") {
            fault.help("`has` takes a dotted name; for any other, write `\"name\" in steps`")
        } else if cause.contains("token recognition") && !text.is_ascii() {
            fault.help("a name outside ASCII goes in brackets: steps[\"name\"]")
        } else {
            fault
        }
    })
}

/// A template that could not be rendered.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct EvalError {
    /// Names the expression and the cause.
    pub message: String,
    pub position: Position,
    /// Whether a limit was passed, rather than the expression failing.
    pub limit: bool,
    /// The step whose reply it needed, if it failed for want of one.
    pub absent_step: Option<StepIndex>,
    pub mentions: Vec<Mention>,
}

impl fmt::Display for EvalError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (line {})", self.message, self.position.line)
    }
}

impl std::error::Error for EvalError {}

/// The cause of an [`EvalError`].
#[derive(Debug)]
pub(super) struct Failure {
    cause: String,
    limit: bool,
    absent_step: Option<StepIndex>,
}

impl Failure {
    pub fn limit(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), limit: true, absent_step: None }
    }

    fn no_reply(step: StepIndex, written: &str) -> Self {
        let cause = format!("{written} is absent, as the step was skipped or has no reply");
        Self { absent_step: Some(step), ..cause.into() }
    }

    pub fn at(self, written: &str, position: Position, mentions: Vec<Mention>) -> EvalError {
        let message = format!("{}: {}", abridge(written, 200), abridge(&self.cause, 300));
        EvalError {
            message: limits::shorten(&message),
            position,
            limit: self.limit,
            absent_step: self.absent_step,
            mentions,
        }
    }
}

impl From<String> for Failure {
    fn from(cause: String) -> Self {
        Self { cause, limit: false, absent_step: None }
    }
}
