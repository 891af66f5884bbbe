//! The loop that takes one task as far as it can go.

use super::plan::{Planner, Stop};
use super::{Executor, slots};
use crate::effects::{self, ReadBack};
use crate::model::{Action, Code, Effect, Fault, Intent, Outcome, Result, Step, Task, TaskId, Work, WorktreeState};
use crate::process::{JobState, Lock, disk, fault, interrupt};
use crate::rules::Judge;
use crate::store::{Draft, Scope, Store, Stored};

/// How far to go.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Goal {
    /// Read back the pending intent, and start nothing.
    Reconcile,
    /// Until the worktree is ready.
    Worktree,
    /// Until the candidate has been through the gate.
    Gate,
    Finish,
}

/// Steps that a person asks for. They share a transition with whatever follows from them.
pub type Steps<'a> = &'a dyn Fn(&mut Draft<'_>) -> Result<()>;

impl Executor<'_> {
    /// Records `first`, then advances the task. It waits for any other executor of the task.
    pub fn advance(
        &self,
        store: &Store,
        id: &TaskId,
        goal: Goal,
        mut first: Option<Steps<'_>>,
    ) -> Result<(Stored, Stop)> {
        let task = store.load(id)?.task;
        disk::private_dir(store.artifacts(&task))?;
        let lock = match Lock::try_take(store.executor_lock(&task))? {
            Some(lock) => lock,
            None if goal == Goal::Reconcile => return Ok((store.load(id)?, Stop::Reached)),
            None => {
                first.take().map(|steps| self.record(store, id, steps)).transpose()?;
                self.observer.progress(id, "waiting for another process that is at work on it");
                Lock::take(store.executor_lock(&task))?
            }
        };
        if let Some(steps) = first.take_if(|_| task.intent.is_some()) {
            self.drive(store, id, Goal::Reconcile, &lock).run(None)?;
            self.record(store, id, steps)?;
        }
        self.drive(store, id, goal, &lock).run(first)
    }

    pub(super) fn drive<'a>(&'a self, store: &'a Store, id: &'a TaskId, goal: Goal, lock: &'a Lock) -> Drive<'a> {
        Drive { executor: self, store, id, goal, lock, planner: Planner::new(self, store, goal) }
    }
}

pub(super) struct Drive<'a> {
    executor: &'a Executor<'a>,
    store: &'a Store,
    id: &'a TaskId,
    goal: Goal,
    lock: &'a Lock,
    pub planner: Planner<'a>,
}

impl Drop for Drive<'_> {
    fn drop(&mut self) {
        self.executor.train.leave(self.id);
        self.executor.observer.finish(self.id);
    }
}

