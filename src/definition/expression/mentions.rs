//! Which data an expression looks at, and what it seems to expect there. These are hints for
//! making up test data; no run depends on them.

use cel::IdedExpr;
use cel::common::ast::{CallExpr, EntryExpr, Expr, LiteralValue, operators as op};
use serde_json::{Value, json};

use crate::definition::StepIndex;
use crate::definition::outline::Outline;

/// The longest list worth making up.
const LONGEST_LIST: u64 = 200;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mention {
    pub source: Source,
    pub path: Vec<Hop>,
    /// Whether the expression allows for its absence.
    pub optional: bool,
    /// Whether the expression is nothing but this path.
    pub whole: bool,
    /// Values that would suit there, and that the expression tells apart. A list of nulls stands
    /// for anything of that size.
    pub samples: Vec<Value>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Input,
    Step(StepIndex),
    Item,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Hop {
    Field(String),
    /// Any element of a list.
    Element,
}

impl Mention {
    /// A time long past and one far ahead.
    pub fn times() -> Vec<Value> {
        vec![json!("2000-01-01T00:00:00Z"), json!("9000-01-01T00:00:00Z")]
    }
}

pub(super) fn find(tree: &IdedExpr, outline: &Outline) -> Vec<Mention> {
    let mut walk = Walk { outline, bound: Vec::new(), found: Vec::new() };
    walk.visit(tree, &[]);
    if let ([only], Some(_)) = (walk.found.as_mut_slice(), chain(tree)) {
        only.whole = !only.optional;
    }
    walk.found
}

/// A variable and the hops from it.
#[derive(Clone)]
struct Chain<'a> {
    variable: &'a str,
    hops: Vec<Hop>,
    optional: bool,
}

struct Walk<'a> {
    outline: &'a Outline<'a>,
    /// The variables of the comprehensions around the node, with the data that each goes through.
    bound: Vec<(&'a str, Option<Chain<'a>>)>,
    found: Vec<Mention>,
}

impl<'a> Walk<'a> {
    fn visit(&mut self, node: &'a IdedExpr, samples: &[Value]) {
        if let Some(chain) = chain(node) {
            return self.mention(self.resolve(chain), samples);
        }
        match &node.expr {
            Expr::Select(select) => self.visit(&select.operand, &[]),
            Expr::Call(call) => self.call(call, samples),
            Expr::List(list) => list.elements.iter().for_each(|element| self.visit(element, &[])),
            Expr::Map(map) => {
                for entry in &map.entries {
                    if let EntryExpr::MapEntry(entry) = &entry.expr {
                        self.visit(&entry.key, &[]);
                        self.visit(&entry.value, &[]);
                    }
                }
            }
            Expr::Comprehension(it) => {
                self.visit(&it.iter_range, &[json!([null])]);
                let mut element = chain(&it.iter_range).and_then(|list| self.resolve(list));
                element.iter_mut().for_each(|list| list.hops.push(Hop::Element));
                self.bound.push((&it.iter_var, element));
                self.visit(&it.loop_step, &[]);
                self.bound.pop();
            }
            _ => {}
        }
    }

    fn call(&mut self, call: &'a CallExpr, outer: &[Value]) {
        let operands: Vec<_> = call.target.as_deref().into_iter().chain(&call.args).collect();
        let constant = operands.iter().find_map(|operand| literal(operand));
        let truths = vec![json!(true), json!(false)];
        let samples = match (call.func_name.as_str(), constant) {
            (op::CONDITIONAL, _) => {
                self.visit(operands[0], &truths);
                return operands[1..].iter().for_each(|branch| self.visit(branch, outer));
            }
            (op::LOGICAL_AND | op::LOGICAL_OR | op::LOGICAL_NOT, _) => truths,
            (op::IN, Some(Value::Array(choices))) => choices,
            (op::IN, Some(member)) => vec![json!([member])],
            (op::EQUALS | op::NOT_EQUALS, Some(value)) => around(value),
            (op::LESS | op::LESS_EQUALS | op::GREATER | op::GREATER_EQUALS, value) => {
                around(value.unwrap_or(json!(1)))
            }
            (op::ADD, Some(Value::String(_) | Value::Array(_))) => Vec::new(),
            (op::ADD | op::SUBSTRACT | op::MULTIPLY | op::DIVIDE | op::MODULO | op::NEGATE, it) => {
                around(it.unwrap_or(json!(1)))
            }
            ("range" | "int" | "double", _) => vec![json!(2)],
            ("timestamp", _) => Mention::times(),
            ("duration", _) => vec![json!("1s")],
            ("startsWith" | "endsWith" | "contains", Some(text)) => vec![text],
            ("orValue", Some(fallback)) => [outer, &[fallback]].concat(),
            ("size", _) => {
                let sizes = outer.iter().filter_map(Value::as_u64).filter(|it| *it <= LONGEST_LIST);
                sizes.map(|size| vec![Value::Null; size as usize].into()).collect()
            }
            _ => Vec::new(),
        };
        operands.into_iter().for_each(|operand| self.visit(operand, &samples));
    }

