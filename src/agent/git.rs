//! Running `git`, on no index, hook or tree but those that are named.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, bail};

use crate::error::Diagnostic;
use crate::model::cli::UNSET;

pub const SUBMODULE: &str = "160000";
pub const LINK: &str = "120000";
/// Few enough for one command line.
const PATHS_PER_COMMAND: usize = 200;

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
            "core.sparseCheckout=false",
        ];
        command
            .current_dir(&self.folder)
            .arg("--literal-pathspecs")
            .args(settings.iter().flat_map(|setting| ["-c", setting]));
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

    /// The entries of a listing that is made with `-z`.
    pub fn list(&self, words: &str, last: &[&OsStr]) -> Result<Vec<String>> {
        let listed = self.bytes(words, last)?;
        Ok(String::from_utf8_lossy(&listed).split_terminator('\0').map(String::from).collect())
    }

    pub fn for_each(&self, words: &str, paths: &[String]) -> Result<()> {
        for some in paths.chunks(PATHS_PER_COMMAND) {
            self.bytes(&format!("{words} --"), &some.iter().map(OsStr::new).collect::<Vec<_>>())?;
        }
        Ok(())
    }

    pub fn is_ignored(&self) -> bool {
        self.ignored().is_ok_and(|paths| paths.iter().any(|path| path == "./"))
    }

    /// The files and whole folders that it ignores.
    pub fn ignored(&self) -> Result<Vec<String>> {
        self.list("ls-files --others --ignored --exclude-standard --directory -z", &[])
    }

    /// The files that it tracks although it would ignore them.
    pub fn forced(&self) -> Result<Vec<String>> {
        self.list("ls-files --cached --ignored --exclude-standard -z", &[])
    }

    /// The paths in the index that have this mode.
    pub fn staged(&self, mode: &str) -> Result<Vec<String>> {
        let mut entries = self.list("ls-files --stage -z", &[])?;
        entries.retain(|entry| entry.starts_with(mode));
        Ok(entries.iter().filter_map(|entry| Some(entry.split_once('\t')?.1.into())).collect())
    }

    /// Makes it look at the files that it has been told to pass over.
    pub fn heed_every_file(&self) -> Result<()> {
        let mut entries = self.list("ls-files -v -z", &[])?;
        // One that is absent lies outside a sparse checkout, and has not been deleted.
        entries.retain(|entry| {
            entry.starts_with(['h', 's', 'S']) && self.folder.join(&entry[2..]).exists()
        });
        let paths: Vec<_> = entries.iter().map(|entry| entry[2..].to_owned()).collect();
        self.for_each("update-index --no-assume-unchanged", &paths)?;
        self.for_each("update-index --no-skip-worktree", &paths)
    }

    /// Stages every file that is not ignored, in submodules and other repositories too.
    pub fn stage_all(&self) -> Result<()> {
        let blank = self.line("hash-object -w --stdin")?;
        let mut entered = HashSet::new();
        loop {
            let others = self.list("ls-files --others --exclude-standard -z", &[])?;
            let mut nested = self.staged(SUBMODULE)?;
            nested.extend(others.iter().filter_map(|path| Some(path.strip_suffix('/')?.into())));
            nested.retain(|folder| entered.insert(folder.clone()));
            if nested.is_empty() {
                return self.line("add --all").map(drop);
            }
            // Git enters a folder that has an entry in the index. `add` then drops the entry.
            for folder in nested {
                let entry = format!("100644,{blank},{folder}/.bestofn-placeholder");
                self.bytes("update-index --add --replace --cacheinfo", &[entry.as_ref()])?;
            }
        }
    }

    /// Stages everything, and gives the id of the tree.
    pub fn snapshot(&self) -> Result<String> {
        self.stage_all()?;
        self.line("write-tree")
    }
}
