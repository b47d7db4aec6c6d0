//! The flags that the commands which change a run share.

use std::path::{Path, PathBuf};

use anyhow::Result;
use tempfile::TempDir;

use crate::compat::Converted;
use crate::config::{self, Experiment, Generation};
use crate::error::Diagnostic;
use crate::model::Provider;
use crate::pool::Stop;
use crate::select::Selector;
use crate::store::{Existing, Run};

#[derive(clap::Args)]
pub struct StepArgs {
    /// An experiment file; a flag beats its key
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    verification: config::Verification,
    #[command(flatten)]
    pub selection: config::Selection,
    #[command(flatten)]
    sandbox: config::Sandbox,
    #[command(flatten)]
    tools: config::Tools,
    #[command(flatten)]
    judge: config::JudgeFlags,
    #[command(flatten)]
    scores: config::ScoreFlags,
    #[command(flatten)]
    budget: config::Budget,
    #[command(flatten)]
    pub output: config::Output,
    /// Start over, and move what is at the output path to a backup
    #[arg(long)]
    overwrite: bool,
    /// Print the report as JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(clap::Args)]
pub struct SamplingArgs {
    #[command(flatten)]
    generation: Generation,
    /// Turn off the `structured_output` of an experiment file
    #[arg(long, overrides_with = "structured_output", help_heading = "Prompt")]
    no_structured_output: bool,
    /// Go ahead with a very large run without asking
    #[arg(short, long, help_heading = "Spending")]
    pub yes: bool,
}

/// How large a pool grows.
#[derive(clap::Args)]
pub struct SizeArgs {
    /// Samples per problem [default: 4]
    #[arg(
        short,
        visible_short_alias = 'N',
        long = "num-candidates",
        alias = "n",
        value_name = "N"
    )]
    n: Option<u32>,
    #[command(flatten)]
    early_stop: config::EarlyStop,
}

impl SizeArgs {
    pub fn set(&self, flags: &mut Experiment) {
        (flags.generation.n, flags.early_stop) = (self.n, self.early_stop.clone());
    }
}

/// Those of the commands that answer one prompt at a time.
#[derive(clap::Args)]
pub struct OnePromptArgs {
    #[command(flatten)]
    size: SizeArgs,
    #[command(flatten)]
    pub step: StepArgs,
    #[command(flatten)]
    pub sampling: SamplingArgs,
}

impl OnePromptArgs {
    /// With the selector that decides.
    pub fn experiment(
        &self,
        provider: Option<Provider>,
    ) -> Result<(Experiment, Selector), Diagnostic> {
        let mut flags = self.sampling.flags(provider)?;
        self.size.set(&mut flags);
        let mut experiment = self.step.experiment(flags)?;
        (experiment.dataset, experiment.completion) = Default::default();
        if experiment.early_stop.rule == Some(Stop::Verified)
            && experiment.verification.command.is_none()
        {
            let error = Diagnostic::bad_input(
                "nothing can pass here, so `--stop-early verified` would never stop",
            );
            return Err(error.hint("use `agreement`, or give your own checker with `--command`"));
        }
        let selector =
            Selector::deciding(experiment.selection.by.get_or_insert_with(|| vec![Selector::Auto]));
        Ok((experiment, selector))
    }
}

impl StepArgs {
    /// The experiment file under these flags and the command's own.
    pub fn experiment(&self, own: Experiment) -> Result<Experiment, Diagnostic> {
        let flags = Experiment {
            verification: self.verification.clone(),
            selection: self.selection.clone(),
            sandbox: self.sandbox.clone(),
            tools: self.tools.clone(),
            judge: self.judge.role(),
            rubric: self.scores.rubric_role(),
            scores: self.scores.scores(),
            rescore: self.scores.rescore,
            budget: self.budget.clone(),
            output: self.output.clone(),
            ..own
        };
        Ok(flags.over(Experiment::load(self.config.as_deref())?))
    }

    /// Opens a run for a step on `input`, which may be a results file of the Python tool.
    pub fn open_from(
        &self,
        input: &Path,
        output: Option<&Path>,
        converted: Option<&Converted>,
    ) -> Result<Run> {
        let output = output.filter(|output| {
            output.canonicalize().ok() != input.canonicalize().ok() || !input.exists()
        });
        match converted {
            Some(converted) if output.is_some() => {
                return Run::open_from(converted.path(), output, self.existing());
            }
            Some(converted) => converted.replace_original()?,
            None => {}
        }
        Run::open_from(input, output, self.existing())
    }

    /// Opens the run at `--output`, or without that flag, one that lasts as long as its folder.
    pub fn open_scratch(&self) -> Result<(Run, TempDir)> {
        let folder = TempDir::new()?;
        let path = self.output.path.clone().unwrap_or_else(|| folder.path().join("run.parquet"));
        Ok((Run::open(&path, self.existing())?, folder))
    }

    pub fn existing(&self) -> Existing {
        if self.overwrite { Existing::StartOver } else { Existing::Continue }
    }
}

impl SamplingArgs {
    /// `fixed` is the provider that the command names, as in `claude generate`.
    pub fn flags(&self, fixed: Option<Provider>) -> Result<Experiment, Diagnostic> {
        let mut generation = self.generation.clone();
        if let Some((fixed, flag)) =
            fixed.zip(generation.provider).filter(|(fixed, flag)| fixed != flag)
        {
            return Err(Diagnostic::bad_input(format!(
                "`--provider {flag}` contradicts `bestofn {fixed}`"
            )));
        }
        generation.provider = fixed.or(generation.provider);
        generation.read_files(None)?;
        if self.no_structured_output {
            generation.structured_output = Some(config::Structured::Switch(false));
        }
        Ok(Experiment { generation, ..Experiment::default() })
    }
}
