//! The one function through which every transition goes.

use std::collections::{BTreeMap, BTreeSet};

use super::people::require_signer;
use super::{Facts, Judge};
use crate::model::{
    Admission, Approved, Candidate, Cause, Code, Contract, Correction, Effect, Error, Event, Exception, Mode, Note,
    Oid, Phase, Power, Record, Result, SCHEMA, Step, Task, TaskResult, Uid, Usd, Verifier, contract_file,
};

/// The task after `event`, or the reason why the event is illegal.
pub fn apply(previous: Option<&Task>, event: &Event, facts: &dyn Facts) -> Result<Task> {
    let judge = Judge::new(facts, event.into())?;
    require_signer(&judge.policy, &event.actor)?;
    let (mut task, steps) = match (previous, event.steps.as_slice()) {
        (None, [Step::Admitted { contract, uid }, rest @ ..]) => (judge.admit(contract, uid, event)?, rest),
        (Some(previous), steps @ [_, ..]) => {
            judge.require_policy_not_older(&previous.record.event)?;
            let record = Record {
                sequence: previous.record.sequence.saturating_add(1),
                event: event.clone(),
                ..previous.record.clone()
            };
            (Task { record, contract: previous.contract.clone(), intent: previous.intent.clone() }, steps)
        }
        _ => return Err(Code::BadRecord.error("a task starts with its admission, and every event has a step")),
    };
    for step in steps {
        judge.step(&mut task, step)?;
        judge.tell_verify_from_release(&mut task)?;
    }
    Ok(task)
}

/// Refuses the steps that a hold on all tasks stops. That hold is no part of any task's record.
pub fn refuse_under_hold_on_all(event: &Event, hold: Option<&Note>) -> Result<()> {
    let stopped = |step: &Step| match step {
        Step::Declared(intent) => !matches!(intent.effect, Effect::Worktree { .. } | Effect::Prepare),
        Step::Fenced | Step::Accepted => true,
        _ => false,
    };
    match hold {
        Some(hold) if event.steps.iter().any(stopped) => Err(held("all tasks", "--all", hold)),
        _ => Ok(()),
    }
}

