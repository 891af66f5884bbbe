//! Where a clone keeps a task's files.

use std::path::PathBuf;

use super::Store;
use crate::model::{Branch, Task, TaskId, Uid};

impl Store {
    /// The folder that holds all artifact folders.
    pub fn artifacts_root(&self) -> PathBuf {
        self.repo().state_dir().join("tasks")
    }

    /// The task's private artifact folder. Its random name cannot have been prepared by anyone.
    pub fn artifacts(&self, task: &Task) -> PathBuf {
        self.artifacts_root().join(format!("{}-{}", task.id(), task.record.admission.uid))
    }

    /// The logs and receipts of one intent.
    pub fn intent_dir(&self, task: &Task, intent: &Uid) -> PathBuf {
        self.artifacts(task).join(intent.as_str())
    }

    /// The kernel lock of the process that executes the task.
    pub fn executor_lock(&self, task: &Task) -> PathBuf {
        self.artifacts(task).join("executor.lock")
    }

    pub fn worktrees_dir(&self) -> PathBuf {
        let configured = self.repo().config_path("progression.worktrees");
        let folder = configured.unwrap_or_else(|| {
            let home = self.repo().home();
            let name = home.file_name().unwrap_or_default().to_string_lossy();
            home.with_file_name(format!("{}.progression", name.strip_suffix(".git").unwrap_or(&name)))
        });
        let resolved = folder
            .ancestors()
            .find_map(|known| Some(known.canonicalize().ok()?.join(folder.strip_prefix(known).ok()?)));
        resolved.map_or(folder, |resolved| resolved.components().collect())
    }

    /// Where cleanup puts the files that it will not delete.
    pub fn salvage_dir(&self, id: &TaskId) -> PathBuf {
        self.worktrees_dir().join("_salvage").join(id.as_str())
    }

    /// A link to where the worktree was made, which outlasts a renamed repository or a changed setting.
    pub fn worktree_link(&self, task: &Task) -> PathBuf {
        self.artifacts(task).join(format!("worktree-{}", task.record.generation))
    }

    /// The path of the task's worktree, if this clone owns the task. It may not exist yet, or any more.
    pub fn worktree_path(&self, task: &Task) -> Option<PathBuf> {
        let clone = self.known_clone_id()?;
        let owner = task.record.owner.as_ref().filter(|owner| owner.clone == clone)?;
        let usual = self.worktree_for(&owner.branch);
        let Ok(made) = std::fs::read_link(self.worktree_link(task)) else { return Some(usual) };
        // `git worktree move` keeps the registration's name.
        let is_it = |path: &PathBuf| {
            self.repo().worktree(path, None).registration().is_some_and(|folder| folder.file_name() == made.file_name())
        };
        let moved = || self.repo().checkouts_of(&owner.branch).ok()?.into_iter().find(is_it);
        Some(if made.exists() { made } else { (!task.record.phase.has_ended()).then(moved).flatten().unwrap_or(usual) })
    }

    /// Where the worktree of a task's branch is made.
    pub fn worktree_for(&self, branch: &Branch) -> PathBuf {
        self.worktrees_dir().join(branch.as_str().rsplit('/').next().unwrap_or_default())
    }

    /// The task whose worktree the caller stands in.
    pub fn task_here(&self) -> Option<TaskId> {
        let here = self.repo().current_worktree()?;
        let id: TaskId = here.file_name()?.to_str()?.split('@').next()?.parse().ok()?;
        let task = self.find(&id).ok()??.task;
        (self.worktree_path(&task)?.canonicalize().ok()? == here).then_some(id)
    }
}
