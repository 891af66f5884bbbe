//! Removes a task's worktree and branch, each only while it is what was landed. Nothing is forced.

use std::path::{Path, PathBuf};

use super::removal::{self, Sweep};
use super::{Attempt, Scene, environment, ports, running_job, worktree};
use crate::git::{Dirt, Update, Worktree};
use crate::model::{AtPath, Code, Fault, Oid, Outcome, Result};
use crate::process::{disk, fault};
use crate::store::Store;

pub(super) fn perform(scene: &Scene<'_>, head: Oid) -> Attempt<Outcome> {
    let (store, task) = (scene.store, scene.task);
    let mut kept = Vec::new();
    if task.is_owned_by(&scene.judge.seat.clone) {
        // Another clone may have landed it. A git that died following has left a lock, and half of its files.
        if task.record.landed.is_some()
            && store.remote()?.is_some()
            && let Some(error) = super::land::follow(scene).filter(|error| error.code == Code::RefLocked)
        {
            return Err(error.into());
        }
        remove_worktree(scene, head)?;
        fault::point("worktree-removed");
        kept.extend(delete_branch(scene, head)?);
        fault::point("branch-deleted");
    }
    // The remote's branch is deleted, under its lease, by the push that records this outcome.
    if store.remote()?.is_some() && task.record.adopted.is_none() {
        let branch = task.shared_branch();
        let moved = store.repo().read_ref(&store.tracking_ref(&branch))?.filter(|tip| *tip != head);
        kept.extend(moved.map(|tip| format!("the remote's {branch}, which someone has moved to {}", tip.short())));
    }
    Ok(Outcome::Cleaned { salvaged: store.salvage_dir(task.id()).exists(), kept })
}

/// Clears away the worktree of a task that this clone has given up, whose work is now at `head`.
pub fn leave(scene: &Scene<'_>, head: Oid) -> Attempt<()> {
    environment::tear_down_worktree(scene)?;
    remove_worktree(scene, head)?;
    Ok(delete_branch(scene, head).map(drop)?)
}

/// The salvage folders of this repository's tasks. Other repositories may keep theirs beside them.
pub fn all_salvaged(store: &Store) -> Vec<PathBuf> {
    let folders = disk::children(store.worktrees_dir().join("_salvage"));
    let ids = folders.filter_map(|folder| folder.file_name()?.to_str()?.parse().ok());
    ids.filter(|id| matches!(store.find(id), Ok(Some(_)))).map(|id| store.salvage_dir(&id)).collect()
}

fn blocked<T>(facts: impl IntoIterator<Item = impl ToString>) -> Attempt<T> {
    Err(Fault::CleanupBlocked.with(facts).into())
}

/// The lease: every commit at `tip` is in what the task's ref keeps.
fn is_kept(scene: &Scene<'_>, tip: Oid, head: Oid) -> Result<bool> {
    let record = &scene.task.record;
    let known = [record.work, record.adopted.as_ref().map(|adopted| adopted.head)];
    Ok(known.contains(&Some(tip)) || scene.store.repo().contains(head, tip)?)
}

fn remove_worktree(scene: &Scene<'_>, head: Oid) -> Attempt<()> {
    let (worktree, _) = worktree::locate(scene)?;
    let artifacts = scene.store.artifacts(scene.task);
    if running_job(&artifacts)?.is_some() {
        return blocked(["a worker or a check is still running"]);
    }
    if !removal::is_hollow(&worktree.path) {
        let worktree = worktree::ensure(scene)?;
        // Once we have begun, tracked files that are missing are our own doing.
        let begun = scene.store.worktree_link(scene.task).with_extension("removing");
        let dirt = inspect(scene, &worktree, head, begun.exists())?;
        disk::write_atomic(&begun, "")?;
        empty(scene, &worktree, &dirt)?;
    } else if let Some(tip) = worktree.head_without_folder()?
        && !is_kept(scene, tip, head)?
    {
        return blocked([format!(
            "the worktree's folder is gone, but its HEAD is at {}, which was not submitted",
            tip.short()
        )]);
    }
    worktree.unregister(&worktree::mark(scene.task))?;
    // A shell that stands in the worktree keeps its folder.
    let standing = [std::env::var_os("PWD").map(PathBuf::from), std::env::current_dir().ok()];
    let standing = standing
        .into_iter()
        .flatten()
        .filter_map(|dir| dir.canonicalize().ok())
        .find(|dir| dir.starts_with(&worktree.path));
    removal::prune_empty_folders(&worktree.path, standing.as_deref());
    Ok(ports::release(scene.store, &artifacts)?)
}

