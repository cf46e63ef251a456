use super::metrics::Metrics;
use super::otlp::Exporter;
use super::{TraceSettings, spans};
use crate::machine::{Decision, NewCommand, Status};
use crate::message::TraceParent;
use crate::store::LiveRun;

/// Turns commits into metrics and spans. It never waits.
pub(crate) struct Observer {
    pub(crate) metrics: Metrics,
    exporter: Option<Exporter>,
}

impl Observer {
    pub(crate) fn new(settings: &TraceSettings, node: &str) -> anyhow::Result<Self> {
        let metrics = Metrics::new();
        Ok(Self {
            exporter: Exporter::start(settings, node, metrics.dropped_spans.clone())?,
            metrics,
        })
    }

    fn exporter_for(&self, live: &LiveRun) -> Option<&Exporter> {
        self.exporter.as_ref().filter(|_| spans::is_sampled(live))
    }

    /// What a command's send, or else an event, carries. If no span of the run is exported, that
    /// is the caller's context unchanged, so that the participants' spans have a parent that exists.
    pub(crate) fn trace_parent(&self, live: &LiveRun, command: Option<&NewCommand>) -> TraceParent {
        match (self.exporter_for(live), command) {
            (None, _) => live.trace.unwrap_or_else(|| spans::run_context(live)),
            (Some(_), None) => spans::run_context(live),
            (Some(_), Some(command)) => spans::attempt_context(live, command.task, command.attempt),
        }
    }

    /// Call it once the decision is committed.
    pub(crate) fn changed(&self, live: &LiveRun, before: Status, decision: &Decision) {
        let has_ended = live.run.state.status.is_final() && !before.is_final();
        self.metrics.decided(&live.run, decision);
        if has_ended {
            self.metrics.ended(&live.run);
        }
        if let Some(exporter) = self.exporter_for(live) {
            let attempts = decision.attempts.iter().map(|attempt| spans::of_attempt(live, attempt));
            attempts
                .chain(has_ended.then(|| spans::of_run(live)))
                .for_each(|span| exporter.queue(span));
        }
    }

    /// Gives the spans in hand a moment to leave.
    pub(crate) async fn flush(&self) {
        if let Some(exporter) = &self.exporter {
            exporter.flush().await;
        }
    }
}
