//! What comes next for a task.

use super::landing::Obstacle;
use super::{CellState, Judge, Landing};
use crate::model::{
    Cause, Correction, Digest, Effect, Land, Mode, Name, Phase, Proposal, Result, Role, Step, Task, WorktreeState,
};

#[derive(Debug, Clone, PartialEq)]
pub enum Next {
    Record(Step),
    Perform(Effect),
    /// It depends on how the candidate merges. Ask [`Judge::next_for`].
    Propose,
    Wait(Waiting),
}

impl Next {
    pub(super) fn raise(cause: Cause) -> Self {
        Self::Record(Step::Raised(cause))
    }
}

/// Whom or what a task waits for.
#[derive(Debug, Clone, PartialEq)]
pub enum Waiting {
    /// It has ended.
    Nothing,
    /// An executor can take it further.
    Run,
    Exception,
    Hold,
    /// Nobody owns it.
    Claim,
    /// A person to commit and submit.
    Submit,
    Verdicts(Vec<Role>),
    /// Someone whose gate counts as evidence.
    Attestation,
    /// The clone that owns it, or that its intent names.
    OtherClone,
    /// The forge, for this.
    Forge(String),
    Acknowledgement(Digest),
    Confirmations(Vec<Name>),
}

impl Judge<'_> {
    /// For a task with no pending intent.
    pub fn next(&self, task: &Task) -> Result<Next> {
        let record = &task.record;
        if record.phase.has_ended() {
            return Ok(Next::Wait(Waiting::Nothing));
        } else if task.exception().is_some() {
            return Ok(Next::Wait(Waiting::Exception));
        } else if record.hold.is_some() {
            return Ok(Next::Wait(Waiting::Hold));
        }
        let ours = record.owner.as_ref().filter(|owner| owner.clone == self.seat.clone).map(|owner| owner.worktree);
        let environment = &self.policy.environment;
        if let Some(head) = record.work.filter(|_| record.phase < Phase::Accept) {
            if ours == Some(WorktreeState::Absent) {
                return Ok(Next::Perform(Effect::Worktree { head }));
            } else if ours == Some(WorktreeState::Made) {
                return Ok(Next::Perform(Effect::Prepare));
            } else if let Some(cause) = self.unowned_risks(task) {
                return Ok(Next::raise(cause));
            }
        }
        let elsewhere = record.owner.is_some() && ours.is_none();
        Ok(match (record.phase, record.work) {
            (Phase::Verify | Phase::Release, _) => self.next_in_judging(task)?,
            (Phase::Accept, _) => self.next_in_accept(task)?,
            (Phase::Implement | Phase::Cleanup, _) if elsewhere => Next::Wait(Waiting::OtherClone),
            (Phase::Implement, _) if ours.is_some() => self.next_in_implement(task),
            (Phase::Cleanup, _)
                if environment.teardown.is_some()
                    && matches!(ours, Some(WorktreeState::Made | WorktreeState::Ready)) =>
            {
                Next::Perform(Effect::Teardown)
            }
            (Phase::Cleanup, Some(work)) => Next::Perform(Effect::Cleanup { head: task.candidate().unwrap_or(work) }),
            _ => Next::Wait(Waiting::Claim),
        })
    }

    fn next_in_implement(&self, task: &Task) -> Next {
        let worker = task.record.delegated.then(|| self.dispatch(task, Role::Implement));
        worker.flatten().unwrap_or(Next::Wait(Waiting::Submit))
    }

    fn next_in_judging(&self, task: &Task) -> Result<Next> {
        // While verdicts are missing, one green gate is enough, however often the base moves.
        let resting = !self.missing_roles(task).is_empty() && self.was_green(task)?;
        let gated_under = task.record.proposal.map(|gated| self.facts.policy_id(gated.tip)).transpose()?;
        let resting = resting && gated_under == Some(self.facts.policy_id(self.seat.tip)?);
        match self.fixed_proposal(task)?.or(task.record.proposal.filter(|_| resting)) {
            Some(proposal) => self.next_for(task, &Landing::Clean(proposal)),
            None => Ok(Next::Propose),
        }
    }

    pub fn next_for(&self, task: &Task, landing: &Landing) -> Result<Next> {
        let proposal = match landing {
            Landing::Clean(proposal) => proposal,
            Landing::Conflict { tip, paths } => {
                return Ok(Next::Record(Step::Returned(Correction::Conflict { tip: *tip, paths: paths.clone() })));
            }
        };
        let lands = self.fixed_proposal(task)?.is_none();
        let by_forge = lands && self.policy.land == Land::PullRequest;
        Ok(match self.obstacle(task, proposal)? {
            Some(Obstacle::Exception(cause)) => Next::raise(cause),
            Some(Obstacle::Correction(correction)) => Next::Record(Step::Returned(correction)),
            Some(Obstacle::Gate(checks)) => self.gate(task, proposal, checks)?,
            Some(Obstacle::Verdicts(roles)) => match self.verifier(task, &roles) {
                Some(next) => next,
                None if by_forge => self.next_on_forge(task, proposal, roles),
                None => Next::Wait(Waiting::Verdicts(roles)),
            },
            None if by_forge => self.next_on_forge(task, proposal, Vec::new()),
            None if lands => Next::Perform(Effect::Land { proposal: *proposal }),
            None => Next::Record(Step::Accepted),
        })
    }

    /// Runs the open cells, unless all that would come of it is the same advice again.
    pub(super) fn gate(
        &self,
        task: &Task,
        proposal: &Proposal,
        checks: std::collections::BTreeSet<Digest>,
    ) -> Result<Next> {
        let states = self.cell_states(task, Some(proposal))?;
        let advised = states.iter().all(|(_, state)| state.is_settled() || matches!(state, CellState::Advice(_)));
        if advised && !checks.is_empty() && !self.attests_gates(task, &self.seat.actor) {
            let roles = self.missing_roles(task);
            return Ok(Next::Wait(if roles.is_empty() { Waiting::Attestation } else { Waiting::Verdicts(roles) }));
        }
        Ok(Next::Perform(Effect::Gate { proposal: *proposal, checks, environment: self.policy.environment.digest() }))
    }

    pub(super) fn verifier(&self, task: &Task, roles: &[Role]) -> Option<Next> {
        roles.iter().find_map(|role| self.dispatch(task, role.clone()))
    }

    /// What the task waits for, by its record alone: the candidate is not merged again.
    pub fn waiting(&self, task: &Task) -> Result<Waiting> {
        let next = match (self.next(task)?, &task.intent, task.record.proposal) {
            (stopped @ Next::Wait(Waiting::Exception | Waiting::Hold), ..) => stopped,
            (_, Some(intent), _) if intent.clone != self.seat.clone => Next::Wait(Waiting::OtherClone),
            (Next::Propose, None, Some(proposal)) => self.next_for(task, &Landing::Clean(proposal))?,
            (next, None, _) => next,
            (_, Some(_), _) => Next::Wait(Waiting::Run),
        };
        Ok(if let Next::Wait(waiting) = next { waiting } else { Waiting::Run })
    }

    /// Whether the task can go to its gate with no implementer at all.
    pub fn needs_no_implementer(&self, task: &Task) -> bool {
        task.contract.mode != Mode::Implement && task.candidate().is_none()
    }
}
