//! Settings: the experiment file, with flags laid over it, checked once.
//!
//! A section is one struct that is at once its YAML keys, its flags and its record in the results
//! file, so the three cannot drift apart. Every field is optional, which is how a flag that equals
//! the default still beats the file.

/// A section with each key from `$over` where that sets it, and otherwise from `$base`.
macro_rules! layered {
    ($over:expr, $base:expr; $section:ident { $($key:ident),+ $(,)? $(; $($other:ident: $value:expr),+)? }) => {
        $section { $($key: $over.$key.or($base.$key),)+ $($($other: $value),+)? }
    };
}

mod checking;
mod flat;
mod generation;
mod generator;
mod list;
mod roles;
mod sections;
mod yaml;

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use checking::{Sandbox, Verification};
pub use generation::{Generation, Structured};
pub use generator::{Connection, Generator};
pub use roles::{JudgeFlags, Role, Tools};
pub use sections::{Budget, Dataset, Logging, Output, Selection, split_names};

use crate::dataset::{self, Fields};
use crate::error::Diagnostic;
use crate::model::Options;
use crate::pool::Usd;
use crate::select::Selector;
use crate::store::{Command, Manifest};
use crate::verify::{Checkers, Verifier};
use flat::Flat;

const DEFAULT_CHECKPOINT_EVERY: u64 = 25;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default, expecting = "sections such as `dataset:` and `generation:`")]
pub struct Experiment {
    pub dataset: Dataset,
    pub generation: Generation,
    pub tools: Tools,
    pub verification: Verification,
    pub judge: Option<Role>,
    pub sandbox: Sandbox,
    pub selection: Selection,
    pub budget: Budget,
    pub output: Output,
    pub notes: Option<String>,
    #[serde(skip)]
    pub logging: Logging,
}

impl Experiment {
    /// Reads an experiment file, if there is one, and the files that it names.
    pub fn load(path: Option<&Path>) -> Result<Self, Diagnostic> {
        let Some(path) = path else { return Ok(Self::default()) };
        let is_flat = yaml::read(path).is_ok_and(|file| Flat::describes(&file));
        let mut experiment: Self =
            if is_flat { yaml::read::<Flat>(path)?.into() } else { yaml::read(path)? };
        experiment.logging.apply()?;
        experiment.dataset.source =
            experiment.dataset.source.map(|source| dataset::locate(&source, path.parent()));
        experiment.generation.read_files(path.parent())?;
        Ok(experiment)
    }

    /// The settings that a step recorded. The file may be a stranger's: its texts are never paths to
    /// read, it names no command to run, and it cannot choose which variable is sent as a key.
    pub fn stored(settings: &serde_json::Value) -> Result<Self, Diagnostic> {
        let mut settings = settings.clone();
        settings.as_object_mut().and_then(|sections| sections.shift_remove("regen"));
        let mut stored: Self = serde_json::from_value(settings).map_err(|error| {
            Diagnostic::bad_input(format!("the run's stored settings are unreadable: {error}"))
                .hint("if a newer `bestofn` wrote them, upgrade")
        })?;
        let roles = stored.judge.iter_mut().chain(&mut stored.tools.mock).map(|role| &mut role.0);
        roles.chain([&mut stored.generation]).for_each(Generation::distrust);
        (stored.verification.command, stored.tools.precondition) = (None, None);
        Ok(stored)
    }

    /// These settings where they are set, and otherwise those of `base`.
    #[must_use]
    pub fn over(self, base: Self) -> Self {
        let is_named = self.dataset.fields != Fields::default();
        let fields = if is_named { self.dataset.fields } else { base.dataset.fields };
        Self {
            dataset: layered!(self.dataset, base.dataset; Dataset { source, config, revision, split, limit, offset, min_query_chars; fields: fields }),
            generation: self.generation.over(base.generation),
            verification: self.verification.over(base.verification),
            sandbox: self.sandbox.over(base.sandbox),
            tools: self.tools.over(base.tools),
            judge: Role::layered(self.judge, base.judge),
            logging: self.logging,
            selection: layered!(self.selection, base.selection; Selection { by }),
            budget: layered!(self.budget, base.budget; Budget { usd }),
            output: layered!(self.output, base.output; Output { path, checkpoint_every, resume_from }),
            notes: self.notes.or(base.notes),
        }
    }

    pub fn verifier(&self) -> Verifier {
        self.verification.verifier()
    }

    pub fn checkers(&self) -> Result<Checkers, Diagnostic> {
        self.verification.resolve(self.sandbox.resolve()?, &self.tools)
    }

    /// How the last step of a run checked and selected, as far as that costs nothing, and says
    /// nothing of what a sandbox is made of.
    pub fn checking_of(manifest: &Manifest) -> Result<Self, Diagnostic> {
        let Some(last) = manifest.steps.last() else { return Ok(Self::default()) };
        if !last.settings["tools"]["precondition"].is_null() {
            tracing::warn!(
                "the run's `precondition` is a command, so it runs only if it is given again"
            );
        }
        let Self { verification, sandbox, tools, selection, .. } = Self::stored(&last.settings)?;
        let Sandbox { cpu_seconds, memory_mb, .. } = sandbox;
        Ok(Self {
            verification: Verification { judge_fallback: None, ..verification },
            sandbox: Sandbox { cpu_seconds, memory_mb, ..Sandbox::default() },
            tools: Tools { allow: tools.allow, deny: tools.deny, ..Tools::default() },
            selection,
            ..Self::default()
        })
    }

