//! Whether the files that a row needs are there, and hold what they should.

use std::io::BufRead;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::figures;
use crate::dataset::{locate, text, yaml};
use crate::error::Diagnostic;

/// In `required_for`, it stands for every row.
const ALL: &str = "all";
const DEFAULT_TOLERANCE: f64 = 1e-9;

#[derive(Deserialize)]
struct Bundle {
    artifacts: Vec<Artifact>,
}

#[derive(Deserialize)]
struct Artifact {
    id: Option<String>,
    path: PathBuf,
    #[serde(default)]
    kind: Kind,
    #[serde(default)]
    required_for: Vec<String>,
    expected_lines: Option<u64>,
    /// By key, with a dot between the keys of nested objects.
    #[serde(default)]
    expected_values: Map<String, Value>,
    expected_tolerance: Option<f64>,
    #[serde(flatten)]
    own: Map<String, Value>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    #[default]
    File,
    Json,
    Jsonl,
    MetricSummary,
    #[serde(alias = "model_dir")]
    Dir,
}

#[derive(Serialize)]
pub struct Finding {
    pub id: String,
    pub path: String,
    pub fault: Option<String>,
}

/// For these rows, or with none, for all. `knows_rows` is whether the bundle alone says which exist.
pub fn check(path: &Path, rows: &[String], knows_rows: bool) -> Result<Vec<Finding>, Diagnostic> {
    let Bundle { artifacts } = yaml::read(path)?;
    let known = ["kind", "required_for", "expected_lines", "expected_values", "expected_tolerance"];
    super::reject_slips(artifacts.iter().flat_map(|it| it.own.keys()), &known, path)?;
    let mut named: Vec<_> =
        artifacts.iter().flat_map(|it| &it.required_for).map(String::as_str).collect();
    named.sort_unstable();
    named.dedup();
    super::require_rows(rows.iter().map(String::as_str).filter(|_| knows_rows), &named)?;
    let is_needed = |it: &&Artifact| {
        rows.is_empty()
            || it.required_for.is_empty()
            || it.required_for.iter().any(|row| row == ALL || rows.contains(row))
    };
    let finding = |artifact: &Artifact| {
        let file = locate(&artifact.path, path.parent());
        let name = file.display().to_string();
        Finding {
            id: artifact.id.clone().unwrap_or(name.clone()),
            path: name,
            fault: artifact.check(&file).err(),
        }
    };
    Ok(artifacts.iter().filter(is_needed).map(finding).collect())
}

impl Artifact {
    fn check(&self, file: &Path) -> Result<(), String> {
        if !file.exists() {
            return Err("it is missing".into());
        } else if file.is_dir() != (self.kind == Kind::Dir) {
            return Err(if file.is_dir() { "it is a folder" } else { "it is not a folder" }.into());
        } else if self.kind == Kind::MetricSummary {
            figures::read(file, None, None).map_err(|error| error.to_string())?;
        }
        if self.kind == Kind::Jsonl || self.expected_lines.is_some() {
            let lines = self.lines(file)?;
            if let Some(expected) = self.expected_lines.filter(|&expected| expected != lines) {
                return Err(format!("it should have {expected} lines, and has {lines}"));
            }
        }
        if self.kind == Kind::Json || !self.expected_values.is_empty() {
            self.check_values(&yaml::read(file).map_err(|error| error.message)?)?;
        }
        Ok(())
    }

    /// Those that are not blank.
    fn lines(&self, file: &Path) -> Result<u64, String> {
        let reader = std::fs::File::open(file)
            .and_then(|bytes| text::decode(bytes, file))
            .map_err(|error| error.to_string())?;
        let mut lines = 0;
        for (number, line) in (1..).zip(reader.lines()) {
            let line = line.map_err(|error| format!("line {number}: {error}"))?;
            if line.trim().is_empty() {
                continue;
            }
            if self.kind == Kind::Jsonl && serde_json::from_str::<Value>(&line).is_err() {
                return Err(format!("line {number} is not JSON"));
            }
            lines += 1;
        }
        Ok(lines)
    }

    fn check_values(&self, json: &Value) -> Result<(), String> {
        for (key, expected) in &self.expected_values {
            let nested = || key.split('.').try_fold(json, |value, key| value.get(key));
            let found =
                json.get(key).or_else(nested).ok_or_else(|| format!("it has no `{key}`"))?;
            let tolerance = self.expected_tolerance.unwrap_or(DEFAULT_TOLERANCE);
            let numbers = found.as_f64().zip(expected.as_f64());
            if !numbers.map_or(found == expected, |(found, expected)| {
                (found - expected).abs() <= tolerance
            }) {
                return Err(format!("`{key}` should be {expected}, and is {found}"));
            }
        }
        Ok(())
    }
}
