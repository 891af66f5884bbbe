//! What is in a worktree that is not in its HEAD.

use std::path::{Path, PathBuf};

use super::command::fields;
use super::worktree::path_of;
use super::{GITLINK, Worktree};
use crate::model::{Oid, Result};
use crate::process::disk;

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
    /// Marked assume-unchanged and not skip-worktree, whether or not they have changed.
    pub assumed: Vec<PathBuf>,
    /// Those of `changed` whose edit skip-worktree hides.
    pub withheld: Vec<PathBuf>,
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
                hidden.push((path.clone(), id.parse()?, tag.eq_ignore_ascii_case("S")));
            } else if tag == "h" {
                // A file that is missing under skip-worktree is only outside a sparse checkout.
                dirt.deleted.push(path.clone());
            }
            dirt.assumed.extend((tag == "h").then(|| path.clone()));
            dirt.tracked.push(path);
        }
        for (path, id, skipped) in hidden {
            if self.hash_of(&path) != Some(id) {
                dirt.withheld.extend(skipped.then(|| path.clone()));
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

    /// The names of those among `submodules`, each with its git folder, that have a commit or stash
    /// which may exist nowhere else. `start` is the commit that the work here began at.
    ///
    /// A tag proves nothing, since git does not record whether it was fetched or made here.
    pub fn with_unshared_commits(&self, submodules: Vec<(String, PathBuf)>, start: Option<Oid>) -> Result<Vec<String>> {
        let mut pinned = Vec::new();
        if let Some(start) = start.filter(|_| !submodules.is_empty()) {
            let entries = self.repo.changes(None, self.repo.commit(start)?.tree)?.into_iter().filter_map(|c| c.after);
            pinned.extend(entries.filter(|entry| entry.mode == GITLINK).map(|entry| entry.id.to_string()));
        }
        let mut names = Vec::new();
        for (name, folder) in submodules {
            // The main worktree has a clone of its own, which stays.
            let twin =
                self.registration().and_then(|own| Some(self.repo.common_dir.join(folder.strip_prefix(own).ok()?)));
            let tips = |twin| self.git(["rev-list", "--no-walk", "--all"]).ok()?.env("GIT_DIR", twin).line().ok();
            let tips = twin.and_then(tips).unwrap_or_default();
            let shared: String =
                pinned.iter().map(String::as_str).chain(tips.lines()).flat_map(|id| ["^", id, "\n"]).collect();
            let unshared = ["rev-list", "--max-count=1", "--ignore-missing", "--stdin", "--all", "--not", "--remotes"];
            if !self.git(unshared)?.env("GIT_DIR", &folder).input(shared.into()).run()?.is_empty() {
                names.push(name);
            }
        }
        Ok(names)
    }

    /// Where a submodule that is checked out here keeps its repository.
    pub fn git_folder(&self) -> PathBuf {
        self.linked_folder().unwrap_or_else(|| self.path.join(".git"))
    }

    /// The name and git folder of each submodule, checked out or not, whose repository goes with this worktree.
    pub fn stored_submodules(&self) -> Vec<(String, PathBuf)> {
        let Some(modules) = self.registration().map(|folder| folder.join("modules")) else { return Vec::new() };
        let (mut folders, mut stored) = (vec![modules.clone()], Vec::new());
        while let Some(folder) = folders.pop() {
            if folder.join("HEAD").is_file() {
                folders.push(folder.join("modules"));
                stored.push((folder.strip_prefix(&modules).unwrap_or(&folder).display().to_string(), folder));
            } else {
                folders.extend(disk::children(folder));
            }
        }
        stored
    }
}
