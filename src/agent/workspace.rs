//! Copies of the working tree, and the patches that come out of them.
//!
//! In a repository with a commit, a copy is a worktree that has the uncommitted changes too. Anywhere
//! else it is a plain copy. The user's files, index and branches are never touched.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::Result;
use tempfile::TempDir;

use super::apply::{apply, copy_file};
use super::git::{Git, LINK, SUBMODULE};
use crate::error::Diagnostic;

/// The agent's settings and permissions, which are often ignored by git.
const SETTINGS: [&str; 3] = [".claude", ".mcp.json", "CLAUDE.local.md"];
/// More than this is a home folder and no project.
const MOST_FILES: u64 = 200_000;
const MOST_BYTES: u64 = 4 << 30;

pub struct Workspace {
    /// The original, with the repository that holds its snapshot.
    git: Git,
    /// Where the user is, from its root.
    prefix: PathBuf,
    /// The tree of its files as they were at the start.
    base: String,
    /// The tree of its index, if copies are worktrees.
    staged: Option<String>,
    /// What is copied as files, from the root.
    plain: Vec<PathBuf>,
    scratch: TempDir,
}

/// It is removed when it is dropped.
pub struct Copy<'a> {
    workspace: &'a Workspace,
    root: PathBuf,
    /// What the repository keeps about a worktree.
    registration: Option<PathBuf>,
    /// The tree of its files, and those that it ignored, as they were when it was made.
    start: (String, Vec<String>),
}

impl Workspace {
    /// `extra` are ignored files that each copy needs, from `here`.
    pub fn of(here: &Path, extra: &[PathBuf]) -> Result<Self> {
        let (scratch, found) = (TempDir::with_prefix("bestofn-agent-")?, Git::within(here));
        found.line("--version")?;
        // A folder that its repository ignores would be empty in a worktree.
        let top = found.line("rev-parse --show-toplevel").ok();
        let top = top.filter(|_| !found.is_ignored());
        let root = top.as_ref().map_or(here, Path::new).canonicalize()?;
        let prefix: PathBuf =
            here.canonicalize()?.strip_prefix(&root).unwrap_or(Path::new("")).into();
        let (index, own) = (scratch.path().join("index"), Git::within(&root));
        let mut git = Git { index: Some(index.clone()), ..own.clone() };
        let (mut plain, mut staged) = (vec![PathBuf::new()], None);
        if top.is_some() && own.line("rev-parse --verify HEAD").is_ok() {
            git.repository = Some(own.line("rev-parse --absolute-git-dir")?.into());
            let original = root.join(own.line("rev-parse --git-path index")?);
            // With its time, which tells git the files that may have changed since.
            if let (Ok(_), Ok(time)) =
                (std::fs::copy(&original, &index), original.metadata().and_then(|it| it.modified()))
            {
                std::fs::File::options().write(true).open(&index)?.set_modified(time)?;
            }
            // An index in the middle of a merge has no tree.
            staged = Some(git.line("write-tree").unwrap_or_else(|_| "HEAD".into()));
            plain = [Path::new(""), &prefix]
                .iter()
                .flat_map(|folder| SETTINGS.map(|name| folder.join(name)))
                .collect();
            plain.extend(extra.iter().map(|path| prefix.join(path)));
            plain.extend(git.staged(SUBMODULE)?.into_iter().map(PathBuf::from));
            git.heed_every_file()?;
        } else {
            measure(&root, scratch.path(), &mut [0, 0])?;
            Git::within(scratch.path()).line("init --quiet --bare snapshots")?;
            git.repository = Some(scratch.path().join("snapshots"));
        }
        let base = git.snapshot()?;
        Ok(Self { git, prefix, base, staged, plain, scratch })
    }

