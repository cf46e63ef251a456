use std::fmt;

use serde::Serialize;
use strum::IntoEnumIterator;
use uuid::Uuid;

use super::Sample;

/// Something that a participant must do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::EnumIter, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Rule {
    Action,
    ReplyKey,
    ReplyHeaders,
    DuplicateAction,
    GiveUpAfterAction,
    Compensation,
    DuplicateCompensation,
    EarlyCompensation,
    LateAction,
    GiveUpBeforeAction,
    ActionAfterGiveUp,
    StaleSequence,
}

impl Rule {
    fn expectation(self) -> &'static str {
        match self {
            Self::Action => "the sample action succeeds",
            Self::ReplyKey => "a reply has its command's record key",
            Self::ReplyHeaders => "a reply names its run, its command and its outcome",
            Self::DuplicateAction => "a repeated action gets the same reply",
            Self::GiveUpAfterAction => "giving up an action that ran gets its reply",
            Self::Compensation => "the compensation succeeds",
            Self::DuplicateCompensation => "a repeated compensation gets the same reply",
            Self::EarlyCompensation => "a compensation before its action succeeds",
            Self::LateAction => "an action after its compensation is dropped",
            Self::GiveUpBeforeAction => "giving up an action that never ran rejects it",
            Self::ActionAfterGiveUp => "an action that was given up stays rejected",
            Self::StaleSequence => "a command with a lower sequence is dropped",
        }
    }

    fn fix(self) -> &'static str {
        match self {
            Self::Action => {
                "Check that the participant runs, that it accepts the sample data and, on Kafka, \
                 that it replies to the topic in ce_sagareplyto."
            }
            Self::ReplyKey => "Copy the command's record key to the reply.",
            Self::ReplyHeaders => {
                "Copy ce_sagarun, put the command's ce_id in ce_causationid, set ce_sagaoutcome \
                 to succeeded, rejected or error, and send JSON or nothing as the value."
            }
            Self::DuplicateAction | Self::DuplicateCompensation => {
                "Store ce_sequence and the reply by run and step, in the transaction of the \
                 change. For an equal sequence, send the stored reply and do not run the handler."
            }
            Self::GiveUpAfterAction => {
                "Compare ce_sequence with the stored one before looking at ce_sagagiveup."
            }
            Self::Compensation => "Handle the compensation with the data that the saga sends it.",
            Self::EarlyCompensation => {
                "If the step's action has not taken effect, reply succeeded without running the \
                 handler."
            }
            Self::LateAction => {
                "Store a compensation's sequence even when there was nothing to undo, and drop \
                 any lower one: no reply on Kafka, 409 over HTTP."
            }
            Self::GiveUpBeforeAction => {
                "With ce_sagagiveup: true, reply rejected wherever the handler would have run."
            }
            Self::ActionAfterGiveUp => "Store a give-up's rejection like any other answer.",
            Self::StaleSequence => {
                "Drop a command whose ce_sequence is below the one stored for its run and step: \
                 no reply on Kafka, 409 over HTTP."
            }
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(tag = "result", rename_all = "snake_case")]
pub enum Verdict {
    Passed,
    Failed { saw: String, fix: &'static str },
    Skipped { why: &'static str },
}

#[derive(Debug, Clone, Serialize)]
pub struct Finding {
    pub rule: Rule,
    pub expectation: &'static str,
    #[serde(flatten)]
    pub verdict: Verdict,
}

/// What a probe found. Displays as a table.
#[derive(Debug, Clone, Serialize)]
pub struct Report {
    pub participant: String,
    pub action: String,
    pub compensation: Option<String>,
    /// One for each rule.
    pub findings: Vec<Finding>,
    /// The `ce_sagarun` of each action that may have taken effect and was not undone.
    pub not_undone: Vec<Uuid>,
    pub interrupted: bool,
}

impl Report {
    pub(super) fn new(sample: &Sample) -> Self {
        let untried = |rule: Rule| Finding {
            rule,
            expectation: rule.expectation(),
            verdict: Verdict::Skipped { why: "not reached" },
        };
        Self {
            participant: sample.participant.clone(),
            action: sample.action.clone(),
            compensation: sample.compensation.clone(),
            findings: Rule::iter().map(untried).collect(),
            not_undone: Vec::new(),
            interrupted: false,
        }
    }

    pub fn failed(&self) -> Vec<Rule> {
        let failed = |finding: &&Finding| matches!(finding.verdict, Verdict::Failed { .. });
        self.findings.iter().filter(failed).map(|finding| finding.rule).collect()
    }

    pub fn passed(&self) -> bool {
        !self.interrupted && self.failed().is_empty()
    }

    /// The error is what was seen instead. Returns whether the rule held.
    pub(super) fn judge(&mut self, rule: Rule, held: Result<(), String>) -> bool {
        let passed = held.is_ok();
        self.findings[rule as usize].verdict = match held {
            Ok(()) => Verdict::Passed,
            Err(saw) => Verdict::Failed { saw, fix: rule.fix() },
        };
        passed
    }

    pub(super) fn skip(&mut self, rules: &[Rule], why: &'static str) {
        for rule in rules {
            self.findings[*rule as usize].verdict = Verdict::Skipped { why };
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Finding { rule, expectation, verdict } in &self.findings {
            let rule: &str = rule.into();
            match verdict {
                Verdict::Passed => writeln!(f, "passed   {rule:24}{expectation}")?,
                Verdict::Skipped { why } => writeln!(f, "skipped  {rule:24}{why}")?,
                Verdict::Failed { saw, fix } => {
                    // A participant's text must not steer the terminal.
                    let saw = saw.replace(char::is_control, " ");
                    writeln!(f, "FAILED   {rule:24}{expectation}")?;
                    writeln!(f, "         saw: {saw}\n         fix: {fix}")?;
                }
            }
        }
        for run in &self.not_undone {
            writeln!(f, "\nNot undone: {} may have taken effect in run {run}.", self.action)?;
        }
        match self.failed().len() {
            0 if self.interrupted => write!(f, "\nInterrupted."),
            0 => write!(f, "\n{} passed.", self.participant),
            _ if self.failed().contains(&Rule::Action) => {
                write!(f, "\nNothing more can be tried until the sample action succeeds.")
            }
            count => write!(
                f,
                "\n{} broke {count} of the rules. Check its data: it may have applied a command twice.",
                self.participant
            ),
        }
    }
}
