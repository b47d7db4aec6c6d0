//! The pinned rows. Keys that are not named here, such as notes on provenance, are the author's own.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Map, Value};

use super::figures::{Figures, Rows};
use crate::dataset::{locate, yaml};
use crate::error::Diagnostic;
use crate::select::Selector;

#[derive(Deserialize)]
pub struct Manifest {
    /// Whose accuracy is `final`, in a run.
    pub(super) selector: Option<Selector>,
    #[serde(default)]
    pub(super) tolerance: Tolerance,
    pub(super) rows: Vec<Row>,
    #[serde(flatten)]
    own: Map<String, Value>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tolerance {
    pub close: f64,
    pub watch: f64,
}

#[derive(Deserialize)]
pub struct Row {
    #[serde(alias = "id")]
    pub row_id: String,
    pub dataset: Option<String>,
    pub variant: Option<String>,
    #[serde(alias = "pinned")]
    pub paper: Figures,
    pub release_status: Option<String>,
    pub release_reference: Option<Figures>,
    pub fallback_reference: Option<Figures>,
    pub summary: Option<PathBuf>,
    pub selector: Option<Selector>,
    pub pool: Option<Rows>,
    #[serde(flatten)]
    own: Map<String, Value>,
}

impl Default for Tolerance {
    fn default() -> Self {
        Self { close: 0.02, watch: 0.05 }
    }
}

impl Manifest {
    pub fn read(path: &Path) -> Result<Self, Diagnostic> {
        let mut manifest: Self = yaml::read(path)?;
        let refuse = |cause: String| {
            Err(Diagnostic::bad_input(cause).at(format_args!("`{}`", path.display())))
        };
        let (mut seen, Tolerance { close, watch }) = (HashSet::new(), manifest.tolerance);
        if let Some(row) = manifest.rows.iter().find(|row| !seen.insert(&row.row_id)) {
            return refuse(format!("the row `{}` is there twice", row.row_id));
        } else if manifest.rows.is_empty() {
            return refuse("it has no rows".into());
        } else if !(0.0..=1.0).contains(&close) || !(0.0..=1.0).contains(&watch) {
            return refuse("each `tolerance` must be from 0 to 1".into());
        }
        super::reject_slips(manifest.own.keys(), &["selector", "tolerance"], path)?;
        for row in &mut manifest.rows {
            super::reject_slips(
                row.own.keys(),
                &[
                    "summary",
                    "selector",
                    "pool",
                    "release_status",
                    "release_reference",
                    "fallback_reference",
                ],
                path,
            )?;
            row.summary = row.summary.take().map(|file| locate(&file, path.parent()));
        }
        Ok(manifest)
    }
}
