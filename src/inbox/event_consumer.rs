use std::sync::Arc;
use std::time::{Duration, Instant};

use sea_orm::{DatabaseConnection, DatabaseTransaction, DbErr};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::{event_table, gaps};
use crate::backoff::Backoff;
use crate::kafka::{Kafka, Receipt, Subscription};
use crate::message::{Event, Record, header};
use crate::parked::{self, Kind};
use crate::sql;

const BATCH: usize = 256;
/// Tries at an event whose handler fails, before it is parked.
const ATTEMPTS: u32 = 5;
/// How long a stream's opening gap may stay open. The consumer probably joined after it.
const OPENING_PATIENCE: Duration = Duration::from_secs(30);
const TIDY_EVERY: Duration = Duration::from_secs(1);

/// What a consumer does with the events that its inbox lets through.
pub(crate) trait EventSink: Sync {
    /// What to act on once the transaction has committed.
    type Applied: Send;

    /// Called first in each transaction.
    fn prepare(&self, tx: &DatabaseTransaction) -> impl Future<Output = Result<(), DbErr>> + Send;

    fn wants(&self, topic: &str, name: &str) -> bool;

    fn apply(
        &self,
        tx: &Arc<DatabaseTransaction>,
        events: Vec<Event>,
    ) -> impl Future<Output = anyhow::Result<Self::Applied>> + Send;

    fn committed(&self, applied: Self::Applied);
}

/// Applies events once each and in their streams' order.
pub(crate) struct EventConsumer<S> {
    pub(crate) db: DatabaseConnection,
    /// Whose cursors these are.
    pub(crate) name: String,
    pub(crate) sink: S,
}

