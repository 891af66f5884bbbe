//! Which clone and worktree own a task, and how that changes.

use super::Judge;
use super::apply::{raise, require_idle, require_phase, require_unstopped};
use crate::model::{
    Adopted, Branch, Cause, Code, Effect, Oid, Owner, Phase, Power, Publication, Result, Step, Task, TaskAt,
    TaskResult, WorktreeState,
};

impl Judge<'_> {
    pub(super) fn require_owner(&self, task: &Task) -> Result<()> {
        if task.is_owned_by(&self.seat.clone) {
            return Ok(());
        }
        let id = task.id();
        Err(match &task.record.owner {
            Some(owner) => Code::NotOwner
                .error(format!("{id} belongs to {}, in another clone", owner.person))
                .next(format!("git progression handoff {id}")),
            None => {
                Code::NotOwner.error(format!("nobody has claimed {id}")).next(format!("git progression claim {id}"))
            }
        })
    }

    /// Whether work that depends on `other` can start from `commit`.
    pub fn is_delivered(&self, other: &Task, commit: Oid) -> Result<bool> {
        match other.record.landed {
            Some(landed) => self.facts.contains(commit, landed.commit),
            None => Ok(other.record.result == Some(TaskResult::Pass)),
        }
    }

    pub(super) fn claim(&self, task: &mut Task, branch: &Branch, after: &[TaskAt]) -> Result<()> {
        if let Some(owner) = &task.record.owner {
            let message = format!("{} has claimed {}", owner.person, task.id());
            return Err(Code::Claimed.error(message).next(format!("git progression status {}", task.id())));
        }
        // Any signer may admit, and admission claims.
        if !task.record.event.steps.iter().any(|step| matches!(step, Step::Admitted { .. } | Step::Adopted { .. })) {
            self.require(&[Power::Implement, Power::Execute], "claim a task")?;
        }
        require_unstopped(task)?;
        require_idle(task)?;
        if task.record.phase == Phase::Queued {
            let start = task.contract.base_commit.unwrap_or(self.seat.tip);
            for id in &task.contract.after {
                let shown = after.iter().find(|shown| shown.task == *id).map(|shown| self.facts.task(shown.at));
                let other = shown.transpose()?.filter(|other| other.id() == id);
                if !other.map_or(Ok(false), |other| self.is_delivered(&other, start))? {
                    let message = format!("{} depends on {id}, which has not landed in its base", task.id());
                    return Err(Code::NotReady.error(message).next(format!("git progression status {id}")));
                }
            }
            (task.record.phase, task.record.start, task.record.work) = (Phase::Implement, Some(start), Some(start));
        }
        self.take_over(task, branch);
        Ok(())
    }

    /// The new worktree is the person's, until they hand it to a worker.
    fn take_over(&self, task: &mut Task, branch: &Branch) {
        task.record.delegated = false;
        let (clone, person) = (self.seat.clone.clone(), self.seat.actor.clone());
        task.record.owner = Some(Owner { clone, person, branch: branch.clone(), worktree: WorktreeState::Absent });
        task.record.generation = task.record.generation.saturating_add(1);
    }

    /// Whether a task that adopts `head` takes on the history of `other`.
    pub fn inherits_from(&self, other: &Task, head: Oid) -> Result<bool> {
        // A blocked candidate counts even after another has taken its place.
        let blocking = other.record.verdicts.values().filter(|verdict| !verdict.report.approves());
        let candidates = other.candidate().into_iter().chain(blocking.map(|verdict| verdict.report.head));
        for candidate in candidates.filter(|_| other.record.landed.is_none()) {
            if self.facts.contains(head, candidate)? && !self.facts.contains(self.seat.tip, candidate)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(super) fn adopt(&self, task: &mut Task, branch: &Branch, head: Oid, inherits: &[TaskAt]) -> Result<()> {
        self.require_owner(task)?;
        // Not in the first transition, which can have no parent to keep the head.
        if task.record.sequence != 1 || task.candidate().is_some() {
            return Err(Code::WrongPhase.error("a branch can be adopted only at admission"));
        }
        if *branch == task.contract.base || self.facts.contains(self.seat.tip, head)? {
            return Err(Code::NoChange.error(format!("{branch} has no commit that {} lacks", task.contract.base)));
        }
        for earlier in inherits {
            let earlier = self.facts.task(earlier.at)?.record;
            let record = &mut task.record;
            record.corrections = record.corrections.max(earlier.corrections);
            record.contributors.extend(earlier.contributors);
            record.verdicts.extend(earlier.verdicts.into_iter().filter(|(_, verdict)| !verdict.report.approves()));
            record.evidence.extend(earlier.evidence.into_iter().filter(|evidence| !evidence.is_green()));
        }
        task.record.adopted = Some(Adopted { branch: branch.clone(), head });
        self.take_candidate(task, head, "")
    }

    pub(super) fn hand_off(&self, task: &mut Task, branch: &Branch, work: Option<Oid>) -> Result<()> {
        self.require(&[Power::Operate], "hand off a task")?;
        if task.record.phase == Phase::Queued {
            return Err(
                super::apply::wrong_phase(task, "be handed off").next(format!("git progression claim {}", task.id()))
            );
        }
        self.call_off_landing(task)?;
        if let Some(intent) = task.intent.take().filter(|intent| intent.effect.is_unrepeatable()) {
            if let Effect::Publish { channel } = &intent.effect {
                task.record.channels.insert(channel.clone(), Publication::Attempted);
            }
            raise(task, Cause::UnknownEffect(intent.effect.name().to_owned()));
        }
        task.record.work = work.or(task.record.work);
        self.take_over(task, branch);
        Ok(())
    }

    pub(super) fn give_up(&self, task: &mut Task, work: Option<Oid>) -> Result<()> {
        self.require_owner(task)?;
        if !self.is_own(task) {
            self.require(&[Power::Operate], "give up someone else's task")?;
        }
        require_idle(task)?;
        task.record.work = work.or(task.record.work);
        task.record.owner = None;
        Ok(())
    }

    pub(super) fn delegate(&self, task: &mut Task) -> Result<()> {
        self.require_owner(task)?;
        require_phase(task, &[Phase::Implement, Phase::Verify, Phase::Release], "be handed to a worker")?;
        task.record.delegated = true;
        Ok(())
    }

    pub(super) fn abandon(&self, task: &mut Task, work: Option<Oid>) -> Result<()> {
        if !self.is_own(task) {
            self.require(&[Power::Operate], "abandon someone else's task")?;
        }
        self.call_off_landing(task)?;
        task.intent = None;
        task.record.work = work.or(task.record.work);
        task.record.exceptions.clear();
        task.record.phase = Phase::Abandoned;
        Ok(())
    }
}
