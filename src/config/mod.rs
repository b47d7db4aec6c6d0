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
mod generation;
mod generator;
mod list;
mod yaml;

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use clap::Args;
use serde::{Deserialize, Serialize};

pub use checking::{Sandbox, Verification};
pub use generation::Generation;
pub use generator::{Generator, Trust};

use crate::dataset::{self, Fields};
use crate::error::Diagnostic;
use crate::pool::Usd;
use crate::select::Selector;
use crate::store::Manifest;
use crate::verify::{Checkers, Verifier};

const DEFAULT_CHECKPOINT_EVERY: u64 = 25;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default, expecting = "sections such as `dataset:` and `generation:`")]
pub struct Experiment {
    pub dataset: Dataset,
    pub generation: Generation,
    pub verification: Verification,
    pub sandbox: Sandbox,
    pub selection: Selection,
    pub budget: Budget,
    pub output: Output,
    pub notes: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, Args)]
#[serde(deny_unknown_fields, default, expecting = "keys such as `source:`")]
#[command(next_help_heading = "Dataset")]
pub struct Dataset {
    #[arg(skip)]
    #[serde(serialize_with = "lossy")]
    pub source: Option<PathBuf>,
    /// Use only these splits, separated by commas
    #[arg(long, visible_alias = "splits", value_name = "NAMES", value_delimiter = ',')]
    #[serde(deserialize_with = "list::comma_separated")]
    pub split: Option<Vec<String>>,
    /// Take at most this many problems from each split; 0 takes all
    #[arg(long, value_name = "COUNT")]
    pub limit: Option<u64>,
    /// Pass over this many problems in each split first
    #[arg(long, value_name = "COUNT")]
    pub offset: Option<u64>,
    #[arg(skip)]
    pub fields: Fields,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, Args)]
#[serde(deny_unknown_fields, default, expecting = "the key `by:`")]
pub struct Selection {
    /// Selectors to run: first, majority, verified [default: first,majority]
    #[arg(long, value_name = "SELECTORS", value_delimiter = ',', help_heading = "Checking")]
    #[serde(deserialize_with = "list::comma_separated")]
    pub by: Option<Vec<Selector>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, Args)]
#[serde(deny_unknown_fields, default, expecting = "the key `usd:`")]
pub struct Budget {
    /// Never spend more than this on the step, over all of its resumes
    #[arg(long = "budget-usd", value_name = "USD", help_heading = "Spending")]
    pub usd: Option<f64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, Args)]
#[serde(deny_unknown_fields, default, expecting = "keys such as `path:`")]
#[command(next_help_heading = "Output")]
pub struct Output {
    /// The results file to write
    #[arg(short = 'o', long = "output", value_name = "FILE")]
    #[serde(serialize_with = "lossy")]
    pub path: Option<PathBuf>,
    /// Publish the file after this many problems; 0 publishes only at the end [default: 25]
    #[arg(long, value_name = "COUNT")]
    pub checkpoint_every: Option<u64>,
}

impl Experiment {
    /// Reads an experiment file, if there is one, and the files that it names.
    pub fn load(path: Option<&Path>) -> Result<Self, Diagnostic> {
        let Some(path) = path else { return Ok(Self::default()) };
        let mut experiment: Self = yaml::read(path)?;
        experiment.dataset.source =
            experiment.dataset.source.map(|source| dataset::locate(&source, path.parent()));
        experiment.generation.read_files(path.parent())?;
        Ok(experiment)
    }

    /// The settings that a step recorded. Their texts are texts, and never paths to read.
    pub fn stored(settings: &serde_json::Value) -> Result<Self, Diagnostic> {
        let mut settings = settings.clone();
        settings.as_object_mut().and_then(|sections| sections.shift_remove("regen"));
        serde_json::from_value(settings).map_err(|error| {
            Diagnostic::bad_input(format!("the run's stored settings are unreadable: {error}"))
                .hint("if a newer `bestofn` wrote them, upgrade")
        })
    }

