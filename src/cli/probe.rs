use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, bail, ensure};

use crate::definition::Definition;
use crate::kafka::KafkaSettings;
use crate::message::{Json, JsonError, command_topic};
use crate::participant::stop_on_signal;
use crate::probe::{Patience, Sample, Target, probe};

#[derive(clap::Args)]
pub(super) struct Probe {
    /// A saga file to take the commands and their data from.
    #[arg(value_name = "FILE", required_unless_present_all = ["participant", "action"])]
    file: Option<PathBuf>,
    /// The file's step to try. Needed if it has several commands.
    #[arg(long, value_name = "NAME", conflicts_with_all = ["participant", "action", "compensation"])]
    step: Option<String>,
    /// The run's input, in place of the file's `example`.
    #[arg(long, value_name = "JSON", value_parser = json, requires = "file")]
    input: Option<Json>,
    /// With no file: who gets the commands.
    #[arg(long, value_name = "NAME", conflicts_with = "file")]
    participant: Option<String>,
    /// With no file: the action's type.
    #[arg(long, value_name = "TYPE", conflicts_with = "file")]
    action: Option<String>,
    /// With no file: the compensation's type.
    #[arg(long, value_name = "TYPE", conflicts_with = "file")]
    compensation: Option<String>,
    /// The data of both commands.
    #[arg(long, value_name = "JSON", value_parser = json)]
    data: Option<Json>,
    /// Reach the participant over HTTP at this base URL, not over Kafka.
    #[arg(long, value_name = "URL")]
    url: Option<String>,
    /// A header for each HTTP request. Repeat it, or give one a line.
    #[arg(long, env = "SAGAMILL_PROBE_HEADER", hide_env_values = true, value_name = "NAME: VALUE")]
    #[arg(value_delimiter = '\n')]
    header: Vec<String>,
    /// The HTTP statuses by which the participant rejects, such as 402,422 [default: 422]
    #[arg(long, value_name = "STATUSES")]
    rejects: Option<String>,
    /// How long to wait for each reply [default: 15s].
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    timeout: Option<Duration>,
    /// How long to go on listening for a reply that should not come [default: 500ms].
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    quiet_window: Option<Duration>,
    /// Send the commands without asking.
    #[arg(long, short)]
    yes: bool,
    /// Print the report as JSON.
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    kafka: KafkaSettings,
}

fn json(text: &str) -> Result<Json, JsonError> {
    Json::parse(text.as_bytes())
}

fn duration(text: &str) -> anyhow::Result<Duration> {
    let duration = humantime::parse_duration(text)?;
    ensure!(
        !duration.is_zero() && duration.as_secs() <= 3600,
        "it must be above 0, and 1h at most"
    );
    Ok(duration)
}

impl Probe {
    pub(super) async fn run(self) -> anyhow::Result<ExitCode> {
        let (sample, target) = (self.sample()?, self.target());
        announce(&sample, &target)?;
        if !self.yes {
            confirm()?;
        }
        let usual = Patience::default();
        let patience = Patience {
            reply: self.timeout.unwrap_or(usual.reply),
            quiet: self.quiet_window.unwrap_or(usual.quiet),
        };
        let report = probe(&sample, target, patience, &stop_on_signal()).await?;
        if self.json {
            println!("{}", serde_json::to_string_pretty(&report)?);
        } else {
            println!("{report}");
        }
        Ok(if report.passed() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    fn sample(&self) -> anyhow::Result<Sample> {
        let mut sample = match (&self.file, &self.participant, &self.action) {
            (Some(file), ..) => {
                let name = file.display().to_string();
                let text = std::fs::read_to_string(file)
                    .with_context(|| format!("could not read {name}"))?;
                let definition = Definition::parse(&name, &text)?;
                Sample::from_saga(definition, self.step.as_deref(), self.input.clone())?
            }
            (None, Some(participant), Some(action)) => {
                Sample::new(participant, action, self.compensation.as_deref(), Json::empty())
            }
            _ => bail!("give a saga file, or --participant and --action"),
        };
        sample.data = self.data.clone().or(sample.data);
        Ok(sample)
    }

    fn target(&self) -> Target {
        match self.url.clone() {
            Some(url) => {
                Target::Http { url, headers: self.header.clone(), rejects: self.rejects.clone() }
            }
            None => Target::Kafka(self.kafka.clone()),
        }
    }
}

fn announce(sample: &Sample, target: &Target) -> anyhow::Result<()> {
    let place = match target {
        Target::Http { url, .. } => {
            // Its user and query may be secrets.
            let url = url::Url::parse(url).context("--url is refused")?;
            url.origin().ascii_serialization() + url.path()
        }
        Target::Kafka(kafka) => {
            let topic = kafka.topic_name(&command_topic(&sample.participant));
            format!("{topic} on {}", kafka.kafka_brokers)
        }
    };
    let (action, data) = (&sample.action, sample.preview()?);
    eprintln!("This sends real commands to {place}:\n  {action} {data}");
    match &sample.compensation {
        Some(compensation) => eprintln!("What takes effect is undone with {compensation}.\n"),
        None => eprintln!("{action} has no compensation, so its effect will stay.\n"),
    }
    Ok(())
}

fn confirm() -> anyhow::Result<()> {
    ensure!(std::io::stdin().is_terminal(), "nothing was sent: outside a terminal, give --yes");
    eprint!("Send them? [y/N] ");
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    ensure!(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"), "nothing was sent");
    Ok(())
}
