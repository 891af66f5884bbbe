//! Linked worktrees, and their registrations in the repository.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::Repo;
use super::command::{Git, fields};
use crate::model::{AtPath, Branch, Code, Error, Oid, Result};
use crate::process::{Lock, disk, interrupt};

/// Starts each mark with which a worktree is locked while it is half made.
pub const MAKING: &str = "git progression is making";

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

    /// Git trips over a registration that another git is writing, or died writing. True if that was the
    /// `error`, and it is worth trying again. One of ours that stays half made holds nobody's work, and goes.
    pub(super) fn outwait_registration(&self, error: &Error, since: Instant) -> Result<bool> {
        let names = |path: &str| error.facts.iter().any(|fact| fact.contains(path));
        if since.elapsed() < Duration::from_secs(3) {
            return if names("worktrees/") { pause().map(|()| true) } else { Ok(false) };
        }
        let half_made = self.registration_folders().find(|folder| {
            names(&format!("worktrees/{}/", folder.file_name().unwrap_or_default().display())) && is_half_made(folder)
        });
        half_made.map_or(Ok(false), |folder| self.remove_registration(&folder).map(|()| true))
    }

    /// In one step, so that no git sees half of it.
    fn remove_registration(&self, folder: &Path) -> Result<()> {
        let gone = self.state_dir().join(format!("unregistered-{}", crate::process::random()));
        disk::if_present(std::fs::rename(folder, &gone)).at(folder)?;
        disk::remove_all(&gone)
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

fn pause() -> Result<()> {
    interrupt::sleep(Duration::from_millis(fastrand::u64(1..30)))
}

fn lock_reason(registration: &Path) -> Option<String> {
    std::fs::read_to_string(registration.join("locked")).ok().map(|reason| reason.trim().to_owned())
}

fn is_half_made(registration: &Path) -> bool {
    lock_reason(registration).is_some_and(|reason| reason.starts_with(MAKING))
}

fn registered_path(registration: &Path) -> Option<PathBuf> {
    let link = std::fs::read(registration.join("gitdir")).ok()?;
    let path = registration.join(path_of(link.trim_ascii_end()).parent()?);
    Some(path.canonicalize().unwrap_or(path))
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
        lock_reason(&self.registration()?)
    }

    /// Registers and checks it out. Until [`Self::unlock`] it is locked with `mark`, which shows
    /// that it is ours and half made.
    pub fn add(&self, target: &[&str], mark: &str) -> Result<()> {
        let all_cores = self.repo.config("checkout.workers").is_none().then_some(["-c", "checkout.workers=0"]);
        let (mut tries, began) = (0..20, Instant::now());
        loop {
            let git = self
                .repo
                .git(all_cores.into_iter().flatten())
                .args(["worktree", "add", "--quiet", "--lock", "--reason", mark])
                .arg(&self.path);
            match git.args(target).holding(self.lock)?.run() {
                Err(error) if error.code == Code::RefLocked && tries.next().is_some() => pause()?,
                Err(error) if self.repo.outwait_registration(&error, began)? => {}
                done => return done.map(drop),
            }
            self.unregister(mark)?;
        }
    }

    pub fn unlock(&self) -> Result<()> {
        self.registration().map_or(Ok(()), |folder| disk::remove_all(folder.join("locked")))
    }

    /// Removes the registrations of this path, and those that carry `mark`. No file in the worktree is touched.
    pub fn unregister(&self, mark: &str) -> Result<()> {
        let path = self.path.canonicalize().unwrap_or_else(|_| self.path.clone());
        for folder in self.repo.registration_folders() {
            if lock_reason(&folder).as_deref() == Some(mark) || registered_path(&folder).as_ref() == Some(&path) {
                self.repo.remove_registration(&folder)?;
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
        let Some(folder) =
            self.repo.registration_folders().find(|folder| registered_path(folder).as_ref() == Some(&self.path))
        else {
            return Ok(None);
        };
        let head =
            self.repo.read_ref_surely(&format!("worktrees/{}/HEAD", folder.file_name().unwrap_or_default().display()));
        // A git that died making it may have got no further than a HEAD of zeros.
        if is_half_made(&folder) { Ok(head.unwrap_or(None).filter(|head| self.repo.has_object(*head))) } else { head }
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
