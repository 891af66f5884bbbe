//! Linked worktrees, and their registrations in the repository.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::Repo;
use super::command::{Git, fields};
use crate::model::{AtPath, Branch, Code, Oid, Result};
use crate::process::{Lock, disk, interrupt};

pub struct Worktree<'a> {
    pub(super) repo: &'a Repo,
    pub path: PathBuf,
    /// Git children that change files inherit it.
    lock: Option<&'a Lock>,
}

impl Repo {
    pub fn worktree<'a>(&'a self, path: impl Into<PathBuf>, lock: Option<&'a Lock>) -> Worktree<'a> {
        Worktree { repo: self, path: path.into(), lock }
    }

    fn registration_folders(&self) -> impl Iterator<Item = PathBuf> {
        std::fs::read_dir(self.common_dir.join("worktrees")).into_iter().flatten().flatten().map(|entry| entry.path())
    }

    /// Each linked worktree's folder in the repository, and its path.
    fn registrations(&self) -> impl Iterator<Item = (PathBuf, Option<PathBuf>)> {
        self.registration_folders().map(|folder| {
            let link = std::fs::read(folder.join("gitdir")).unwrap_or_default();
            let path = path_of(link.trim_ascii_end()).parent().map(|path| folder.join(path));
            (folder, path.map(|path| path.canonicalize().unwrap_or(path)))
        })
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
        let mut paths = Vec::new();
        if self.reftable {
            let (listing, wanted) =
                (self.git(["worktree", "list", "--porcelain", "-z"]).run()?, format!("branch {}", branch.full()));
            let mut path = None;
            for field in fields(&listing) {
                path = field.strip_prefix(b"worktree ").map(path_of).or(path);
                paths.extend(path.clone().filter(|_| field == wanted.as_bytes()));
            }
        } else {
            let wanted = format!("ref: {}", branch.full());
            let has_it = |folder: &Path| {
                std::fs::read_to_string(folder.join("HEAD")).is_ok_and(|head| head.trim_end() == wanted)
            };
            let all = self.registrations().chain([(self.common_dir.clone(), self.main_worktree())]);
            paths.extend(all.filter(|(folder, _)| has_it(folder)).filter_map(|(_, path)| path));
        }
        paths.retain(|path| path.join(".git").exists());
        Ok(paths)
    }
}

impl Worktree<'_> {
    pub(super) fn git<S: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = S>) -> Result<Git> {
        Git::in_worktree(&self.path).args(["-c", "core.fsmonitor=false"]).args(args).holding(self.lock)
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

    /// Why it is locked, if it is.
    pub fn lock_reason(&self) -> Option<String> {
        std::fs::read_to_string(self.registration()?.join("locked")).ok().map(|reason| reason.trim().to_owned())
    }

    /// Registers and checks it out. Until [`Self::unlock`] it is locked with `mark`, which shows
    /// that it is ours and half made.
    pub fn add(&self, target: &[&str], mark: &str) -> Result<()> {
        let all_cores = self.repo.config("checkout.workers").is_none().then_some(["-c", "checkout.workers=0"]);
        let mut tries = 0..20;
        loop {
            let git = self
                .repo
                .git(all_cores.into_iter().flatten())
                .args(["worktree", "add", "--quiet", "--lock", "--reason", mark])
                .arg(&self.path);
            match git.args(target).holding(self.lock)?.run() {
                // Git trips over a registration that another git is just writing.
                Err(error)
                    if error.facts.iter().any(|fact| fact.contains("/worktrees/") || fact.contains(".lock"))
                        && tries.next().is_some() =>
                {
                    self.unregister(mark)?;
                    interrupt::sleep(std::time::Duration::from_millis(fastrand::u64(1..30)))?;
                }
                done => return done.map(drop),
            }
        }
    }

    pub fn unlock(&self) -> Result<()> {
        self.registration().map_or(Ok(()), |folder| disk::remove_all(folder.join("locked")))
    }

    /// Removes the registrations of this path, and those that carry `mark`. No file in the worktree is touched.
    pub fn unregister(&self, mark: &str) -> Result<()> {
        let path = self.path.canonicalize().unwrap_or_else(|_| self.path.clone());
        for (folder, registered) in self.repo.registrations() {
            let marked = std::fs::read_to_string(folder.join("locked")).is_ok_and(|reason| reason.trim() == mark);
            if marked || registered.as_ref() == Some(&path) {
                // In one step, so that no git sees half of it.
                let gone = self.repo.state_dir().join(format!("unregistered-{}", crate::process::random()));
                std::fs::rename(&folder, &gone).at(&folder)?;
                disk::remove_all(&gone)?;
            }
        }
        Ok(())
    }

    /// Registers a folder that has files already, and changes none of them.
    pub fn add_around_files(&self, target: &str, mark: &str) -> Result<()> {
        let beside = self.repo.state_dir().join(format!("registering-{}", crate::process::random()));
        let stand_in = self.repo.worktree(beside.join(self.path.file_name().unwrap_or_default()), self.lock);
        stand_in.add(&["--no-checkout", target], mark)?;
        let link = self.path.join(".git");
        let folder = stand_in.registration().ok_or_else(|| Code::Git.error("git did not register the worktree"))?;
        disk::write_atomic(&link, [b"gitdir: ", folder.as_os_str().as_bytes(), b"\n"].concat())?;
        disk::write_atomic(folder.join("gitdir"), [link.as_os_str().as_bytes(), b"\n"].concat())?;
        disk::remove_all(&beside)?;
        self.git(["read-tree", "HEAD"])?.run().map(drop)
    }

    /// Writes the tracked files that are missing.
    pub fn restore_missing(&self) -> Result<()> {
        self.git(["checkout-index", "--all", "--quiet", "--index"])?.output().map(drop)
    }

    /// Where its registration says that HEAD is, when its folder is gone.
    pub fn head_without_folder(&self) -> Result<Option<Oid>> {
        let Some((folder, _)) = self.repo.registrations().find(|(_, path)| path.as_ref() == Some(&self.path)) else {
            return Ok(None);
        };
        self.repo.read_ref_surely(&format!("worktrees/{}/HEAD", folder.file_name().unwrap_or_default().display()))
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
