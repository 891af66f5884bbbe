//! What the outcome of an effect does to the record.

use std::collections::BTreeSet;

use super::Judge;
use super::apply::raise;
use crate::model::{
    Cause, CheckResult, Code, Correction, Digest, Effect, Evidence, Fault, Intent, Oid, Outcome, Person, Phase, Power,
    Proposal, Publication, Result, Role, Task, Uid, Verifier, Work, WorkStatus, WorktreeState, pull,
};

impl Judge<'_> {
    pub(super) fn settle(&self, task: &mut Task, id: &Uid, effect: &str, outcome: &Outcome) -> Result<()> {
        let pending = task.intent.clone().filter(|intent| intent.id == *id && intent.effect.name() == effect);
        let intent =
            pending.ok_or_else(|| Code::NotOwner.error(format!("{} no longer has the intent {id}", task.id())))?;
        // Any clone can see that the base has moved. All else is known only where it happened.
        let evident = matches!((&intent.effect, outcome), (Effect::Land { .. }, Outcome::Applied));
        if intent.clone != self.seat.clone && !evident {
            return Err(Code::NotOwner.error(format!("the intent of {} belongs to another clone", task.id())));
        }
        if !evident {
            self.call_off_landing(task)?;
        }
        task.intent = None;
        match (&intent.effect, outcome) {
            // Whatever a publication says of itself, only its channel can tell what happened.
            (Effect::Publish { channel }, Outcome::Applied) => {
                task.record.channels.insert(channel.clone(), Publication::Attempted);
            }
            // What a merge put on the base is for the observation that follows to say.
            (_, Outcome::NotApplied) | (Effect::Merge { .. }, Outcome::Applied) => {}
            (_, Outcome::Failed(cause)) => fail(task, cause)?,
            (Effect::Worktree { .. }, Outcome::Applied) => {
                let environment = &self.policy.environment;
                let plain = environment.prepare.is_none() && environment.copy.is_empty();
                set_worktree(task, if plain { WorktreeState::Ready } else { WorktreeState::Made });
            }
            (Effect::Prepare, Outcome::Applied) => set_worktree(task, WorktreeState::Ready),
            (Effect::Teardown, Outcome::Applied) => set_worktree(task, WorktreeState::TornDown),
            (Effect::Cleanup { .. }, Outcome::Cleaned { .. }) => {
                set_worktree(task, WorktreeState::Removed);
                task.record.phase = Phase::Done;
            }
            (Effect::Dispatch { .. }, Outcome::Worked { work, cost }) => {
                task.record.cost = task.record.cost.plus(*cost);
                self.take_work(task, &intent, work)?;
            }
            (Effect::Gate { proposal, checks, environment }, Outcome::Gated(results))
                if results.iter().map(|result| &result.definition).collect::<BTreeSet<_>>()
                    == checks.iter().collect() =>
            {
                self.take_results(task, &intent.id, proposal, environment, results)?;
            }
            (Effect::Land { proposal }, Outcome::Applied) => self.landed(task, proposal.commit, proposal.tip)?,
            (Effect::PullRequest { head }, Outcome::Opened { number, url }) => {
                let earlier = task.record.pull_request.take().filter(|earlier| earlier.number == *number);
                let (acknowledged, answered) =
                    earlier.map(|pull| (pull.acknowledged, pull.answered)).unwrap_or_default();
                let (number, url, head) = (*number, url.clone(), *head);
                task.record.pull_request =
                    Some(pull::PullRequest { number, url, head, seen: None, acknowledged, answered });
            }
            (Effect::Probe { channel }, Outcome::Probed { present }) => self.probed(task, channel, *present),
            _ => return Err(mismatch(&intent)),
        }
        Ok(())
    }

    fn take_results(
        &self,
        task: &mut Task,
        gate: &Uid,
        proposal: &Proposal,
        environment: &Digest,
        results: &[CheckResult],
    ) -> Result<()> {
        let (tree, base_tree) = (proposal.tree, self.tree_of(proposal.tip)?);
        let rerun: BTreeSet<_> = results.iter().map(|result| &result.definition).collect();
        let record = &mut task.record;
        // A red result stays, so that the same tree cannot be tried until it happens to pass.
        record.evidence.retain(|old| !old.is_green() || (old.tree == tree && !rerun.contains(&old.result.definition)));
        record.evidence.extend(results.iter().map(|result| Evidence {
            result: result.clone(),
            tree,
            base_tree,
            environment: environment.clone(),
            gate: gate.clone(),
            by: self.seat.actor.clone(),
        }));
        record.proposal = Some(*proposal);
        Ok(())
    }

    fn take_work(&self, task: &mut Task, intent: &Intent, work: &Work) -> Result<()> {
        let Effect::Dispatch { role, head, contract } = &intent.effect else { return Err(mismatch(intent)) };
        // A revision or a correction may have overtaken the worker. Its answer is then to an old question.
        let current = *contract == Digest::of(&task.contract) && *head == task.candidate();
        let open = current && (task.record.phase.is_judging() || task.record.phase == Phase::Accept);
        match (role, work) {
            (_, Work::Paused) => Ok(()),
            (_, Work::Failed(cause)) => fail(task, cause),
            (Role::Implement, Work::Implemented { head, status, summary }) => {
                self.implemented(task, &intent.id, *head, *status, summary)
            }
            (Role::Release, Work::Acknowledged(digest)) => {
                if let Some(pull) = task.record.pull_request.as_mut().filter(|_| open) {
                    pull.acknowledged = Some(digest.clone());
                }
                Ok(())
            }
            (_, Work::Verdict(report)) if role.gives_verdicts() => {
                self.require(&[Power::Execute], "attest a worker's verdict")?;
                let by = Verifier::Worker { dispatch: intent.id.clone(), executor: self.seat.actor.clone() };
                if open { self.record_verdict(task, role, by, report) } else { Ok(()) }
            }
            _ => Err(mismatch(intent)),
        }
    }

    fn implemented(&self, task: &mut Task, dispatch: &Uid, head: Oid, status: WorkStatus, summary: &str) -> Result<()> {
        self.require(&[Power::Implement, Power::Execute], "submit a worker's commits")?;
        let same_tree = task.candidate().map(|known| Ok(self.tree_of(known)? == self.tree_of(head)?)).transpose()?;
        let conflicted = matches!(task.record.correction, Some(Correction::Conflict { .. }));
        let changed = self.is_new_work(task, head)? && (conflicted || same_tree != Some(true));
        task.record.work = Some(head);
        task.record.contributors.insert(Person::of_dispatch(dispatch));
        // Only an executor can vouch that a worker, and not they, wrote this.
        if !self.has_power(&self.seat.actor, Power::Execute) {
            task.record.contributors.insert(self.seat.actor.clone());
        }
        match status {
            WorkStatus::Blocked => raise(task, Fault::WorkerBlocked.with([summary])),
            WorkStatus::Disputed => raise(task, Cause::Disputed { summary: summary.to_owned() }),
            WorkStatus::Done if changed => self.take_candidate(task, head, summary)?,
            WorkStatus::Done => raise(task, Cause::NoChange),
        }
        Ok(())
    }
}

/// An effect can report only faults. What needs a decision is found by the rules.
fn fail(task: &mut Task, cause: &Cause) -> Result<()> {
    if !matches!(cause, Cause::Fault { .. } | Cause::ForeignHead(_) | Cause::Budget { .. }) {
        return Err(Code::BadRecord.error(format!("an effect cannot end in the exception {}", cause.code())));
    }
    raise(task, cause.clone());
    Ok(())
}

fn set_worktree(task: &mut Task, state: WorktreeState) {
    if let Some(owner) = &mut task.record.owner {
        owner.worktree = state;
    }
}

fn mismatch(intent: &Intent) -> crate::model::Error {
    Code::BadRecord.error(format!("that is no outcome of the intent to {}", intent.effect))
}
