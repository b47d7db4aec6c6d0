//! Datasets that are read from the Hugging Face Hub.

mod nemotron;
mod splits;

use std::ops::ControlFlow;
use std::path::Path;

use anyhow::Result;

use super::{Dataset, Walk, format};
use crate::error::Diagnostic;
use crate::hub;

/// Without a limit, more than this is taken for an oversight.
const LARGE_BYTES: u64 = 10 << 30;

/// The repository that a source names, with any `@revision`. A path that exists is no name.
pub fn name(source: &Path) -> Option<(&str, Option<&str>)> {
    let text = source.to_str().filter(|_| !source.exists())?;
    let prefixed = ["hf://datasets/", "https://huggingface.co/datasets/"]
        .iter()
        .find_map(|prefix| text.strip_prefix(prefix));
    let rest = prefixed.unwrap_or(text);
    let (name, revision) =
        rest.split_once('@').map_or((rest, None), |(name, revision)| (name, Some(revision)));
    if name.eq_ignore_ascii_case("nemotron") {
        return Some((nemotron::V1, revision));
    }
    // A mistyped path is far likelier than an owner who is named like a folder here.
    let is_path = format::has_known_extension(Path::new(name))
        || name.split_once('/').is_none_or(|(folder, _)| Path::new(folder).is_dir());
    (hub::is_name(name) && (prefixed.is_some() || !is_path)).then_some((name, revision))
}

/// Returns the commit that was read.
pub fn read(walk: &mut Walk, name: &str, revision: Option<&str>) -> Result<String> {
    let Dataset { splits, revision: given, .. } = walk.dataset;
    let revision = given.as_deref().or(revision);
    if !nemotron::is_it(name) {
        return read_splits(walk, (name, revision), splits);
    }
    let wanted = if splits.is_empty() {
        nemotron::USUAL_SPLITS.map(Into::into).into()
    } else {
        splits.clone()
    };
    let (borrowed, own): (Vec<_>, Vec<_>) =
        wanted.into_iter().partition(|split| nemotron::lacks(name, split));
    let commit = if own.is_empty() {
        hub::Dataset::open(name, revision)?.commit
    } else {
        read_splits(walk, (name, revision), &own)?
    };
    if !borrowed.is_empty() {
        tracing::info!(
            "`{name}` has no `{}` split, so that comes from `{}`.",
            borrowed[0],
            nemotron::V1
        );
        read_splits(walk, (nemotron::V1, None), &borrowed)?;
    }
    Ok(commit)
}

/// `wanted` is empty for all of them.
fn read_splits(
    walk: &mut Walk,
    (name, revision): (&str, Option<&str>),
    wanted: &[String],
) -> Result<String> {
    let (dataset, repository) = (walk.dataset, hub::Dataset::open(name, revision)?);
    let files = splits::assign(&repository.card, repository.files()?, dataset.config.as_deref())
        .map_err(|error| error.at(format_args!("`{name}`")))?;
    let (mut files, others): (Vec<_>, Vec<_>) =
        files.into_iter().partition(|(split, _)| wanted.is_empty() || wanted.contains(split));
    files.sort_by_key(|(split, _)| wanted.iter().position(|it| it == split));
    for (split, _) in others {
        walk.seen.entry(split).or_default();
    }
    let bytes: u64 = files.iter().map(|(_, file)| file.size).sum();
    if bytes > LARGE_BYTES && dataset.limit.is_none() {
        let error = Diagnostic::bad_input(format!(
            "these splits of `{name}` are {}",
            indicatif::DecimalBytes(bytes)
        ));
        return Err(error
            .hint("take some of each with `--limit`, or all of it with `--limit 0`")
            .into());
    }
    let is_nemotron = nemotron::is_it(name);
    for (split, file) in files {
        if walk.seen.get(&split).is_some_and(|&seen| dataset.is_full(seen)) {
            continue;
        }
        let remote = repository.remote(&file);
        let read = format::read_remote(
            Path::new(&file.path),
            remote.clone(),
            &dataset.fields,
            &mut |mut row| {
                if is_nemotron
                    && !nemotron::convert(&mut row.fields, &split, dataset.min_query_chars)
                {
                    walk.skipped += 1;
                    return Ok(ControlFlow::Continue(()));
                }
                // The Hub's split is the one that was asked for.
                let own = row.fields.shift_remove("split");
                row.fields.extend(own.map(|own| ("original_split".into(), own)));
                walk.take(row, Some(&split))
            },
        );
        read.map_err(|error| {
            remote.failure().unwrap_or_else(|| error.at(format_args!("`{name}`, `{}`", file.path)))
        })?;
    }
    Ok(repository.commit)
}
