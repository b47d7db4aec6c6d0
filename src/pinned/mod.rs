//! Runs against figures that someone has pinned: a paper's, or last month's.
//!
//! `manifest` reads the pinned rows, `figures` reads what was measured, `bucket` says how the two
//! compare, and `bundle` checks the files that a row needs.

mod bucket;
mod bundle;
mod figures;
mod manifest;
mod view;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;

pub use manifest::Manifest;

use crate::error::Diagnostic;
use crate::select::Selector;
use crate::words::{count, literals};
use bucket::Bucket;
use bundle::Finding;
use figures::Figures;

#[derive(Default, Serialize)]
pub struct Readiness {
    pub ready: bool,
    rows: Vec<Line>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    artifacts: Vec<Finding>,
}

#[derive(Serialize)]
struct Line {
    row_id: String,
    dataset: Option<String>,
    variant: Option<String>,
    paper: Figures,
    /// From a summary, or else the manifest's `release_reference`.
    measured: Option<Figures>,
    final_delta: Option<f64>,
    fallback: Option<Figures>,
    fallback_final_delta: Option<f64>,
    release_status: Option<String>,
    risk_bucket: Bucket,
    blocks: bool,
}

/// What to hold against a manifest.
pub struct Request<'a> {
    pub summaries: BTreeMap<&'a str, &'a Path>,
    /// Empty for all.
    pub rows: &'a [String],
    pub selector: Option<&'a Selector>,
    pub is_strict: bool,
}

impl Readiness {
    pub fn of(
        manifest: Option<&Manifest>,
        bundle: Option<&PathBuf>,
        request: &Request,
    ) -> Result<Self> {
        let rows = manifest.map(|it| lines(it, request)).transpose()?.unwrap_or_default();
        let artifacts = bundle
            .map(|it| bundle::check(it, request.rows, manifest.is_none()))
            .transpose()?
            .unwrap_or_default();
        let ready =
            !rows.iter().any(|it| it.blocks) && artifacts.iter().all(|it| it.fault.is_none());
        Ok(Self { ready, rows, artifacts })
    }

    /// What stands in the way, if anything does.
    pub fn require(&self) -> Result<(), Diagnostic> {
        let rows = self
            .rows
            .iter()
            .filter(|it| it.blocks)
            .map(|it| format!("\n  `{}` is `{}`", it.row_id, it.risk_bucket));
        let files = self
            .artifacts
            .iter()
            .filter_map(|it| Some(format!("\n  `{}`: {}", it.path, it.fault.as_ref()?)));
        let blockers: Vec<_> = rows.chain(files).collect();
        let message = format!(
            "not ready, with {}:{}",
            count(blockers.len() as u64, "blocker"),
            blockers.concat()
        );
        if self.ready { Ok(()) } else { Err(Diagnostic::failed(message)) }
    }
}

fn lines(manifest: &Manifest, request: &Request) -> Result<Vec<Line>> {
    let named = request.summaries.keys().copied().chain(request.rows.iter().map(String::as_str));
    require_rows(named, &manifest.rows.iter().map(|it| &*it.row_id).collect::<Vec<_>>())?;
    let line = |row: &manifest::Row| {
        let file = request.summaries.get(&*row.row_id).copied().or(row.summary.as_deref());
        let selector = request.selector.or(row.selector.as_ref()).or(manifest.selector.as_ref());
        let summary = file.map(|file| figures::read(file, selector, row.pool)).transpose()?;
        let risk_bucket = Bucket::of(row, summary.as_ref(), manifest.tolerance);
        let measured = summary.map(|it| it.figures).or(row.release_reference);
        Ok(Line {
            row_id: row.row_id.clone(),
            dataset: row.dataset.clone(),
            variant: row.variant.clone(),
            paper: row.paper,
            measured,
            final_delta: measured.map(|it| it.over(row.paper)),
            fallback: row.fallback_reference,
            fallback_final_delta: row.fallback_reference.map(|it| it.over(row.paper)),
            release_status: row.release_status.clone(),
            risk_bucket,
            blocks: risk_bucket.blocks(request.is_strict),
        })
    };
    let is_wanted =
        |row: &&manifest::Row| request.rows.is_empty() || request.rows.contains(&row.row_id);
    manifest.rows.iter().filter(is_wanted).map(line).collect()
}

/// A misspelt name would otherwise pass a gate by checking nothing.
fn require_rows<'a>(
    mut named: impl Iterator<Item = &'a str>,
    known: &[&str],
) -> Result<(), Diagnostic> {
    let Some(unknown) = named.find(|name| !known.contains(name)) else { return Ok(()) };
    Err(Diagnostic::bad_input(format!("there is no row `{unknown}`"))
        .hint(format!("the rows are {}", literals(known))))
}

/// A file may have keys of its own. One that is a slip away from a `known` key would turn a check off.
fn reject_slips<'a>(
    own: impl IntoIterator<Item = &'a String>,
    known: &[&str],
    file: &Path,
) -> Result<(), Diagnostic> {
    for key in own {
        if let Some(meant) =
            known.iter().find(|known| strsim::osa_distance(&key.to_lowercase(), known) <= 1)
        {
            let error = Diagnostic::bad_input(format!("`{}`: unknown key `{key}`", file.display()));
            return Err(error.hint(format!("did you mean `{meant}`?")));
        }
    }
    Ok(())
}
