use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::join_all;

use tokio::sync::{Semaphore, mpsc, oneshot, watch};
use tokio_util::sync::CancellationToken;

use super::service::Service;
use super::{batch, external};
use crate::backoff::Backoff;
use crate::inbox::Delivery;
use crate::inbox::settled::{self, Settled};
use crate::kafka::{Kafka, Receipt, SendError, Subscription};
use crate::message::{Command, Failure, Outcome, Record, command_topic};
use crate::parked::{self, Kind};

const EXTERNAL_CALLS: usize = 64;
const REPLY_ATTEMPTS: u32 = 10;
const WARY: Duration = Duration::from_secs(30);

/// A command that waits for its answer.
pub(super) struct Job {
    pub(super) command: Arc<Command>,
    /// Set once it failed in company: it then gets a transaction of its own.
    pub(super) alone: bool,
    origin: Origin,
}

enum Origin {
    Kafka(Receipt),
    Replay(oneshot::Sender<()>),
}

impl Origin {
    fn finish(self) {
        match self {
            Self::Kafka(receipt) => receipt.finish(),
            Self::Replay(done) => drop(done.send(())),
        }
    }
}

impl Job {
    pub(super) fn delivery(&self, external: bool) -> Delivery {
        let Command { sequence, phase, give_up, .. } = *self.command;
        Delivery { sequence, phase, give_up, external }
    }
}

/// Moves commands from Kafka to their handlers, and answers back.
#[derive(Clone)]
pub(super) struct Dispatcher {
    pub(super) service: Arc<Service>,
    /// The receipts bound it.
    queue: mpsc::UnboundedSender<Job>,
    external_calls: Arc<Semaphore>,
    lines: external::Lines,
    /// The latest word on which runs are settled.
    settled: watch::Sender<Option<Settled>>,
    /// Cancelled when the work in hand has had its time to finish.
    abort: CancellationToken,
}

pub(super) async fn serve(service: &Arc<Service>, stop: &CancellationToken) {
    let participant = &service.participant;
    if participant.commands.is_empty() && participant.external.is_empty() {
        return;
    }
    let (queue, waiting) = mpsc::unbounded_channel();
    let external_calls = Arc::new(Semaphore::new(EXTERNAL_CALLS));
    let dispatcher = Dispatcher {
        service: service.clone(),
        queue,
        external_calls,
        lines: external::Lines::default(),
        settled: watch::Sender::default(),
        abort: CancellationToken::new(),
    };
    let _abort = dispatcher.abort.clone().drop_guard();
    let subscription = Subscription {
        instance: participant.instance.clone(),
        ..Subscription::new(&participant.name, vec![command_topic(&participant.name)])
    };
    let replay = |record| {
        let (done, replayed) = oneshot::channel();
        dispatcher.accept(record, Origin::Replay(done));
        async { replayed.await.unwrap_or(()) }
    };
    tokio::select! {
        () = subscription.run(&service.kafka, stop, |record, receipt| dispatcher.accept(record, Origin::Kafka(receipt))) => {}
        () = dispatcher.work_off(waiting) => {}
        () = settled::keep_pruning(&service.db, dispatcher.settled.subscribe()) => {}
        () = parked::serve_replays(&service.db, &participant.name, Kind::Command, replay) => {}
    }
}

