//! Runs an expression through CEL.

use std::sync::{Arc, LazyLock};

use cel::common::ast::{CallExpr, Expr};
use cel::common::types::{
    CelInt, CelList, CelMap, CelString, CelTimestamp, DYN_TYPE, INT_TYPE, MAP_TYPE,
};
use cel::common::value::{CowVal, Val};
use cel::{
    Context, DeclarationError, Env, ExecutionError, IdedExpr, RuntimeOptions, Value, extensions,
};

use super::analysis::Reads;
use super::values::{self, to_cel};
use super::{Failure, JsonText};
use crate::definition::visibility::Variable;
use crate::definition::{Document, RunFacts, Scope};
use crate::limits;

/// Rounds of all the comprehensions of one evaluation together.
const ITERATIONS: u64 = 1_000_000;

/// Put around each map literal, since CEL's own maps iterate in a random order.
pub(super) const ORDERED: &str = "@ordered";
/// Put around the whole expression. It sees the result before CEL rounds its numbers, yet inside
/// the call that keeps the iteration budget.
const TO_JSON: &str = "@json";
/// The function name that marks an error as a limit on its way through CEL.
const LIMIT: &str = "@limit";

type Arguments<'b, 'v> = Vec<CowVal<'b, 'v>>;
type Outcome<'b, 'v> = Result<CowVal<'b, 'v>, ExecutionError>;

pub(super) struct Program {
    tree: IdedExpr,
    reads: Reads,
}

impl Program {
    pub fn new(tree: IdedExpr, reads: Reads) -> Self {
        Self { tree: call(TO_JSON, tree), reads }
    }

    /// Gives JSON text.
    pub fn evaluate(&self, scope: &Scope<'_>) -> Result<Arc<String>, Failure> {
        let mut context = Context::with_env(environment().clone());
        for variable in &self.reads.variables {
            if let Some(value) = self.value_of(*variable, scope) {
                context.add_variable_as_val(<&str>::from(variable), value);
            }
        }
        match context.resolve(&self.tree).map_err(|error| self.explain(error, scope))? {
            Value::String(json) => Ok(json),
            other => unreachable!("{TO_JSON} gave {other:?}"),
        }
    }

    fn explain(&self, error: ExecutionError, scope: &Scope<'_>) -> Failure {
        if let ExecutionError::NoSuchKey(key) = &error
            && let Some((&step, name)) = self.reads.steps.iter().find(|it| *it.1 == **key)
            && scope.steps.get(step).is_none_or(Option::is_none)
        {
            return Failure::no_reply(step, &format!("`{name}`"));
        }
        explain(error)
    }

    fn value_of(&self, variable: Variable, scope: &Scope<'_>) -> Option<Box<dyn Val>> {
        match variable {
            Variable::Input => scope.input.map(Document::cel),
            Variable::Data => scope.data.map(Document::cel),
            Variable::Item => scope.item.map(|(_, item)| to_cel(item)),
            Variable::Index => scope.item.map(|(index, _)| to_cel(&index.into())),
            Variable::Run => scope.run.map(|run| self.run(run)),
            Variable::Steps => {
                Some(values::object(self.reads.steps.iter().filter_map(|(index, name)| {
                    Some((name.as_str(), scope.steps.get(*index)?.as_ref()?.cel()))
                })))
            }
        }
    }

    fn run(&self, run: RunFacts<'_>) -> Box<dyn Val> {
        let facts: [(&str, Box<dyn Val>); 3] = [
            ("id", Box::new(CelString::from(run.id.to_string()))),
            ("key", Box::new(CelString::from(run.key.to_owned()))),
            ("started_at", Box::new(CelTimestamp::from(run.started_at.fixed_offset()))),
        ];
        let reason = run.reason.filter(|_| self.reads.reason).map(|it| ("reason", to_cel(it)));
        values::object(facts.into_iter().chain(reason))
    }
}

pub(super) fn call(function: &str, argument: IdedExpr) -> IdedExpr {
    let id = argument.id;
    let call = CallExpr { func_name: function.to_owned(), target: None, args: vec![argument] };
    IdedExpr { id, expr: Expr::Call(call) }
}

pub(super) fn environment() -> &'static Arc<Env> {
    static ENVIRONMENT: LazyLock<Arc<Env>> =
        LazyLock::new(|| Arc::new(declare().expect("no function is declared twice")));
    &ENVIRONMENT
}

fn declare() -> Result<Env, DeclarationError> {
    let mut env = Env::stdlib();
    env.set_options(RuntimeOptions::default().with_max_iterations(ITERATIONS));
    env.add_extension(extensions::strings)?;
    env.add_extension(extensions::math)?;
    env.add_library(extensions::Lists::default().with_max_range_size(limits::LOOP_ITEMS))?;
    env.add_overload("range", "range", vec![INT_TYPE], range)?;
    env.add_overload(ORDERED, ORDERED, vec![MAP_TYPE], ordered)?;
    env.add_overload(TO_JSON, TO_JSON, vec![DYN_TYPE], to_json)?;
    Ok(env)
}

fn range<'b, 'v>(arguments: Arguments<'b, 'v>) -> Outcome<'b, 'v> {
    let count = arguments[0].downcast_ref::<CelInt>().map_or(0, |count| *count.inner());
    if count < 0 {
        return Err(ExecutionError::function_error("range", format!("{count} is negative")));
    }
    if count > limits::LOOP_ITEMS as i64 {
        let message = format!("range({count}) is over the limit of 10,000 items");
        return Err(ExecutionError::function_error(LIMIT, message));
    }
    let numbers = (0..count).map(|number| Box::new(CelInt::from(number)) as Box<dyn Val>);
    Ok(CowVal::owned(CelList::from(numbers.collect::<Vec<_>>())))
}

fn ordered<'b, 'v>(arguments: Arguments<'b, 'v>) -> Outcome<'b, 'v> {
    let map = arguments[0].downcast_ref::<CelMap>().cloned().unwrap_or_default();
    Ok(CowVal::Owned(values::sorted(map)))
}

fn to_json<'b, 'v>(arguments: Arguments<'b, 'v>) -> Outcome<'b, 'v> {
    let mut out = JsonText::default();
    out.cel(arguments[0].as_ref()).map_err(|failure| {
        ExecutionError::function_error(if failure.limit { LIMIT } else { TO_JSON }, failure.cause)
    })?;
    Ok(CowVal::owned(CelString::from(out.into_string())))
}

fn explain(error: ExecutionError) -> Failure {
    match error {
        ExecutionError::IterationBudgetExceeded { .. } => {
            Failure::limit("its loops are over the limit of 1,000,000 rounds")
        }
        ExecutionError::FunctionError { function, message } => match function.as_str() {
            LIMIT => Failure::limit(message),
            TO_JSON => message.into(),
            _ => format!("{function}: {message}").into(),
        },
        ExecutionError::NoSuchKey(name) => format!("`{name}` is absent").into(),
        ExecutionError::UnsupportedBinaryOperator(operator, left, right) => {
            let (left, right) = (left.type_of(), right.type_of());
            format!("`{operator}` does not apply to {left} and {right}").into()
        }
        other => other.to_string().into(),
    }
}
