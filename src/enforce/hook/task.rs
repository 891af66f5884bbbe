//! A push of a task's ref.

use super::{Push, SYNC, stale_policy, undeletable};
use crate::git::Update;
use crate::model::{Code, Effect, Event, Oid, Policy, Result, Step, Task, TaskAt, TaskId};
use crate::rules::{self, Facts, Judge};
use crate::store::{archive, chain};

impl Push<'_> {
    /// Gives the task as pushed, if the push fences an intent that the server has already.
    pub(super) fn task(&mut self, id: &TaskId, update: &Update) -> Result<Option<Task>> {
        let archived = archive::head_of(&self.facts.repo, self.archive, id)?;
        let Some(head) = update.new else {
            return if archived == update.old { Ok(None) } else { Err(undeletable(&format!("task {id}"))) };
        };
        if archived.is_some() {
            return Err(Code::TaskExists
                .error(format!("{id} is archived, and its id stays taken"))
                .next("use another id"));
        }
        let (mut unshared, mut fenced) = (update.old.is_none(), false);
        let pushed = chain::replay(self.facts, id, update.old, head, |previous, task| {
            unshared = unshared && self.predates_sharing(previous, task)?;
            if unshared {
                return Ok(());
            }
            fenced |= task.record.event.steps.contains(&Step::Fenced);
            self.transition(previous, task)
        })?;
        let Some(known) = update.old.filter(|_| fenced) else { return Ok(None) };
        Ok((self.facts.task(known)?.intent == pushed.intent).then_some(pushed))
    }

    /// Whether the event was made in one clone, while the default branch did not share. That
    /// clone may have had commits of its own on the branch, which were rebased or merged later.
    ///
    /// Such events can only open a chain, and bring back no removed key. They authorise nothing:
    /// a landing is judged again under today's policy, where an unsigned result has no weight.
    fn predates_sharing(&mut self, previous: Option<&Task>, task: &Task) -> Result<bool> {
        let (event, facts, now) = (&task.record.event, self.facts, self.facts.policy(self.authority)?);
        let is_private = |then: &Policy| !then.share && (!then.is_signed() || then.signers == now.signers);
        let was_private = |commit| facts.policy(commit).is_ok_and(|then| is_private(&then));
        if event.repository.is_some()
            || !now.share
            || !was_private(event.authority)
            || !self.lines.parting(facts, self.authority, event.authority)?.is_some_and(was_private)
        {
            return Ok(false);
        }
        let tip = self.server.tip(&task.contract.base).ok();
        self.lines.require_policies(facts, previous, event, tip, self.authority).map(|()| true)
    }

    /// What only the server can tell of a transition. The rules judge the rest.
    fn transition(&mut self, previous: Option<&Task>, task: &Task) -> Result<()> {
        let event = &task.record.event;
        if event.repository != self.repository {
            return Err(Code::ForeignRecord.error("the event was not made for this repository").next(SYNC));
        }
        self.require_current_policy(self.authority, event.authority)?;
        // A task must be able to end when its base is gone or rewritten. Who may end it is not the base's to say.
        let ends_as_last_judged = matches!(event.steps[..], [Step::Abandoned { .. }])
            && previous.is_some_and(|previous| previous.record.event.policy == event.policy);
        let tip = match self.server.tip(&task.contract.base) {
            Err(error) if ends_as_last_judged && error.code == Code::UnknownBranch => return Ok(()),
            tip => tip?,
        };
        if !ends_as_last_judged || self.server.protected.contains(&task.contract.base) {
            self.require_current_policy(tip, event.policy)?;
        }
        // A push can be half applied. Naming the tip from before it would call off a landing that happened.
        if let Some(Effect::Land { proposal }) = previous.and_then(|task| Some(&task.intent.as_ref()?.effect))
            && self.facts.contains(tip, proposal.commit)?
            && !self.facts.contains(event.policy, proposal.commit)?
        {
            return Err(stale_policy(event.policy, tip));
        }
        rules::refuse_under_hold_on_all(event, self.hold_on_all.as_ref())?;
        event.steps.iter().try_for_each(|step| match step {
            Step::Claimed { after, .. } => after.iter().try_for_each(|other| self.require_known(other)),
            Step::Adopted { head, inherits, .. } => self.require_inheritance(task.id(), event, *head, inherits),
            _ => Ok(()),
        })
    }

    /// The rules believe what a transition says of another task, so it must be one that was checked.
    fn require_known(&mut self, other: &TaskAt) -> Result<()> {
        let head = self.server.state.head_of(&self.facts.repo, &other.task)?;
        if head.map_or(Ok(false), |head| self.lines.has(self.facts, head, other.at))? {
            return Ok(());
        }
        let message = format!("{} is no transition of {} on the server", other.at.short(), other.task);
        Err(Code::ForeignRecord.error(message).next(SYNC))
    }

    fn require_inheritance(&mut self, id: &TaskId, event: &Event, head: Oid, inherits: &[TaskAt]) -> Result<()> {
        inherits.iter().try_for_each(|other| self.require_known(other))?;
        let (repo, state) = (&self.facts.repo, &self.server.state);
        let judge = Judge::new(self.facts, event.into())?;
        let open = state.unarchived(repo)?.into_iter().filter_map(|(task, at)| Some((task, at?)));
        for (task, at) in open.chain(state.archived(repo)?).filter(|(task, _)| task != id) {
            let other = TaskAt { task, at };
            if !inherits.contains(&other) && judge.inherits_from(&self.facts.task(at)?, head)? {
                let message = format!("the branch has the candidate of {}, and must inherit its history", other.task);
                return Err(Code::NoEvidence.error(message).next(SYNC));
            }
        }
        Ok(())
    }
}
