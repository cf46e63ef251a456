use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::definition::{Document, StepIndex};
use crate::message::Json;

/// Names a piece of a run's data. Each is stored once, with the input that brought it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Slot {
    Input,
    Reply(StepIndex),
    /// The list that a `for_each` goes through.
    List(StepIndex),
    ItemReply(StepIndex, u32),
    Output,
}

/// A run's input, replies and output.
#[derive(Debug, Clone, Default)]
pub(super) struct Data {
    pub(super) input: Option<Document>,
    pub(super) replies: Vec<Option<Document>>,
    loops: HashMap<StepIndex, Loop>,
    pub(super) output: Option<Json>,
    pub(super) reply_bytes: usize,
}

#[derive(Debug, Clone)]
struct Loop {
    list: Document,
    replies: Vec<Option<Json>>,
    missing: usize,
}

impl Data {
    pub(super) fn keep(&mut self, slot: Slot, json: Json) {
        if matches!(slot, Slot::Reply(_) | Slot::ItemReply(..)) {
            self.reply_bytes += json.as_str().len();
        }
        match slot {
            Slot::Input => self.input = Some(Document::new(json)),
            Slot::Output => self.output = Some(json),
            Slot::Reply(step) => self.set_reply(step, json),
            Slot::List(step) => {
                let list = Document::new(json);
                let missing = list.value().as_array().map_or(0, Vec::len);
                self.loops.insert(step, Loop { list, replies: vec![None; missing], missing });
                self.gather(step);
            }
            Slot::ItemReply(step, item) => {
                if let Some(open) = self.loops.get_mut(&step)
                    && let Some(reply @ None) = open.replies.get_mut(item as usize)
                {
                    *reply = Some(json);
                    open.missing -= 1;
                    self.gather(step);
                }
            }
        }
    }

    /// Once every item has answered, the step's reply is the list of theirs.
    fn gather(&mut self, step: StepIndex) {
        if let Some(done) = self.loops.get_mut(&step).filter(|open| open.missing == 0) {
            let replies =
                Json::encode(&std::mem::take(&mut done.replies)).expect("JSON always serialises");
            self.set_reply(step, replies);
        }
    }

    fn set_reply(&mut self, step: StepIndex, json: Json) {
        if self.replies.len() <= step {
            self.replies.resize(step + 1, None);
        }
        self.replies[step] = Some(Document::new(json));
    }

    /// Roughly the bytes that the lists of its loops hold, parsed and with a place for each reply.
    pub(super) fn loop_bytes(&self) -> usize {
        let item = size_of::<Value>() + size_of::<Option<Json>>();
        let bytes = |open: &Loop| {
            3 * open.list.json().as_str().len()
                + item * open.list.value().as_array().map_or(0, Vec::len)
        };
        self.loops.values().map(bytes).sum()
    }

    pub(super) fn items(&self, step: StepIndex) -> Option<&[Value]> {
        self.loops.get(&step)?.list.value().as_array().map(Vec::as_slice)
    }
}
