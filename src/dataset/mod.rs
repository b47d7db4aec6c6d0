//! Problems from the user's files.
//!
//! `files` finds the files of a source, `format` turns each into rows, and `layout` turns a row
//! into a problem. This module walks them and applies the split, offset and limit.

mod files;
mod format;
mod layout;
pub mod text;

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::PathBuf;

use anyhow::Result;

pub use files::locate;
pub use layout::{Fields, Purpose};

use crate::error::Diagnostic;
use crate::pool::ProblemKey;
use crate::store::{Clash, Staging};
use crate::words::literals;
use format::Row;

#[derive(Clone, Debug, Default)]
pub struct Dataset {
    /// A file, a folder or a glob.
    pub source: PathBuf,
    /// Empty for all of them.
    pub splits: Vec<String>,
    /// Problems to pass over in each split.
    pub offset: u64,
    /// Problems to take from each split.
    pub limit: Option<u64>,
    pub fields: Fields,
}

impl Dataset {
    /// Reads and checks every problem that is asked for.
    pub fn stage(&self, purpose: Purpose) -> Result<Staging> {
        let mut walk = Walk {
            dataset: self,
            purpose,
            staging: Staging::new()?,
            seen: BTreeMap::new(),
            roles: layout::Roles::default(),
        };
        for file in files::list(&self.source)? {
            if file.split.as_ref().is_some_and(|split| !self.wants(split)) && file.is_named_split {
                walk.seen.entry(file.split.unwrap_or_default()).or_default();
                continue;
            }
            format::read(&file.path, &self.fields, &mut |row| {
                walk.take(row, file.split.as_deref())
            })?;
        }
        walk.finish()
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

struct Walk<'a> {
    dataset: &'a Dataset,
    purpose: Purpose,
    staging: Staging,
    /// How many problems of each split have gone by.
    seen: BTreeMap<String, u64>,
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
        if self.staging.len() == 0 {
            let past =
                if self.seen.is_empty() { String::new() } else { format!(" past offset {offset}") };
            return Err(Diagnostic::bad_input(format!("`{source}` has no problems{past}")).into());
        }
        Ok(self.staging)
    }
}
