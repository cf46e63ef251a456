use std::ffi::OsStr;
use std::process::{Child, Command, ExitStatus, Stdio};

use tempfile::NamedTempFile;

/// A child process that ends with the test, and whose log is shown if the test fails.
pub struct Process {
    command: Command,
    child: Child,
    log: NamedTempFile,
}

impl Process {
    /// A command that sees none of the test's own `SAGAMILL_*` variables.
    pub fn command(program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("SAGAMILL_")) {
            command.env_remove(name);
        }
        command
    }

    pub fn spawn(mut command: Command) -> Self {
        let log = tempfile::Builder::new().append(true).tempfile().unwrap();
        let output = || log.as_file().try_clone().unwrap();
        let child = command.stdin(Stdio::null()).stdout(output()).stderr(output()).spawn().unwrap();
        Self { command, child, log }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// kill -9.
    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    /// kill -9 if it still runs, and the same command again.
    pub fn restart(&mut self) {
        self.kill();
        self.child = self.command.spawn().unwrap();
    }

    /// Sends a signal such as `TERM`, `STOP` or `CONT`.
    pub fn signal(&self, signal: &str) {
        let kill = format!("kill -{signal} {}", self.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    pub fn exited(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().unwrap()
    }

    /// All that it has printed, across restarts.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(self.log.path()).unwrap()).into()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<&str> = log.lines().collect();
            eprintln!(
                "--- {:?}\n{}",
                self.command.get_program(),
                lines[lines.len().saturating_sub(40)..].join("\n")
            );
        }
    }
}
