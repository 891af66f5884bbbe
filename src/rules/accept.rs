//! From the landing to acceptance: read-back, channels and confirmations.

use super::apply::{note, raise, require_idle, require_phase, require_unstopped};
use super::landing::Obstacle;
use super::{CellState, Judge, Merged, Next, Waiting};
use crate::model::{
    Cause, Caveat, Code, Correction, Effect, Landed, Mode, Name, Oid, Phase, Power, Publication, Result, Step, Task,
    TaskResult, Waived,
};

impl Judge<'_> {
    /// Records that the base moved from `replaced` to `commit`, and whatever the landing lacked.
    pub(super) fn landed(&self, task: &mut Task, commit: Oid, replaced: Oid) -> Result<()> {
        // The policy at `replaced` judges the landing, so it cannot be any older one.
        let parent = self.facts.commit(commit)?.parents.first().copied().unwrap_or(commit);
        let same_policy = self.facts.policy_id(replaced)? == self.facts.policy_id(parent)?;
        if commit == replaced
            || !same_policy
            || !self.facts.contains(self.seat.tip, commit)?
            || !self.facts.contains(commit, replaced)?
        {
            return Err(Code::NoEvidence.error(format!("{} is not on the base of {}", commit.short(), task.id())));
        }
        task.record.landed = Some(Landed { commit, tree: self.tree_of(commit)?, replaced, accepted: false });
        task.record.phase = Phase::Accept;
        task.record.correction = None;
        self.note_caveats(task)
    }

    fn note_caveats(&self, task: &mut Task) -> Result<()> {
        let judge = self.of_landing(task)?;
        let states = judge.cell_states(task, self.fixed_proposal(task)?.as_ref())?;
        let (required, missing) = (judge.required_roles(task), judge.missing_roles(task));
        let record = &task.record;
        let reviewed = record.verdicts.keys().any(|role| judge.approval(task, role).is_some());
        let waivers = record.waivers.iter().filter(|waiver| Some(waiver.candidate) == task.candidate());
        let mut operators = record.approved.by.iter().chain(waivers.map(|waiver| &waiver.note.by));
        let caveats = [
            (Caveat::NoChecks, states.is_empty()),
            (Caveat::NoReview, required.is_empty() && !reviewed),
            (Caveat::Waived, judge.is_waived(task, &Waived::Review)),
            (Caveat::Waived, states.iter().any(|(_, state)| *state == CellState::Waived)),
            (Caveat::SelfApproved, operators.any(|person| judge.contributed(task, person))),
            (Caveat::GatedAfterLanding, states.iter().any(|(_, state)| !state.is_settled())),
            (Caveat::ReviewedAfterLanding, !missing.is_empty()),
        ];
        task.record.caveats.extend(caveats.into_iter().filter(|(_, applies)| *applies).map(|(caveat, _)| caveat));
        Ok(())
    }

    pub(super) fn next_in_accept(&self, task: &Task) -> Result<Next> {
        let judge = self.of_landing(task)?;
        let Some(proposal) = self.fixed_proposal(task)? else {
            return Err(super::apply::wrong_phase(task, "be accepted"));
        };
        // A forge cannot pin the base, so what it landed may be neither gated nor a true merge.
        let by_forge = task.record.pull_request.is_some() && judge.approved(task).tree != Some(proposal.tree);
        if by_forge && self.facts.merge(proposal.tip, proposal.candidate)? != (Merged::Clean { tree: proposal.tree }) {
            return Ok(Next::raise(Cause::UnexpectedTree(proposal.tree)));
        }
        match judge.obstacle(task, &proposal)? {
            None => {}
            Some(Obstacle::Exception(cause)) => return Ok(Next::raise(cause)),
            Some(Obstacle::Gate(checks)) => return judge.gate(task, &proposal, checks),
            Some(Obstacle::Correction(red @ Correction::Checks { .. })) => {
                return Ok(Next::raise(Cause::RedAfterLanding(vec![red.summary()])));
            }
            Some(Obstacle::Correction(_)) => return Ok(Next::raise(Cause::UnexpectedTree(proposal.tree))),
            Some(Obstacle::Verdicts(roles)) => {
                // A worker is not asked to overrule an objection that came after the landing.
                let objects =
                    |role| task.record.verdicts.get(role).is_some_and(|v| super::verdicts::is_current(task, v));
                let worker = judge.verifier(task, &roles).filter(|_| !roles.iter().any(objects));
                return Ok(worker.unwrap_or(Next::Wait(Waiting::Verdicts(roles))));
            }
        }
        if let Some(next) = judge.next_after_merge(task) {
            return Ok(next);
        }
        for channel in task.contract.publish.iter().cloned() {
            let effect = match task.record.channels.get(&channel) {
                None | Some(Publication::Attempted) => Effect::Probe { channel },
                Some(Publication::Absent) => Effect::Publish { channel },
                Some(Publication::Confirmed | Publication::Skipped) => continue,
            };
            let may = [Power::Execute, Power::Verify, Power::Operate];
            let may = may.into_iter().any(|power| self.has_power(&self.seat.actor, power));
            return Ok(if may { Next::Perform(effect) } else { Next::Wait(Waiting::Attestation) });
        }
        let open =
            task.contract.confirmations().into_iter().filter(|name| !task.record.confirmations.contains_key(name));
        let open: Vec<_> = open.cloned().collect();
        Ok(if open.is_empty() { Next::Record(Step::Accepted) } else { Next::Wait(Waiting::Confirmations(open)) })
    }

    pub(super) fn probed(&self, task: &mut Task, channel: &Name, present: bool) {
        let attempted = task.record.channels.get(channel) == Some(&Publication::Attempted);
        match (attempted, present) {
            (false, false) => _ = task.record.channels.insert(channel.clone(), Publication::Absent),
            (false, true) => raise(task, Cause::AlreadyPublished(channel.clone())),
            (true, true) => _ = task.record.channels.insert(channel.clone(), Publication::Confirmed),
            (true, false) => raise(task, Cause::NotPublished(channel.clone())),
        }
    }

    pub(super) fn confirm(&self, task: &mut Task, name: &Name, evidence: &str) -> Result<()> {
        let known = task.contract.confirmations();
        if !known.contains(name) {
            return Err(Code::UnknownName
                .error(format!("{} waits for no confirmation named {name}", task.id()))
                .facts(known.iter().map(|known| format!("it has {known}"))));
        }
        require_phase(task, &[Phase::Accept], "be confirmed")?;
        let actor = &self.seat.actor;
        if !self.attests(task, actor, &[Power::Verify]) {
            self.require(&[Power::Operate], "confirm this task")?;
        }
        if evidence.trim().is_empty() {
            return Err(Code::Usage.error("a confirmation needs its evidence"));
        }
        if self.contributed(task, actor) {
            task.record.caveats.insert(Caveat::SelfApproved);
        }
        task.record.confirmations.insert(name.clone(), note(task, evidence));
        Ok(())
    }

    pub(super) fn accept(&self, task: &mut Task) -> Result<()> {
        require_idle(task)?;
        require_unstopped(task)?;
        if self.next(task)? != Next::Record(Step::Accepted) {
            let id = task.id();
            return Err(Code::NoEvidence
                .error(format!("{id} cannot be accepted yet"))
                .next(format!("git progression status {id}")));
        }
        self.note_caveats(task)?;
        if let Some(landed) = &mut task.record.landed {
            landed.accepted = true;
        }
        task.record.result = (task.contract.mode != Mode::Implement).then_some(TaskResult::Pass);
        task.record.phase = Phase::Cleanup;
        Ok(())
    }
}
