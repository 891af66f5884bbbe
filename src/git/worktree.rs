//! Linked worktrees: which there are, and what each has checked out.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::Repo;
use super::command::{Git, fields};
use super::registration::registered_path;
use crate::model::{AtPath, Branch, Code, Oid, Result};
use crate::process::Lock;

/// What a worktree has checked out.
#[derive(Debug, Clone, Copy)]
pub enum Head<'a> {
    On(&'a Branch),
    Detached(Oid),
}

pub struct Worktree<'a> {
    pub(super) repo: &'a Repo,
    pub path: PathBuf,
    /// Git children that change files inherit it.
    pub(super) lock: Option<&'a Lock>,
}

impl Repo {
    pub fn worktree<'a>(&'a self, path: impl Into<PathBuf>, lock: Option<&'a Lock>) -> Worktree<'a> {
        Worktree { repo: self, path: path.into(), lock }
    }

    /// Whether some worktree is rebasing the branch. Ending or aborting that sets the branch anew.
    pub fn is_rebasing(&self, branch: &Branch) -> bool {
        let mut folders = self.registration_folders().chain([self.common_dir.clone()]);
        let names_it = |file: PathBuf| std::fs::read_to_string(file).is_ok_and(|name| name.trim_end() == branch.full());
        folders.any(|folder| {
            ["rebase-merge", "rebase-apply"].iter().any(|state| names_it(folder.join(state).join("head-name")))
        })
    }

    /// The worktrees that have a branch checked out.
    pub fn checkouts_of(&self, branch: &Branch) -> Result<Vec<PathBuf>> {
        let (mut paths, mut in_main) = (Vec::new(), false);
        if self.reftable {
            let (listing, wanted) =
                (self.git(["worktree", "list", "--porcelain", "-z"]).run()?, format!("branch {}", branch.full()));
            // The first is the main worktree, whose path git only guesses.
            let mut listed = Vec::new();
            for field in fields(&listing) {
                listed.extend(field.strip_prefix(b"worktree ").map(path_of));
                match &listed[..] {
                    [_] => in_main |= field == wanted.as_bytes(),
                    [.., path] if field == wanted.as_bytes() => paths.push(path.clone()),
                    _ => {}
                }
            }
        } else {
            let wanted = format!("ref: {}", branch.full());
            let has_it = |folder: &Path| {
                std::fs::read_to_string(folder.join("HEAD")).is_ok_and(|head| head.trim_end() == wanted)
            };
            paths.extend(
                self.registration_folders()
                    .filter(|folder| has_it(folder))
                    .filter_map(|folder| registered_path(&folder)),
            );
            in_main = has_it(&self.common_dir) && !self.config_flag("core.bare");
        }
        paths.retain(|path| path.join(".git").exists());
        if in_main {
            paths.push(self.main_worktree().filter(|path| path.join(".git").exists()).ok_or_else(|| {
                Code::InTheWay
                    .error(format!("{branch} is checked out in the main worktree, which cannot be found from here"))
                    .next("run the command in the main worktree, or there: git switch --detach")
            })?);
        }
        Ok(paths)
    }
}

impl Worktree<'_> {
    /// It runs no hooks: a relative `core.hooksPath` would lead to the worktree's files, which may be anyone's.
    pub(super) fn git<S: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = S>) -> Result<Git> {
        let settings = ["-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null"];
        Git::in_worktree(&self.path).args(settings).args(args).may_fetch(self.repo).holding(self.lock)
    }

    /// Its folder in the repository, if the two are linked.
    pub fn registration(&self) -> Option<PathBuf> {
        self.linked_folder()
            .filter(|folder| folder.starts_with(&self.repo.common_dir) && folder.join("commondir").exists())
    }

    pub(super) fn linked_folder(&self) -> Option<PathBuf> {
        let link = std::fs::read(self.path.join(".git")).ok()?;
        self.path.join(path_of(link.trim_ascii_end().strip_prefix(b"gitdir: ")?)).canonicalize().ok()
    }

    /// Links it again after it or the repository has moved. True if the two are now linked.
    pub fn relink(&self) -> bool {
        let back = self
            .registration()
            .and_then(|folder| Some(folder.join(path_of(std::fs::read(folder.join("gitdir")).ok()?.trim_ascii_end()))));
        if !back.is_some_and(|link| link.exists()) && self.path.join(".git").is_file() {
            _ = self.repo.git(["worktree", "repair"]).arg(&self.path).run();
        }
        self.registration().is_some()
    }

    /// Whether its `.git` leads to another repository, as it does for a copy of that repository.
    pub fn is_foreign(&self) -> bool {
        self.linked_folder().is_some_and(|folder| !folder.starts_with(&self.repo.common_dir))
    }

    /// Whether a rebase, a merge or the like is under way. Its state can hold stashed edits.
    pub fn is_mid_operation(&self) -> bool {
        let states = ["rebase-merge", "rebase-apply", "MERGE_HEAD", "MERGE_AUTOSTASH", "sequencer"];
        self.registration().is_some_and(|folder| states.iter().any(|state| folder.join(state).exists()))
    }

    /// Fills a worktree that has just been registered. The caller sees to it that no other has the branch.
    pub fn check_out(&self, head: Head<'_>) -> Result<()> {
        self.set_head(head)?;
        let all_cores = self.repo.config("checkout.workers").is_none().then_some(["-c", "checkout.workers=0"]);
        let git = self.git(all_cores.into_iter().flatten())?;
        git.args(["read-tree", "--reset", "-u", "--no-recurse-submodules", "HEAD"]).run().map(drop)
    }

    /// As [`Self::check_out`], for a folder that has files already. It changes none of them.
    pub fn take_up_files(&self, head: Head<'_>) -> Result<()> {
        self.set_head(head)?;
        self.git(["read-tree", "HEAD"])?.run()?;
        if self.git(["config", "--bool", "core.sparseCheckout"])?.output()?.stdout == b"true\n" {
            // Unmarked, what a sparse checkout leaves out would pass for deleted. Git removes files as it marks them.
            let no_files = tempfile::tempdir().at(std::env::temp_dir())?;
            self.git(["sparse-checkout", "reapply"])?.env("GIT_WORK_TREE", no_files.path()).run()?;
        }
        Ok(())
    }

    /// Writes the tracked files that are missing.
    pub fn restore_missing(&self) -> Result<()> {
        self.git(["checkout-index", "--all", "--quiet", "--index"])?.output().map(drop)
    }

    pub fn head(&self) -> Result<Oid> {
        let head = self.registration().and_then(|folder| std::fs::read_to_string(folder.join("HEAD")).ok());
        let known = match head.as_deref().filter(|_| !self.repo.reftable).map(str::trim_end) {
            Some(head) => {
                head.strip_prefix("ref: ").map_or_else(|| Ok(head.parse().ok()), |name| self.repo.read_ref(name))?
            }
            None => None,
        };
        known.map_or_else(|| self.git(["rev-parse", "--verify", "HEAD"])?.line()?.parse(), Ok)
    }
}

pub(super) fn path_of(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}
