//! Applying a patch to the user's files, whole or not at all.
//!
//! `git apply` removes every file that it will change before it writes any, and stops at the first
//! that it cannot write. It also resets permissions and line endings. So the files are kept first.

use std::path::Path;

use anyhow::Result;
use tempfile::TempDir;

use super::git::Git;

pub fn apply(git: &Git, patch: &Path) -> Result<()> {
    git.bytes("apply --check", &[patch.as_ref()])?;
    let listed = git.list("apply --numstat -z", &[patch.as_ref()])?;
    let backup = TempDir::with_prefix("bestofn-before-")?;
    let files: Vec<_> = listed
        .iter()
        .filter_map(|entry| entry.splitn(3, '\t').nth(2))
        .map(|path| (git.folder.join(path), backup.path().join(path)))
        .collect();
    for (file, kept) in &files {
        copy_file(file, kept)?;
    }
    if let Err(error) = git.bytes("apply --whitespace=nowarn", &[patch.as_ref()]) {
        for (file, _) in &files {
            let _ = std::fs::remove_file(file);
            let _ = file.parent().map(std::fs::remove_dir);
        }
        let failures = files.iter().filter(|(file, kept)| copy_file(kept, file).is_err()).count();
        if failures > 0 {
            tracing::error!(
                "{failures} files could not be put back; they are in `{}`",
                backup.keep().display()
            );
        }
        return Err(error);
    }
    let sets_endings = fs_err::read(patch)?.contains(&b'\r');
    files.iter().try_for_each(|(file, kept)| keep_habits(file, kept, sets_endings))
}

/// A file or a link, if there is one.
pub fn copy_file(from: &Path, to: &Path) -> Result<()> {
    let Some(kind) = from.symlink_metadata().ok().filter(|it| it.is_file() || it.is_symlink())
    else {
        return Ok(());
    };
    fs_err::create_dir_all(to.parent().unwrap_or(to))?;
    #[cfg(unix)]
    if kind.is_symlink() {
        return Ok(fs_err::os::unix::fs::symlink(fs_err::read_link(from)?, to)?);
    }
    Ok(fs_err::copy(from, to).map(drop)?)
}

/// Gives a changed file the line endings and the permissions that it had, but for the right to run it.
fn keep_habits(file: &Path, kept: &Path, sets_endings: bool) -> Result<()> {
    let [Some(now), Some(before)] =
        [file, kept].map(|it| it.symlink_metadata().ok().filter(std::fs::Metadata::is_file))
    else {
        return Ok(());
    };
    let texts = [file, kept].map(|it| {
        std::fs::read_to_string(it).ok().filter(|it| !sets_endings && !it.contains('\0'))
    });
    if let [Some(new), Some(old)] = texts
        && new.contains("\r\n") != old.contains("\r\n")
    {
        let (from, to) = if old.contains("\r\n") { ("\n", "\r\n") } else { ("\r\n", "\n") };
        fs_err::write(file, new.replace(from, to))?;
    }
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        let [now, before] = [now, before].map(|it| it.permissions().mode());
        let toggled = before & !0o111 | now & 0o111 & (before >> 2);
        let mode = if (now ^ before) & 0o100 == 0 { before } else { toggled };
        fs_err::set_permissions(file, PermissionsExt::from_mode(mode))?;
    }
    Ok(())
}
