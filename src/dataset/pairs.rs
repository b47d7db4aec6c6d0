//! Pairs of responses with a known preference, as pools of two.

use std::ops::ControlFlow;
use std::path::Path;

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::layout::is_named;
use super::{Purpose, entry_of, read_rows};
use crate::error::Diagnostic;
use crate::pool::Problem;
use crate::store::Staging;
use crate::words::count;

/// The names of the two responses, and what a label calls them.
const LAYOUTS: [([&str; 2], [&str; 2]); 4] = [
    (["output_1", "output_2"], ["1", "2"]),
    (["response_1", "response_2"], ["1", "2"]),
    (["output_a", "output_b"], ["a", "b"]),
    (["response_a", "response_b"], ["a", "b"]),
];
const LABELS: [&str; 3] = ["label", "winner", "preference"];

/// A `limit` of 0 takes all.
pub fn stage(path: &Path, limit: Option<usize>) -> Result<Staging> {
    let (mut staging, mut taken, mut blank) = (Staging::new(None)?, 0, 0);
    read_rows(path, &mut |row| {
        let (entry, identity) = entry_of(pool(row.fields, taken)?, None, Purpose::Verify)?;
        let [one, other] = [0, 1].map(|at| &entry.imported[at].message);
        if one == other
            || [one, other].iter().any(|it| it.content.trim().is_empty() && it.calls().is_empty())
        {
            blank += 1;
            return Ok(ControlFlow::Continue(()));
        }
        staging.add(entry, identity, true).map_err(Diagnostic::bad_input)?;
        taken += 1;
        Ok(if limit == Some(taken) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    })?;
    if blank > 0 {
        tracing::info!(
            "Passed over {} whose responses are the same, or of which one is empty.",
            count(blank, "pair")
        );
    }
    if taken == 0 {
        return Err(Diagnostic::bad_input(format!("`{}` has no pairs", path.display())).into());
    }
    Ok(staging)
}

fn pool(mut row: Map<String, Value>, number: usize) -> Result<Map<String, Value>, Diagnostic> {
    let mut take = |name: &str| {
        let key = row.keys().find(|key| is_named(key, name))?.clone();
        row.shift_remove(&key)
    };
    let (mut pair, better) =
        if let (Some(chosen), Some(rejected)) = (take("chosen"), take("rejected")) {
            // The better one is not always first, so that position earns a judge nothing.
            let mut pair = [chosen, rejected];
            pair.rotate_left(number % 2);
            (pair, number % 2)
        } else {
            let found = LAYOUTS
                .into_iter()
                .find_map(|([one, other], names)| Some(([take(one)?, take(other)?], names)));
            let (pair, names) = found.ok_or_else(|| {
                Diagnostic::bad_input("this row has no pair of responses").hint(
                "give `chosen` and `rejected`, or `output_1`, `output_2` and a `label` of 1 or 2",
            )
            })?;
            let label = LABELS.into_iter().find_map(&mut take).unwrap_or_default();
            let text =
                label.as_str().map_or_else(|| label.to_string(), |text| text.trim().to_lowercase());
            let text = text.trim_end_matches(".0").rsplit(['_', ' ']).next().unwrap_or_default();
            let better = names.iter().position(|name| *name == text);
            (
                pair,
                better.ok_or_else(|| {
                    Diagnostic::bad_input(format!(
                        "`label` must be {} or {}, and is `{label}`",
                        names[0], names[1]
                    ))
                })?,
            )
        };
    // A conversation ends with its response, and may begin with the prompt.
    for response in &mut pair {
        if let Some(last) = response.as_array_mut().and_then(Vec::pop) {
            let start = std::mem::replace(response, last);
            if start != json!([]) {
                row.entry("messages").or_insert(start);
            }
        }
    }
    row.extend([("candidates".into(), json!(pair)), (Problem::PREFERRED.into(), better.into())]);
    Ok(row)
}
