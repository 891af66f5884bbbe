//! Makes a task's worktree, and repairs it without deleting anyone's files.

use std::path::{Path, PathBuf};

use super::shell::Site;
use super::{ReadBack, Scene, ports, removal};
use crate::git::{Head, MAKING, Update, Worktree};
use crate::model::{AtPath, Branch, Code, Digest, Oid, Outcome, Owner, Result, Task, TaskId};
use crate::process::{Lock, disk, fault};
use crate::store::Store;

/// Files that say what a new worktree still lacks.
struct Lacking {
    /// Some may be missing or cut short.
    files: PathBuf,
    /// Only the project's `post-checkout` hook. People may be at work in it.
    hook: PathBuf,
}

/// A branch for the task's next generation, whose name and worktree nobody uses.
pub fn free_branch(store: &Store, id: &TaskId, generation: u32) -> Result<Branch> {
    for branch in [None].into_iter().chain((generation.max(1)..).map(Some)).map(|n| Branch::of_task(id, n)) {
        if in_the_way(store, &branch)?.is_none() {
            return Ok(branch);
        }
    }
    unreachable!("there are more names than branches")
}

/// What stands where a task's branch or worktree would go. An error if git could not make the branch.
pub fn in_the_way(store: &Store, branch: &Branch) -> Result<Option<String>> {
    if let Some(other) = clashing_branch(store, branch)? {
        return Err(Code::InTheWay
            .error(format!("git cannot make the branch {branch} while the branch {other} exists"))
            .next(format!("git branch -m {} NEW-NAME", shlex::try_quote(&other).unwrap_or_default())));
    }
    let path = store.worktree_for(branch);
    Ok(if store.repo().read_ref(&branch.full())?.is_some() {
        Some(format!("the branch {branch}"))
    } else {
        (!removal::is_hollow(&path)).then(|| path.display().to_string())
    })
}

/// No branch's name can be a folder in another's.
fn clashing_branch(store: &Store, branch: &Branch) -> Result<Option<String>> {
    match branch.as_str().split_once('/') {
        Some((above, _)) if store.repo().read_ref(&format!("refs/heads/{above}"))?.is_some() => {
            Ok(Some(above.to_owned()))
        }
        _ => store.repo().branch_below(branch),
    }
}

/// The reason with which a worktree is locked while it is half made.
pub(super) fn mark(task: &Task) -> String {
    format!("{MAKING} this worktree ({}-{})", task.record.admission.uid, task.record.generation)
}

pub(super) fn locate<'a>(scene: &Scene<'a>) -> Result<(Worktree<'a>, &'a Owner)> {
    let (task, id) = (scene.task, scene.task.id());
    let found = scene.store.worktree_path(task).zip(task.record.owner.as_ref());
    let (path, owner) = found.ok_or_else(|| {
        Code::NoWorktree
            .error(format!("{id} has no worktree in this clone"))
            .next(format!("git progression status {id}"))
    })?;
    let worktree = scene.store.repo().worktree(path, scene.lock);
    if worktree.is_foreign() {
        return Err(Code::InTheWay
            .error(format!("{} belongs to another repository, of which this may be a copy", worktree.path.display()))
            .next(format!("git progression handoff {id}")));
    }
    Ok((worktree, owner))
}

pub(super) fn read_back(scene: &Scene<'_>) -> ReadBack {
    match locate(scene) {
        Ok((worktree, _)) if is_whole(scene.task, &worktree) => ReadBack::Applied(Outcome::Applied),
        _ => ReadBack::NotApplied,
    }
}

fn is_whole(task: &Task, worktree: &Worktree<'_>) -> bool {
    worktree.relink() && worktree.lock_reason() != Some(mark(task))
}

/// The task's worktree, made again if its folder or its registration is gone.
pub fn ensure<'a>(scene: &Scene<'a>) -> Result<Worktree<'a>> {
    make(scene, scene.task.record.work.unwrap_or(scene.judge.seat.tip))
}

pub(super) fn site(scene: &Scene<'_>) -> Result<Site> {
    let worktree = ensure(scene)?;
    let port = ports::of(scene.store, &scene.store.artifacts(scene.task))?;
    Ok(Site { port, base: scene.judge.seat.tip, head: worktree.head()?, path: worktree.path })
}

/// `head` is where the branch starts, if it does not exist.
pub(super) fn make<'a>(scene: &Scene<'a>, head: Oid) -> Result<Worktree<'a>> {
    let (worktree, owner) = locate(scene)?;
    if is_whole(scene.task, &worktree) {
        return Ok(worktree);
    }
    let link = scene.store.worktree_link(scene.task);
    // `submit` repairs it too, and does not wait for the task's executor.
    let _one_maker = Lock::take(link.with_extension("lock"))?;
    if is_whole(scene.task, &worktree) {
        return Ok(worktree);
    }
    let lacking = Lacking { files: link.with_extension("making"), hook: link.with_extension("unhooked") };
    if !lacking.hook.exists() || worktree.registration().is_none() {
        disk::remove_all(&lacking.hook)?;
        fill(scene, &worktree, &owner.branch, head, &lacking)?;
    }
    if lacking.hook.exists() {
        worktree.run_post_checkout()?;
    }
    fault::point("worktree-added");
    disk::remove_all(&lacking.hook)?;
    worktree.unlock()?;
    Ok(worktree)
}

