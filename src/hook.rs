//! A command of the user's own, which is asked a question in JSON.
//!
//! It runs outside any sandbox. The shell sees only the user's words, since whatever came from a
//! model travels on stdin.

use std::process::Stdio;
use std::sync::Once;
use std::time::Duration;

use serde_json::Value;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::sync::Semaphore;

use crate::error::Diagnostic;
use crate::words::excerpt;

/// How a shell says that it cannot run, or cannot find, a program.
const UNRUNNABLE: [i32; 2] = [126, 127];

pub struct Hook {
    command: String,
    timeout: Duration,
    places: Semaphore,
    warned: Once,
}

impl Hook {
    pub fn new(command: String, timeout: Duration, at_once: usize) -> Self {
        Self { command, timeout, places: Semaphore::new(at_once), warned: Once::new() }
    }

    /// What it printed, or what it did instead. The outer error is for a command that cannot run.
    pub async fn ask(&self, input: &Value) -> Result<Result<String, String>, Diagnostic> {
        let _place = self.places.acquire().await;
        let unrunnable = |cause: &dyn std::fmt::Display| {
            Diagnostic::bad_input(format!("cannot run `{}`: {cause}", self.command))
        };
        let mut command = shell(&self.command);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        let mut child = command.spawn().map_err(|error| unrunnable(&error))?;
        let (_group, stdin) = (Group(child.id()), child.stdin.take());
        // It need not read all of its input.
        let write = async { stdin?.write_all(format!("{input}\n").as_bytes()).await.ok() };
        let ended = async { tokio::join!(write, child.wait_with_output()).1 };
        let Ok(output) = tokio::time::timeout(self.timeout, ended).await else {
            return Ok(Err(format!("took over {} s", self.timeout.as_secs_f64())));
        };
        let output = output.map_err(|error| unrunnable(&error))?;
        let stderr = String::from_utf8_lossy(&output.stderr);
        let last_words = excerpt(stderr.trim().lines().next_back().unwrap_or_default(), 200);
        match output.status.code() {
            Some(0) => Ok(Ok(String::from_utf8_lossy(&output.stdout).into())),
            Some(code) if UNRUNNABLE.contains(&code) => Err(unrunnable(&last_words)),
            _ => Ok(Err(format!("failed ({}) {last_words}", output.status).trim_end().into())),
        }
    }

    /// The first failure is shown, since it is often a mistake that every call will repeat.
    pub fn warn_once(&self, cause: &str) {
        self.warned.call_once(|| tracing::warn!("`{}` {cause}", self.command));
    }
}

/// A command line for the system's shell, in a process group of its own.
fn shell(line: &str) -> Command {
    let [program, flag] = if cfg!(windows) { ["cmd", "/C"] } else { ["/bin/sh", "-c"] };
    let mut command = Command::new(program);
    command.args([flag, line]);
    #[cfg(unix)]
    command.process_group(0);
    command
}

/// Dropping it ends every process of the group that this one leads.
struct Group(Option<u32>);

impl Drop for Group {
    fn drop(&mut self) {
        #[cfg(unix)]
        if let Some(leader) = self.0.and_then(|id| rustix::process::Pid::from_raw(id.cast_signed()))
        {
            let _ = rustix::process::kill_process_group(leader, rustix::process::Signal::KILL);
        }
    }
}
