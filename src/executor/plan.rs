//! Asks the rules what is next, and adds it to the transition that is being drafted.

use std::time::Duration;

use super::{Executor, Goal, claim, dependencies, trust};
use crate::effects::{self, land, pull};
use crate::model::{Code, Effect, Fault, Intent, Oid, Phase, Result, Role, SCHEMA, Step, Task, TaskId};
use crate::process::clock::Instant;
use crate::process::{self, Lock, disk};
use crate::rules::{Landing, Next, Waiting};
use crate::store::{Draft, Store};

/// Why a plan ends.
#[derive(Debug, Clone, PartialEq)]
pub enum Stop {
    /// An intent has been declared, and is to be performed.
    Declared,
    /// The goal is reached.
    Reached,
    Waiting(Waiting),
    /// It depends on this task, which has not landed.
    After(TaskId),
    /// Tasks ahead of it in the train must go first. This is its place as it last saw it.
    Turn(Option<Landing>),
    /// An agent has met its usage limit.
    Paused,
}

pub(super) struct Planner<'a> {
    executor: &'a Executor<'a>,
    store: &'a Store,
    goal: Goal,
    /// The tips on which it has tried to land, and since when.
    tries: Vec<Oid>,
    trying_since: Instant,
}

impl<'a> Planner<'a> {
    pub fn new(executor: &'a Executor<'a>, store: &'a Store, goal: Goal) -> Self {
        Self { executor, store, goal, tries: Vec::new(), trying_since: Instant::now() }
    }

    pub fn plan(&mut self, draft: &mut Draft<'_>, lock: &Lock) -> Result<Stop> {
        // A runner leaves alone what another has claimed.
        let taken = draft.task().record.owner.as_ref().is_some_and(|owner| owner.clone != draft.judge.seat.clone);
        if draft.task().intent.is_some() || (taken && self.executor.options.claim) {
            return Ok(Stop::Waiting(Waiting::OtherClone));
        }
        self.observe_forge(draft, lock)?;
        if self.goal == Goal::Reconcile {
            return Ok(Stop::Reached);
        }
        loop {
            let mut next = draft.judge.next(draft.task())?;
            if next == Next::Propose {
                match self.propose(draft)? {
                    Ok(found) => next = found,
                    Err(stop) => return Ok(stop),
                }
            }
            let stop = match next {
                Next::Record(Step::Accepted) if self.goal < Goal::Finish => Some(Stop::Reached),
                Next::Record(step) => unless_held(draft.push(step))?,
                Next::Perform(_) if self.must_claim_first(draft) => self.take(draft)?,
                Next::Perform(effect) => self.declare(draft, effect)?,
                Next::Wait(Waiting::Claim) if self.goal == Goal::Finish => self.claim(draft)?,
                Next::Wait(waiting) => Some(Stop::Waiting(waiting)),
                Next::Propose => Some(Stop::Reached),
            };
            if let Some(stop) = stop {
                return Ok(stop);
            }
        }
    }

    /// Records the pull request's state, if it has changed.
    fn observe_forge(&self, draft: &mut Draft<'_>, lock: &Lock) -> Result<()> {
        let task = draft.task();
        let open = task.record.phase < Phase::Accept
            && task.exception().is_none()
            && matches!(self.goal, Goal::Finish | Goal::Reconcile);
        let Some(known) = task.record.pull_request.as_ref().filter(|_| open) else { return Ok(()) };
        let now = self.executor.with_scene(self.store, task, "", Some(lock), pull::observe)??;
        if let Some(now) = now.filter(|now| known.seen.as_ref() != Some(now)) {
            // Reading back a merge fetches the base, so the draft's tip may be behind it.
            self.store.catch_up(draft)?;
            draft.push(Step::Observed(now))?;
        }
        Ok(())
    }

    /// What comes next for the candidate on the base's tip, or on its place in the train.
    fn propose(&mut self, draft: &Draft<'_>) -> Result<Result<Next, Stop>> {
        let (judge, task) = (&draft.judge, draft.task());
        if self.goal == Goal::Worktree {
            return Ok(Err(Stop::Reached));
        }
        if self.goal < Goal::Finish || draft.hold_on_all.is_some() || !judge.is_ready_for_train(task)? {
            return judge.next_for(task, &land::propose(self.store, judge, task, judge.seat.tip)?).map(Ok);
        }
        let has_lost = self.tries.first().is_some_and(|first| *first != judge.seat.tip);
        let place = self.executor.train.place(self.store, task, has_lost)?;
        let Some(landing) = &place.landing else { return Ok(Err(Stop::Turn(None))) };
        let next = judge.next_for(task, landing)?;
        self.executor.train.note(task.id(), landing, &next);
        if place.is_first && landing.tip() == judge.seat.tip {
            return Ok(Ok(self.contend(next, judge.seat.tip)));
        }
        // Behind others, a task may be gated. Whatever else is found may be their fault.
        let gate = !place.is_first && matches!(next, Next::Perform(Effect::Gate { .. }));
        Ok(if gate { Ok(next) } else { Err(Stop::Turn(place.landing)) })
    }

