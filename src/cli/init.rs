use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;

use crate::definition::FILE_SCHEMA;

const FILES: [(&str, &str); 4] = [
    ("sagas/order.yaml", include_str!("starter/sagas/order.yaml")),
    ("sagamill.toml", include_str!("starter/sagamill.toml")),
    ("saga.schema.json", FILE_SCHEMA),
    (".gitignore", "/.sagamill/\n"),
];

#[derive(clap::Args)]
pub(super) struct Init {
    /// Where the project goes. Files that are there already stay as they are.
    #[arg(default_value = ".", value_name = "DIR")]
    directory: PathBuf,
}

impl Init {
    pub(super) fn run(self) -> anyhow::Result<ExitCode> {
        for (name, text) in FILES {
            let file = self.directory.join(name);
            let created =
                create(&file, text).with_context(|| format!("cannot create {}", file.display()))?;
            println!("{} {name}", if created { "created" } else { "kept   " });
        }
        let enter = match self.directory.to_string_lossy() {
            here if here == "." => String::new(),
            folder => format!("  cd {}\n", super::terminal::shell_word(&folder)),
        };
        println!("\nNext, run the orchestrator, with stand-ins for the services:\n");
        println!("{enter}  sagamill dev --stand-in all\n");
        println!("Then start a run from another terminal:\n\n  sagamill start order --wait");
        Ok(ExitCode::SUCCESS)
    }
}

/// False if the file exists.
fn create(file: &Path, text: &str) -> std::io::Result<bool> {
    file.parent().map_or(Ok(()), fs::create_dir_all)?;
    match File::create_new(file) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
        created => created?.write_all(text.as_bytes()).map(|()| true),
    }
}