    pub(super) fn copy(&self, idx: u32) -> Result<Copy<'_>> {
        let name = self.git.folder.file_name().unwrap_or(OsStr::new("copy"));
        let mut copy = Copy {
            workspace: self,
            root: self.scratch.path().join(idx.to_string()).join(name),
            registration: None,
            start: Default::default(),
        };
        fs_err::create_dir_all(&copy.root)?;
        if let Some(staged) = &self.staged {
            Git::within(&self.git.folder)
                .bytes("worktree add --quiet --detach --no-checkout", &[copy.root.as_ref()])?;
            let own = Git::within(&copy.root);
            copy.registration = Some(own.line("rev-parse --absolute-git-dir")?.into());
            // The files as they are and the index as it is, so that `git diff` shows the same there.
            own.line(&format!("read-tree --reset -u {}", self.base))?;
            own.line(&format!("read-tree --reset {staged}"))?;
        }
        for path in &self.plain {
            self.copy_plain(&self.git.folder.join(path), &copy.root.join(path))?;
        }
        fs_err::create_dir_all(copy.folder())?;
        let git = copy.git();
        git.line(&format!("read-tree {}", self.base))?;
        for link in git.staged(LINK)? {
            self.redirect(&copy.root.join(link), &copy.root)?;
        }
        copy.start = (git.snapshot()?, git.ignored()?);
        Ok(copy)
    }

    /// An absolute link into the user's tree would let a rollout write there.
    fn redirect(&self, link: &Path, root: &Path) -> Result<()> {
        let target = std::fs::read_link(link).unwrap_or_default();
        #[cfg(unix)]
        if let Ok(inside) = target.strip_prefix(&self.git.folder) {
            fs_err::remove_file(link)?;
            fs_err::os::unix::fs::symlink(root.join(inside), link)?;
        }
        Ok(())
    }

    /// Leaves what is there already. A submodule's link to its repository would not hold in a copy.
    fn copy_plain(&self, from: &Path, to: &Path) -> Result<()> {
        let is_wanted = from != self.scratch.path()
            && !(from.ends_with(".git") && (self.staged.is_some() || from.is_file()));
        let Some(kind) =
            from.symlink_metadata().ok().filter(|_| is_wanted).map(|it| it.file_type())
        else {
            return Ok(());
        };
        if kind.is_dir() {
            fs_err::create_dir_all(to)?;
            for entry in fs_err::read_dir(from)? {
                let name = entry?.file_name();
                self.copy_plain(&from.join(&name), &to.join(name))?;
            }
        } else if to.symlink_metadata().is_err() {
            copy_file(from, to)?;
        }
        Ok(())
    }

    /// All of it or, on a conflict, nothing.
    pub fn apply(&self, patch: &Path) -> Result<()> {
        apply(&self.git, patch)
    }
}

/// Fails if a folder is too large to copy. `total` is the files and the bytes so far.
fn measure(folder: &Path, scratch: &Path, total: &mut [u64; 2]) -> Result<()> {
    for entry in fs_err::read_dir(folder)? {
        let entry = entry?;
        *total = [total[0] + 1, total[1] + entry.metadata()?.len()];
        if total[0] > MOST_FILES || total[1] > MOST_BYTES {
            let message = format!(
                "this folder is no git repository, and is too large to copy: over {MOST_FILES} files or {} GB",
                MOST_BYTES >> 30
            );
            return Err(Diagnostic::bad_input(message)
                .hint("run it in the project's own folder")
                .into());
        } else if entry.file_type()?.is_dir() && entry.path() != scratch {
            measure(&entry.path(), scratch, total)?;
        }
    }
    Ok(())
}

impl Copy<'_> {
    /// Where the user would be in it.
    pub fn folder(&self) -> PathBuf {
        self.root.join(&self.workspace.prefix)
    }

    /// Works on its files, whatever the rollout has done to its repository.
    fn git(&self) -> Git {
        let index = Some(self.root.with_added_extension("index"));
        Git { folder: self.root.clone(), index, ..self.workspace.git.clone() }
    }

    /// Everything that has changed in it, committed or not.
    pub fn patch(&self) -> Result<Vec<u8>> {
        let (git, (base, ignored)) = (self.git(), &self.start);
        git.stage_all()?;
        git.for_each("rm -r --cached --force --quiet --ignore-unmatch", ignored)?;
        let own = self.root.join(".git").exists().then(|| Git::within(&self.root));
        let forced = own.and_then(|own| own.forced().ok());
        git.for_each("update-index --add --remove", &forced.unwrap_or_default())?;
        git.bytes(&format!("diff-tree -r --patch --binary {base} {}", git.line("write-tree")?), &[])
    }
}

impl Drop for Copy<'_> {
    fn drop(&mut self) {
        for folder in self.registration.iter().chain([&self.root]).filter(|folder| folder.exists())
        {
            if let Err(error) = fs_err::remove_dir_all(folder) {
                tracing::warn!("a working copy is left behind: {error}");
            }
        }
        // It goes only if no other worktree is registered there.
        let _ = self.registration.as_ref().and_then(|it| it.parent()).map(std::fs::remove_dir);
    }
}