/// Registers the worktree, and gives it its HEAD, its index and, unless it has been whole before, its files.
fn fill(scene: &Scene<'_>, worktree: &Worktree<'_>, branch: &Branch, head: Oid, lacking: &Lacking) -> Result<()> {
    let (repo, mark, path) = (scene.store.repo(), mark(scene.task), &worktree.path);
    let is_new = repo.read_ref(&branch.full())?.is_none()
        && repo.swap(&[Update { name: branch.full(), old: None, new: Some(head) }])?
        && !worktree.may_be_registered();
    let link = scene.store.worktree_link(scene.task);
    disk::remove_all(&link)?;
    std::os::unix::fs::symlink(path, &link).at(&link)?;
    if path.join(".git").is_dir() {
        return Err(Code::InTheWay.error(format!("{} is another repository", path.display())).next("move it away"));
    }
    let head = if is_new { Head::On(branch) } else { clear_the_way(scene, worktree, branch)? };
    if removal::is_hollow(path) {
        removal::prune_empty_folders(path, Some(path));
        disk::write_atomic(&lacking.files, "")?;
        worktree.register(&mark)?;
        worktree.check_out(head)?;
    } else {
        worktree.register(&mark)?;
        worktree.take_up_files(head)?;
        if !lacking.files.exists() {
            return Ok(());
        }
        finish_checkout(scene, worktree)?;
    }
    std::fs::rename(&lacking.files, &lacking.hook).at(&lacking.hook)
}

/// Removes what an earlier worktree has left in the repository, and gives the HEAD that the new one is to have.
fn clear_the_way<'b>(scene: &Scene<'_>, worktree: &Worktree<'_>, branch: &'b Branch) -> Result<Head<'b>> {
    let repo = scene.store.repo();
    // Commits on a detached HEAD are kept by nothing but the registration.
    let tip = repo.read_ref(&branch.full())?;
    let detached =
        worktree.head_without_folder()?.filter(|head| !tip.is_some_and(|tip| repo.contains(tip, *head) == Ok(true)));
    worktree.unregister(&mark(scene.task))?;
    match (detached, repo.checkouts_of(branch)?.first()) {
        (Some(commit), _) => Ok(Head::Detached(commit)),
        (None, Some(other)) => Err(Code::InTheWay
            .error(format!("{branch} is checked out in {}", other.display()))
            .next("switch to another branch there, and run the command again")),
        (None, None) => Ok(Head::On(branch)),
    }
}

/// A checkout that was cut short can leave a truncated file, which must not pass for an edit.
fn finish_checkout(scene: &Scene<'_>, worktree: &Worktree<'_>) -> Result<()> {
    let dirt = worktree.dirt()?;
    let tracked: std::collections::HashSet<&Path> = dirt.tracked.iter().map(PathBuf::as_path).collect();
    for path in dirt.changed.iter().filter(|path| tracked.contains(path.as_path())) {
        removal::salvage(&worktree.path, path, &scene.store.salvage_dir(scene.task.id()))?;
    }
    worktree.restore_missing()
}

/// Commits what is uncommitted in the worktree, and gives its HEAD. Conflict markers are never committed.
pub fn commit_all(scene: &Scene<'_>, author: &crate::git::Identity, message: &str) -> Result<Oid> {
    let worktree = ensure(scene)?;
    if worktree.unresolved()?.is_empty() {
        worktree.commit_all(author, message, |path| is_environment(scene, path))?;
    }
    worktree.head()
}

/// Tells one state of the uncommitted files from another.
pub(super) fn fingerprint(scene: &Scene<'_>) -> Result<Digest> {
    let worktree = ensure(scene)?;
    let stamp = |path: PathBuf| {
        (
            worktree.path.join(&path).symlink_metadata().ok().map(|file| (file.len(), file.modified().ok())),
            path.into_os_string(),
        )
    };
    Ok(Digest::of(&uncommitted(scene, &worktree)?.into_iter().map(stamp).collect::<Vec<_>>()))
}

pub(super) fn fingerprint_when_clean() -> Digest {
    Digest::of(&[(); 0])
}

/// What keeps the worktree from being clean. What the environment put there does not.
pub fn uncommitted(scene: &Scene<'_>, worktree: &Worktree<'_>) -> Result<Vec<PathBuf>> {
    let dirt = worktree.dirt()?;
    let own = dirt.untracked.into_iter().filter(|path| !is_environment(scene, path));
    Ok(dirt.changed.into_iter().chain(dirt.deleted).chain(own).collect())
}

/// Caches can appear after `prepare`, when it is too late to have them ignored.
pub(super) fn is_environment(scene: &Scene<'_>, path: &Path) -> bool {
    let environment = &scene.judge.policy.environment;
    crate::model::Glob::any(&environment.cache, path.as_os_str().as_encoded_bytes())
        || environment.copy.iter().any(|copied| path.starts_with(copied.as_str()))
}
