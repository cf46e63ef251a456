//! Answers commands as the saga files' `stand_in` sections say, for participants that are not
//! written yet. A stand-in has no effects, so it needs no inbox.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;

use crate::definition::{Definition, Document, EvalError, Scope, StandIn, StepKind};
use crate::kafka::{Kafka, Receipt, Subscription};
use crate::message::{Command, Failure, Json, Outcome, Phase, command_topic, header};

/// The saga files as they are now.
pub type Sagas = watch::Receiver<Vec<Arc<Definition>>>;

/// The participants that `names` mean. `all` is every one that the sagas have.
pub(crate) fn participants(sagas: &[Arc<Definition>], names: &[String]) -> BTreeSet<String> {
    let named = sagas.iter().flat_map(|saga| &saga.steps).filter_map(|step| match &step.kind {
        StepKind::Command(command) => Some(command.participant.clone()),
        _ => None,
    });
    named.filter(|name| names.iter().any(|wanted| wanted == "all" || wanted == name)).collect()
}

/// Stands in for the participants until `stop`, including those that the sagas gain later.
pub async fn run(kafka: &Kafka, mut sagas: Sagas, names: &[String], stop: &CancellationToken) {
    let (mut serving, mut running) = (BTreeSet::new(), FuturesUnordered::new());
    while !stop.is_cancelled() {
        let wanted = participants(&sagas.borrow_and_update(), names);
        for name in wanted.into_iter().filter(|name| serving.insert(name.clone())) {
            running.push(serve(kafka, sagas.clone(), name, stop));
        }
        tokio::select! {
            Ok(()) = sagas.changed() => {}
            Some(()) = running.next() => {}
            () = stop.cancelled() => {}
        }
    }
    running.count().await;
}

async fn serve(kafka: &Kafka, sagas: Sagas, participant: String, stop: &CancellationToken) {
    // The participant's own group, so that the real one does not get these commands again.
    let subscription = Subscription::new(&participant, vec![command_topic(&participant)]);
    let (replying, mut replies) = mpsc::unbounded_channel();
    let handle = |record, receipt: Receipt| match Command::read(record) {
        Ok(command) => {
            let reply = command.reply(&answer_command(&sagas.borrow(), &command));
            let _ = replying.send((kafka.send_reply(&reply), receipt));
        }
        Err(unreadable) => {
            tracing::warn!(participant, cause = %unreadable.1, "a stand-in passed over a record");
            receipt.finish();
        }
    };
    let finish = async {
        while let Some((sent, receipt)) = replies.recv().await {
            if let Err(error) = sent.await {
                tracing::warn!(participant, %error, "Kafka did not take a reply");
            }
            receipt.finish();
        }
    };
    tokio::select! {
        () = subscription.run(kafka, stop, handle) => {}
        () = finish => {}
    }
}

fn answer_command(sagas: &[Arc<Definition>], command: &Command) -> Outcome {
    let saga = sagas
        .iter()
        .find(|saga| Some(saga.name.as_str()) == command.record.headers.get(header::SAGA));
    let name = command.step.split('[').next().unwrap_or_default();
    match saga.and_then(|saga| Some(&saga.steps[saga.step_named(name)?].kind)) {
        _ if command.phase == Phase::Compensation => Outcome::Succeeded(Json::empty()),
        _ if command.give_up => {
            Outcome::Rejected(Failure::new("given_up", "the command was given up"))
        }
        Some(StepKind::Command(step)) => answer(&step.stand_in, command.data.clone()),
        _ => Outcome::Succeeded(Json::empty()),
    }
}

/// What a stand-in says to an action with this data.
pub(crate) fn answer(stand_in: &StandIn, data: Json) -> Outcome {
    let data = Document::new(data);
    let scope = Scope { data: Some(&data), ..Scope::default() };
    let evaluate = || -> Result<Outcome, EvalError> {
        if let Some(condition) = &stand_in.reject_when
            && condition.render_bool(&scope)?
        {
            return Ok(Outcome::Rejected(Failure::new(
                "stand_in",
                "the stand-in's reject_when is true",
            )));
        }
        let reply = stand_in.reply.as_ref().map(|reply| reply.render(&scope)).transpose()?;
        Ok(Outcome::Succeeded(reply.unwrap_or_else(Json::empty)))
    };
    evaluate().unwrap_or_else(|error| Outcome::Error(Failure::new("stand_in", error.to_string())))
}
