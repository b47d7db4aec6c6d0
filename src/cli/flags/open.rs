//! From a step's paths and flags to the run that it changes.

use std::path::{Path, PathBuf};

use anyhow::Result;
use tempfile::TempDir;

use super::StepArgs;
use crate::compat::Converted;
use crate::error::Diagnostic;
use crate::store::{self, Existing, Run};

impl StepArgs {
    /// The file that this process writes, given the output that all shards have.
    pub fn own_output(&self, output: &Path) -> Result<PathBuf, Diagnostic> {
        self.shard.map_or(Ok(output.into()), |it| it.file(output, self.output.path.is_some()))
    }

    /// The file that this process reads, given a run or a folder of shards.
    pub fn own_input(&self, input: &Path) -> Result<PathBuf, Diagnostic> {
        match self.shard {
            _ if !store::holds_results(input) => Ok(input.into()),
            Some(shard) => shard.file(input, false),
            None => {
                Err(Diagnostic::bad_input(format!("`{}` is a folder of results", input.display()))
                    .hint("work on each shard with `--shard I/N`, or join them first with `merge`"))
            }
        }
    }

    /// Opens a run for a step on `input`, which may be a results file of the Python tool.
    pub fn open_from(
        &self,
        input: &Path,
        output: Option<&Path>,
        converted: Option<&Converted>,
    ) -> Result<Run> {
        let output = output.map(|output| self.own_output(output)).transpose()?;
        let output = output.as_deref().filter(|output| {
            output.canonicalize().ok() != input.canonicalize().ok() || !input.exists()
        });
        let input = match converted {
            Some(converted) if output.is_some() => converted.path(),
            Some(converted) => converted.replace_original().map(|()| input)?,
            None => input,
        };
        let run = Run::open_from(input, output, self.existing(), self.shard())?;
        if self.shard.is_some() {
            run.require_shard(self.shard())?;
        }
        Ok(run)
    }

    /// Opens the run at `--output`, or without that flag, one that lasts as long as its folder.
    pub fn open_scratch(&self) -> Result<(Run, TempDir)> {
        self.reject_shard()?;
        let folder = TempDir::new()?;
        let path = self.output.path.clone().unwrap_or_else(|| folder.path().join("run.parquet"));
        Ok((Run::open(&path, self.existing())?, folder))
    }

    pub fn existing(&self) -> Existing {
        if self.overwrite { Existing::StartOver } else { Existing::Continue }
    }
}