#[derive(Clone, Copy)]
enum Work<'a> {
    Arrived(&'a [Record]),
    /// Streams whose held events can go.
    Stalled(&'a [String]),
    Replay(Uuid, &'a Record),
}

impl<S: EventSink> EventConsumer<S> {
    /// Consumes until `stop`, and then finishes the work in hand.
    pub(crate) async fn run(
        &self,
        kafka: &Kafka,
        subscription: Subscription,
        stop: &CancellationToken,
    ) {
        let (sender, arrivals) = mpsc::unbounded_channel();
        // The receipts bound this queue.
        let read = subscription
            .run(kafka, stop, move |record, receipt| drop(sender.send((record, receipt))));
        tokio::select! {
            () = read => {}
            () = self.apply_arrivals(arrivals) => {}
        }
    }

    async fn apply_arrivals(&self, mut arrivals: mpsc::UnboundedReceiver<(Record, Receipt)>) {
        let (mut batch, mut tidied) = (Vec::new(), Instant::now());
        let mut reading_since = Instant::now();
        loop {
            if tokio::time::timeout(TIDY_EVERY, arrivals.recv_many(&mut batch, BATCH)).await
                == Ok(0)
            {
                return;
            }
            let (records, receipts): (Vec<Record>, Vec<Receipt>) = batch.drain(..).unzip();
            let began = Instant::now();
            self.receive(&records).await;
            receipts.into_iter().for_each(Receipt::finish);
            if began.elapsed() > OPENING_PATIENCE / 2 {
                reading_since = Instant::now();
            }
            if tidied.elapsed() >= TIDY_EVERY {
                // Time in which nothing could be read says nothing about a gap.
                if let Err(error) = self.tidy(reading_since.elapsed() > OPENING_PATIENCE).await {
                    tracing::debug!(%error, "held events must wait for the next round");
                }
                tidied = Instant::now();
            }
        }
    }

    /// Ends once every record is applied, held, dropped as a repeat, or parked.
    pub(crate) async fn receive(&self, records: &[Record]) {
        if records.len() > 1 && self.transact(Work::Arrived(records), false).await.is_ok() {
            return;
        }
        for record in records.chunks(1) {
            self.see_through(Work::Arrived(record)).await;
        }
    }

    /// One try at a record whose sender can be told of a failure.
    #[cfg(feature = "server")]
    pub(crate) async fn try_receive(&self, record: Record) -> anyhow::Result<()> {
        self.transact(Work::Arrived(&[record]), false).await
    }

    /// Looks after held and parked events for a consumer that reads no topic.
    #[cfg(feature = "server")]
    pub(crate) async fn keep_tidy(&self) {
        let (_silent, arrivals) = mpsc::unbounded_channel();
        self.apply_arrivals(arrivals).await;
    }

    async fn tidy(&self, may_skip: bool) -> Result<(), DbErr> {
        let patience = if may_skip { OPENING_PATIENCE.as_millis() as i64 } else { i64::MAX };
        loop {
            let movable = gaps::movable(&self.db, &self.name, patience).await?;
            if movable.is_empty() {
                break;
            }
            for gap in movable.iter().filter(|gap| gap.is_open()) {
                gaps::skip(&self.db, &self.name, &gap.source, gap.first_missing).await?;
            }
            let sources: Vec<String> = movable.into_iter().map(|gap| gap.source).collect();
            self.see_through(Work::Stalled(&sources)).await;
        }
        while let Some((id, record)) =
            parked::next_replay(&self.db, &self.name, Kind::Event).await?
        {
            self.see_through(Work::Replay(id, &record)).await;
        }
        Ok(())
    }

    /// Tries a few times, and then parks the events that still fail. An outage is not a try.
    async fn see_through(&self, work: Work<'_>) {
        let (mut backoff, mut attempt) = (Backoff::up_to(Duration::from_secs(2)), 1);
        while let Err(error) = self.transact(work, attempt >= ATTEMPTS).await {
            attempt += u32::from(!sql::is_outage(&error));
            backoff.after("apply an event", format!("{error:#}")).await;
        }
    }

    async fn transact(&self, work: Work<'_>, park_failures: bool) -> anyhow::Result<()> {
        let tx = Arc::new(sql::begin(&self.db).await?);
        self.sink.prepare(&tx).await?;
        let due = match work {
            Work::Arrived(records) => event_table::admit(&*tx, &self.name, records, &[]).await?,
            Work::Stalled(sources) => event_table::admit(&*tx, &self.name, &[], sources).await?,
            Work::Replay(id, record) => {
                Vec::from_iter(parked::finish_replay(&*tx, id).await?.then(|| record.clone()))
            }
        };
        let (mut events, mut applied) = (Vec::new(), Vec::new());
        for record in &due {
            if record
                .headers
                .get(header::TYPE)
                .is_some_and(|name| !self.sink.wants(&record.topic, name))
            {
                continue;
            }
            let failure = match Event::read(record) {
                Ok(event) if park_failures => {
                    self.apply_alone(&tx, event).await?.map(|done| applied.push(done)).err()
                }
                Ok(event) => {
                    events.push(event);
                    None
                }
                Err(cause) => Some(cause.into()),
            };
            if let Some(cause) = failure {
                parked::park(&*tx, &self.name, Kind::Event, record, format!("{cause:#}")).await?;
            }
        }
        if !events.is_empty() {
            applied.push(self.sink.apply(&tx, events).await?);
        }
        sql::commit_shared(tx).await?;
        applied.into_iter().for_each(|done| self.sink.committed(done));
        Ok(())
    }

    /// The inner error is the event's, and its writes are undone.
    async fn apply_alone(
        &self,
        tx: &Arc<DatabaseTransaction>,
        event: Event,
    ) -> anyhow::Result<anyhow::Result<S::Applied>> {
        sql::command(&**tx, "SAVEPOINT sagamill_event").await?;
        let applied = async {
            let applied = self.sink.apply(tx, vec![event]).await?;
            sql::check_deferred(tx).await?;
            Ok(applied)
        };
        match applied.await {
            Ok(applied) => Ok(Ok(applied)),
            Err(error) if sql::is_outage(&error) => Err(error),
            Err(error) => {
                let undo = || sql::command(&**tx, "ROLLBACK TO SAVEPOINT sagamill_event");
                // The first try may only hear the error of a statement that a late handler left.
                if undo().await.is_err() {
                    undo().await?;
                }
                Ok(Err(error))
            }
        }
    }
}
