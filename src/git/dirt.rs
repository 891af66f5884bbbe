//! What is in a worktree that is not in its HEAD.

use std::path::{Path, PathBuf};

use super::command::fields;
use super::worktree::path_of;
use super::{GITLINK, Worktree};
use crate::model::{Oid, Result};

const UNSHARED: [&str; 7] = ["rev-list", "--max-count=1", "--all", "HEAD", "--not", "--remotes", "--tags"];

/// Whatever is in a worktree and not in its HEAD.
#[derive(Debug, Default)]
pub struct Dirt {
    /// Edited or staged.
    pub changed: Vec<PathBuf>,
    pub untracked: Vec<PathBuf>,
    /// Tracked, and missing from the disk.
    pub deleted: Vec<PathBuf>,
    pub ignored: Vec<PathBuf>,
    /// Every path in the index but the submodules.
    pub tracked: Vec<PathBuf>,
    pub submodules: Vec<PathBuf>,
}

impl Worktree<'_> {
    /// Looks past `status.showUntrackedFiles`, assume-unchanged and skip-worktree.
    pub fn dirt(&self) -> Result<Dirt> {
        let mut dirt = Dirt::default();
        let mut hidden = Vec::new();
        let status = ["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignored=matching"];
        let (mut status, index) =
            (self.git(status)?.arg("--ignore-submodules=none"), self.git(["ls-files", "-z", "-v", "--stage"])?);
        let (looked, index) = std::thread::scope(|scope| {
            let index = scope.spawn(|| index.run());
            (status.output(), index.join().expect("listing files does not panic"))
        });
        let (looked, index) = (looked?, index?);
        if !looked.status.success() {
            return Err(status.failure(&looked.stderr));
        }
        for line in fields(&looked.stdout) {
            let Some((state, path)) = line.split_at_checked(3) else { continue };
            let list = match state {
                b"!! " => &mut dirt.ignored,
                b"?? " => &mut dirt.untracked,
                b" D " => &mut dirt.deleted,
                _ => &mut dirt.changed,
            };
            list.push(path_of(path.strip_suffix(b"/").unwrap_or(path)));
        }
        for line in fields(&index) {
            let Some(tab) = line.iter().position(|&byte| byte == b'\t') else { continue };
            let (about, path) = (String::from_utf8_lossy(&line[..tab]), path_of(&line[tab + 1..]));
            let [tag, mode, id, _] = about.split(' ').collect::<Vec<_>>()[..] else { continue };
            if u32::from_str_radix(mode, 8) == Ok(GITLINK) {
                dirt.submodules.push(path);
                continue;
            }
            if !["H", "M"].contains(&tag) && self.path.join(&path).symlink_metadata().is_ok() {
                hidden.push((path.clone(), id.parse()?));
            }
            dirt.tracked.push(path);
        }
        for (path, id) in hidden {
            if self.hash_of(&path) != Some(id) {
                dirt.changed.push(path);
            }
        }
        Ok(dirt)
    }

    /// The id that `git add` would give a file.
    pub(super) fn hash_of(&self, path: &Path) -> Option<Oid> {
        match std::fs::read_link(self.path.join(path)) {
            Ok(target) => {
                self.git(["hash-object", "--stdin"]).ok()?.input(target.into_os_string().into_encoded_bytes())
            }
            Err(_) => self.git(["hash-object", "--"]).ok()?.arg(path),
        }
        .line()
        .ok()?
        .parse()
        .ok()
    }

    /// Whether a submodule has a commit or stash that none of its remotes has.
    pub fn has_unshared_commits(&self) -> Result<bool> {
        Ok(!self.git(UNSHARED)?.run()?.is_empty())
    }

    /// The same, for its submodules that are no longer checked out. Their repositories go with it.
    pub fn idle_submodules_with_commits(&self, checked_out: &[PathBuf]) -> Result<Vec<String>> {
        let Some(modules) = self.registration().map(|folder| folder.join("modules")) else { return Ok(Vec::new()) };
        let used: Vec<_> =
            checked_out.iter().filter_map(|path| self.repo.worktree(path, None).linked_folder()).collect();
        let (mut folders, mut names) = (vec![modules.clone()], Vec::new());
        while let Some(folder) = folders.pop() {
            if !folder.join("HEAD").is_file() {
                folders.extend(std::fs::read_dir(&folder).into_iter().flatten().flatten().map(|entry| entry.path()));
                continue;
            }
            folders.push(folder.join("modules"));
            if !used.contains(&folder) && !self.git(UNSHARED)?.env("GIT_DIR", &folder).run()?.is_empty() {
                names.push(folder.strip_prefix(&modules).unwrap_or(&folder).display().to_string());
            }
        }
        Ok(names)
    }
}