    /// That, and how the run was sampled.
    pub fn sampling_of(manifest: &Manifest) -> Result<Self, Diagnostic> {
        let sampled = manifest.latest(Command::Generate).or(manifest.latest(Command::Regen));
        let sampled = sampled.map(|(_, step)| Self::stored(&step.settings)).transpose()?;
        let Self { generation, tools, judge, verification, .. } = sampled.unwrap_or_default();
        let tools = Tools { max_turns: tools.max_turns, mock: tools.mock, ..Tools::default() };
        let verification =
            Verification { judge_fallback: verification.judge_fallback, ..Verification::default() };
        Ok(Self::checking_of(manifest)?.over(Self {
            generation,
            tools,
            verification,
            judge,
            ..Self::default()
        }))
    }

    pub fn selectors(&self) -> Vec<Selector> {
        self.selection.by.clone().unwrap_or_else(|| Selector::DEFAULT.into())
    }

    pub fn checkpoint_every(&self) -> u64 {
        self.output.checkpoint_every.unwrap_or(DEFAULT_CHECKPOINT_EVERY)
    }

    /// The judge, if anything asks for one. Roles come before [`Self::generator`], which leaves
    /// `generation` without the secrets that they may inherit.
    pub fn judge(&mut self) -> Result<Option<Connection>, Diagnostic> {
        if self.verification.judge_fallback == Some(true) {
            self.judge.get_or_insert_default();
        }
        self.judge.as_mut().map(|role| role.resolve("judge", &self.generation)).transpose()
    }

    pub fn generator(&mut self) -> Result<Generator, Diagnostic> {
        let mock = self
            .tools
            .mock
            .as_mut()
            .map(|role| role.resolve("tools.mock", &self.generation))
            .transpose()?;
        let connection = self.generation.connection()?;
        let mut prompter = self.generation.prompter()?;
        prompter.max_turns = self.tools.max_turns()?;
        Ok(Generator { connection, mock, prompter, n: self.generation.n() })
    }

    /// A cap can be kept only if the worst case of every model's call is known.
    pub fn budget<'a>(
        &self,
        models: impl IntoIterator<Item = &'a Connection>,
    ) -> Result<Option<Usd>, Diagnostic> {
        let Some(usd) = self.budget.usd else { return Ok(None) };
        if !(usd.is_finite() && usd >= 0.0) {
            return Err(Diagnostic::bad_input(format!(
                "the budget must be 0 or more dollars, and is {usd}"
            )));
        }
        for Connection { model, .. } in models.into_iter().filter(|_| usd > 0.0) {
            if model.price.is_none() {
                return Err(Diagnostic::bad_input(format!("a budget needs a price, and none is known for `{}`", model.model))
                    .hint("give dollars per million tokens with `--price INPUT,OUTPUT`, or that model's `price` key"));
            } else if model.worst_case(&[], &Options::default()).is_none() {
                return Err(Diagnostic::bad_input("a budget needs a cap on the length of a reply")
                    .hint("set `--max-tokens`"));
            }
        }
        Ok(Some(usd.into()))
    }

    /// What a step records: these settings, with their defaults filled in.
    pub fn record(&self) -> serde_json::Value {
        let mut resolved = self.clone();
        resolved.verification.verifier = Some(self.verifier());
        resolved.selection.by = Some(self.selectors());
        resolved.output.checkpoint_every = Some(self.checkpoint_every());
        let mut settings = serde_json::to_value(resolved).expect("settings have string keys");
        drop_unset(&mut settings, 0);
        settings
    }
}

/// From the sections and roles. A null that is deeper, as in `extra_body`, means something.
fn drop_unset(settings: &mut serde_json::Value, depth: u32) {
    let Some(keys) = settings.as_object_mut() else { return };
    keys.retain(|key, value| !value.is_null() || key == "notes");
    for (_, inner) in keys.iter_mut().filter(|(key, _)| depth == 0 || *key == "mock") {
        drop_unset(inner, depth + 1);
    }
}

/// Fails on the first of these keys that is set and out of its range.
fn check_ranges<const N: usize>(
    ranges: [(&str, Option<f64>, RangeInclusive<f64>); N],
) -> Result<(), Diagnostic> {
    for (key, value, range) in ranges {
        if let Some(value) = value.filter(|value| !range.contains(value)) {
            let (least, most) = range.into_inner();
            return Err(Diagnostic::bad_input(format!(
                "`{key}` must be from {least} to {most}, and is {value}"
            )));
        }
    }
    Ok(())
}

/// A path need not be Unicode, and its record is only for reading.
#[expect(clippy::ref_option, reason = "serde passes a reference to the field")]
fn lossy<S: serde::Serializer>(path: &Option<PathBuf>, serializer: S) -> Result<S::Ok, S::Error> {
    path.as_deref().map(Path::to_string_lossy).serialize(serializer)
}