    /// These settings where they are set, and otherwise those of `base`.
    #[must_use]
    pub fn over(self, base: Self) -> Self {
        let is_named = self.dataset.fields != Fields::default();
        let fields = if is_named { self.dataset.fields } else { base.dataset.fields };
        Self {
            dataset: layered!(self.dataset, base.dataset; Dataset { source, split, limit, offset; fields: fields }),
            generation: self.generation.over(base.generation),
            verification: self.verification.over(base.verification),
            sandbox: self.sandbox.over(base.sandbox),
            selection: layered!(self.selection, base.selection; Selection { by }),
            budget: layered!(self.budget, base.budget; Budget { usd }),
            output: layered!(self.output, base.output; Output { path, checkpoint_every }),
            notes: self.notes.or(base.notes),
        }
    }

    pub fn verifier(&self) -> Verifier {
        self.verification.verifier()
    }

    pub fn checkers(&self) -> Result<Checkers, Diagnostic> {
        self.verification.resolve(self.sandbox.resolve()?)
    }

    /// How the last step of a run checked and selected. The file may be a stranger's, so it names
    /// no command, and nothing that a sandbox is made of.
    pub fn checking_of(manifest: &Manifest) -> Result<Self, Diagnostic> {
        let Some(last) = manifest.steps.last() else { return Ok(Self::default()) };
        let Self { verification, sandbox, selection, .. } = Self::stored(&last.settings)?;
        let Sandbox { cpu_seconds, memory_mb, .. } = sandbox;
        Ok(Self {
            verification: Verification { command: None, ..verification },
            sandbox: Sandbox { cpu_seconds, memory_mb, ..Sandbox::default() },
            selection,
            ..Self::default()
        })
    }

    pub fn selectors(&self) -> Vec<Selector> {
        self.selection.by.clone().unwrap_or_else(|| Selector::DEFAULT.into())
    }

    pub fn checkpoint_every(&self) -> u64 {
        self.output.checkpoint_every.unwrap_or(DEFAULT_CHECKPOINT_EVERY)
    }

    /// A cap can be kept only if the worst case of a call is known.
    pub fn budget(&self, generator: &Generator) -> Result<Option<Usd>, Diagnostic> {
        let Some(usd) = self.budget.usd else { return Ok(None) };
        let model = &generator.model;
        if !(usd.is_finite() && usd >= 0.0) {
            Err(Diagnostic::bad_input(format!(
                "the budget must be 0 or more dollars, and is {usd}"
            )))
        } else if usd == 0.0 {
            Ok(Some(Usd::ZERO))
        } else if model.price.is_none() {
            Err(Diagnostic::bad_input(format!("a budget needs a price, and none is known for `{}`", model.model))
                .hint("give dollars per million tokens with `--price INPUT,OUTPUT`, or `generation.price`"))
        } else if model.worst_case(&[]).is_none() {
            Err(Diagnostic::bad_input("a budget needs a cap on the length of a reply")
                .hint("set `--max-tokens`"))
        } else {
            Ok(Some(usd.into()))
        }
    }

    /// What a step records: these settings, with their defaults filled in.
    pub fn record(&self) -> serde_json::Value {
        let mut resolved = self.clone();
        resolved.verification.verifier = Some(self.verifier());
        resolved.selection.by = Some(self.selectors());
        resolved.output.checkpoint_every = Some(self.checkpoint_every());
        let mut settings = serde_json::to_value(resolved).expect("settings have string keys");
        for section in
            settings.as_object_mut().into_iter().flat_map(|sections| sections.values_mut())
        {
            if let Some(keys) = section.as_object_mut() {
                keys.retain(|_, value| !value.is_null());
            }
        }
        settings
    }
}

impl Dataset {
    pub fn resolve(&self) -> Result<dataset::Dataset, Diagnostic> {
        let source = self.source.clone().ok_or_else(|| {
            Diagnostic::bad_input("no dataset is given")
                .hint("pass `--dataset FILE`, or `--config` with `dataset.source`")
        })?;
        let splits = split_names(self.split.as_deref());
        let limit = self.limit.filter(|&limit| limit > 0);
        Ok(dataset::Dataset {
            source,
            splits,
            offset: self.offset.unwrap_or(0),
            limit,
            fields: self.fields.clone(),
        })
    }
}

/// `math_code` stands for both of its splits.
pub fn split_names(names: Option<&[String]>) -> Vec<String> {
    let names = names.into_iter().flatten().map(|name| name.trim());
    names
        .flat_map(|name| if name == "math_code" { vec!["math", "code"] } else { vec![name] })
        .map(Into::into)
        .collect()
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
