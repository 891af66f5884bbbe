//! Admission: the first transition of a task.

use super::plan::Stop;
use super::{Executor, Goal, claim, dependencies};
use crate::effects::worktree;
use crate::model::{Branch, Code, Contract, Oid, Result, Step, TaskAt, TaskId};
use crate::process::{self, Lock, disk};
use crate::store::{Alongside, Draft, Listing, Store, Stored};

pub struct Admission {
    pub contract: Contract,
    pub start: Start,
    /// A worker, and not a person, implements it.
    pub delegated: bool,
}

pub enum Start {
    Queue,
    /// At once, or else queued until its dependencies have landed.
    Now,
    Adopt {
        branch: Branch,
        head: Oid,
    },
}

impl Executor<'_> {
    pub fn admit(&self, store: &Store, admission: &Admission, goal: Goal) -> Result<(Stored, Stop)> {
        let id = &admission.contract.id;
        store.until_won(|| {
            require_free(store, id, &admission.start)?;
            let mut draft = self.first_transition(store, admission)?;
            super::accept_own_commands(store, &admission.contract, None)?;
            if matches!(admission.start, Start::Queue) && goal < Goal::Finish {
                return Ok(store.append(&draft, Alongside::default())?.map(|stored| (stored, Stop::Reached)));
            }
            let artifacts = store.artifacts(draft.task());
            disk::private_dir(&artifacts)?;
            let lock = Lock::take(store.executor_lock(draft.task()))?;
            let mut drive = self.drive(store, id, goal, &lock);
            let appended = drive
                .planner
                .plan(&mut draft, &lock)
                .and_then(|stop| Ok(store.append(&draft, Alongside::default())?.map(|stored| (stored, stop))));
            match appended {
                Ok(Some((stored, stop))) => drive.resume(stored, stop).map(Some),
                lost => disk::remove_all(&artifacts).and(lost),
            }
        })
    }

    fn first_transition<'s>(&self, store: &'s Store, admission: &Admission) -> Result<Draft<'s>> {
        let mut draft = store.first_draft(&admission.contract.base)?;
        draft.push(Step::Admitted { contract: Box::new(admission.contract.clone()), uid: process::random() })?;
        match &admission.start {
            Start::Queue => return queued(store, draft),
            Start::Now if dependencies::unmet_dependency(store, &draft.judge, draft.task())?.is_some() => {
                return queued(store, draft);
            }
            Start::Now => claim::push(store, &mut draft)?,
            Start::Adopt { branch, head } => {
                let inherits = inherited(store, &draft, *head)?;
                draft = store.continue_draft(&draft)?;
                draft.push_all([
                    claim::step(store, &draft)?,
                    Step::Adopted { branch: branch.clone(), head: *head, inherits },
                ])?;
            }
        }
        if admission.delegated {
            draft.push(Step::Delegated)?;
        }
        Ok(draft)
    }
}

/// An admission keeps no commit, and only the default branch can be relied on to keep its own.
fn queued<'s>(store: &'s Store, mut draft: Draft<'s>) -> Result<Draft<'s>> {
    if draft.judge.seat.tip != draft.judge.seat.authority {
        draft = store.continue_draft(&draft)?;
        draft.push(Step::Queued)?;
    }
    Ok(draft)
}

/// The tasks whose candidates the adopted head contains.
fn inherited(store: &Store, draft: &Draft<'_>, head: Oid) -> Result<Vec<TaskAt>> {
    let mut inherits = Vec::new();
    let Listing { tasks, unreadable } = store.list(true)?;
    let unlanded = tasks.into_iter().filter(|other| other.candidate.is_some() && other.landed.is_none());
    // A verdict against the work counts even if its task does not check.
    let doubted = unreadable.into_iter().filter_map(|(name, _)| store.archived_at(name.parse().ok()?));
    for other in unlanded.map(|other| TaskAt { task: other.id, at: other.head }).chain(doubted) {
        if draft.judge.inherits_from(&store.at(other.at)?.task, head)? {
            inherits.push(other);
        }
    }
    Ok(inherits)
}

/// Refuses an id that is taken, or whose branch or folder is someone else's.
pub fn require_free(store: &Store, id: &TaskId, start: &Start) -> Result<()> {
    let branch = Branch::of_task(id, None);
    // In this order, a racer's branch is never taken for a stranger's.
    let pushed = store.remote()?.is_some() && store.repo().read_ref(&store.tracking_ref(&branch))?.is_some();
    let obstacle = worktree::in_the_way(store, &branch)?
        .or_else(|| pushed.then(|| format!("the branch {branch} on {}", store.remote_name())))
        .filter(|_| !matches!(start, Start::Adopt { .. }));
    let known = if obstacle.is_some() { store.load_surely(id).ok() } else { store.find(id)? };
    match (known, obstacle) {
        (Some(Stored { task, .. }), _) => Err(Code::TaskExists
            .error(format!("{id} has been admitted by {}", task.record.admission.by))
            .next(format!("git progression status {id}"))),
        (None, Some(obstacle)) => {
            let cure = if pushed || store.repo().read_ref(&branch.full())?.is_some() {
                format!("take the work in with --adopt {branch}")
            } else {
                "move that folder away".to_owned()
            };
            Err(Code::InTheWay
                .error(format!("{obstacle} exists, and no task of this repository made it"))
                .next(format!("choose another id, or {cure}")))
        }
        (None, None) => Ok(()),
    }
}
