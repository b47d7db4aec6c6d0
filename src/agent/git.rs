//! Running `git`, on no index, hook or tree but those that are named.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, bail};

use crate::error::Diagnostic;
use crate::model::cli::UNSET;

#[derive(Clone)]
pub struct Git {
    /// The working tree.
    pub folder: PathBuf,
    /// If not the one that git would find from there.
    pub repository: Option<PathBuf>,
    /// If not the tree's own.
    pub index: Option<PathBuf>,
}

impl Git {
    pub fn within(folder: &Path) -> Self {
        Self { folder: folder.into(), repository: None, index: None }
    }

    /// What it prints. The error is what it said.
    pub fn bytes(&self, words: &str, last: &[&OsStr]) -> Result<Vec<u8>> {
        let mut command = Command::new("git");
        for name in UNSET {
            command.env_remove(name);
        }
        let settings = [
            "core.hooksPath=/dev/null",
            "core.splitIndex=false",
            "core.fsmonitor=false",
            "core.safecrlf=false",
        ];
        command.current_dir(&self.folder).args(settings.iter().flat_map(|setting| ["-c", setting]));
        command.envs(
            self.repository
                .iter()
                .flat_map(|it| [("GIT_DIR", it), ("GIT_WORK_TREE", &self.folder)]),
        );
        command.envs(self.index.iter().map(|index| ("GIT_INDEX_FILE", index)));
        let output =
            command.args(words.split(' ')).args(last).stdin(Stdio::null()).output().map_err(
                |error| {
                    Diagnostic::failed(format!("cannot run `git`: {error}"))
                        .hint("`agent` needs it for its working copies and patches")
                },
            )?;
        if !output.status.success() {
            bail!("`git {words}` failed: {}", String::from_utf8_lossy(&output.stderr).trim());
        }
        Ok(output.stdout)
    }

    pub fn line(&self, words: &str) -> Result<String> {
        Ok(String::from_utf8(self.bytes(words, &[])?)?.trim_end_matches('\n').into())
    }

    /// Stages every file that is not ignored, and gives the id of their tree.
    pub fn snapshot(&self) -> Result<String> {
        self.line("add --all")?;
        self.line("write-tree")
    }
}
