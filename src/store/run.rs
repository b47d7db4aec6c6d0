//! A results file and its journal, held for the length of one step.

use std::io::{Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use tempfile::NamedTempFile;

use super::backup::free_backup;
use super::journal::{Cut, Head};
use super::{Detail, Journal, Manifest, Part, Results, State, Step, publish, shards};
use crate::error::{Diagnostic, Exit};
use crate::pool::Shard;
use crate::words::count;

/// What to do about a run that is already at the output path.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Existing {
    Continue,
    /// Moves it to a backup, but not before the step begins.
    StartOver,
}

pub struct Run {
    path: PathBuf,
    journal: Arc<Journal>,
    existing: Existing,
    /// What the next revision will say.
    manifest: Manifest,
    /// What the file says now.
    published: Option<Manifest>,
    /// The run to copy when the step begins, and its file if that is scratch.
    original: Option<(Results, Option<NamedTempFile>)>,
    step: usize,
}

pub fn journal_path(results: &Path) -> PathBuf {
    results.with_added_extension("journal")
}

/// The error for a run that has a journal and no file.
pub fn no_checkpoint(results: &Path) -> Diagnostic {
    let message =
        format!("`{}` is in progress, or was killed, and has no checkpoint yet", results.display());
    Diagnostic::new(Exit::Incomplete, message)
        .hint("wait for one, or run the command that started it again")
}

impl Run {
    /// Locks the run, and publishes any pools that a killed process had finished.
    pub fn open(path: &Path, existing: Existing) -> Result<Self> {
        let path = prepare(path)?;
        let journal = Arc::new(Journal::open(&journal_path(&path))?);
        let manifest = Manifest::default();
        let mut run =
            Self { path, journal, existing, manifest, published: None, original: None, step: 0 };
        if existing == Existing::Continue {
            run.recover()?;
        }
        Ok(run)
    }

    /// Opens a run for a step on `input`: in place, or in a copy at `output`. The copy of a whole
    /// run may be one shard of it.
    pub fn open_from(
        input: &Path,
        output: Option<&Path>,
        existing: Existing,
        shard: Option<Shard>,
    ) -> Result<Self> {
        let same = |output: &&Path| output.canonicalize().ok() == input.canonicalize().ok();
        let original = Results::open(input);
        let Some(output) = output.filter(|output| !same(output)) else {
            if !journal_path(input).exists() {
                original?;
            }
            if existing == Existing::StartOver {
                tracing::warn!(
                    "`--overwrite` does nothing here, since the run is changed in place"
                );
            }
            return Self::open(input, Existing::Continue);
        };
        let (mut original, mut scratch) = (original?, None);
        let mut run = Self::open(output, existing)?;
        if let Some(shard) = shard.filter(|_| original.manifest.part.is_none()) {
            let file = NamedTempFile::new()?;
            shards::cut(&original, shard, file.as_file())?;
            (original, scratch) = (Results::open(file.path())?, Some(file));
        }
        let revision = Some(&original.manifest.revision);
        let continues = |step: &Step| step.copied_from.as_ref() == revision;
        if run.manifest.steps.is_empty() || Some(&run.manifest.revision) == revision {
            run.manifest.problems = original.manifest.problems;
            if run.manifest.steps.is_empty() {
                run.manifest = original.manifest.clone();
            }
            run.original = Some((original, scratch));
        } else if !run.manifest.steps.iter().any(continues) {
            return Err(Self::occupied(format!("`{}` holds another run", output.display())).into());
        }
        Ok(run)
    }

    /// Writes the shards of a run as one file. Doing it again changes nothing.
    pub fn save(mut self, shards: &Results) -> Result<()> {
        if !self.manifest.steps.is_empty() && self.manifest != shards.manifest {
            return Err(
                Self::occupied(format!("`{}` holds another run", self.path.display())).into()
            );
        } else if self.existing == Existing::StartOver {
            self.move_to_backup()?;
        }
        let rows = shards.rows(Detail::Everything)?;
        publish::atomically(&self.path, |file| publish::copy(file, &shards.manifest, shards, rows))
    }

