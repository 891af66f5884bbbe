//! The executor: reads the record, reads back any pending intent, asks the rules what is next,
//! records that intent, and performs it.

mod admit;
mod batch;
mod claim;
mod dependencies;
mod drive;
pub mod gc;
mod plan;
mod slots;
mod train;
mod trust;
mod turn;
pub mod upkeep;

pub use admit::{Admission, Start, require_free};
pub use batch::Selection;
pub use dependencies::{dependency_problems, refresh};
pub use drive::{Goal, Steps};
pub use plan::Stop;
pub use trust::accept_own_commands;

use crate::effects::{CLONE_VARIABLE, Scene};
use crate::model::{Code, Effect, Result, Step, Task, TaskId};
use crate::process::{self, Lock, disk};
use crate::rules::{Judge, Next};
use crate::store::{Store, Stored};

#[derive(Debug, Clone, Default)]
pub struct Options {
    /// The most workers and gates at once, across all runs in the repository. `None` sets no bound.
    pub jobs: Option<usize>,
    /// Do not wait for a forge or a usage limit.
    pub once: bool,
    /// Take other clones' queued tasks, and give up those that cannot be finished here.
    pub claim: bool,
}

/// The user, as the executor sees them.
pub trait Observer: Sync {
    fn progress(&self, id: &TaskId, text: &str);
    fn finish(&self, id: &TaskId);
    /// Whether they accept commands that another clone wrote.
    fn accepts(&self, id: &TaskId, commands: &[String]) -> bool;
}

pub struct Executor<'a> {
    options: Options,
    observer: &'a dyn Observer,
    train: train::Train,
}

impl<'a> Executor<'a> {
    pub fn new(options: Options, observer: &'a dyn Observer) -> Self {
        process::interrupt::install();
        Self { options, observer, train: train::Train::default() }
    }

    /// Gives `act` a scene for the task. Its logs go in `folder`, in the task's artifact folder.
    pub fn with_scene<T>(
        &self,
        store: &Store,
        task: &Task,
        folder: &str,
        lock: Option<&Lock>,
        act: impl FnOnce(&Scene<'_>) -> T,
    ) -> Result<T> {
        let judge = store.judge(&task.contract.base)?;
        // What the forge landed is gated under the policy that it replaced.
        let gating = task
            .intent
            .as_ref()
            .is_some_and(|intent| matches!(intent.effect, Effect::Gate { .. } | Effect::Dispatch { .. }));
        let judge = if gating { judge.of_landing(task)? } else { judge };
        self.with_judge(store, judge, task, folder, lock, act)
    }

    pub fn with_judge<'s, T>(
        &self,
        store: &'s Store,
        judge: Judge<'s>,
        task: &Task,
        folder: &str,
        lock: Option<&Lock>,
        act: impl FnOnce(&Scene<'_>) -> T,
    ) -> Result<T> {
        let say = |text: &str| self.observer.progress(task.id(), text);
        disk::private_dir(store.artifacts(task))?;
        Ok(act(&Scene { store, judge, task, dir: store.artifacts(task).join(folder), lock, say: &say }))
    }

    /// Records a person's steps, whether or not an executor is at work on the task.
    pub fn record(&self, store: &Store, id: &TaskId, steps: Steps<'_>) -> Result<Stored> {
        let mut landing_base = None;
        let stored = store.update(id, |draft| {
            let landing = draft.task().intent.clone().filter(|intent| matches!(intent.effect, Effect::Land { .. }));
            if let Some(intent) = landing {
                landing_base = Some(draft.task().contract.base.clone());
                if let Some(outcome) = drive::landed_after_all(&draft.judge, &intent)? {
                    draft.push(intent.settled(outcome))?;
                    if draft.hold_on_all.is_none() && draft.judge.next(draft.task())? == Next::Record(Step::Accepted) {
                        draft.push(Step::Accepted)?;
                    }
                }
            }
            steps(draft)
        })?;
        if let Some(base) = landing_base {
            // If the landing died half way, its files are still in the base's checkout.
            _ = crate::effects::base::Mover::new(store, &base);
        }
        Ok(stored)
    }
}

/// Refuses to change anything from inside one of this repository's workers or checks.
pub fn require_outside_workers(store: &Store) -> Result<()> {
    let Some(clone) = store.known_clone_id() else { return Ok(()) };
    let marked = std::env::var(CLONE_VARIABLE).is_ok_and(|id| id == clone.as_str());
    if marked || process::supervised_under(&store.artifacts_root()) {
        return Err(Code::InsideWorker
            .error("a worker or a check can only read tasks and run `check`")
            .next("finish your work and exit: the executor does the rest"));
    }
    Ok(())
}
