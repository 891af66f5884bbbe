//! When an intent may be declared.

use super::apply::{require_idle, require_unstopped};
use super::{Judge, Landing, Next};
use crate::model::{Code, Digest, Effect, Intent, Power, Result, Role, SCHEMA, Task};

impl Judge<'_> {
    /// An intent is legal if it is what [`Judge::next`] asks for, so the two cannot drift apart.
    pub(super) fn declare(&self, task: &mut Task, intent: &Intent) -> Result<()> {
        require_idle(task)?;
        require_unstopped(task)?;
        if (intent.schema, &intent.clone, intent.generation) != (SCHEMA, &self.seat.clone, task.record.generation) {
            return Err(Code::NotOwner.error("the intent names another clone, generation or schema"));
        }
        let proposal = match &intent.effect {
            Effect::Gate { proposal, .. } => self.require_true(task, proposal).map(|()| Some(*proposal))?,
            Effect::Land { proposal } | Effect::Merge { proposal } => {
                self.require_landable(task, proposal).map(|()| Some(*proposal))?
            }
            _ => self.fixed_proposal(task)?.or(task.record.proposal),
        };
        let wanted = match (self.next(task)?, proposal) {
            (Next::Propose, Some(proposal)) => self.next_for(task, &Landing::Clean(proposal))?,
            (next, _) => next,
        };
        if wanted != Next::Perform(intent.effect.clone()) {
            let message = format!("the record of {} does not call for the intent to {}", task.id(), intent.effect);
            return Err(Code::WrongPhase.error(message).next(format!("git progression status {}", task.id())));
        }
        if let Effect::Gate { proposal, .. } = &intent.effect {
            let changed = self.facts.changes(self.tree_of(proposal.tip)?, proposal.tree)?;
            task.record.specialists.extend(self.specialists_for(&changed).cloned());
            task.record.contributors.extend(self.facts.authors(proposal.tip, proposal.candidate)?);
        }
        task.intent = Some(intent.clone());
        Ok(())
    }

    pub(super) fn fence(&self, task: &Task) -> Result<()> {
        match task.intent.as_ref().map(|intent| &intent.effect) {
            Some(Effect::Land { proposal }) => self.require_landable(task, proposal),
            _ => Err(Code::NoEvidence.error(format!("{} has no intent to land", task.id()))),
        }
    }

    /// Sends a worker, if the actor may and the budget allows. `None` leaves the role to a person.
    pub(super) fn dispatch(&self, task: &Task, role: Role) -> Option<Next> {
        let actor = &self.seat.actor;
        let allowed = match role {
            // The implementer may be a personal one, which the policy does not know.
            Role::Implement => self.has_power(actor, Power::Implement) || self.has_power(actor, Power::Execute),
            _ => self.policy.worker(&role).is_some() && self.attests(task, actor, &[Power::Execute]),
        };
        allowed.then(|| match self.budget(task) {
            Some(limit) if task.record.cost >= limit => Next::raise(crate::model::Cause::Budget { limit }),
            _ => Next::Perform(Effect::Dispatch { role, head: task.candidate(), contract: Digest::of(&task.contract) }),
        })
    }

    /// What the task's agents may cost in all.
    pub fn budget(&self, task: &Task) -> Option<crate::model::Usd> {
        let granted = self.approved(task).budget;
        [self.policy.budget, task.contract.budget].into_iter().flatten().min().map(|limit| limit.plus(granted))
    }

    /// Whether the task needs nothing more than a gate on the newest tip, and so can join a train.
    pub fn is_ready_for_train(&self, task: &Task) -> Result<bool> {
        let direct = self.policy.land != crate::model::Land::PullRequest && self.fixed_proposal(task)?.is_none();
        let unstopped = require_unstopped(task).is_ok();
        Ok(direct && unstopped && task.record.phase.is_judging() && self.missing_roles(task).is_empty())
    }
}
