//! The three figures of a row, and where they stand in a run or a summary.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::dataset::yaml;
use crate::error::Diagnostic;
use crate::report::{Options, Report};
use crate::select::Selector;
use crate::store::{Results, is_parquet};
use crate::words::literals;

/// `final` is `oracle` times `v_given_o`.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Figures {
    pub oracle: Option<Share>,
    pub v_given_o: Option<Share>,
    pub r#final: Share,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(try_from = "f64")]
pub struct Share(pub f64);

/// Which of a run's rows are measured.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rows {
    Original,
    Repaired,
}

pub struct Summary {
    pub figures: Figures,
    /// Whether some of the run's problems are left out of them, or its last step is unfinished.
    pub is_partial: bool,
}

impl TryFrom<f64> for Share {
    type Error = String;

    fn try_from(share: f64) -> Result<Self, String> {
        let cause = || format!("a figure is a share from 0 to 1, and {share} is not");
        (0.0..=1.0).contains(&share).then_some(Self(share)).ok_or_else(cause)
    }
}

impl Figures {
    /// The difference in `final`, rounded so that 0.32 - 0.30 is within 0.02.
    pub fn over(self, other: Self) -> f64 {
        ((self.r#final.0 - other.r#final.0) * 1e9).round() / 1e9
    }
}

/// From a results file, the JSON of its report, or a summary that some other tool wrote.
pub fn read(path: &Path, selector: Option<&Selector>, rows: Option<Rows>) -> Result<Summary> {
    let mut is_shard = false;
    let (json, selector) = if is_parquet(path) || path.is_dir() {
        let results = Results::open_any(path)?;
        is_shard = results.manifest.part.is_some();
        let selector =
            selector.cloned().unwrap_or_else(|| Selector::latest(results.manifest.selectors()));
        let options =
            Options { is_brief: true, selectors: vec![selector.clone()], ..Options::default() };
        (serde_json::to_value(Report::of(&results, &options)?)?, Some(selector))
    } else {
        (yaml::read(path)?, selector.cloned())
    };
    let summary = if json["selectors"].is_object() {
        of_report(&json, selector, rows)
    } else {
        of_summary(&json)
    };
    let summary = summary.map_err(|error| error.at(format_args!("`{}`", path.display())))?;
    Ok(Summary { is_partial: summary.is_partial || is_shard, ..summary })
}

fn of_report(
    report: &Value,
    selector: Option<Selector>,
    rows: Option<Rows>,
) -> Result<Summary, Diagnostic> {
    // Completion is blind, and `regen` may have looked at the verdicts.
    let usual = if report["stages"]["regen"].is_null() { Rows::Repaired } else { Rows::Original };
    let figures = report
        .get("repaired")
        .filter(|_| rows.unwrap_or(usual) == Rows::Repaired)
        .unwrap_or(report);
    let names: Vec<_> =
        figures["selectors"].as_object().into_iter().flat_map(|it| it.keys()).collect();
    let rivals: Vec<_> = names.iter().filter(|name| **name != "first").collect();
    let name = match (selector, &rivals[..]) {
        (Some(selector), _) => selector.to_string(),
        (None, []) => "first".into(),
        (None, [only]) => (**only).clone(),
        (None, _) => {
            let error = Diagnostic::bad_input(format!("it has the selectors {}", literals(names)));
            return Err(error
                .hint("name the one to compare with `--by`, or with `selector` in the manifest"));
        }
    };
    let own = &figures["selectors"][&name];
    let accuracy = share(&own["accuracy"])?.ok_or_else(|| {
        Diagnostic::bad_input(format!("it has no accuracy for `{name}`")).hint(format!(
            "that takes whole pools, something to check them against, and `select --by {name}`"
        ))
    })?;
    Ok(Summary {
        figures: Figures {
            oracle: share(&figures["coverage"])?,
            v_given_o: share(&own["efficiency"])?,
            r#final: accuracy,
        },
        is_partial: figures["incomplete"].as_u64() > Some(0)
            || report["state"].as_str().is_some_and(|state| state != "done")
            || own["measured"] != figures["measured"],
    })
}

/// Under the manifest's own names, or those of CACC's summaries.
fn of_summary(summary: &Value) -> Result<Summary, Diagnostic> {
    let first = |paths: [&str; 2]| {
        paths.into_iter().find_map(|path| summary.pointer(path)).map_or(Ok(None), share)
    };
    let accuracy = first(["/final", "/verifier_accuracy"])?.ok_or_else(|| {
        Diagnostic::bad_input("it has no `final` or `verifier_accuracy`")
            .hint("give a results file, the output of `inspect --json`, or JSON such as `{\"final\": 0.42}`")
    })?;
    let oracle = first(["/oracle", "/oracle_coverage"])?;
    let v_given_o = first(["/v_given_o", "/selection_efficiency_given_oracle/verifier"])?;
    Ok(Summary { figures: Figures { oracle, v_given_o, r#final: accuracy }, is_partial: false })
}

fn share(value: &Value) -> Result<Option<Share>, Diagnostic> {
    Option::deserialize(value).map_err(Diagnostic::bad_input)
}
