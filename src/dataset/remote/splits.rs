//! Which files of a repository make up each split, by the rules of the `datasets` library.

use std::path::Path;

use glob::{MatchOptions, Pattern};
use serde_json::Value;

use crate::dataset::{files, format};
use crate::error::Diagnostic;
use crate::hub::Listed;
use crate::words::literals;

const TRAIN: &str = "train";
const NOT_DATA: [&str; 4] =
    ["dataset_infos.json", "dataset_info.json", "dataset_dict.json", "config.json"];

/// Each data file of a config, with its split.
pub fn assign(
    card: &Value,
    mut files: Vec<Listed>,
    config: Option<&str>,
) -> Result<Vec<(String, Listed)>, Diagnostic> {
    files.retain(|file| {
        let is_hidden =
            file.path.split('/').any(|part| part.starts_with('.') || NOT_DATA.contains(&part));
        !is_hidden && format::has_known_extension(Path::new(&file.path))
    });
    let declared = choose(card["configs"].as_array().map_or(&[], Vec::as_slice), config)?;
    // Where the card declares no configs, they are folders.
    let folder = declared
        .map_or(config.filter(|name| *name != "default"), |declared| declared["data_dir"].as_str());
    let folder =
        folder.map(|folder| format!("{}/", folder.trim_end_matches('/'))).unwrap_or_default();
    let inner = |file: &Listed| file.path.strip_prefix(&folder).map(str::to_owned);
    let assigned: Vec<_> = match declared
        .map(|declared| &declared["data_files"])
        .filter(|patterns| !patterns.is_null())
    {
        Some(given) => {
            let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
            let of_pattern = |(split, pattern): (&str, &str)| {
                let pattern = Pattern::new(pattern.trim_start_matches("./")).unwrap_or_default();
                let matching = files.iter().filter(|file| {
                    inner(file).is_some_and(|path| pattern.matches_with(&path, options))
                });
                matching.map(|file| (split.to_owned(), file.clone())).collect::<Vec<_>>()
            };
            patterns(given, TRAIN).into_iter().flat_map(of_pattern).collect()
        }
        None => by_name(files.into_iter().filter_map(|file| Some((inner(&file)?, file))).collect()),
    };
    if assigned.is_empty() {
        return Err(Diagnostic::bad_input("it has no JSON, CSV or Parquet files for this config")
            .hint("if a script builds it, try `--revision refs/convert/parquet --dataset-config NAME`"));
    }
    Ok(assigned)
}

fn choose<'a>(configs: &'a [Value], wanted: Option<&str>) -> Result<Option<&'a Value>, Diagnostic> {
    let name = |config: &'a Value| config["config_name"].as_str().unwrap_or("default");
    let is_default = |config: &&'a Value| {
        configs.len() == 1 || config["default"] == true || name(config) == "default"
    };
    let chosen = configs
        .iter()
        .find(|config| wanted.map_or_else(|| is_default(config), |wanted| name(config) == wanted));
    if chosen.is_some() || configs.is_empty() {
        return Ok(chosen);
    }
    let message = wanted.map_or_else(
        || "it has several configs".into(),
        |wanted| format!("it has no config `{wanted}`"),
    );
    Err(Diagnostic::bad_input(message).hint(format!(
        "choose one of {} with `--dataset-config`",
        literals(configs.iter().map(name))
    )))
}

/// `data_files` is a pattern, a list of them, or a list of `{split, path}`.
fn patterns<'a>(given: &'a Value, split: &'a str) -> Vec<(&'a str, &'a str)> {
    match given {
        Value::String(pattern) => vec![(split, pattern)],
        Value::Array(items) => items.iter().flat_map(|item| patterns(item, split)).collect(),
        Value::Object(_) => patterns(&given["path"], given["split"].as_str().unwrap_or(split)),
        _ => Vec::new(),
    }
}

/// The first rule that any file fits decides for all of them.
fn by_name(files: Vec<(String, Listed)>) -> Vec<(String, Listed)> {
    let rules: [fn(&str) -> Option<&str>; 4] = [
        |path| Some(path.strip_prefix("data/")?.split_once("-of-")?.0.rsplit_once('-')?.0),
        |path| files::keyword_in(path.rsplit_once('/')?.0),
        |path| files::keyword_in(path),
        |_| Some(TRAIN),
    ];
    let rule = rules.into_iter().find(|rule| files.iter().any(|(path, _)| rule(path).is_some()));
    files.into_iter().filter_map(|(path, file)| Some((rule?(&path)?.to_owned(), file))).collect()
}
