//! Commands that share a transaction. Each has its own savepoint, and whatever goes wrong for
//! one is tried again in a transaction of its own, so company never changes an answer.

use std::sync::Arc;
use std::time::{Duration, Instant};

use sea_orm::DbErr;
use tracing::Instrument;

use super::answer::outcome;
use super::context::Published;
use super::dispatch::{Dispatcher, Job};
use super::handlers::command_span;
use super::service::Service;
use super::{Call, Tx};
use crate::inbox::Ruling;
use crate::inbox::command_table::Entries;
use crate::message::{Failure, Outcome};
use crate::sql;

/// After this long a batch commits what it has, and hands the rest to other workers.
const BUDGET: Duration = Duration::from_millis(50);
/// How long one handler may keep its company waiting.
const STALL: Duration = Duration::from_secs(1);
/// Below PostgreSQL's deadlock timeout, so that the batch gives way and not the service's own work.
const GIVE_WAY: &str = "SET LOCAL lock_timeout = '200ms'";

enum Verdict {
    /// With no outcome if the command is dropped.
    Answered(Option<Outcome>),
    TryAlone,
}

pub(super) async fn answer(dispatcher: &Dispatcher, jobs: Vec<Job>) {
    let service = &dispatcher.service;
    let verdicts = match jobs.len() {
        1 => sql::persist("answer a command", || transact(service, &jobs)).await.unwrap_or_else(
            |error| {
                let message = match error {
                    DbErr::Custom(message) => message,
                    other => other.to_string(),
                };
                vec![Verdict::Answered(Some(Outcome::Error(Failure::new("error", message))))]
            },
        ),
        _ => transact(service, &jobs)
            .await
            .unwrap_or_else(|_| jobs.iter().map(|_| Verdict::TryAlone).collect()),
    };
    let (mut verdicts, mut answered) = (verdicts.into_iter(), Vec::new());
    for mut job in jobs {
        match verdicts.next() {
            Some(Verdict::Answered(outcome)) => answered.push((job, outcome)),
            verdict => {
                job.alone = verdict.is_some();
                dispatcher.enqueue(job);
            }
        }
    }
    dispatcher.reply(answered);
}

/// One verdict for each of the leading jobs that there was time for.
async fn transact(service: &Service, jobs: &[Job]) -> Result<Vec<Verdict>, DbErr> {
    let (participant, in_company) = (&service.participant, jobs.len() > 1);
    let transaction = Arc::new(sql::begin(&service.db).await?);
    let (patience, give_way) =
        if in_company { (STALL, GIVE_WAY) } else { (participant.handler_timeout, "") };
    sql::limit(&transaction, patience, give_way).await?;
    let mut entries = Entries::lock(&*transaction, jobs.iter().map(|job| &*job.command)).await?;
    let (mut verdicts, published, began) = (Vec::new(), Published::default(), Instant::now());
    for job in jobs {
        let (command, entry) = (&job.command, entries.of(&job.command));
        verdicts.push(match entry.rule(job.delivery(false)) {
            Ruling::Drop => Verdict::Answered(None),
            Ruling::Reply(outcome) => Verdict::Answered(Some(outcome)),
            Ruling::Run => {
                sql::command(&*transaction, "SAVEPOINT sagamill_command").await?;
                let call =
                    Some(Call { command: command.clone(), action_reply: entry.effect.clone() });
                let tx = Tx {
                    transaction: transaction.clone(),
                    call,
                    trace: command.trace,
                    published: published.clone(),
                };
                let (handler, span) = (&participant.commands[&command.name], command_span(command));
                // One that runs out of time may have a statement under way, so the transaction goes too.
                let answer = handler.run(tx, &command.data, patience).instrument(span).await;
                let outcome = outcome(answer.map_err(|late| DbErr::Custom(late.to_string()))?);
                if !matches!(outcome, Outcome::Succeeded(_)) {
                    sql::command(&*transaction, "ROLLBACK TO SAVEPOINT sagamill_command").await?;
                }
                entry.record(job.delivery(false), &outcome);
                match outcome {
                    Outcome::Error(_) if in_company => Verdict::TryAlone,
                    outcome => Verdict::Answered(Some(outcome)),
                }
            }
        });
        if began.elapsed() > BUDGET {
            break;
        }
    }
    entries.save(&*transaction).await?;
    sql::commit_shared(transaction).await?;
    service.announce(&published);
    Ok(verdicts)
}