impl Judge<'_> {
    fn admit(&self, contract: &Contract, uid: &Uid, event: &Event) -> Result<Task> {
        self.require_sound(contract)?;
        let admission =
            Admission { uid: uid.clone(), clone: event.clone.clone(), by: event.actor.clone(), at: event.at };
        let record = Record {
            schema: SCHEMA,
            id: contract.id.clone(),
            phase: Phase::Queued,
            sequence: 0,
            admission,
            contract_by: event.actor.clone(),
            generation: 0,
            owner: None,
            delegated: false,
            start: None,
            work: None,
            adopted: None,
            candidate: None,
            candidates: 0,
            contributors: BTreeSet::new(),
            proposal: None,
            evidence: Vec::new(),
            verdicts: BTreeMap::new(),
            specialists: BTreeSet::new(),
            waivers: Vec::new(),
            approved: Approved::default(),
            correction: None,
            corrections: 0,
            conflicts: 0,
            attempt: 1,
            cost: Usd::default(),
            exceptions: Vec::new(),
            hold: None,
            pull_request: None,
            landed: None,
            channels: BTreeMap::new(),
            confirmations: BTreeMap::new(),
            result: None,
            caveats: BTreeSet::new(),
            event: event.clone(),
        };
        Ok(Task { contract: contract.clone(), record, intent: None })
    }

    pub(super) fn require_sound(&self, contract: &Contract) -> Result<()> {
        let mut problems = contract_file::problems(contract, &self.policy)?;
        problems.extend((contract.schema != SCHEMA).then(|| format!("its schema is not {SCHEMA}")));
        if problems.is_empty() {
            return Ok(());
        }
        Err(Code::BadContract.error(format!("the contract of {} cannot be used", contract.id)).facts(problems))
    }

    /// Once signers have judged a task, an older policy cannot be brought back to it.
    pub fn require_policy_not_older(&self, previous: &Event) -> Result<()> {
        for (before, now) in [(previous.policy, self.seat.tip), (previous.authority, self.seat.authority)] {
            if previous.actor.signer.is_some()
                && self.facts.policy_id(before)? != self.facts.policy_id(now)?
                && !self.facts.contains(now, before)?
                && !self.begins_sharing(before, now)?
            {
                let message = format!("the policy at {} is older than the task's, at {}", now.short(), before.short());
                return Err(Code::StalePolicy.error(message).next("git progression sync"));
            }
        }
        Ok(())
    }

    /// A private task may name a commit of its own clone, which a rebase has since replaced.
    fn begins_sharing(&self, before: Oid, now: Oid) -> Result<bool> {
        let (before, now) = (self.facts.policy(before)?, self.facts.policy(now)?);
        Ok(!before.share && now.share && before.signers == now.signers)
    }

    fn step(&self, task: &mut Task, step: &Step) -> Result<()> {
        if task.record.phase.has_ended() {
            return Err(wrong_phase(task, "change"));
        }
        match step {
            Step::Admitted { .. } => Err(Code::TaskExists.error(format!("{} has been admitted before", task.id()))),
            Step::Queued => require_phase(task, &[Phase::Queued], "be queued"),
            Step::Claimed { branch, after } => self.claim(task, branch, after),
            Step::Adopted { branch, head, inherits } => self.adopt(task, branch, *head, inherits),
            Step::HandedOff { branch, work } => self.hand_off(task, branch, *work),
            Step::GivenUp { work } => self.give_up(task, *work),
            Step::Delegated => self.delegate(task),
            Step::Declared(intent) => self.declare(task, intent),
            Step::Fenced => self.fence(task),
            Step::Settled { intent, effect, outcome } => self.settle(task, intent, effect, outcome),
            Step::Submitted { candidate, rerun } => self.submit(task, *candidate, *rerun),
            Step::Reviewed { role, report } => {
                self.require_reviewable(task, role)?;
                self.record_verdict(task, role, Verifier::Person(self.seat.actor.clone()), report)
            }
            Step::Returned(correction) => self.return_for(task, correction),
            Step::Raised(cause) => self.raise_found(task, cause),
            Step::Decided { action, digest, why } => self.decide(task, *action, digest, why),
            Step::Held { why } => self.hold(task, why),
            Step::Lifted => self.lift(task),
            Step::Revised(contract) => self.revise(task, contract),
            Step::Waived { waived, why } => self.waive(task, waived, why),
            Step::Observed(observation) => self.observe(task, observation),
            Step::Acknowledged(digest) => self.acknowledge(task, digest),
            Step::Confirmed { name, evidence } => self.confirm(task, name, evidence),
            Step::Accepted => self.accept(task),
            Step::Abandoned { work, .. } => self.abandon(task, *work),
        }
    }

    /// A task is in `release` while it has its verdicts and the gate has passed on some tip.
    fn tell_verify_from_release(&self, task: &mut Task) -> Result<()> {
        if task.record.phase.is_judging() {
            let ready =
                self.missing_roles(task).is_empty() && (task.record.phase == Phase::Release || self.was_green(task)?);
            task.record.phase = if ready { Phase::Release } else { Phase::Verify };
        }
        Ok(())
    }

    /// Whether the last gate passed, wherever the base has moved since.
    pub(super) fn was_green(&self, task: &Task) -> Result<bool> {
        task.record.proposal.map_or(Ok(false), |proposal| Ok(self.open_cells(task, &proposal)?.is_empty()))
    }

    pub fn require_submittable(&self, task: &Task) -> Result<()> {
        self.require(&[Power::Implement, Power::Execute], "submit")?;
        require_phase(task, &[Phase::Implement, Phase::Verify, Phase::Release], "be submitted")?;
        self.require_owner(task)
    }

    fn submit(&self, task: &mut Task, candidate: Oid, rerun: bool) -> Result<()> {
        self.require_submittable(task)?;
        require_idle(task)?;
        // These come back by themselves if the new candidate still calls for them.
        task.record.exceptions.retain(|exception| !is_about_candidate(&exception.cause));
        require_unstopped(task)?;
        let id = task.id();
        if !rerun && !self.is_new_work(task, candidate)? {
            return Err(match &task.record.correction {
                Some(correction) => Code::NoChange
                    .error(format!("{id} has not changed since it was returned"))
                    .fact(correction.summary())
                    .next(match correction {
                        Correction::Checks { .. } => {
                            format!("commit a fix, or to try the same tree again: git progression submit {id} --rerun")
                        }
                        _ => format!("commit a fix, then: git progression submit {id}"),
                    }),
                None => Code::NoChange.error(format!("{id} has no new change to submit")).next("git commit"),
            });
        }
        if rerun {
            task.record.evidence.clear();
        }
        // An executor that puts forward the untouched start of a task has written nothing.
        if task.contract.mode == Mode::Implement || !self.facts.contains(self.seat.tip, candidate)? {
            task.record.contributors.insert(self.seat.actor.clone());
        }
        self.take_candidate(task, candidate, "")
    }

    pub(super) fn is_new_work(&self, task: &Task, head: Oid) -> Result<bool> {
        Ok(match (task.candidate(), task.record.start) {
            (Some(candidate), _) => head != candidate,
            (None, Some(start)) => {
                task.contract.mode != Mode::Implement || self.tree_of(head)? != self.tree_of(start)?
            }
            (None, None) => false,
        })
    }

    pub(super) fn take_candidate(&self, task: &mut Task, commit: Oid, summary: &str) -> Result<()> {
        let record = &mut task.record;
        record.contributors.extend(self.facts.authors(self.seat.tip, commit)?);
        let is_new = record.candidate.as_ref().is_none_or(|known| known.commit != commit);
        record.candidates = record.candidates.saturating_add(is_new.into());
        record.candidate = Some(Candidate { commit, summary: summary.to_owned(), disputes: false });
        record.work = Some(commit);
        record.proposal = None;
        record.correction = None;
        record.phase = Phase::Verify;
        Ok(())
    }

    fn return_for(&self, task: &mut Task, correction: &Correction) -> Result<()> {
        require_phase(task, &[Phase::Verify, Phase::Release], "be returned")?;
        require_idle(task)?;
        let founded = match correction {
            Correction::Checks { red } => red.iter().all(|e| !e.is_green() && task.record.evidence.contains(e)),
            Correction::Forge(objections) => super::pull::answer(task, objections),
            Correction::Scope { .. } | Correction::Conflict { .. } => true,
            Correction::Verdict { .. } | Correction::Rejected { .. } => false,
        };
        if !founded {
            return Err(Code::NoEvidence.error(format!("the record of {} does not show this correction", task.id())));
        }
        self.send_back(task, correction.clone());
        Ok(())
    }

    /// Returns the task to its implementer and counts that. At the limit it raises an exception.
    pub(super) fn send_back(&self, task: &mut Task, correction: Correction) {
        let approved = self.approved(task).into_owned();
        let conflict = matches!(correction, Correction::Conflict { .. });
        let record = &mut task.record;
        record.exceptions.retain(|exception| !is_about_candidate(&exception.cause));
        record.correction = Some(correction);
        if task.contract.mode != Mode::Implement && !conflict {
            (record.phase, record.result) = (Phase::Cleanup, Some(TaskResult::Fail));
            return;
        }
        record.phase = Phase::Implement;
        let (count, limit, cause) = if conflict {
            (&mut record.conflicts, self.policy.conflicts.saturating_add(approved.conflicts), Cause::ConflictLimit)
        } else {
            (
                &mut record.corrections,
                self.policy.corrections.saturating_add(approved.corrections),
                Cause::CorrectionLimit,
            )
        };
        if *count < limit { *count += 1 } else { raise(task, cause) }
    }

    /// An executor may stop a task for what it finds. The other causes come only from their own steps.
    fn raise_found(&self, task: &mut Task, cause: &Cause) -> Result<()> {
        if matches!(cause, Cause::Revision(_) | Cause::CorrectionLimit | Cause::ConflictLimit | Cause::Disputed { .. })
        {
            return Err(Code::BadRecord.error(format!("the exception {} cannot be raised directly", cause.code())));
        }
        self.call_off_landing(task)?;
        raise(task, cause.clone());
        Ok(())
    }
}

