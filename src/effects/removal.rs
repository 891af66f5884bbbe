//! Takes files out of a worktree: deletes what can be made again, and salvages the rest.

use std::path::{Path, PathBuf};

use crate::model::{AtPath, Environment, Glob, Result};
use crate::process::disk;

/// Decides, and acts, on the untracked files of one worktree. It follows no symlink.
pub struct Sweep<'a> {
    pub worktree: &'a Path,
    pub environment: &'a Environment,
    /// Where `copy` files came from.
    pub main: Option<PathBuf>,
    pub salvage: PathBuf,
}

impl Sweep<'_> {
    /// Clears `path`, which is relative to the worktree.
    pub fn clear(&self, path: &Path) -> Result<()> {
        let full = self.worktree.join(path);
        let Ok(found) = full.symlink_metadata() else { return Ok(()) };
        if self.is_rebuildable(path, found.is_dir()) || (!found.is_dir() && self.is_unchanged_copy(path)) {
            return disk::remove_all(&full);
        }
        // A repository is salvaged whole.
        if !found.is_dir() || full.join(".git").exists() {
            return salvage(self.worktree, path, &self.salvage);
        }
        std::fs::read_dir(&full).at(&full)?.try_for_each(|entry| self.clear(&path.join(entry.at(&full)?.file_name())))
    }

    fn is_rebuildable(&self, path: &Path, is_dir: bool) -> bool {
        let folders = path.ancestors().skip(usize::from(!is_dir)).filter(|folder| !folder.as_os_str().is_empty());
        let rebuildable = |folder: &Path| {
            folder.ends_with("node_modules")
                || folder.ends_with("__pycache__")
                || self.worktree.join(folder).join("CACHEDIR.TAG").is_file()
        };
        // Only the folder itself: one further up may be tracked, and have notes in it.
        Glob::any(&self.environment.cache, path.as_os_str().as_encoded_bytes()) || folders.take(1).any(rebuildable)
    }

    fn is_unchanged_copy(&self, path: &Path) -> bool {
        let content = |file: PathBuf| match std::fs::read_link(&file) {
            Ok(target) => Some((true, target.into_os_string().into_encoded_bytes())),
            Err(_) => file.is_file().then(|| std::fs::read(&file).ok().map(|bytes| (false, bytes)))?,
        };
        self.environment.copy.iter().any(|copied| path.starts_with(copied.as_str()))
            && self
                .main
                .as_ref()
                .and_then(|main| content(main.join(path)))
                .is_some_and(|original| Some(original) == content(self.worktree.join(path)))
    }
}

/// Unlinks files under `top`, on several threads when there are many.
pub fn unlink_all(top: &Path, files: &[PathBuf]) -> Result<()> {
    disk::side_by_side(files, 1000, |path| {
        let file = top.join(path);
        disk::if_present(std::fs::remove_file(&file)).map(drop).at(&file)
    })
}

/// Moves a path out of the worktree, never over something that was salvaged before.
pub fn salvage(worktree: &Path, path: &Path, folder: &Path) -> Result<()> {
    let (from, wanted) = (worktree.join(path), folder.join(path));
    let numbered = (2..).map(|n| wanted.with_added_extension(n.to_string()));
    let to = [wanted.clone()].into_iter().chain(numbered).find(|to| to.symlink_metadata().is_err()).unwrap_or_default();
    disk::private_dir(to.parent().unwrap_or(folder))?;
    std::fs::rename(&from, &to).or_else(|_| disk::copy_all(&from, &to).and_then(|()| disk::remove_all(&from)))
}

/// Whether a path is absent, or is folders with no file in any of them.
pub fn is_hollow(path: &Path) -> bool {
    match path.symlink_metadata() {
        Ok(found) => {
            found.is_dir()
                && std::fs::read_dir(path)
                    .is_ok_and(|mut all| all.all(|entry| entry.is_ok_and(|entry| is_hollow(&entry.path()))))
        }
        Err(_) => true,
    }
}

/// Removes the empty folders in and including `folder`, but for the way down to `keep`.
pub fn prune_empty_folders(folder: &Path, keep: Option<&Path>) {
    for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            prune_empty_folders(&entry.path(), keep);
        }
    }
    if !keep.is_some_and(|keep| keep.starts_with(folder)) {
        // This fails, as it should, if there is a file in it.
        _ = std::fs::remove_dir(folder);
    }
}
