//! Where a job leaves its files.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::RESULTS;
use crate::error::Diagnostic;
use crate::net;

/// Makes the given folder, or a new one among the user's state. It must hold no earlier rollouts.
pub fn for_output(given: Option<PathBuf>) -> Result<PathBuf> {
    let stamped = || {
        let name = format!("{}-{}", chrono::Utc::now().format("%Y%m%d-%H%M%S"), std::process::id());
        anyhow::Ok(state()?.join("agent").join(name))
    };
    let out = given.map_or_else(stamped, Ok)?;
    let has_transcript = out.join("run-0.jsonl").metadata().is_ok_and(|it| it.len() > 0);
    let is_there = |name: &&str| out.join(name).symlink_metadata().is_ok();
    if has_transcript || [RESULTS, "winner.jsonl", "decision.json"].iter().any(is_there) {
        let error = Diagnostic::bad_input(format!("`{}` holds earlier rollouts", out.display()));
        return Err(error.hint("choose another folder with `--output`").into());
    }
    fs_err::create_dir_all(&out).map_err(Diagnostic::bad_input)?;
    Ok(std::path::absolute(out)?)
}

pub fn state() -> Result<PathBuf> {
    let state = net::variable("XDG_STATE_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(std::env::home_dir()?.join(".local/state")));
    Ok(state.context("there is no home folder; set `XDG_STATE_HOME`")?.join("bestofn"))
}
