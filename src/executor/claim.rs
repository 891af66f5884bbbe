//! Taking a task, taking it over, and giving it up.

use super::dependencies::{Unmet, unmet_dependency};
use super::{Executor, Goal};
use crate::effects::{self, worktree};
use crate::model::{Code, Oid, Phase, Result, Step, Task, TaskAt, TaskId};
use crate::process::{Lock, interrupt};
use crate::store::{Draft, Store, Stored};

/// Adds the step that claims the draft's task.
pub fn push(store: &Store, draft: &mut Draft<'_>) -> Result<()> {
    draft.push(step(store, draft)?)
}

pub fn step(store: &Store, draft: &Draft<'_>) -> Result<Step> {
    let task = draft.task();
    let at = |id: &TaskId| Ok(TaskAt { task: id.clone(), at: store.load(id)?.head });
    let after =
        task.contract.after.iter().filter(|_| task.record.phase == Phase::Queued).map(at).collect::<Result<_>>()?;
    Ok(Step::Claimed { branch: worktree::free_branch(store, task.id(), task.record.generation + 1)?, after })
}

impl Executor<'_> {
    /// Takes the task for a person, and makes its worktree.
    pub fn claim(&self, store: &Store, id: &TaskId) -> Result<Stored> {
        let steps = |draft: &mut Draft<'_>| {
            if let Some(hold) = &draft.hold_on_all {
                return Err(Code::Held
                    .error(format!("{} holds all tasks", hold.by))
                    .next("git progression hold --all --lift"));
            }
            if let Some(Unmet::Ended(other)) = unmet_dependency(store, &draft.judge, draft.task())? {
                let message = format!("{id} depends on {other}, which was abandoned or failed");
                return Err(Code::NotReady.error(message).next(format!("git progression abandon {id}")));
            }
            push(store, draft)
        };
        Ok(self.advance(store, id, Goal::Worktree, Some(&steps))?.0)
    }

    /// Takes the oldest task that is ready. Losing one to someone else is no failure.
    pub fn claim_next(&self, store: &Store) -> Result<Stored> {
        let mut free = store.list(false)?.tasks;
        free.retain(|task| {
            task.owner.is_none() && task.phase <= Phase::Implement && !task.held && task.exception.is_none()
        });
        free.sort_by_key(|task| task.admitted_at);
        for task in free.iter().filter(|task| task.after.iter().all(|other| store.find(other).is_ok())) {
            match self.claim(store, &task.id) {
                Err(error) if matches!(error.code, Code::Claimed | Code::NotReady | Code::WrongPhase) => {}
                claimed => return claimed,
            }
        }
        Err(Code::NotReady.error("no queued task is ready").next("git progression list"))
    }

    /// Moves the task to a fresh worktree in this clone. The old worktree is left as it is.
    pub fn hand_off(&self, store: &Store, id: &TaskId) -> Result<Stored> {
        let steps = |draft: &mut Draft<'_>| {
            let task = draft.task();
            if task.intent.as_ref().is_some_and(|intent| intent.clone == draft.judge.seat.clone) {
                return Err(Code::Pending
                    .error(format!("{id} is being worked on in this clone"))
                    .next(format!("git progression status {id}")));
            }
            let work = unsubmitted_work(store, task).map_or_else(|| pushed_work(store, task), |own| Ok(Some(own)))?;
            draft.push(Step::HandedOff { branch: worktree::free_branch(store, id, task.record.generation + 1)?, work })
        };
        Ok(self.advance(store, id, Goal::Worktree, Some(&steps))?.0)
    }

    /// Ends the task, keeps its commits, and stops whatever runs for it.
    pub fn abandon(&self, store: &Store, id: &TaskId, why: &str) -> Result<Stored> {
        let stored = self.record(store, id, &|draft| {
            draft.push(Step::Abandoned { why: why.to_owned(), work: unsubmitted_work(store, draft.task()) })
        })?;
        // A publication that is cut short is worse than one that ends.
        while let Some(job) =
            effects::running_job(&store.artifacts(&stored.task))?.filter(|job| !job.dir.ends_with("publish"))
        {
            job.stop()?;
            if matches!(job.wait()?, crate::process::JobState::Lost) {
                break;
            }
        }
        Ok(stored)
    }

    /// Hands a person's task to a worker. What they left uncommitted is committed in their name.
    pub(super) fn delegate(&self, store: &Store, task: &Task, lock: &Lock, draft: &mut Draft<'_>) -> Result<()> {
        if task.record.phase == Phase::Queued && unmet_dependency(store, &draft.judge, task)?.is_some() {
            return Ok(());
        }
        if draft.task().record.owner.is_none() {
            push(store, draft)?;
        } else if !task.record.delegated && task.record.phase == Phase::Implement && store.worktree_path(task).is_some()
        {
            let author = store.repo().identity()?;
            self.with_scene(store, task, "", Some(lock), |scene| {
                worktree::commit_all(scene, &author, "Work before the hand-over")
            })??;
        }
        if draft.task().record.delegated { Ok(()) } else { draft.push(Step::Delegated) }
    }

    /// Pushes the work of a task that this runner cannot finish, so that any clone can go on with it.
    pub(super) fn give_up(&self, store: &Store, id: &TaskId, lock: &Lock) -> Result<Stored> {
        let Stored { task, head } = store.load(id)?;
        let record = &task.record;
        if !task.is_owned_by(&store.clone_id()?)
            || !record.delegated
            || record.phase.has_ended()
            // The files that block a cleanup are here.
            || (record.phase == Phase::Cleanup && task.exception().is_some())
            || task.intent.is_some()
        {
            return Ok(Stored { task, head });
        }
        let author = effects::worker_identity(&record.admission.uid);
        let commit = |scene: &effects::Scene<'_>| worktree::commit_all(scene, &author, "Work in progress");
        let work = (record.phase == Phase::Implement)
            .then(|| self.with_scene(store, &task, "", Some(lock), commit)?)
            .transpose()?;
        let stored = store.update(id, |draft| draft.push(Step::GivenUp { work }))?;
        if interrupt::requested() && store.judge(&task.contract.base)?.policy.environment.teardown.is_some() {
            // No command starts after a signal, and the teardown needs the worktree.
            if let Some(path) = store.worktree_path(&task).filter(|path| path.exists()) {
                self.observer.progress(id, &format!("given up with no teardown, so {} stays", path.display()));
            }
        } else if let Some(work) = stored.task.record.work {
            // The work is safe on the remote. A worktree that cannot be cleared away just stays.
            _ = self.with_scene(store, &task, "leave", Some(lock), |scene| effects::cleanup::leave(scene, work));
        }
        Ok(stored)
    }
}

/// The commit that the task's worktree, or else its branch, is at in this clone.
fn unsubmitted_work(store: &Store, task: &Task) -> Option<Oid> {
    let (repo, worktree) = (store.repo(), store.repo().worktree(store.worktree_path(task)?, None));
    let in_worktree =
        worktree.head().ok().or_else(|| worktree.head_without_folder().ok()?).filter(|head| repo.has_object(*head));
    in_worktree.or_else(|| repo.read_ref(&task.record.owner.as_ref()?.branch.full()).ok()?)
}

/// What the owner in another clone has pushed to the task's branch since its last transition.
fn pushed_work(store: &Store, task: &Task) -> Result<Option<Oid>> {
    let known = task.record.work.filter(|_| task.record.phase == Phase::Implement);
    let pushed = store.repo().read_ref(&store.tracking_ref(&task.shared_branch()))?;
    let Some((pushed, known)) = pushed.zip(known) else { return Ok(None) };
    Ok(store.repo().contains(pushed, known)?.then_some(pushed))
}