fn is_about_candidate(cause: &Cause) -> bool {
    matches!(cause, Cause::ProtectedPath(_) | Cause::MissingTests(_) | Cause::AlreadyInBase | Cause::NoChange)
}

pub(super) fn raise(task: &mut Task, cause: Cause) {
    task.record.exceptions.retain(|exception| exception.cause.code() != cause.code());
    task.record.exceptions.push(Exception { raised: task.record.sequence, cause });
}

pub(super) fn note(task: &Task, text: &str) -> Note {
    Note { by: task.record.event.actor.clone(), at: task.record.event.at, text: text.to_owned() }
}

pub(super) fn candidate(task: &Task) -> Result<Oid> {
    task.candidate().ok_or_else(|| Code::WrongPhase.error(format!("{} has no candidate", task.id())).next(status(task)))
}

fn status(task: &Task) -> String {
    format!("git progression status {}", task.id())
}

pub(super) fn wrong_phase(task: &Task, to: &str) -> Error {
    Code::WrongPhase.error(format!("{} cannot {to} in the phase {}", task.id(), task.record.phase)).next(status(task))
}

pub(super) fn require_phase(task: &Task, any_of: &[Phase], to: &str) -> Result<()> {
    if any_of.contains(&task.record.phase) { Ok(()) } else { Err(wrong_phase(task, to)) }
}

pub(super) fn require_idle(task: &Task) -> Result<()> {
    let Some(intent) = &task.intent else { return Ok(()) };
    Err(Code::Pending
        .error(format!("{} has a pending intent: to {}", task.id(), intent.effect))
        .next(format!("git progression run {}", task.id())))
}

pub(super) fn require_unstopped(task: &Task) -> Result<()> {
    match (&task.record.hold, task.exception()) {
        (Some(hold), _) => Err(held(task.id().as_str(), task.id().as_str(), hold)),
        (None, Some(exception)) => Err(Code::Excepted
            .error(format!("{} is stopped by the exception {}", task.id(), exception.cause.code()))
            .fact(exception.cause.message())
            .next(status(task))),
        (None, None) => Ok(()),
    }
}

fn held(what: &str, argument: &str, hold: &Note) -> Error {
    Code::Held
        .error(format!("{} holds {what}", hold.by))
        .facts(Some(&hold.text).filter(|why| !why.is_empty()))
        .next(format!("git progression hold {argument} --lift"))
}
