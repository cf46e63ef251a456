//! Walks a parsed expression once: checks its names, and notes what it reads.

use std::collections::BTreeMap;

use cel::IdedExpr;
use cel::common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, LiteralValue, operators};

use super::program::{self, ORDERED};
use crate::definition::fault::{Fault, Report};
use crate::definition::visibility::{Variable, Visibility};
use crate::definition::{Position, StepIndex};

/// Levels of nesting in an expression. Each takes 35 KiB of stack to evaluate in a debug build.
pub(super) const DEEPEST: u16 = 32;

/// What must be handed to CEL for an expression. It is given nothing else.
#[derive(Default)]
pub(super) struct Reads {
    pub variables: Vec<Variable>,
    pub steps: BTreeMap<StepIndex, String>,
    pub reason: bool,
}

pub(super) fn analyse(
    tree: &mut IdedExpr,
    position: Position,
    visibility: Visibility<'_>,
    report: &Report,
) -> Reads {
    let reads = Reads { reason: visibility.sees_reason(), ..Reads::default() };
    let mut walk = Walk { position, visibility, report, reads, bound: Vec::new(), depth: 0 };
    walk.visit(tree);
    walk.reads
}

pub(super) fn too_deep(position: Position) -> Fault {
    Fault::new(position, "the expression is nested deeper than the limit of 32 levels")
}

struct Walk<'a> {
    position: Position,
    visibility: Visibility<'a>,
    report: &'a Report,
    reads: Reads,
    /// The variables of the comprehensions around the current node.
    bound: Vec<String>,
    depth: u16,
}

impl Walk<'_> {
    fn visit(&mut self, node: &mut IdedExpr) {
        if self.depth == DEEPEST {
            return self.report.add(too_deep(self.position));
        }
        if let Some((name, field)) = field_of_variable(&node.expr) {
            return self.variable(name, Some(field));
        }
        let depth = self.depth;
        self.depth += 1;
        match &mut node.expr {
            Expr::Ident(name) => self.variable(name, None),
            Expr::Select(select) => self.visit(&mut select.operand),
            Expr::Call(call) => self.call(call),
            Expr::Comprehension(comprehension) => self.comprehension(comprehension),
            Expr::List(list) => list.elements.iter_mut().for_each(|element| self.visit(element)),
            Expr::Map(map) => {
                // The call that is put around it is a level too.
                self.depth = DEEPEST.min(self.depth + 1);
                for entry in &mut map.entries {
                    if let EntryExpr::MapEntry(entry) = &mut entry.expr {
                        self.visit(&mut entry.key);
                        self.visit(&mut entry.value);
                    }
                }
                *node = program::call(ORDERED, std::mem::take(node));
            }
            Expr::Literal(_) => {}
            Expr::Struct(_) | Expr::Unspecified => self.report.add(
                Fault::new(self.position, "bad expression: there are no message types")
                    .help("an object is written {\"name\": value}"),
            ),
        }
        self.depth = depth;
    }

    fn comprehension(&mut self, it: &mut ComprehensionExpr) {
        self.visit(&mut it.iter_range);
        self.visit(&mut it.accu_init);
        let outer = self.bound.len();
        self.bound.extend([it.iter_var.clone(), it.accu_var.clone()]);
        self.bound.extend(it.iter_var2.clone());
        for part in [&mut it.loop_cond, &mut it.loop_step, &mut it.result] {
            self.visit(part);
        }
        self.bound.truncate(outer);
    }

    fn call(&mut self, call: &mut CallExpr) {
        let name = &call.func_name;
        let in_namespace = match call.target.as_deref().map(|target| &target.expr) {
            Some(Expr::Ident(namespace)) => Some(format!("{namespace}.{name}"))
                .filter(|whole| program::environment().function(whole).is_some()),
            _ => None,
        };
        let is_operator = !name.starts_with(|c: char| c.is_ascii_alphabetic())
            && (name.starts_with('@') || name.contains(|c: char| c != '_' && !c.is_alphanumeric()));
        match (&in_namespace, &mut call.target) {
            (Some(whole), _) => self.function(whole, false, call.args.len()),
            (None, Some(target)) => {
                self.function(name, true, call.args.len() + 1);
                self.visit(target);
            }
            (None, None) if is_operator => {}
            (None, None) => self.function(name, false, call.args.len()),
        }
        call.args.iter_mut().for_each(|argument| self.visit(argument));
    }

    fn function(&self, name: &str, is_method: bool, arguments: usize) {
        let Some(function) = program::environment().function(name) else {
            return self
                .report
                .add(Fault::new(self.position, format!("unknown function `{name}`")));
        };
        let mut overloads = function.overloads();
        if !overloads
            .any(|it| it.is_member_function() == is_method && it.arg_types().len() == arguments)
        {
            let count = arguments - usize::from(is_method);
            let style = if is_method { "on a value" } else { "on its own" };
            let message = format!("`{name}` cannot be called {style} with {count} argument(s)");
            self.report.add(Fault::new(self.position, message));
        }
    }

    fn variable(&mut self, name: &str, field: Option<&str>) {
        let is_type = || program::environment().types().find_type(name).is_some();
        if self.bound.iter().any(|bound| bound == name) || is_type() {
            return;
        }
        let (visibility, at) = (self.visibility, self.position);
        let Some(variable) = self.report.keep(visibility.variable(name, at)) else { return };
        if !self.reads.variables.contains(&variable) {
            self.reads.variables.push(variable);
        }
        let named = |index: StepIndex| (index, visibility.outline.steps[index].name.clone());
        match (variable, field) {
            (Variable::Steps, Some(step)) => {
                self.reads.steps.extend(self.report.keep(visibility.step(step, at)).map(named));
            }
            (Variable::Steps, None) => {
                self.reads.steps.extend(visibility.visible_steps().map(named));
            }
            (Variable::Run, Some(field)) => {
                self.report.keep(visibility.check_run_field(field, at));
            }
            _ => {}
        }
    }
}

/// Recognises `a.b`, `has(a.b)`, `a["b"]`, `"b" in a` and the optional forms, giving `a` and `b`.
fn field_of_variable(expr: &Expr) -> Option<(&str, &str)> {
    let (variable, field) = match expr {
        Expr::Select(select) => (&*select.operand, select.field.as_str()),
        Expr::Call(call) => match (call.func_name.as_str(), call.args.as_slice()) {
            (
                operators::INDEX | operators::OPT_INDEX | operators::OPT_SELECT,
                [variable, field],
            )
            | (operators::IN, [field, variable]) => match &field.expr {
                Expr::Literal(LiteralValue::String(field)) => (variable, field.inner()),
                _ => return None,
            },
            _ => return None,
        },
        _ => return None,
    };
    match &variable.expr {
        Expr::Ident(name) => Some((name, field)),
        _ => None,
    }
}