/// Stops at anything that removal would lose.
fn inspect(scene: &Scene<'_>, worktree: &Worktree<'_>, head: Oid, begun: bool) -> Attempt<Dirt> {
    if let Some(reason) = worktree.lock_reason() {
        return blocked([format!("someone has locked the worktree: {reason}")]);
    }
    if worktree.is_mid_operation() {
        return blocked(["a rebase, merge or cherry-pick is under way in the worktree"]);
    }
    let tip = worktree.head()?;
    if !is_kept(scene, tip, head)? {
        return blocked([format!("the worktree's HEAD is at {}, which was not submitted", tip.short())]);
    }
    let dirt = worktree.dirt()?;
    let untracked = dirt.untracked.iter().filter(|path| !worktree::is_environment(scene, path));
    let deleted = dirt.deleted.iter().filter(|_| !begun);
    let mut losses: Vec<_> = dirt
        .changed
        .iter()
        .chain(untracked)
        .chain(deleted)
        .map(|path| format!("{} is not committed", path.display()))
        .collect();
    let mut repositories = if begun { Vec::new() } else { worktree.stored_submodules() };
    for (submodule, inside) in checked_out_submodules(scene, &worktree.path, &dirt)? {
        let name = submodule.path.strip_prefix(&worktree.path).unwrap_or(&submodule.path).display();
        let folder = submodule.git_folder();
        repositories.retain(|(_, stored)| *stored != folder);
        repositories.push((name.to_string(), folder));
        losses.extend(
            inside
                .changed
                .iter()
                .chain(&inside.untracked)
                .map(|path| format!("{name}/{} is not committed", path.display())),
        );
    }
    let unshared = worktree.with_unshared_commits(repositories, scene.task.record.start)?;
    losses.extend(unshared.iter().map(|name| format!("the submodule {name} has a commit that is on no remote branch; if only a tag reaches it, push it to a branch or delete the tag")));
    if losses.is_empty() { Ok(dirt) } else { blocked(losses) }
}

/// At any depth, the innermost first.
fn checked_out_submodules<'a>(scene: &Scene<'a>, top: &Path, dirt: &Dirt) -> Result<Vec<(Worktree<'a>, Dirt)>> {
    let mut all = Vec::new();
    for path in dirt.submodules.iter().map(|path| top.join(path)).filter(|path| path.join(".git").exists()) {
        let submodule = scene.store.repo().worktree(&path, scene.lock);
        let inside = submodule.dirt()?;
        all.extend(checked_out_submodules(scene, &path, &inside)?);
        all.push((submodule, inside));
    }
    Ok(all)
}

/// Deletes only the files that were looked at, so one that appears meanwhile stops the cleanup.
fn empty(scene: &Scene<'_>, worktree: &Worktree<'_>, dirt: &Dirt) -> Attempt<()> {
    let (store, top) = (scene.store, &worktree.path);
    let environment = &scene.judge.policy.environment;
    let sweep = Sweep {
        worktree: top,
        environment,
        main: store.repo().main_worktree(),
        salvage: store.salvage_dir(scene.task.id()),
    };
    let clear = |inner: &Path, dirt: &Dirt| {
        let within = inner.strip_prefix(top).unwrap_or(inner);
        dirt.ignored.iter().chain(&dirt.untracked).try_for_each(|path| sweep.clear(&within.join(path)))?;
        removal::unlink_all(inner, &dirt.tracked)
    };
    for (submodule, inside) in checked_out_submodules(scene, top, dirt)? {
        clear(&submodule.path, &inside)?;
        disk::remove_all(submodule.path.join(".git"))?;
    }
    clear(top, dirt)?;
    fault::point("files-removed");
    let left: Vec<_> = std::fs::read_dir(top)
        .at(top)?
        .flatten()
        .filter(|entry| entry.file_name() != ".git" && !removal::is_hollow(&entry.path()))
        .collect();
    if !left.is_empty() {
        return blocked(
            left.iter().map(|entry| format!("{} has files that git does not account for", entry.file_name().display())),
        );
    }
    Ok(disk::remove_all(top.join(".git"))?)
}

/// Says why, if the branch stays.
fn delete_branch(scene: &Scene<'_>, head: Oid) -> Result<Option<String>> {
    let (repo, branch) = (scene.store.repo(), &worktree::locate(scene)?.1.branch);
    let Some(tip) = repo.read_ref(&branch.full())? else { return Ok(None) };
    if !repo.checkouts_of(branch)?.is_empty() {
        return Ok(Some(format!("{branch}, which is checked out elsewhere")));
    }
    let deleted =
        is_kept(scene, tip, head)? && repo.swap(&[Update { name: branch.full(), old: Some(tip), new: None }])?;
    Ok((!deleted).then(|| format!("{branch}, which has commits that were not submitted")))
}
