//! What operators do: answer exceptions, hold and waive.

use super::Judge;
use super::apply::{candidate, note, require_idle, require_phase};
use crate::model::{
    Action, Cause, Caveat, Code, Correction, Digest, Effect, Fault, Phase, Power, Publication, Result, Role, Task,
    Waived, Waiver, text,
};

impl Judge<'_> {
    pub(super) fn decide(&self, task: &mut Task, action: Action, digest: &Digest, why: &str) -> Result<()> {
        let id = task.id().clone();
        let status = format!("git progression status {id}");
        let exception = task.exception().cloned();
        let exception =
            exception.ok_or_else(|| Code::NoException.error(format!("{id} has no exception")).next(&status))?;
        if self.digest(task, &exception)? != *digest {
            return Err(Code::StaleDigest
                .error(format!("that is not the digest of the current exception of {id}"))
                .fact("the exception, the policy, the contract or the owner has changed since it was shown")
                .next(status));
        }
        let cause = exception.cause;
        if !cause.actions().contains(&action) {
            let message = format!("the exception {} cannot be answered with {action}", cause.code());
            return Err(Code::NoException
                .error(message)
                .fact(format!("it permits {}", text::list(cause.actions())))
                .next(status));
        }
        if action != Action::Retry && why.trim().is_empty() {
            return Err(Code::Usage.error("a decision needs its reason"));
        }
        if action == Action::Abandon {
            return self.abandon(task, None);
        }
        if action != Action::Retry || !cause.anyone_may_retry() {
            self.require_operator(task, task.record.event.confirmed, "answer its exception")?;
            task.record.approved = self.approved(task).into_owned();
            if action != Action::Reject {
                task.record.approved.by.insert(self.seat.actor.clone());
            }
        }
        task.record.exceptions.pop();
        match action {
            Action::Reject => self.reject(task, &cause, why),
            Action::Retry => retry(task, &cause),
            _ => self.grant(task, cause)?,
        }
        Ok(())
    }

    fn grant(&self, task: &mut Task, cause: Cause) -> Result<()> {
        let record = &mut task.record;
        let approved = &mut record.approved;
        match cause {
            Cause::ProtectedPath(content) => approved.protected.extend(content),
            Cause::MissingTests(tests) => approved.missing_tests.extend(tests),
            Cause::Risk(risks) => approved.risks.extend(risks),
            Cause::UnexpectedTree(tree) => approved.tree = Some(tree),
            Cause::CorrectionLimit => {
                record.corrections = record.corrections.saturating_add(1);
                approved.corrections = record.corrections.saturating_sub(self.policy.corrections);
            }
            Cause::ConflictLimit => {
                record.conflicts = record.conflicts.saturating_add(1);
                approved.conflicts = record.conflicts.saturating_sub(self.policy.conflicts);
            }
            // As much again as the task began with.
            Cause::Budget { limit } => approved.budget = record.cost.max(limit),
            Cause::Revision(contract) => self.replace_contract(task, *contract)?,
            // The verdict stands. Its role is asked again, and reads the dispute.
            Cause::Disputed { summary } => {
                if let Some(work) =
                    record.work.filter(|_| record.phase == Phase::Implement && record.candidate.is_some())
                {
                    self.take_candidate(task, work, &summary)?;
                    task.record.candidate.iter_mut().for_each(|candidate| candidate.disputes = true);
                }
            }
            Cause::ForeignHead(head) => {
                require_phase(task, &[Phase::Implement, Phase::Verify, Phase::Release], "take another candidate")?;
                self.take_candidate(task, head, "")?;
            }
            Cause::AlreadyPublished(channel) => {
                record.channels.insert(channel, Publication::Skipped);
                record.caveats.insert(Caveat::NotOurPublication);
            }
            Cause::NotPublished(channel) => _ = record.channels.remove(&channel),
            Cause::Fault { fault: Fault::UnknownFeedback, .. } => {
                if let Some(pull) = &mut record.pull_request {
                    pull.answered.extend(pull.seen.iter().flat_map(|seen| seen.unknown.iter().cloned()));
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn reject(&self, task: &mut Task, cause: &Cause, why: &str) {
        if task.record.phase.is_judging() && !matches!(cause, Cause::Revision(_)) {
            self.send_back(task, Correction::Rejected { cause: Box::new(cause.clone()), why: why.to_owned() });
        }
    }

    pub(super) fn hold(&self, task: &mut Task, why: &str) -> Result<()> {
        self.require(&[Power::Operate], "hold a task")?;
        if task.record.landed.is_some_and(|landed| landed.accepted) {
            return Err(Code::AlreadyLanded.error(format!("{} has landed and been accepted", task.id())));
        }
        self.call_off_landing(task)?;
        task.record.hold = Some(note(task, why));
        Ok(())
    }

    pub(super) fn lift(&self, task: &mut Task) -> Result<()> {
        let hold = task.record.hold.take().ok_or_else(|| Code::NoChange.error(format!("{} is not held", task.id())))?;
        let own = self.same_person(&hold.by, &self.seat.actor);
        self.require_operator(task, own || task.record.event.confirmed, "lift its hold")
    }

    pub(super) fn waive(&self, task: &mut Task, waived: &Waived, why: &str) -> Result<()> {
        self.require_operator(task, task.record.event.confirmed, "waive its gates")?;
        require_phase(task, &[Phase::Implement, Phase::Verify, Phase::Release, Phase::Accept], "take a waiver")?;
        let candidate = candidate(task)?;
        if why.trim().is_empty() {
            return Err(Code::Usage.error("a waiver needs its reason"));
        }
        if let Waived::Check(name) = waived {
            let judge = self.of_landing(task)?;
            let names: Vec<_> = judge.policy.checks.keys().chain(task.contract.checks.keys()).collect();
            if !names.contains(&name) {
                let error = Code::UnknownName.error(format!("{} has no check named {name}", task.id()));
                return Err(error.fact(format!("its checks are: {}", text::list(names))));
            }
        }
        let answers = |cause: &Cause| match cause {
            Cause::UncertainVerdict { .. } | Cause::ContradictoryVerdict { .. } => *waived == Waived::Review,
            Cause::RedAfterLanding(_) | Cause::MissingTests(_) => *waived != Waived::Review,
            _ => false,
        };
        task.record.exceptions.retain(|exception| !answers(&exception.cause));
        task.record.waivers.push(Waiver { candidate, waived: waived.clone(), note: note(task, why) });
        let lifts_correction = match &task.record.correction {
            Some(Correction::Verdict { .. }) => *waived == Waived::Review,
            Some(Correction::Checks { red }) => self.none_is_required(task, red),
            _ => false,
        };
        if lifts_correction {
            if matches!(&task.intent, Some(intent) if matches!(intent.effect, Effect::Dispatch { role: Role::Implement, .. }))
            {
                require_idle(task)?;
            }
            withdraw_correction(task);
        }
        Ok(())
    }
}

/// Has the same candidate judged again. The correction stays counted.
pub(super) fn withdraw_correction(task: &mut Task) {
    let record = &mut task.record;
    record.exceptions.retain(|exception| {
        !matches!(exception.cause, Cause::CorrectionLimit | Cause::Disputed { .. } | Cause::NoChange)
    });
    (record.phase, record.correction) = (Phase::Verify, None);
}

fn retry(task: &mut Task, cause: &Cause) {
    let record = &mut task.record;
    match cause {
        Cause::RedAfterLanding(_) => record.evidence.clear(),
        Cause::Fault { fault: Fault::PullRequestClosed, .. } if record.landed.is_none() => record.pull_request = None,
        Cause::ForeignHead(_) | Cause::Fault { fault: Fault::UnknownFeedback, .. } => {
            record.pull_request.iter_mut().for_each(|pull| pull.seen = None);
        }
        _ if cause.run_retries() => {}
        _ => record.attempt = record.attempt.saturating_add(1),
    }
}
