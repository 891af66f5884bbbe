//! The checkouts that the tool owns, in which checks, verifiers and publications run.
//!
//! They are reused, since a reset costs far less than a new one. One that cannot be proved quiet
//! and exact is set aside with its contents.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::shell::Site;
use super::{Attempt, Halt, Scene, environment, ports};
use crate::git::{MAKING, Worktree};
use crate::model::{AtPath, Code, Fault, Glob, Oid, Result};
use crate::process::{self, Job, JobState, Lock, disk};
use crate::store::Store;

/// In a user's folder: what its commands changed in tracked files. Written even if empty.
const PATCH: &str = "changes.patch";
/// The extension of a checkout that has been set aside.
const ASIDE: &str = "aside";

/// One checkout, and the sole right to use it.
pub struct Checkout<'a> {
    store: &'a Store,
    /// Our notes on it.
    notes: PathBuf,
    path: PathBuf,
    lock: Lock,
}

/// Who has it, written before any command runs there and removed once they are known to be gone.
#[derive(Serialize, Deserialize)]
struct User {
    /// The intent's folder, under the artifact folders.
    dir: PathBuf,
    commit: Oid,
}

impl User {
    fn of(notes: &Path) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(notes.join("user")).ok()?).ok()
    }
}

impl<'a> Checkout<'a> {
    fn numbered(store: &'a Store, number: &str) -> Result<Option<Self>> {
        let notes = store.repo().state_dir().join("checkouts").join(number);
        let path = path_of(store, number)?;
        Ok(Lock::try_take(notes.join("lock"))?.map(|lock| Self { store, notes, path, lock }))
    }

    /// A checkout that is exactly `commit`, with its environment ready.
    pub(super) fn of(scene: &Scene<'a>, commit: Oid, base: Oid) -> Attempt<(Self, Site)> {
        for number in 0.. {
            let Some(checkout) = Self::numbered(scene.store, &number.to_string())? else { continue };
            if checkout.see_off_user()? {
                let site = checkout.site(base, commit)?;
                if checkout.make_exact(scene, &site)? {
                    return checkout.prepare(scene, &site).map(|()| (checkout, site));
                }
            }
        }
        unreachable!("there are more numbers than checkouts")
    }

    fn site(&self, base: Oid, head: Oid) -> Result<Site> {
        Ok(Site { path: self.path.clone(), port: ports::of(self.store, &self.notes)?, base, head })
    }

    fn worktree(&self) -> Worktree<'_> {
        self.store.repo().worktree(&self.path, Some(&self.lock))
    }

    fn index(&self) -> PathBuf {
        self.notes.join("index")
    }

    fn mark(&self) -> String {
        format!("{MAKING} this gate checkout {}", self.path.display())
    }

    /// Where it is, if it has been set aside. A child that is still alive may write to the old path
    /// or listen on the port, so neither is used again while this folder exists.
    fn aside(&self) -> PathBuf {
        self.path.with_extension(ASIDE)
    }

    fn occupy(&self, scene: &Scene<'_>, commit: Oid) -> Result<()> {
        let dir = scene.dir.strip_prefix(self.store.artifacts_root()).unwrap_or(&scene.dir).to_owned();
        disk::private_dir(&scene.dir)?;
        disk::write_atomic(self.notes.join("user"), serde_json::to_vec(&User { dir, commit }).expect("it is text"))
    }

    /// Resets the checkout, or makes it anew. False if it had to be set aside.
    fn make_exact(&self, scene: &Scene<'_>, site: &Site) -> Attempt<bool> {
        disk::remove_all(scene.dir.join(PATCH))?;
        self.occupy(scene, site.head)?;
        if self.is_reusable(scene) {
            return self.or_set_aside(scene, self.reset(scene, site));
        } else if !self.discard(scene, site)? {
            return Ok(false);
        }
        let worktree = self.worktree();
        worktree.register(&self.mark())?;
        worktree.force(site.head, &self.index(), &[])?;
        worktree.unlock()?;
        Ok(environment::copy(scene, &self.path, true).map(|()| true)?)
    }

    fn prepare(&self, scene: &Scene<'_>, site: &Site) -> Attempt<()> {
        let settings = &scene.judge.policy.environment;
        environment::run(scene, site, "prepare", &settings.prepare)?;
        if (settings.prepare.is_some() || settings.reset.is_some()) && !self.changes(site.head)?.is_empty() {
            return Err(Fault::Environment.with(["prepare or reset changed tracked files"]).into());
        }
        Ok(())
    }

    /// A reset or a teardown that failed has left things in a state that nobody knows.
    fn or_set_aside(&self, scene: &Scene<'_>, attempt: Attempt<()>) -> Attempt<bool> {
        let why = match attempt {
            Ok(()) => return Ok(true),
            Err(Halt::Error(error)) if error.code == Code::Interrupted => return Err(error.into()),
            Err(halt) => halt.into_error().message,
        };
        self.set_aside()?;
        (scene.say)(&format!("set aside {}: {why}", self.aside().display()));
        Ok(false)
    }

    fn is_reusable(&self, scene: &Scene<'_>) -> bool {
        let worktree = self.worktree();
        // Git's clean does not reach into submodules.
        let plain = !self.path.join(".gitmodules").exists();
        plain && !is_single_use(scene) && self.index().exists() && worktree.relink() && worktree.lock_reason().is_none()
    }

    fn reset(&self, scene: &Scene<'_>, site: &Site) -> Attempt<()> {
        let settings = &scene.judge.policy.environment;
        let keep: Vec<_> = settings.cache.iter().map(Glob::to_string).collect();
        self.worktree().force(site.head, &self.index(), &keep)?;
        environment::copy(scene, &self.path, true)?;
        environment::run(scene, site, "reset", &settings.reset)
    }

    /// How the tracked files now differ from `commit`.
    pub(super) fn changes(&self, commit: Oid) -> Result<Vec<u8>> {
        self.worktree().patch(commit, &self.index())
    }

    /// Ends the use. `changes` are those that the caller has just read, if it has.
    pub(super) fn release(self, scene: &Scene<'_>, site: &Site, changes: Option<&[u8]>) -> Attempt<()> {
        changes.map_or(Ok(()), |changes| disk::write_atomic(scene.dir.join(PATCH), changes))?;
        if self.see_off_user()? && is_single_use(scene) {
            self.remove(scene, site)?;
        }
        Ok(())
    }

    /// Saves what the last user changed, and sets the checkout aside unless their children are
    /// proved gone. True if it is free for another use.
    fn see_off_user(&self) -> Result<bool> {
        let Some(user) = User::of(&self.notes) else { return Ok(!self.aside().exists()) };
        let dir = self.store.artifacts_root().join(&user.dir);
        let mut quiet = dir.exists();
        for job in Job::all_under(&dir) {
            match job.state()? {
                JobState::Running => return Ok(false),
                JobState::Lost => quiet = false,
                JobState::Exited(exit) => quiet &= !exit.strays,
                JobState::NotStarted => {}
            }
        }
        if dir.exists() && !dir.join(PATCH).exists() {
            // A checkout that git can no longer read has been changed, whatever was done to it.
            let changes = self.changes(user.commit).unwrap_or_else(|error| error.message.into_bytes());
            disk::write_atomic(dir.join(PATCH), changes)?;
        }
        if quiet {
            self.vacate()?
        } else {
            self.set_aside()?
        }
        Ok(!self.aside().exists())
    }

    fn vacate(&self) -> Result<()> {
        disk::remove_all(self.notes.join("user"))
    }

    fn set_aside(&self) -> Result<()> {
        if !self.aside().exists() {
            disk::if_present(std::fs::rename(&self.path, self.aside())).at(&self.path)?;
        }
        disk::remove_all(self.aside().join(".git"))?;
        self.forget()?;
        self.vacate()
    }

    /// Tears it down and deletes it. False if it had to be set aside.
    fn discard(&self, scene: &Scene<'_>, site: &Site) -> Attempt<bool> {
        if self.index().exists() && self.path.exists() {
            let teardown = environment::run(scene, site, "teardown", &scene.judge.policy.environment.teardown);
            if !self.or_set_aside(scene, teardown)? {
                return Ok(false);
            }
        }
        self.forget()?;
        Ok(disk::remove_all(&self.path).map(|()| true)?)
    }

    /// Discards a checkout that has no user, as its user for the time of the teardown.
    fn remove(&self, scene: &Scene<'_>, site: &Site) -> Attempt<bool> {
        self.occupy(scene, site.head)?;
        let removed = self.discard(scene, site)?;
        Ok(self.vacate().map(|()| removed)?)
    }

    fn forget(&self) -> Result<()> {
        disk::remove_all(self.index())?;
        self.worktree().unregister(&self.mark())
    }
}

