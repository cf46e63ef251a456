use std::time::Duration;

use sagamill::kafka::{Kafka, Receipt, Subscription};
use sagamill::message::{Command, Failure, Outcome, Record, command_topic};
use sagamill::participant::CancellationToken;
use tokio::sync::mpsc;

use super::Store;

const NAME: &str = "auction";

/// Answers commands in the order they came, until `stop`.
pub async fn serve(kafka: Kafka, store: Store, stop: CancellationToken) -> anyhow::Result<()> {
    // The receipts bound this queue.
    let (queue, mut waiting) = mpsc::unbounded_channel();
    let subscription = Subscription::new(NAME, vec![command_topic(NAME)]);
    let read =
        subscription.run(&kafka, &stop, |record, receipt| drop(queue.send((record, receipt))));
    let work = async {
        while let Some((record, receipt)) = waiting.recv().await {
            answer(&kafka, &store, record, receipt).await;
        }
    };
    tokio::select! {
        () = read => Ok(()),
        () = work => Ok(()),
    }
}

/// Writes to Redis, then replies, and only then lets the offset move.
async fn answer(kafka: &Kafka, store: &Store, record: Record, receipt: Receipt) {
    let command = match Command::read(record) {
        Ok(command) => command,
        Err(unreadable) => {
            let (record, cause) = *unreadable;
            tracing::warn!(%cause, "parking a record");
            while store.park(&record, &cause.to_string()).await.is_err() {
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
            return receipt.finish();
        }
    };
    let outcome = store.apply(&command).await.unwrap_or_else(|error| {
        tracing::warn!(run = ?command.run, ?error, "a command ended in an error");
        Some(Outcome::Error(Failure::new("error", format!("{error:#}"))))
    });
    let Some(outcome) = outcome else { return receipt.finish() };
    let sent = kafka.send_reply(&command.reply(&outcome));
    tokio::spawn(async move {
        if let Err(error) = sent.await {
            // The inbox has the answer, and gives it when the command is sent again.
            tracing::warn!(%error, "Kafka did not take a reply");
        }
        receipt.finish();
    });
}
