use std::io::Write;
use std::process::ExitCode;

use crate::definition::FILE_SCHEMA;

pub(super) fn run() -> anyhow::Result<ExitCode> {
    std::io::stdout().write_all(FILE_SCHEMA.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}