    /// Makes it this part of a dataset, or the whole, unless it is another already.
    pub fn be_part(&mut self, part: Option<Part>) -> Result<(), Diagnostic> {
        if !self.manifest.steps.is_empty() {
            self.require_shard(part.as_ref().map(|part| part.shard))?;
        }
        self.manifest.part = part;
        Ok(())
    }

    pub fn require_shard(&self, wanted: Option<Shard>) -> Result<(), Diagnostic> {
        let held = self.manifest.part.as_ref().map(|part| part.shard);
        let [holds, asks] =
            [held, wanted].map(|it| it.map_or("a whole run".into(), |it| format!("shard {it}")));
        let message =
            format!("`{}` holds {holds}, and this command asks for {asks}", self.path.display());
        if held == wanted {
            Ok(())
        } else {
            Err(Diagnostic::bad_input(message)
                .hint("give each shard its own file with `--output`, or all of them one folder"))
        }
    }

    /// The error for a step that does not fit the run at its output path.
    pub fn occupied(message: String) -> Diagnostic {
        Diagnostic::bad_input(message)
            .hint("write to another file with `--output`, or start over with `--overwrite`")
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    pub fn journal(&self) -> &Arc<Journal> {
        &self.journal
    }

    /// The pools that the step starts from.
    pub fn stored(&self) -> Result<Option<Results>> {
        let published = self.published.as_ref().map(|_| self.path.as_path());
        let path = published.or(self.original.as_ref().map(|(original, _)| original.path()));
        Ok(path.map(Results::open).transpose()?)
    }

    /// How many replies a step has paid for that are in no pool yet.
    pub fn unused_replies(&self, step: u32) -> Result<u64> {
        Ok(self.journal.unused_replies(Some(step))?)
    }

    /// Starts a step, or resumes the one at `index` with the settings of `step`.
    pub fn begin(&mut self, index: usize, mut step: Step, problems: u64) -> Result<()> {
        if self.existing == Existing::StartOver {
            self.move_to_backup()?;
        }
        if let Some((original, _scratch)) = self.original.take() {
            publish::atomically(&self.path, |mut file| {
                let mut source = &original.files[0].file;
                source.seek(SeekFrom::Start(0))?;
                Ok(std::io::copy(&mut source, &mut file).map(drop)?)
            })?;
            step.copied_from = Some(original.manifest.revision.clone());
            self.published = Some(original.manifest);
        }
        // Any later step can finish the work of one that chose and was killed.
        for killed in self
            .manifest
            .steps
            .iter_mut()
            .filter(|it| it.command.chooses() && it.state == State::Running)
        {
            killed.state = State::Incomplete;
        }
        match self.manifest.steps.get_mut(index) {
            Some(resumed) => {
                (resumed.settings, resumed.state) = (step.settings, State::Running);
                resumed.copied_from = resumed.copied_from.take().or(step.copied_from);
            }
            None => self.manifest.steps.push(step),
        }
        (self.step, self.manifest.problems) = (index, problems);
        Ok(self.journal.begin(&self.manifest, index.try_into()?)?)
    }

    /// For a step that learns only at its end how many problems it had.
    pub fn count_problems(&mut self, problems: u64) {
        self.manifest.problems = problems;
    }

    /// Publishes the pools finished so far. The journal stays open to writers meanwhile.
    pub fn checkpoint(&mut self) -> Result<()> {
        let cut = self.publish()?;
        Ok(self.journal.published(&cut, &self.manifest)?)
    }

    /// Ends the step. One that stopped before it did anything leaves no trace.
    pub fn finish(mut self, state: State) -> Result<()> {
        let (usage, has_pools) = self.journal.progress()?;
        let before = self.published.as_ref().and_then(|manifest| manifest.steps.get(self.step));
        let step = &mut self.manifest.steps[self.step];
        (step.state, step.usage) = (state, usage.unwrap_or_default());
        let worked = has_pools
            || step.usage != before.map(|step| step.usage).unwrap_or_default()
            || before.is_some_and(|step| step.state == State::Running);
        let news = state == State::Done && self.published.as_ref() != Some(&self.manifest);
        let cut = (worked || news).then(|| self.publish()).transpose()?;
        let unused = self.journal.unused_replies(None)?;
        if unused == 0 && (cut.is_some() || self.is_usage_published()) {
            self.journal.close(true);
            return Ok(());
        }
        if let Some(cut) = cut {
            self.journal.published(&cut, &self.manifest)?;
        }
        if state == State::Done && unused > 0 {
            tracing::warn!(
                "`{}` is kept: it holds {} that this step had no use for",
                journal_path(&self.path).display(),
                count(unused, "paid reply"),
            );
        }
        Ok(())
    }

    fn is_usage_published(&self) -> bool {
        let published = self.published.as_ref().map_or(&[][..], |manifest| &manifest.steps);
        self.manifest.steps.iter().enumerate().all(|(index, step)| {
            step.usage == published.get(index).map(|step| step.usage).unwrap_or_default()
        })
    }

    fn publish(&mut self) -> Result<Cut> {
        let mut next = self.manifest.clone();
        next.revision = format!("{:016x}", fastrand::u64(..));
        let cut = self.journal.cut(next.revision.clone())?;
        if let Some(usage) = cut.usage {
            next.steps[self.step].usage = usage;
        }
        let base = self.stored()?;
        let pools = self.journal.pools(&cut);
        publish::atomically(&self.path, |file| publish::merge(file, &next, base.as_ref(), pools))
            .map_err(|error| {
            Diagnostic::failed(format!("cannot write `{}`: {error:#}", self.path.display()))
                .hint("the journal holds the work; fix the cause and run the same command again")
        })?;
        tracing::debug!("published revision {} of `{}`", next.revision, self.path.display());
        self.published = Some(next.clone());
        self.manifest = next;
        Ok(cut)
    }

    fn recover(&mut self) -> Result<()> {
        if self.path.exists() {
            // Starting over is no advice for a run that a newer version can read.
            let results = Results::open(&self.path).map_err(|error| {
                if Results::recognises(&self.path) { error } else { Self::occupied(error.message) }
            })?;
            self.manifest = results.manifest.clone();
            self.published = Some(results.manifest);
        }
        let Some(Head { manifest, publishing }) = self.journal.head()? else { return Ok(()) };
        let revision = self.manifest.revision.clone();
        if manifest.revision != revision && publishing.as_ref() != Some(&revision) {
            let (journal, results) = (journal_path(&self.path), self.path.display());
            let message = format!(
                "`{}` holds work on a version of `{results}` that was replaced or deleted",
                journal.display()
            );
            let hint = "put that file back, or start over with `--overwrite`";
            return Err(Diagnostic::bad_input(message).hint(hint).into());
        }
        self.manifest = Manifest { revision, ..manifest };
        if self.journal.progress()?.1 {
            self.checkpoint()?;
        }
        Ok(())
    }

    /// The backup keeps its journal, so it is a run that can be resumed.
    fn move_to_backup(&mut self) -> Result<()> {
        let journal = journal_path(&self.path);
        let backup = free_backup(&self.path)?;
        if self.journal.batches().wait()?.iter().any(|batch| batch.is_open) {
            tracing::warn!(
                "the old run has a batch under way, which is still billed; to collect it, run its command with `-o {}`",
                backup.display()
            );
        }
        self.journal.close(false);
        for (from, to) in [(&self.path, backup.clone()), (&journal, journal_path(&backup))] {
            if from.exists() {
                fs_err::rename(from, &to)?;
                tracing::info!("Moved `{}` to `{}`.", from.display(), to.display());
            }
        }
        self.journal = Arc::new(Journal::open(&journal)?);
        self.existing = Existing::Continue;
        Ok(())
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.journal.close(false);
    }
}

/// Makes the folder, and looks through a link so that the file is replaced and not the link.
pub(super) fn prepare(path: &Path) -> Result<PathBuf, Diagnostic> {
    let unwritable = |cause: &dyn std::fmt::Display| {
        Diagnostic::bad_input(format!("cannot write `{}`: {cause}", path.display()))
            .hint("choose a writable place with `--output`, such as `results.parquet`")
    };
    if path.exists() && !path.is_file() || path.file_name().is_none() {
        return Err(unwritable(&"it is not a regular file"));
    }
    if let Some(folder) = path.parent() {
        std::fs::create_dir_all(folder).map_err(|error| unwritable(&error))?;
    }
    if path.is_symlink() {
        return path.canonicalize().map_err(|error| unwritable(&error));
    }
    Ok(path.into())
}