impl Dispatcher {
    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.abort.clone().run_until_cancelled_owned(task));
    }

    fn accept(&self, record: Record, origin: Origin) {
        let (this, participant) = (self.clone(), &self.service.participant);
        let job = match Command::read(record) {
            Ok(command) => Job { command: Arc::new(command), alone: false, origin },
            Err(unreadable) => {
                return self.spawn(async move {
                    let (service, (record, cause)) = (&this.service, &*unreadable);
                    let (name, cause) = (&service.participant.name, cause.to_string());
                    parked::insist_on_parking(&service.db, name, Kind::Command, record, &cause)
                        .await;
                    origin.finish();
                });
            }
        };
        if let Some(word) = Settled::read(&job.command) {
            self.settled.send_if_modified(|last| last.replace(word.clone()) != Some(word));
        }
        if participant.commands.contains_key(&job.command.name) {
            self.enqueue(job);
        } else if participant.external.contains_key(&job.command.name) {
            let mut turn = self.lines.join(&job);
            self.spawn(async move {
                turn.wait().await;
                let _call = this.external_calls.acquire().await;
                let outcome = external::answer(&this.service, &job).await;
                this.reply(vec![(job, outcome)]);
            });
        } else {
            // An error, not a rejection: a newer release of the service may be rolling out.
            let message = format!("{} has no handler for {}", participant.name, job.command.name);
            self.reply(vec![(job, Some(Outcome::Error(Failure::new("unknown_command", message))))]);
        }
    }

    pub(super) fn enqueue(&self, job: Job) {
        drop(self.queue.send(job));
    }

    /// Gives each free worker whatever has queued up, so that batches grow only under load.
    async fn work_off(&self, mut waiting: mpsc::UnboundedReceiver<Job>) {
        let participant = &self.service.participant;
        let (workers, mut jobs) =
            (Arc::new(Semaphore::new(participant.workers)), Vec::<Job>::new());
        let (one_batch, mut wary_until) = (Arc::new(Semaphore::new(1)), Instant::now());
        while let Ok(worker) = workers.clone().acquire_owned().await {
            if jobs.is_empty() {
                waiting.recv_many(&mut jobs, participant.batch).await;
            }
            while jobs.len() < participant.batch
                && let Ok(job) = waiting.try_recv()
            {
                jobs.push(job);
            }
            let mut company = jobs.iter().take_while(|job| !job.alone).count();
            // Two batches that lock the same rows in different orders stall each other. So for a
            // while after a batch had trouble there is one at a time, and other workers go singly.
            if jobs[0].alone {
                wary_until = Instant::now() + WARY;
            }
            let only_batch =
                (company > 1).then(|| one_batch.clone().try_acquire_owned().ok()).flatten();
            if only_batch.is_none() && Instant::now() < wary_until {
                company = 1;
            }
            let (this, batch) = (self.clone(), jobs.drain(..company.max(1)).collect());
            self.spawn(async move {
                batch::answer(&this, batch).await;
                drop((worker, only_batch));
            });
        }
    }

    /// Sends the answers, and only then lets the offsets move.
    pub(super) fn reply(&self, answered: Vec<(Job, Option<Outcome>)>) {
        let kafka = self.service.kafka.clone();
        let send = |(job, outcome): (Job, Option<Outcome>)| {
            let Command { name, run, .. } = &*job.command;
            if let Some(Outcome::Error(failure)) = &outcome {
                tracing::warn!(command = ?name, ?run, error = ?failure.message, "a command ended in an error");
            }
            let reply = outcome.map(|outcome| job.command.reply(&outcome));
            (reply.map(|reply| (kafka.send_reply(&reply), reply)), job.origin)
        };
        let sends: Vec<_> = answered.into_iter().map(send).collect();
        let see_off = move |(send, origin): (Option<(_, Record)>, Origin)| {
            let kafka = kafka.clone();
            async move {
                if let Some((first, reply)) = send
                    && let Err::<(), SendError>(_) = first.await
                {
                    send_again(&kafka, &reply).await;
                }
                origin.finish();
            }
        };
        self.spawn(join_all(sends.into_iter().map(see_off)).map(drop));
    }
}

/// An outage makes a send wait, not fail. So this gives up in the end: the reply's topic may be
/// gone for good, and the inbox answers again if the command is sent again.
async fn send_again(kafka: &Kafka, reply: &Record) {
    let mut backoff = Backoff::up_to(Duration::from_secs(2));
    for _ in 0..REPLY_ATTEMPTS {
        match kafka.send_reply(reply).await {
            Ok(()) => return,
            Err(error) => backoff.after("send a reply", error).await,
        }
    }
}