impl Drive<'_> {
    pub fn run(&mut self, first: Option<Steps<'_>>) -> Result<(Stored, Stop)> {
        let mut stored = self.store.load(self.id)?;
        if stored.task.intent.is_some() {
            stored = self.store.load_surely(self.id)?;
        }
        self.store.require_verified(&stored)?;
        let ended = match &stored.task.intent {
            Some(intent) if Some(&intent.clone) == self.store.known_clone_id().as_ref() => {
                self.recover(&stored.task, intent)?
            }
            // Another clone may have died after its push.
            Some(intent) => landed_after_all(&self.store.judge(&stored.task.contract.base)?, intent)?,
            None => self.tend(&stored.task).map(|()| None)?,
        };
        let ended = stored.task.intent.clone().zip(ended);
        let retry = |draft: &mut Draft<'_>| {
            first.map_or(Ok(()), |steps| steps(draft))?;
            let Some(exception) = draft.task().exception().filter(|exception| exception.cause.run_retries()) else {
                return Ok(());
            };
            let digest = draft.judge.digest(draft.task(), exception)?;
            draft.push(Step::Decided { action: Action::Retry, digest, why: String::new() })
        };
        let finishing = self.goal == Goal::Finish && !stored.task.record.phase.has_ended();
        self.go_on(stored, ended, if finishing { Some(&retry) } else { first })
    }

    /// Goes on from a transition that we have just appended, with the `stop` that ended its plan.
    pub fn resume(&mut self, stored: Stored, stop: Stop) -> Result<(Stored, Stop)> {
        match (&stop, stored.task.intent.clone()) {
            (Stop::Declared, Some(intent)) => {
                let outcome = self.perform(&stored.task, &intent)?;
                self.go_on(stored, Some((intent, outcome)), None)
            }
            (Stop::Turn(_), _) => self.go_on(stored, None, None),
            _ => Ok((stored, stop)),
        }
    }

    fn go_on(
        &mut self,
        mut stored: Stored,
        mut ended: Option<(Intent, Outcome)>,
        mut first: Option<Steps<'_>>,
    ) -> Result<(Stored, Stop)> {
        if stored.task.record.phase.has_ended() && first.is_none() {
            return Ok((stored, Stop::Reached));
        }
        let mut in_vain = 0;
        loop {
            // A landing or a merge that others came before is tried again, within a bound of its own.
            let idle = ended
                .as_ref()
                .map(|(intent, outcome)| *outcome == Outcome::NotApplied && intent.effect.landing().is_none());
            in_vain = idle.map_or(in_vain, |idle| if idle { in_vain + 1 } else { 0 });
            if in_vain > 5 {
                return Err(Code::Contention
                    .error(format!("the next effect of {} keeps coming to nothing", self.id))
                    .next("git progression doctor"));
            }
            let mut planned = Ok(Stop::Reached);
            let paused = matches!(&ended, Some((_, Outcome::Worked { work: Work::Paused, .. })));
            let head = stored.head;
            stored = self.store.update(self.id, |draft| {
                // A person may have dropped the intent meanwhile, and its outcome with it.
                if let Some((intent, outcome)) =
                    ended.as_ref().filter(|(intent, _)| draft.task().intent.as_ref() == Some(intent))
                {
                    let outcome = landed_after_all(&draft.judge, intent)?.unwrap_or_else(|| outcome.clone());
                    draft.push(intent.settled(outcome))?;
                }
                first.map_or(Ok(()), |steps| steps(draft))?;
                // What has happened is recorded even if what comes next cannot be worked out.
                planned = if paused {
                    Ok(Stop::Paused)
                } else {
                    interrupt::check().and_then(|()| self.planner.plan(draft, self.lock))
                };
                Ok(())
            })?;
            (ended, first) = (None, None);
            // A gate that was the goal is the command's own result.
            if stored.head != head && stored.task.intent.is_none() && self.goal != Goal::Gate {
                self.executor.observer.progress(self.id, &stored.task.record.event.summary());
            }
            self.planner.leave_train_unless_ready(&stored.task)?;
            match (planned?, &stored.task.intent) {
                (Stop::Declared, Some(intent)) => ended = Some((intent.clone(), self.perform(&stored.task, intent)?)),
                (Stop::Turn(seen), _) => self.executor.train.wait(self.store, &stored.task, seen.as_ref())?,
                (stop, _) => return Ok((stored, stop)),
            }
        }
    }

    /// The outcome of an intent that an earlier executor left. `None` if it is still running and we may not wait.
    fn recover(&mut self, task: &Task, intent: &Intent) -> Result<Option<Outcome>> {
        loop {
            let reading = self.executor.with_scene(self.store, task, intent.id.as_str(), Some(self.lock), |scene| {
                effects::read_back(scene, intent)
            });
            let reading = match reading? {
                Err(error) if error.code == Code::NotYet && self.goal == Goal::Reconcile => return Ok(None),
                reading => reading?,
            };
            return Ok(Some(match reading {
                ReadBack::Applied(outcome) => outcome,
                ReadBack::Unknown(cause) => Outcome::Failed(cause),
                // It is declared again, if the rules still call for it.
                ReadBack::NotApplied => Outcome::NotApplied,
                ReadBack::Running(_) if self.goal == Goal::Reconcile => return Ok(None),
                ReadBack::Running(job) => {
                    self.executor.observer.progress(self.id, "waiting for a command that outlived its executor");
                    if !matches!(job.wait()?, JobState::Lost) || !matches!(job.state()?, JobState::Running) {
                        continue;
                    }
                    interrupt::check()?;
                    Outcome::Failed(Fault::WorkerLost.with(["its supervisor is gone, and it runs past its timeout"]))
                }
            }));
        }
    }

    /// Repairs the worktree, if its folder or its registration was deleted by hand.
    fn tend(&self, task: &Task) -> Result<()> {
        let made = task.record.owner.as_ref().is_some_and(|owner| owner.worktree != WorktreeState::Absent);
        if made
            && self.goal > Goal::Reconcile
            && task.record.phase < crate::model::Phase::Release
            && self.store.worktree_path(task).is_some()
        {
            self.executor.with_scene(self.store, task, "", Some(self.lock), |scene| {
                effects::worktree::ensure(scene).map(drop)
            })??;
        }
        Ok(())
    }

    fn perform(&mut self, task: &Task, intent: &Intent) -> Result<Outcome> {
        let takes_time = matches!(
            intent.effect,
            Effect::Gate { .. } | Effect::Dispatch { .. } | Effect::Probe { .. } | Effect::Publish { .. }
        );
        let act = || {
            let _slot = self
                .executor
                .options
                .jobs
                .filter(|_| takes_time)
                .map(|jobs| slots::take(self.store, jobs))
                .transpose()?;
            fault::point(&format!("before-{}", intent.effect.name()));
            self.executor.with_scene(self.store, task, intent.id.as_str(), Some(self.lock), |scene| {
                effects::perform(scene, intent)
            })?
        };
        let outcome = match act() {
            // Only reading back can say what was left.
            Err(error) if error.code == Code::Interrupted => self.recover(task, intent)?.unwrap_or(Outcome::NotApplied),
            outcome => outcome?,
        };
        fault::point(&format!("after-{}", intent.effect.name()));
        // Meanwhile the base may have moved, or someone may have put a hold on all tasks.
        if takes_time && self.goal == Goal::Finish && !interrupt::requested() {
            self.store.refresh(Scope::Task(self.id))?;
        }
        Ok(outcome)
    }
}

/// A push that seemed to fail can still arrive. The base has the last word.
pub(super) fn landed_after_all(judge: &Judge<'_>, intent: &Intent) -> Result<Option<Outcome>> {
    let Effect::Land { proposal } = &intent.effect else { return Ok(None) };
    Ok(judge.facts.contains(judge.seat.tip, proposal.commit)?.then_some(Outcome::Applied))
}
