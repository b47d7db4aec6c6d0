//! How a row stands against its pinned figure.

use serde::Serialize;

use super::figures::Summary;
use super::manifest::{Row, Tolerance};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Bucket {
    /// The author vouches for it, from the files of the original run.
    Artifact,
    Close,
    HigherFinal,
    Watch,
    FallbackClose,
    FallbackWatch,
    Partial,
    Pending,
    LargeGap,
    Unknown,
}

impl Bucket {
    /// A fallback speaks only for the manifest's own reference, or it would hide every regression.
    pub fn of(row: &Row, summary: Option<&Summary>, tolerance: Tolerance) -> Self {
        let by_gap = |figures: super::Figures| Self::of_gap(figures.over(row.paper), tolerance);
        if let Some(Summary { figures, is_partial }) = summary {
            let bucket = by_gap(*figures);
            return if *is_partial && bucket != Self::LargeGap { Self::Partial } else { bucket };
        }
        let fallback = row.fallback_reference.map(|it| it.over(row.paper).abs());
        match (row.release_reference.map(by_gap), row.release_status.as_deref()) {
            (Some(Self::LargeGap), _) if fallback.is_some_and(|gap| gap <= tolerance.close) => {
                Self::FallbackClose
            }
            (Some(Self::LargeGap), _) if fallback.is_some_and(|gap| gap <= tolerance.watch) => {
                Self::FallbackWatch
            }
            (Some(bucket), _) => bucket,
            (None, Some(status)) if status.starts_with("artifact") => Self::Artifact,
            (None, Some(status)) if status.starts_with("partial") => Self::Partial,
            (None, Some(status)) if !status.contains("pending") => Self::Unknown,
            (None, _) => Self::Pending,
        }
    }

    fn of_gap(gap: f64, Tolerance { close, watch }: Tolerance) -> Self {
        match gap {
            _ if gap.abs() <= close => Self::Close,
            _ if gap > 0.0 => Self::HigherFinal,
            _ if gap >= -watch => Self::Watch,
            _ => Self::LargeGap,
        }
    }

    pub fn blocks(self, is_strict: bool) -> bool {
        match self {
            Self::Artifact | Self::Close => false,
            Self::LargeGap | Self::Unknown => true,
            _ => is_strict,
        }
    }
}
