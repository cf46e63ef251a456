use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;

use crate::definition::Definition;
use crate::diagram;
use crate::server::load_sagas;

#[derive(clap::Args)]
pub(super) struct Graph {
    /// A saga's name, or its file.
    #[arg(value_name = "SAGA")]
    name_or_file: String,
    #[arg(long, value_enum, default_value = "mermaid")]
    format: Format,
    /// The folder of saga files, or one file.
    #[arg(long, env = "SAGAMILL_SAGAS", default_value = "sagas", value_name = "DIR")]
    sagas: PathBuf,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Mermaid,
    Svg,
}

impl Graph {
    pub(super) fn run(self) -> anyhow::Result<ExitCode> {
        let saga = self.find()?;
        let picture = match self.format {
            Format::Mermaid => diagram::mermaid(&saga),
            Format::Svg => diagram::svg(&saga),
        };
        std::io::stdout().write_all(picture.as_bytes())?;
        Ok(ExitCode::SUCCESS)
    }

    fn find(&self) -> anyhow::Result<Definition> {
        let wanted = &self.name_or_file;
        let is_file = Path::new(wanted).is_file();
        let sagas = load_sagas(if is_file { Path::new(wanted) } else { &self.sagas })?;
        let names = sagas.iter().map(|saga| saga.name.as_str()).collect::<Vec<_>>().join(", ");
        sagas.into_iter().find(|saga| is_file || saga.name == *wanted).with_context(|| {
            format!("no saga or file is named {wanted:?}; {} has: {names}", self.sagas.display())
        })
    }
}
