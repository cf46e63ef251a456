use std::time::{Duration, Instant};

use anyhow::Context;
use serde_json::Value;

use super::{Connection, Exit, items, report, text};
use crate::cli::terminal::{Progress, inert};

/// How long a server may be away, as for a restart, before the wait ends.
const OUTAGE: Duration = Duration::from_secs(30);
const PAUSE_IN_OUTAGE: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub(super) struct Waiting {
    /// Wait until the run is final or stuck, and tell which by the exit code.
    #[arg(long)]
    pub(super) wait: bool,
    /// Stop waiting after this long, such as 30s. The run goes on.
    #[arg(long, requires = "wait", value_name = "DURATION", value_parser = humantime::parse_duration)]
    timeout: Option<Duration>,
}

fn outcome(run: &Value) -> Exit {
    match run["status"].as_str() {
        Some("completed") => Exit::Done,
        Some("compensated" | "abandoned") => Exit::NotCompleted,
        Some("stuck") => Exit::Stuck,
        _ => Exit::UnderWay,
    }
}

impl Waiting {
    /// The run when the wait is over, and the exit code for that.
    pub(super) async fn follow(
        &self,
        server: &Connection,
        mut run: Value,
    ) -> anyhow::Result<(Value, Exit)> {
        if !self.wait {
            return Ok((run, Exit::Done));
        }
        let (id, began, progress) = (text(&run["id"]), Instant::now(), Progress);
        let mut heard_at = began;
        while outcome(&run) == Exit::UnderWay
            && self.timeout.is_none_or(|limit| began.elapsed() < limit)
        {
            match server.send(server.get(&["runs", &id]).header("prefer", "wait=1")).await {
                Ok(newer) => (run, heard_at) = (newer, Instant::now()),
                Err(failure)
                    if failure.exit == Exit::Unavailable && heard_at.elapsed() < OUTAGE =>
                {
                    progress.show(&failure.to_string());
                    tokio::time::sleep(PAUSE_IN_OUTAGE).await;
                    continue;
                }
                Err(failure) => {
                    return Err(failure)
                        .context(format!("lost sight of run {}, which goes on", inert(&id)));
                }
            }
            let doing = items(&run["open"]).first().map(report::awaited).unwrap_or_default();
            progress.show(&format!(
                "{}s {} {doing}",
                began.elapsed().as_secs(),
                text(&run["status"])
            ));
        }
        let exit = outcome(&run);
        Ok((run, exit))
    }
}
