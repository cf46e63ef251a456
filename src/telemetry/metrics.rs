//! What this node has committed since it started, for Prometheus.

use std::time::Duration;

use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use super::Latencies;
use crate::machine::{Attempt, Decision, Effect, Place, Run};

const SECONDS: [f64; 17] = [
    0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0,
    600.0, 3600.0,
];

/// Values are names from saga files and never from a run's data, so there are few of them.
type Labels = Vec<(&'static str, String)>;

pub(crate) struct Metrics {
    pub(crate) registry: Registry,
    started: Family<Labels, Counter>,
    ended: Family<Labels, Counter>,
    run_seconds: Family<Labels, Histogram>,
    step_seconds: Family<Labels, Histogram>,
    retries: Family<Labels, Counter>,
    timeouts: Family<Labels, Counter>,
    commit_jobs: Histogram,
    commit_seconds: Histogram,
    pub(super) dropped_spans: Counter,
    latencies: Mutex<Latencies>,
}

fn step_labels(run: &Run, at: Place) -> Labels {
    vec![
        ("saga", run.definition.name.clone()),
        ("step", run.definition.steps[at.step].name.clone()),
        ("phase", at.phase.to_string()),
    ]
}

impl Metrics {
    pub(super) fn new() -> Self {
        let mut registry = Registry::with_prefix("sagamill");
        macro_rules! register {
            ($name:literal, $help:literal, $metric:expr) => {{
                let metric = $metric;
                registry.register($name, $help, metric.clone());
                metric
            }};
        }
        let counters = Family::<Labels, Counter>::default;
        let durations =
            || Family::<Labels, Histogram>::new_with_constructor(|| Histogram::new(SECONDS));
        Self {
            started: register!("runs_started", "Runs accepted", counters()),
            ended: register!("runs_ended", "Runs that became final", counters()),
            run_seconds: register!(
                "run_duration_seconds",
                "From a run's acceptance to its end",
                durations()
            ),
            step_seconds: register!(
                "step_duration_seconds",
                "From one send of a command to its reply",
                durations()
            ),
            retries: register!("retries", "Commands sent again", counters()),
            timeouts: register!("timeouts", "Sends that got no reply in time", counters()),
            commit_jobs: register!(
                "commit_batch_size",
                "Writes in one commit",
                Histogram::new(exponential_buckets(1.0, 2.0, 11))
            ),
            commit_seconds: register!(
                "commit_duration_seconds",
                "The time that one commit took",
                Histogram::new(SECONDS)
            ),
            dropped_spans: register!(
                "spans_dropped",
                "Spans that did not reach the collector",
                Counter::<u64>::default()
            ),
            latencies: Mutex::default(),
            registry,
        }
    }

    pub(crate) fn commit(&self, jobs: usize, took: Duration) {
        self.commit_jobs.observe(jobs as f64);
        self.commit_seconds.observe(took.as_secs_f64());
    }

    pub(crate) fn started(&self, run: &Run) {
        self.started.get_or_create(&vec![("saga", run.definition.name.clone())]).inc();
    }

    pub(super) fn decided(&self, run: &Run, decision: &Decision) {
        for Attempt { at, sent_at, ended_at, outcome, .. } in &decision.attempts {
            match *outcome {
                "succeeded" | "rejected" | "error" => {
                    let seconds = ended_at.since(*sent_at).as_secs_f64();
                    self.step_seconds.get_or_create(&step_labels(run, *at)).observe(seconds);
                }
                "timeout" => drop(self.timeouts.get_or_create(&step_labels(run, *at)).inc()),
                _ => {}
            }
        }
        for effect in &decision.effects {
            if let Effect::Send(command) = effect
                && command.attempt > 1
            {
                self.retries.get_or_create(&step_labels(run, command.at)).inc();
            }
        }
    }

    pub(super) fn ended(&self, run: &Run) {
        let labels =
            vec![("saga", run.definition.name.clone()), ("status", run.state.status.to_string())];
        let took = run.ended_at.unwrap_or_default().since(run.started_at);
        self.ended.get_or_create(&labels).inc();
        self.run_seconds.get_or_create(&labels).observe(took.as_secs_f64());
        self.latencies.lock().add(took);
    }

    /// Of the runs that ended since the last call.
    pub(crate) fn take_latencies(&self) -> Latencies {
        std::mem::take(&mut self.latencies.lock())
    }
}
