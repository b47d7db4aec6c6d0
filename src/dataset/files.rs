//! The files behind a source, and the split that each one's name implies.

use std::path::{Path, PathBuf};

use super::{bfcl, format};
use crate::error::Diagnostic;

const KEYWORDS: [(&str, &[&str]); 3] = [
    ("train", &["train", "training"]),
    ("validation", &["validation", "valid", "dev", "val"]),
    ("test", &["test", "testing", "eval", "evaluation"]),
];

/// Files in a folder that may hold data, in a format that is not read there.
const UNREAD: [&str; 9] = ["xlsx", "xls", "ods", "txt", "arrow", "zip", "zst", "bz2", "xz"];

pub struct File {
    pub path: PathBuf,
    /// The split of its rows, unless they name their own.
    pub split: Option<String>,
    /// Its name says `train`, `test` or the like, so it need not be opened for another split.
    pub is_named_split: bool,
}

/// Tries an input path from the working directory, then from the experiment file's folder.
pub fn locate(path: &Path, folder: Option<&Path>) -> PathBuf {
    let present = |path: &Path| path.exists() || !matches(&path.to_string_lossy()).is_empty();
    let beside = folder.map(|folder| folder.join(path));
    let Some(beside) = beside.filter(|beside| present(beside)) else { return path.into() };
    if !present(path) {
        return beside;
    } else if path.canonicalize().ok() != beside.canonicalize().ok() {
        tracing::warn!(
            "`{}` of the working directory is used, and not `{}`",
            path.display(),
            beside.display()
        );
    }
    path.into()
}

pub fn list(source: &Path) -> Result<Vec<File>, Diagnostic> {
    let text = source.to_string_lossy();
    let (root, mut paths) = if source.is_dir() {
        (source.into(), matches(&format!("{}/**/*", glob::Pattern::escape(&text))))
    } else if source.exists() {
        return Ok(vec![File { path: source.into(), split: None, is_named_split: false }]);
    } else {
        let fixed = |part: &&std::ffi::OsStr| !part.to_string_lossy().contains(['*', '?', '[']);
        (source.iter().take_while(fixed).collect::<PathBuf>(), matches(&text))
    };
    let is_data = |path: &&PathBuf| {
        path.extension().is_some_and(|it| UNREAD.iter().any(|known| it.eq_ignore_ascii_case(known)))
    };
    if let Some(path) = paths.iter().find(is_data) {
        tracing::warn!(
            "files such as `{}` are passed over; save them as JSON Lines, CSV or Parquet",
            path.display()
        );
    }
    paths.retain(|path| {
        path.is_file() && format::has_known_extension(path) && !bfcl::holds_gold(path)
    });
    if paths.is_empty() {
        let cause = if source.is_dir() { "holds no data files" } else { "does not exist" };
        return Err(Diagnostic::bad_input(format!("the dataset `{text}` {cause}")).hint(
            "give a JSON Lines, JSON, CSV, TSV or Parquet file, a folder of them, a glob, or the Hub's `owner/name`",
        ));
    }
    let root = root.strip_prefix(".").unwrap_or(&root);
    let file = |path: PathBuf| {
        let inner = path.strip_prefix(".").unwrap_or(&path);
        let (split, is_named_split) = split_of(inner.strip_prefix(root).unwrap_or(inner));
        File { path, split, is_named_split }
    };
    Ok(paths.into_iter().map(file).collect())
}

/// In alphabetical order, without hidden files.
fn matches(pattern: &str) -> Vec<PathBuf> {
    let options =
        glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    glob::glob_with(pattern, options).into_iter().flatten().flatten().collect()
}

/// The split that one of the words of a path stands for.
pub fn keyword_in(path: &str) -> Option<&'static str> {
    let split_of = |word: &str| {
        KEYWORDS.iter().find(|(_, words)| words.contains(&word)).map(|(split, _)| *split)
    };
    path.to_lowercase().split(|c: char| !c.is_alphabetic()).find_map(split_of)
}

/// A keyword anywhere in the path, or else the file's name without its shard number.
fn split_of(path: &Path) -> (Option<String>, bool) {
    if let Some(split) = keyword_in(&path.to_string_lossy()) {
        return (Some(split.into()), true);
    }
    let name = path.file_prefix().unwrap_or_default().to_string_lossy();
    let name = name.split_once("-of-").map_or(&*name, |(start, _)| start);
    let unnumbered = name.trim_end_matches(|c: char| c.is_ascii_digit());
    // `part-003` is a shard, and `math500` is a name.
    let name = unnumbered.strip_suffix(['-', '_']).unwrap_or(if unnumbered.is_empty() {
        ""
    } else {
        name
    });
    let folder = path.parent().and_then(Path::file_name).map(|folder| folder.to_string_lossy());
    let split = match folder {
        Some(folder) if folder != "data" => folder.into_owned(),
        _ => name.to_owned(),
    };
    (Some(split).filter(|split| !split.is_empty()), false)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_path_implies_a_split() {
        for (path, split) in [
            ("gsm8k_test.jsonl", Some("test")),
            ("dev/a.csv", Some("validation")),
            ("data/math-00000-of-00002.parquet", Some("math")),
            ("code/part-1.jsonl.gz", Some("code")),
            ("math500.jsonl", Some("math500")),
            ("latest.jsonl", Some("latest")),
            ("0001.jsonl", None),
        ] {
            assert_eq!(super::split_of(path.as_ref()).0.as_deref(), split, "{path}");
        }
    }
}
