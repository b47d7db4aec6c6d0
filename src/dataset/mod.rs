//! Problems from the user's files, or from the Hub.
//!
//! `files` finds the files of a source, `format` turns each into rows, and `layout` turns a row
//! into a problem. This module walks them and applies the split, offset and limit.

mod bfcl;
mod files;
mod format;
mod layout;
pub mod pairs;
mod remote;
pub mod text;
pub mod yaml;

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Map, Value};

pub use files::locate;
pub use format::{has_known_extension, python_json};
pub use layout::{Fields, Purpose};

use crate::error::Diagnostic;
use crate::pool::{Entry, Problem, ProblemKey, Shard};
use crate::store::{Clash, Identity, Staging};
use crate::words::{count, literals};
use format::Row;

#[derive(Clone, Debug, Default)]
pub struct Dataset {
    /// A file, a folder, a glob or a name on the Hub.
    pub source: PathBuf,
    pub config: Option<String>,
    pub revision: Option<String>,
    pub min_query_chars: Option<usize>,
    /// Empty for all of them.
    pub splits: Vec<String>,
    /// Problems to pass over in each split.
    pub offset: u64,
    /// Problems to take from each split.
    pub limit: Option<u64>,
    /// Of the problems that the limit leaves.
    pub shard: Option<Shard>,
    pub fields: Fields,
}

impl Dataset {
    /// Reads and checks every problem that is asked for. From the Hub, also gives the commit.
    pub fn stage(&self, purpose: Purpose) -> Result<(Staging, Option<String>)> {
        let (staging, roles) = (Staging::new(self.shard)?, layout::Roles::default());
        let mut walk =
            Walk { dataset: self, purpose, staging, seen: BTreeMap::new(), skipped: 0, roles };
        if let Some((name, revision)) = remote::name(&self.source) {
            let commit = remote::read(&mut walk, name, revision)?;
            return Ok((walk.finish()?, Some(commit)));
        }
        for file in files::list(&self.source)? {
            if file.split.as_ref().is_some_and(|split| !self.wants(split)) && file.is_named_split {
                walk.seen.entry(file.split.unwrap_or_default()).or_default();
                continue;
            }
            let mut gold = bfcl::Gold::beside(&file.path)?;
            format::read(&file.path, &self.fields, &mut |mut row| {
                gold.add_to(&mut row);
                walk.take(row, file.split.as_deref())
            })?;
        }
        Ok((walk.finish()?, None))
    }

    fn wants(&self, split: &str) -> bool {
        // Rows that belong to no split are there to be used.
        self.splits.is_empty()
            || split == ProblemKey::DEFAULT_SPLIT
            || self.splits.iter().any(|wanted| wanted == split)
    }

    fn is_full(&self, seen: u64) -> bool {
        self.limit.is_some_and(|limit| seen >= self.offset.saturating_add(limit))
    }
}

/// The rows of a file, as they are.
pub fn read_rows(path: &Path, visit: &mut format::Visitor) -> Result<(), Diagnostic> {
    format::read(path, &Fields::default(), visit)
}

/// The problem in a row that has a prompt.
pub fn problem_of(fields: Map<String, Value>, split: Option<&str>) -> Result<Problem, Diagnostic> {
    Ok(entry_of(fields, split, Purpose::Sample)?.0.problem)
}

/// A dataset of this one row, and the key of its problem.
pub fn single(row: Value, purpose: Purpose) -> Result<(Staging, ProblemKey)> {
    let (entry, identity) = entry_of(serde_json::from_value(row)?, None, purpose)?;
    let (mut staging, key) = (Staging::new(None)?, entry.problem.key.clone());
    staging.add(entry, identity, true)?;
    Ok((staging, key))
}

pub fn entry_of(
    fields: Map<String, Value>,
    split: Option<&str>,
    purpose: Purpose,
) -> Result<(Entry, Identity), Diagnostic> {
    let (row, names, mut roles) =
        (Row { fields, untyped: false }, Fields::default(), layout::Roles::default());
    layout::Reader::new(row, &names, &mut roles)
        .entry(split.unwrap_or(ProblemKey::DEFAULT_SPLIT), purpose)
}

struct Walk<'a> {
    dataset: &'a Dataset,
    purpose: Purpose,
    staging: Staging,
    /// How many problems of each split have gone by.
    seen: BTreeMap<String, u64>,
    /// The rows whose prompt was too short.
    skipped: u64,
    roles: layout::Roles,
}

impl Walk<'_> {
    fn take(&mut self, row: Row, file_split: Option<&str>) -> Result<ControlFlow<()>, Diagnostic> {
        let dataset = self.dataset;
        let mut row = layout::Reader::new(row, &dataset.fields, &mut self.roles);
        let own_split = row.split()?;
        let split = own_split.as_deref().or(file_split).unwrap_or(ProblemKey::DEFAULT_SPLIT);
        let seen = self.seen.entry(split.into()).or_default();
        if !dataset.wants(split) {
            return Ok(ControlFlow::Continue(()));
        }
        // A later `response` row may belong to a problem that was taken.
        if dataset.is_full(*seen) && !row.may_join(self.purpose) {
            let full = |split| self.seen.get(split).is_some_and(|&seen| dataset.is_full(seen));
            let all_full = !dataset.splits.is_empty() && dataset.splits.iter().all(full);
            let done = own_split.is_none() || all_full;
            return Ok(if done { ControlFlow::Break(()) } else { ControlFlow::Continue(()) });
        }
        let (entry, identity) = row.entry(split, self.purpose)?;
        let is_short = |shortest| {
            entry.problem.question.text().is_some_and(|text| text.trim().chars().count() < shortest)
        };
        if dataset.min_query_chars.is_some_and(is_short) {
            self.skipped += 1;
            return Ok(ControlFlow::Continue(()));
        }
        let keep = *seen >= dataset.offset && !dataset.is_full(*seen);
        *seen +=
            u64::from(self.staging.add(entry, identity, keep).map_err(|clash| match clash {
                Clash::Database(_) => {
                    Diagnostic::failed(clash).hint("set `TMPDIR` to a folder with room")
                }
                _ => Diagnostic::bad_input(clash).hint(
                    "give each problem its own id, or name another field in `dataset.fields.id`",
                ),
            })?);
        Ok(ControlFlow::Continue(()))
    }

    fn finish(self) -> Result<Staging> {
        let Dataset { source, splits, offset, .. } = self.dataset;
        let source = source.display();
        let missing: Vec<_> =
            splits.iter().filter(|split| !self.seen.contains_key(*split)).collect();
        if self.seen.keys().eq([ProblemKey::DEFAULT_SPLIT]) && !missing.is_empty() {
            tracing::warn!("`{source}` has no splits, so all of its rows are used");
        } else if !missing.is_empty() && !self.seen.is_empty() {
            let message = format!("`{source}` has no split {}", literals(missing));
            let hint = format!("its splits are {}", literals(self.seen.keys()));
            return Err(Diagnostic::bad_input(message).hint(hint).into());
        }
        if self.skipped > 0 {
            tracing::info!(
                "Passed over {} whose prompt is missing or too short.",
                count(self.skipped, "row")
            );
        }
        if self.staging.is_empty() {
            let past =
                if self.seen.is_empty() { String::new() } else { format!(" past offset {offset}") };
            return Err(Diagnostic::bad_input(format!("`{source}` has no problems{past}")).into());
        }
        Ok(self.staging)
    }
}
