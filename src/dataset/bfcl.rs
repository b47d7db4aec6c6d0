//! BFCL keeps the gold calls of `X.json` in `possible_answer/X.json`.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::path::Path;

use serde_json::Value;

use super::Fields;
use super::format::{self, Row};
use crate::error::Diagnostic;

const FOLDER: &str = "possible_answer";

/// The gold calls that belong to one file.
#[derive(Default)]
pub struct Gold(HashMap<String, Value>);

pub fn holds_gold(path: &Path) -> bool {
    path.parent().is_some_and(|folder| folder.ends_with(FOLDER))
}

impl Gold {
    pub fn beside(path: &Path) -> Result<Self, Diagnostic> {
        let (mut gold, file) = (
            Self::default(),
            path.with_file_name(FOLDER).join(path.file_name().unwrap_or_default()),
        );
        if file.is_file() {
            format::read(&file, &Fields::default(), &mut |mut row| {
                let id = row.fields.get("id").map(Value::to_string);
                gold.0.extend(id.zip(row.fields.shift_remove("ground_truth")));
                Ok(ControlFlow::Continue(()))
            })?;
        }
        Ok(gold)
    }

    pub fn add_to(&mut self, row: &mut Row) {
        let Some(id) = row.fields.get("id").filter(|_| row.fields.contains_key("function")) else {
            return;
        };
        // That set has no gold file, since no call is right.
        let is_irrelevant = id
            .as_str()
            .is_some_and(|id| id.trim_start_matches("live_").starts_with("irrelevance_"));
        if let Some(calls) =
            self.0.remove(&id.to_string()).or(is_irrelevant.then(|| Vec::<Value>::new().into()))
        {
            row.fields.entry("ground_truth").or_insert(calls);
        }
    }
}