    /// Keeps count of the tips that others have taken from the head of the train.
    fn contend(&mut self, next: Next, tip: Oid) -> Next {
        if self.tries.is_empty() {
            self.trying_since = Instant::now();
        }
        if self.tries.last() != Some(&tip) {
            self.tries.push(tip);
        }
        let lost = self.tries.len() - 1;
        if lost >= 100 || (lost >= 10 && self.trying_since.elapsed() > Duration::from_secs(120)) {
            return Next::Record(Step::Raised(Fault::BaseContention.with([format!("the base moved {lost} times")])));
        }
        next
    }

    pub fn leave_train_unless_ready(&mut self, task: &Task) -> Result<()> {
        if !task.record.phase.is_judging() || !self.store.judge(&task.contract.base)?.is_ready_for_train(task)? {
            self.executor.train.leave(task.id());
            self.tries.clear();
        }
        Ok(())
    }

    /// `None` if it has added another step in the effect's place.
    fn declare(&self, draft: &mut Draft<'_>, effect: Effect) -> Result<Option<Stop>> {
        let (judge, task) = (&draft.judge, draft.task());
        let needs = match effect {
            Effect::Worktree { .. } | Effect::Prepare => Goal::Worktree,
            Effect::Gate { .. } => Goal::Gate,
            _ => Goal::Finish,
        };
        if self.goal < needs {
            return Ok(Some(Stop::Reached));
        }
        if matches!(effect, Effect::Dispatch { role: Role::Implement, .. })
            && effects::worker_for(self.store, &judge.policy, &Role::Implement).is_none()
        {
            return match task.record.start.filter(|_| judge.needs_no_implementer(task)) {
                Some(candidate) => draft.push(Step::Submitted { candidate, rerun: false }).map(|()| None),
                None => Ok(Some(Stop::Waiting(Waiting::Submit))),
            };
        }
        let needs_trust = match effect {
            // An implementer may run the checks too.
            Effect::Gate { .. } | Effect::Dispatch { .. } | Effect::Publish { .. } => true,
            // These run the policy's commands, but on commits that the task chooses.
            Effect::Prepare | Effect::Probe { .. } | Effect::Teardown => judge.policy.is_signed(),
            _ => false,
        };
        if needs_trust {
            trust::require(self.store, judge, task, self.executor.observer)?;
        }
        let (clone, generation) = (judge.seat.clone.clone(), task.record.generation);
        let intent = Intent { schema: SCHEMA, id: process::random(), clone, generation, effect };
        let (dir, durable) = (self.store.intent_dir(task, &intent.id), intent.effect.is_unrepeatable());
        let runs_commands = durable || matches!(intent.effect, Effect::Gate { .. } | Effect::Probe { .. });
        // A missing receipt proves that nothing started only in a folder that was there first.
        if runs_commands {
            disk::private_dir(&dir)?;
            dir.ancestors().skip(1).take(if durable { 3 } else { 0 }).try_for_each(disk::sync)?;
        }
        Ok(unless_held(draft.push(Step::Declared(intent)))?.or(Some(Stop::Declared)))
    }

    /// Takes a task that nobody owns, if there is a worker for it.
    fn claim(&self, draft: &mut Draft<'_>) -> Result<Option<Stop>> {
        let (judge, task) = (&draft.judge, draft.task());
        if let Some(unmet) = dependencies::unmet_dependency(self.store, judge, task)? {
            return match unmet {
                dependencies::Unmet::Open(id) => Ok(Some(Stop::After(id))),
                dependencies::Unmet::Ended(id) => {
                    draft.push(Step::Raised(crate::model::Cause::DependencyAbandoned(id))).map(|()| None)
                }
            };
        }
        let ours = task.record.admission.clone == judge.seat.clone || task.record.phase != Phase::Queued;
        let staffed = judge.needs_no_implementer(task)
            || effects::worker_for(self.store, &judge.policy, &Role::Implement).is_some();
        if draft.hold_on_all.is_some() {
            return Ok(Some(Stop::Waiting(Waiting::Hold)));
        } else if !(staffed && (ours || self.executor.options.claim)) {
            return Ok(Some(Stop::Waiting(Waiting::Claim)));
        }
        self.take(draft)
    }

    /// Any clone may gate and land a task that has been given up. Runners claim it first, or else all of them would.
    fn must_claim_first(&self, draft: &Draft<'_>) -> bool {
        let record = &draft.task().record;
        self.executor.options.claim
            && record.owner.is_none()
            && record.phase.is_judging()
            && draft.hold_on_all.is_none()
    }

    fn take(&self, draft: &mut Draft<'_>) -> Result<Option<Stop>> {
        trust::require(self.store, &draft.judge, draft.task(), self.executor.observer)?;
        claim::push(self.store, draft)?;
        draft.push(Step::Delegated).map(|()| None)
    }
}

fn unless_held(pushed: Result<()>) -> Result<Option<Stop>> {
    match pushed {
        Err(error) if error.code == Code::Held => Ok(Some(Stop::Waiting(Waiting::Hold))),
        other => other.map(|()| None),
    }
}
