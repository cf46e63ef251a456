//! Makes up saga files, and works out apart from the machine what a run of each must do.

use std::sync::Arc;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::definition::Definition;

pub const INPUT: &str = r#"{"yes": true, "no": false, "list": ["x", "y", "z"], "empty": []}"#;

pub struct Saga {
    pub definition: Arc<Definition>,
    /// Every action and event of a completed run.
    pub works: Vec<Work>,
}

pub struct Work {
    /// The step's name, as `name[3]` for an item.
    pub label: String,
    pub undoable: bool,
    pub external: bool,
    /// The places in `works` of all that must be done before it.
    pub after: Vec<usize>,
}

#[derive(Clone, Default)]
struct Context {
    depth: usize,
    in_parallel: bool,
    skipped: bool,
    after: Vec<usize>,
}

struct Author {
    rng: Rng,
    steps: usize,
    past_pivot: bool,
    works: Vec<Work>,
}

impl Saga {
    pub fn random(seed: u64) -> Self {
        let mut author =
            Author { rng: Rng::with_seed(seed), steps: 0, past_pivot: false, works: vec![] };
        let mut file = json!({
            "saga": "simulated",
            "defaults": {"timeout": "10s", "attempts": author.rng.u32(1..4)},
            "steps": author.list(2..6, Context::default(), false),
        });
        if author.one_in(4) {
            file["deadline"] = "90s".into();
        }
        if author.one_in(3) {
            file["on_compensated"] = json!([{"step": "farewell", "publish": "Undone", "topic": "t", "with": "${run.reason}"}]);
        }
        file["output"] = author.data("${input.list}").into();
        let definition = Definition::parse("simulated.yaml", &format!("{file:#}"));
        Self {
            definition: Arc::new(definition.unwrap_or_else(|it| panic!("{it}"))),
            works: author.works,
        }
    }
}

impl Author {
    fn one_in(&mut self, odds: u32) -> bool {
        self.rng.u32(..odds) == 0
    }

    /// Now and then an expression that fails.
    fn data<'a>(&mut self, expression: &'a str) -> &'a str {
        if self.one_in(30) { "${input.nothing}" } else { expression }
    }

    fn list(
        &mut self,
        length: std::ops::Range<usize>,
        mut context: Context,
        together: bool,
    ) -> Value {
        let length = self.rng.usize(length);
        let step = |_| {
            let first = self.works.len();
            let step = self.step(context.clone());
            context.after.extend((first..self.works.len()).filter(|_| !together));
            step
        };
        (0..length).map(step).collect()
    }

    fn step(&mut self, mut context: Context) -> Value {
        self.steps += 1;
        let name = format!("s{}", self.steps);
        let when = self.one_in(5).then(|| self.rng.bool());
        context.skipped |= when == Some(false);
        let may_pivot = self.past_pivot || !context.in_parallel;
        let inner = Context { depth: context.depth + 1, ..context.clone() };
        let mut step = match self.rng.u32(..14) {
            0 | 1 if context.depth < 2 => {
                json!({"parallel": self.list(2..4, Context { in_parallel: true, ..inner }, true)})
            }
            2 | 3 if context.depth < 2 => json!({"steps": self.list(1..4, inner, false)}),
            4 => {
                json!({"wait": "Heard", "topic": "t", "timeout": if self.rng.bool() { "40s" } else { "never" }})
            }
            5 => json!({"sleep": "15s"}),
            6 => {
                self.expect(&context, name.clone(), false, false);
                let mut step =
                    json!({"publish": "Told", "topic": "t", "with": self.data("${input}")});
                if !may_pivot || self.rng.bool() {
                    step["compensation"] = "none".into();
                }
                step
            }
            7 | 8 if may_pivot => {
                self.expect(&context, name.clone(), false, false);
                self.past_pivot |= context.depth == 0 && when.is_none();
                json!({"participant": "p", "action": "Do", "pivot": true})
            }
            _ => self.command(&name, &context),
        };
        step["step"] = name.into();
        if let Some(when) = when {
            step["when"] = if when { "${input.yes}" } else { "${input.no}" }.into();
        }
        step
    }

    fn command(&mut self, name: &str, context: &Context) -> Value {
        let undoable = !self.one_in(5);
        let external = undoable && self.one_in(4);
        let participant = if self.rng.bool() { "p" } else { "q" };
        let mut step = json!({"participant": participant, "action": "Do", "compensation": "Undo"});
        if self.one_in(4) {
            let items = if self.one_in(6) { 0 } else { 3 };
            step["for_each"] = if items == 0 { "${input.empty}" } else { "${input.list}" }.into();
            step["concurrency"] = self.rng.u32(1..4).into();
            step["with"] = self.data("${item}").into();
            (0..items)
                .for_each(|it| self.expect(context, format!("{name}[{it}]"), undoable, external));
        } else {
            // Data that differs once the reply is there, and data that fails without it.
            let own_reply = [format!("${{has(steps.{name})}}"), format!("${{steps.{name}}}")];
            if let Some(with) = own_reply.get(self.rng.usize(..4)) {
                step["compensation"] = json!({"action": "Undo", "with": with});
            }
            step["with"] = self.data("${input}").into();
            self.expect(context, name.into(), undoable, external);
        }
        if !undoable {
            step["compensation"] = "none".into();
        }
        step
    }

    fn expect(&mut self, context: &Context, label: String, undoable: bool, external: bool) {
        if !context.skipped {
            self.works.push(Work { label, undoable, external, after: context.after.clone() });
        }
    }
}
