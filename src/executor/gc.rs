//! Upkeep: archives old tasks and removes what can be made again.

use std::collections::HashSet;
use std::time::Duration;

use serde::Serialize;

use super::Executor;
use crate::effects::{self, checkout, cleanup};
use crate::model::Result;
use crate::process::{Lock, clock, disk};
use crate::store::{Scope, Store};

#[derive(Debug, Default, Serialize)]
pub struct Collected {
    pub archived: usize,
    pub logs: usize,
    pub checkouts: usize,
    /// Salvaged files and set-aside checkouts: removed if asked for, and otherwise still there.
    pub salvaged: usize,
}

/// Archives the finished tasks, but for the `most_kept` last to end within `age`. Gives their number.
pub(super) fn archive(store: &Store, age: Duration, most_kept: usize) -> Result<usize> {
    let troubled: HashSet<_> =
        store.refresh_with(Scope::All, &[])?.into_iter().filter_map(|trouble| trouble.task).collect();
    let mut finished = store.list(false)?.tasks;
    // What the remote has lost stays a ref here, from which `sync --restore` can put it back.
    finished.retain(|task| task.phase.has_ended() && !troubled.contains(&task.id));
    finished.sort_by_key(|task| std::cmp::Reverse(task.updated_at));
    let cutoff = clock::now().checked_sub(age).unwrap_or(jiff::Timestamp::MIN);
    let kept = finished.iter().take(most_kept).take_while(|task| task.updated_at > cutoff).count();
    let old: Vec<_> = finished.drain(kept..).map(|task| (task.id, task.head)).collect();
    store.fold(&old).map(|()| old.len())
}

impl Executor<'_> {
    /// Archives the tasks that ended more than `age` ago.
    pub fn collect(&self, store: &Store, age: Duration, salvaged_too: bool) -> Result<Collected> {
        let mut collected = Collected { archived: archive(store, age, usize::MAX)?, ..Collected::default() };
        let tasks = store.list(false)?.tasks;

        // A teardown needs some task to name in its environment.
        let any = tasks
            .first()
            .map_or_else(|| store.archived().map(|all| all.into_values().next()), |any| Ok(Some(any.head)));
        if let Some(head) = any? {
            let mut task = store.at(head)?.task;
            task.contract.base = store.default_branch()?.clone();
            collected.checkouts =
                self.with_scene(store, &task, "gc", None, checkout::remove_idle)?.map_err(effects::Halt::into_error)?;
        }

        let open: HashSet<_> =
            tasks.iter().filter(|task| !task.phase.has_ended()).map(|task| task.id.as_str()).collect();
        for folder in disk::children(store.artifacts_root()) {
            let name = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
            let id = name.rsplit_once('-').filter(|(id, _)| !open.contains(id)).and_then(|(id, _)| id.parse().ok());
            let ended = id.and_then(|id| store.find(&id).ok()?).filter(|stored| stored.task.record.phase.has_ended());
            if let Some(stored) = ended.filter(|stored| !Lock::is_held(store.executor_lock(&stored.task)))
                && effects::running_job(&folder)?.is_none()
            {
                // The worktree of an abandoned task keeps its port.
                if store.worktree_path(&stored.task).is_none_or(|path| !path.exists()) {
                    effects::ports::release(store, &folder)?;
                }
                disk::remove_all(&folder)?;
                collected.logs += 1;
            }
        }
        disk::remove_all(store.repo().state_dir().join("census"))?;

        for path in cleanup::all_salvaged(store).into_iter().chain(checkout::all_set_aside(store)?) {
            collected.salvaged += 1;
            if salvaged_too {
                disk::remove_all(&path)?;
            }
        }
        store.repo().pack_refs()?;
        Ok(collected)
    }
}
