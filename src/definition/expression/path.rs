//! Expressions that only point at data, such as `steps.pay.receipts[0]`. They skip CEL.

use std::fmt;

use cel::IdedExpr;
use cel::common::ast::{Expr, LiteralValue, operators};
use serde_json::Value;

use super::{Failure, JsonText};
use crate::definition::outline::Outline;
use crate::definition::visibility::Variable;
use crate::definition::{Document, Scope, StepIndex};

pub(super) struct Path {
    root: Root,
    /// How the root is written, for errors.
    root_name: String,
    segments: Vec<Segment>,
}

#[derive(Clone, Copy)]
enum Root {
    Input,
    Data,
    Step(StepIndex),
    Item,
    Index,
    RunId,
    RunKey,
    RunReason,
}

enum Segment {
    Field(String),
    Element(usize),
}

impl Path {
    pub fn of(tree: &IdedExpr, outline: &Outline) -> Option<Self> {
        let mut segments = Vec::new();
        let variable = collect(tree, &mut segments)?;
        let (root, taken) = match (variable.parse().ok()?, segments.as_slice()) {
            (Variable::Input, _) => (Root::Input, 0),
            (Variable::Data, _) => (Root::Data, 0),
            (Variable::Item, _) => (Root::Item, 0),
            (Variable::Index, []) => (Root::Index, 0),
            (Variable::Steps, [Segment::Field(name), ..]) => (Root::Step(outline.find(name)?), 1),
            (Variable::Run, [Segment::Field(name)]) if name == "id" => (Root::RunId, 1),
            (Variable::Run, [Segment::Field(name)]) if name == "key" => (Root::RunKey, 1),
            (Variable::Run, [Segment::Field(name), ..]) if name == "reason" => (Root::RunReason, 1),
            _ => return None,
        };
        let root_name = spell(variable, &segments[..taken]);
        Some(Self { root, root_name, segments: segments.split_off(taken) })
    }

    pub fn step(&self) -> Option<StepIndex> {
        match self.root {
            Root::Step(index) => Some(index),
            _ => None,
        }
    }

    pub fn write(&self, scope: &Scope<'_>, out: &mut JsonText) -> Result<(), Failure> {
        let written = match self.root {
            Root::Input => scope.input.map(|it| self.within_document(it, out)),
            Root::Data => scope.data.map(|it| self.within_document(it, out)),
            Root::Step(index) => scope
                .steps
                .get(index)
                .and_then(Option::as_ref)
                .map(|it| self.within_document(it, out)),
            Root::Item => scope.item.map(|(_, item)| self.within(item, out)),
            Root::Index => scope.item.map(|(index, _)| out.encode(&index)),
            Root::RunId => scope.run.map(|run| out.encode(&run.id)),
            Root::RunKey => scope.run.map(|run| out.encode(run.key)),
            Root::RunReason => scope.run.and_then(|run| run.reason).map(|it| self.within(it, out)),
        };
        written.unwrap_or_else(|| {
            Err(match self.step() {
                Some(step) => Failure::no_reply(step, &self.root_name),
                None => format!("{} is absent", self.root_name).into(),
            })
        })
    }

    fn within_document(&self, document: &Document, out: &mut JsonText) -> Result<(), Failure> {
        if self.segments.is_empty() {
            out.push(document.json().as_str())
        } else {
            self.within(document.value(), out)
        }
    }

    fn within(&self, mut value: &Value, out: &mut JsonText) -> Result<(), Failure> {
        for (depth, segment) in self.segments.iter().enumerate() {
            let inner = match segment {
                Segment::Field(name) => value.get(name),
                Segment::Element(index) => value.get(index),
            };
            value = inner.ok_or_else(|| {
                let reached = spell(&self.root_name, &self.segments[..depth]);
                match segment {
                    Segment::Field(name) => format!("{reached} has no field `{name}`"),
                    Segment::Element(index) => format!("{reached} has no item {index}"),
                }
            })?;
        }
        out.encode(value)
    }
}

/// Returns the variable that a chain of fields and constant indexes starts from.
fn collect<'a>(node: &'a IdedExpr, segments: &mut Vec<Segment>) -> Option<&'a str> {
    let (operand, segment) = match &node.expr {
        Expr::Ident(name) => return Some(name),
        Expr::Select(it) if !it.test => (&*it.operand, Segment::Field(it.field.clone())),
        Expr::Call(call) if call.func_name == operators::INDEX => {
            let [operand, IdedExpr { expr: Expr::Literal(key), .. }] = call.args.as_slice() else {
                return None;
            };
            match key {
                LiteralValue::String(name) => (operand, Segment::Field(name.inner().to_owned())),
                LiteralValue::Int(at) => {
                    (operand, Segment::Element((*at.inner()).try_into().ok()?))
                }
                _ => return None,
            }
        }
        _ => return None,
    };
    let variable = collect(operand, segments)?;
    segments.push(segment);
    Some(variable)
}

fn spell(root: &str, segments: &[Segment]) -> String {
    segments.iter().fold(root.to_owned(), |path, segment| format!("{path}{segment}"))
}

impl fmt::Display for Segment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Field(name) => write!(f, ".{name}"),
            Self::Element(index) => write!(f, "[{index}]"),
        }
    }
}