    fn resolve(&self, chain: Chain<'a>) -> Option<Chain<'a>> {
        let Some((_, element)) = self.bound.iter().rfind(|it| it.0 == chain.variable) else {
            return Some(chain);
        };
        let Chain { variable, hops, .. } = element.clone()?;
        Some(Chain { variable, hops: [hops, chain.hops].concat(), optional: chain.optional })
    }

    fn mention(&mut self, chain: Option<Chain>, samples: &[Value]) {
        let Some(Chain { variable, hops, optional }) = chain else { return };
        let (source, path) = match (variable, hops.as_slice()) {
            ("input", path) => (Some(Source::Input), path),
            ("item", path) => (Some(Source::Item), path),
            ("steps", [Hop::Field(name), path @ ..]) => {
                (self.outline.find(name).map(Source::Step), path)
            }
            _ => return,
        };
        let (path, samples) = (path.to_vec(), samples.to_vec());
        self.found.extend(source.map(|source| Mention {
            source,
            path,
            optional,
            whole: false,
            samples,
        }));
    }
}

fn chain(node: &IdedExpr) -> Option<Chain<'_>> {
    let (operand, hop, optional) = match &node.expr {
        Expr::Ident(variable) => {
            return Some(Chain { variable, hops: Vec::new(), optional: false });
        }
        Expr::Select(it) => (&*it.operand, Hop::Field(it.field.clone()), it.test),
        Expr::Call(call) => match (call.func_name.as_str(), call.args.as_slice()) {
            (name @ (op::INDEX | op::OPT_INDEX | op::OPT_SELECT), [operand, key]) => {
                let hop = literal(key)?.as_str().map_or(Hop::Element, |it| Hop::Field(it.into()));
                (operand, hop, name != op::INDEX)
            }
            (op::IN, [key, operand]) if matches!(&operand.expr, Expr::Ident(_)) => {
                (operand, Hop::Field(literal(key)?.as_str()?.into()), true)
            }
            _ => return None,
        },
        _ => return None,
    };
    let mut chain = chain(operand)?;
    chain.hops.push(hop);
    chain.optional |= optional;
    Some(chain)
}

fn literal(node: &IdedExpr) -> Option<Value> {
    Some(match &node.expr {
        Expr::Literal(LiteralValue::Boolean(it)) => json!(it.inner()),
        Expr::Literal(LiteralValue::Double(it)) => json!(it.inner()),
        Expr::Literal(LiteralValue::Int(it)) => json!(it.inner()),
        Expr::Literal(LiteralValue::String(it)) => json!(it.inner()),
        Expr::Literal(LiteralValue::Null) => Value::Null,
        Expr::List(list) => list.elements.iter().map(literal).collect::<Option<_>>()?,
        _ => return None,
    })
}

/// The value, and for a number one on each side of it.
fn around(value: Value) -> Vec<Value> {
    match (value.as_i64(), value.as_f64()) {
        (Some(it), _) => vec![json!(it.saturating_add(1)), value, json!(it.saturating_sub(1))],
        (_, Some(it)) => vec![json!(it + 1.0), value, json!(it - 1.0)],
        _ => vec![value],
    }
}
