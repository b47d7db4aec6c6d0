//! The Claude CLI, run once with a prompt on its stdin: as an agent, or with no tools as a judge.

mod transcript;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use fs_err::File;
use tokio::process::Command;

pub use transcript::Transcript;

use super::{Failure, Output, Request};
use crate::error::Diagnostic;
use crate::halt::Halt;
use crate::pool::Json;
use crate::process::{self, Ending};
use crate::words::excerpt;
use transcript::Follower;

const TICK: Duration = Duration::from_millis(200);
/// The first makes the CLI refuse to run inside itself. The others would point git, in a working
/// copy, at the repository that it is a copy of.
pub const UNSET: [&str; 5] =
    ["CLAUDECODE", "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"];

#[derive(Clone)]
pub struct Cli {
    pub program: PathBuf,
    pub arguments: Vec<OsString>,
    pub timeout: Duration,
}

pub struct Session {
    pub transcript: Transcript,
    pub ending: Ending,
    /// Why it has no answer, if it has none.
    pub failure: Option<String>,
}

impl Cli {
    /// The CLI writes straight to `record`, so whatever it has said is kept however it ends.
    pub async fn run(
        &self,
        prompt: &str,
        folder: &Path,
        record: &Path,
        halt: &Halt,
        mut watch: impl FnMut(&Transcript),
    ) -> Result<Session> {
        let (mut command, errors) = (Command::new(&self.program), record.with_extension("stderr"));
        command.args(["-p", "--output-format", "stream-json", "--verbose"]).args(&self.arguments);
        command.current_dir(folder).env("PWD", folder);
        command
            .stdout(File::create(record)?.into_file())
            .stderr(File::create(&errors)?.into_file());
        for name in UNSET {
            command.env_remove(name);
        }
        let mut follower = Follower::new(File::open(record)?.into_file());
        let mut running = std::pin::pin!(process::run(&mut command, prompt, self.timeout, halt));
        let ending = loop {
            match tokio::time::timeout(TICK, &mut running).await {
                Ok(ending) => break ending.map_err(|error| self.unrunnable(&error))?,
                Err(_) => follower.catch_up().map(|()| watch(&follower.transcript))?,
            }
        };
        let (transcript, stderr) = (follower.finish()?, fs_err::read(&errors)?);
        if stderr.is_empty() {
            fs_err::remove_file(errors)?;
        }
        let last_words = String::from_utf8_lossy(&stderr)
            .trim()
            .lines()
            .next_back()
            .map(|line| format!(": {}", excerpt(line, 200)));
        let failure = match (ending, transcript.result.as_ref().map(|it| it.failure.clone())) {
            (Ending::TimedOut, _) => Some(format!("it took over {} s", self.timeout.as_secs_f64())),
            (Ending::Interrupted, _) => Some("it was interrupted".into()),
            (_, Some(Some(reported))) => Some(reported),
            _ if ending.code() != 0 => {
                Some(format!("it exited with {}{}", ending.code(), last_words.unwrap_or_default()))
            }
            (_, result) => result.is_none().then(|| "its output ended before its result".into()),
        };
        Ok(Session { transcript, ending, failure })
    }

    fn unrunnable(&self, error: &std::io::Error) -> Diagnostic {
        Diagnostic::bad_input(format!("cannot run `{}`: {error}", self.program.display()))
            .hint("install the Claude CLI, or give its path with `--claude-bin`")
    }
}

/// The CLI as a model, for one question.
pub struct Oracle {
    pub cli: Cli,
    pub record: PathBuf,
    pub halt: Halt,
}

impl Oracle {
    pub(super) async fn send(&self, request: &Request) -> Result<(Output, Json), Failure> {
        let rejected = |cause: String| Failure::Rejected { cause, maybe_billed: true };
        let prompt: Vec<_> = request.messages.iter().map(|turn| &*turn.content).collect();
        let ask = async {
            self.cli
                .run(
                    &prompt.join("\n\n"),
                    tempfile::TempDir::new()?.path(),
                    &self.record,
                    &self.halt,
                    |_| {},
                )
                .await
        };
        let Session { transcript, failure, .. } =
            ask.await.map_err(|error| rejected(format!("{error:#}")))?;
        let result = transcript
            .result
            .filter(|_| failure.is_none())
            .ok_or_else(|| rejected(failure.unwrap_or_default()))?;
        let sent = Json::of(&serde_json::json!({"model": transcript.model}));
        Ok((Output { text: result.text, bill: Some(result.bill), ..Output::default() }, sent))
    }
}
