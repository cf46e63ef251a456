use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;
use serde::Serialize;
use serde_json::json;

use crate::check::{Finding, Report, check};
use crate::definition::{Definition, Faults};
use crate::server::read_sagas;

#[derive(clap::Args)]
pub(super) struct Check {
    /// Saga files, or folders of them [default: --sagas]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The folder of saga files, or one file.
    #[arg(long, env = "SAGAMILL_SAGAS", default_value = "sagas", value_name = "DIR")]
    sagas: PathBuf,
    /// Print JSON.
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Checked {
    file: String,
    /// Absent if the file cannot be loaded.
    saga: Option<String>,
    #[serde(flatten)]
    report: Report,
}

impl Check {
    pub(super) fn run(self) -> anyhow::Result<ExitCode> {
        let mut files = Vec::new();
        for path in if self.paths.is_empty() { vec![self.sagas] } else { self.paths } {
            // A project's folder stands for its sagas.
            let path = Some(path.join("sagas")).filter(|inner| inner.is_dir()).unwrap_or(path);
            let sagas = read_sagas(&path)?;
            ensure!(!sagas.is_empty(), "there are no .yaml or .yml files in {}", path.display());
            files.extend(
                sagas.into_iter().map(|(file, saga)| Checked::of(file.display().to_string(), saga)),
            );
        }
        let ok = files.iter().all(|file| file.report.faults.is_empty());
        let mut out = std::io::stdout().lock();
        if self.json {
            writeln!(out, "{:#}", json!({"ok": ok, "files": files}))?;
        } else {
            let findings =
                files.iter().flat_map(|it| it.report.faults.iter().chain(&it.report.notes));
            findings.into_iter().try_for_each(|finding| writeln!(out, "{finding}\n"))?;
            files.iter().try_for_each(|file| writeln!(out, "{}", file.summary()))?;
        }
        Ok(if ok { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

impl Checked {
    fn of(file: String, saga: Result<Definition, Faults>) -> Self {
        match saga {
            Ok(saga) => {
                Self { saga: Some(saga.name.clone()), report: check(&file, &saga.into()), file }
            }
            Err(Faults(faults)) => {
                let faults = faults.into_iter().map(Finding::from).collect();
                Self { file, saga: None, report: Report { faults, ..Report::default() } }
            }
        }
    }

    fn summary(&self) -> String {
        let count =
            |number: usize, noun| format!("{number} {noun}{}", if number == 1 { "" } else { "s" });
        let Report { runs, faults, notes } = &self.report;
        let mut parts =
            vec![if faults.is_empty() { "ok".into() } else { count(faults.len(), "fault") }];
        parts.extend((!notes.is_empty()).then(|| count(notes.len(), "note")));
        parts.extend(self.saga.as_ref().map(|_| count(*runs, "run") + " explored"));
        format!("{}: {}", self.file, parts.join(", "))
    }
}
