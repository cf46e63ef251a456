use crate::message::{Failure, Json, Outcome, Phase, Sequence};

/// What a participant remembers of one step of one run.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Entry {
    /// The last command that was answered.
    pub sequence: Sequence,
    pub answer: Option<Outcome>,
    /// The action's reply, for as long as its effect stands.
    pub effect: Option<Json>,
}

/// What the rules need to know of a command.
#[derive(Debug, Clone, Copy)]
pub struct Delivery {
    pub sequence: Sequence,
    pub phase: Phase,
    pub give_up: bool,
    /// Whether its handler has effects that a rollback does not undo.
    pub external: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ruling {
    /// A later command overtook it.
    Drop,
    /// Send this without running the handler.
    Reply(Outcome),
    /// Run the handler, then [`Entry::record`] what it said.
    Run,
}

impl Entry {
    /// Decides what to do with a command, and remembers any answer that needs no handler.
    pub fn rule(&mut self, command: Delivery) -> Ruling {
        if command.sequence <= self.sequence {
            let repeat = self.answer.clone().filter(|_| command.sequence == self.sequence);
            return repeat.map_or(Ruling::Drop, Ruling::Reply);
        }
        let answer = match (command.phase, &self.effect) {
            (Phase::Action, Some(reply)) => Outcome::Succeeded(reply.clone()),
            // An external attempt that ended in an error may have taken effect unrecorded.
            (Phase::Compensation, None) if !command.external => Outcome::Succeeded(Json::empty()),
            _ if command.give_up => Outcome::Rejected(Failure::new(
                "given_up",
                "the command was given up before it ran",
            )),
            _ => return Ruling::Run,
        };
        self.record(command, &answer);
        Ruling::Reply(answer)
    }

    /// An error leaves no trace, so the same command runs again.
    pub fn record(&mut self, command: Delivery, outcome: &Outcome) {
        match (outcome, command.phase) {
            (Outcome::Error(_), _) => return,
            (Outcome::Succeeded(reply), Phase::Action) => self.effect = Some(reply.clone()),
            (Outcome::Succeeded(_), Phase::Compensation) => self.effect = None,
            (Outcome::Rejected(_), _) => {}
        }
        (self.sequence, self.answer) = (command.sequence, Some(outcome.clone()));
    }
}