/// With a `teardown` and no `reset`, nothing can undo what one use leaves behind.
fn is_single_use(scene: &Scene<'_>) -> bool {
    let settings = &scene.judge.policy.environment;
    settings.teardown.is_some() && settings.reset.is_none()
}

/// It has the clone's id, since other repositories may share the folder and do not see our locks.
fn path_of(store: &Store, number: &str) -> Result<PathBuf> {
    Ok(store.worktrees_dir().join("_gate").join(format!("{}-{number}", store.clone_id()?)))
}

fn numbers(store: &Store) -> impl Iterator<Item = String> {
    let all = std::fs::read_dir(store.repo().state_dir().join("checkouts")).into_iter().flatten().flatten();
    all.filter_map(|entry| entry.file_name().into_string().ok())
}

/// This clone's checkouts that have been set aside.
pub fn all_set_aside(store: &Store) -> Result<Vec<PathBuf>> {
    let asides = numbers(store).map(|number| Ok(path_of(store, &number)?.with_extension(ASIDE)));
    Ok(asides.collect::<Result<Vec<_>>>()?.into_iter().filter(|path| path.exists()).collect())
}

/// What the commands of the scene changed in tracked files, after they have ended. `None` if that cannot be told.
pub(super) fn changes_by(scene: &Scene<'_>) -> Result<Option<Vec<u8>>> {
    let uses = |notes: &Path| User::of(notes).is_some_and(|user| scene.dir.ends_with(user.dir));
    for number in numbers(scene.store) {
        let notes = scene.store.repo().state_dir().join("checkouts").join(&number);
        // Whoever has the checkout now sees us off first.
        process::poll(|| match uses(&notes).then(|| Checkout::numbered(scene.store, &number)).transpose()? {
            Some(Some(checkout)) => checkout.see_off_user().map(|_| Some(())),
            Some(None) => Ok(None),
            None => Ok(Some(())),
        })?;
    }
    let path = scene.dir.join(PATCH);
    disk::if_present(std::fs::read(&path)).at(&path)
}

/// Removes the checkouts that nobody is using, and counts them.
pub fn remove_idle(scene: &Scene<'_>) -> Attempt<usize> {
    let mut removed = 0;
    for number in numbers(scene.store) {
        let Some(checkout) = Checkout::numbered(scene.store, &number)? else { continue };
        if checkout.see_off_user()? && checkout.path.exists() {
            let tip = scene.judge.seat.tip;
            removed += usize::from(checkout.remove(scene, &checkout.site(tip, tip)?)?);
        }
        if !checkout.path.exists() && !checkout.aside().exists() {
            ports::release(scene.store, &checkout.notes)?;
        }
    }
    Ok(removed)
}
