//! Landing by pull request.

use std::collections::BTreeSet;

use super::apply::{candidate, require_phase};
use super::verdicts::is_current;
use super::{Judge, Next, Waiting};
use crate::model::pull::{Objections, Observation, PullRequest, State, Status};
use crate::model::{
    Cause, Code, Correction, Digest, Effect, Fault, Phase, Proposal, Report, Result, Role, Step, Task, Verifier, text,
};

impl Judge<'_> {
    /// For a candidate whose gate is green. `roles` have yet to approve, and have no worker.
    pub(super) fn next_on_forge(&self, task: &Task, proposal: &Proposal, roles: Vec<Role>) -> Next {
        let wait = |what: String| Next::Wait(Waiting::Forge(what));
        let Some(pull) = task.record.pull_request.as_ref().filter(|pull| pull.head == proposal.candidate) else {
            return Next::Perform(Effect::PullRequest { head: proposal.candidate });
        };
        let Some(seen) = &pull.seen else { return wait("the pull request to show the candidate".to_owned()) };
        let unknown = &seen.unknown - &pull.answered;
        let objections = objections(pull, seen);
        let settings = &self.policy.pull_request;
        let pending: Vec<_> =
            settings.statuses.iter().filter(|name| seen.statuses.get(*name) != Some(&Status::Green)).collect();

        if seen.state == State::Closed {
            Next::raise(Fault::PullRequestClosed.with([&pull.url]))
        } else if seen.state == State::Redirected {
            Next::raise(
                Fault::PullRequestClosed.with([format!("{} no longer leads to {}", pull.url, task.contract.base)]),
            )
        } else if seen.head != pull.head {
            Next::raise(Cause::ForeignHead(seen.head))
        } else if !unknown.is_empty() {
            Next::raise(Fault::UnknownFeedback.with(unknown))
        } else if !objections.requests.is_empty() || !objections.red_statuses.is_empty() {
            Next::Record(Step::Returned(Correction::Forge(objections)))
        } else if !roles.is_empty() && (self.policy.is_signed() || !roles.iter().all(is_general)) {
            Next::Wait(Waiting::Verdicts(roles))
        } else if !roles.is_empty() || seen.approvals.len() < settings.approvals {
            wait(format!("an approval of {}", pull.url))
        } else if !pending.is_empty() {
            wait(format!("the status {}", text::list(pending)))
        } else if !seen.requests.is_empty() {
            let authors: BTreeSet<_> = seen.requests.iter().map(|quote| &quote.author).collect();
            wait(format!("{} to review the correction", text::list(authors)))
        } else if let Some(digest) = unread(pull) {
            self.have_read(task, digest)
        } else {
            Next::Perform(Effect::Merge { proposal: *proposal })
        }
    }

    /// For a pull request that was merged with feedback that nobody had read.
    pub(super) fn next_after_merge(&self, task: &Task) -> Option<Next> {
        // The forge is no longer polled, so a reader may have acknowledged more than the record has seen.
        let pull = task.record.pull_request.as_ref().filter(|pull| pull.acknowledged.is_none())?;
        unread(pull).map(|digest| self.have_read(task, digest))
    }

    fn have_read(&self, task: &Task, digest: &Digest) -> Next {
        self.dispatch(task, Role::Release).unwrap_or_else(|| Next::Wait(Waiting::Acknowledgement(digest.clone())))
    }

    pub(super) fn observe(&self, task: &mut Task, now: &Observation) -> Result<()> {
        require_phase(
            task,
            &[Phase::Implement, Phase::Verify, Phase::Release, Phase::Accept],
            "be read from the forge",
        )?;
        let head = candidate(task)?;
        let none = Code::WrongPhase.error(format!("{} has no pull request", task.id()));
        let pull = task.record.pull_request.as_mut().ok_or(none)?;
        if task.record.phase == Phase::Accept {
            pull.seen.iter_mut().for_each(|seen| seen.feedback.clone_from(&now.feedback));
            return Ok(());
        }
        let before = pull.seen.replace(now.clone());
        if matches!(now.state, State::Merged { .. }) && unread(pull).is_some() {
            pull.acknowledged = None;
        }

        // An approval is a verdict from when it appears until it is withdrawn.
        let withdrawn = |by: &Verifier| matches!(by, Verifier::Forge { login } if !now.approvals.contains_key(login));
        task.record.verdicts.retain(|_, verdict| !withdrawn(&verdict.by));
        if !self.policy.is_signed() && now.head == head {
            let known = before.filter(|before| before.head == head).map(|before| before.approvals).unwrap_or_default();
            let roles = self.missing_roles(task).into_iter().filter(is_general);
            // One account fills one role.
            let verdicts = task.record.verdicts.values().filter(|verdict| is_current(task, verdict));
            let spent: Vec<_> = verdicts.map(|verdict| verdict.by.clone()).collect();
            let fresh = now.approvals.iter().filter(|(login, review)| known.get(*login) != Some(review));
            let fresh = fresh.map(|(login, _)| Verifier::Forge { login: login.clone() });
            for (role, by) in roles.zip(fresh.filter(|by| !spent.contains(by))) {
                let report = Report::approving(head, &task.contract);
                self.record_verdict(task, &role, by, &report)?;
            }
        }
        if let State::Merged { commit, replaced } = now.state {
            task.intent.take_if(|intent| intent.effect.landing().is_some());
            super::apply::require_idle(task)?;
            self.landed(task, commit, replaced)?;
        }
        Ok(())
    }

    pub(super) fn acknowledge(&self, task: &mut Task, digest: &Digest) -> Result<()> {
        let id = task.id().clone();
        let current =
            |pull: &&mut PullRequest| pull.seen.as_ref().is_some_and(|seen| seen.feedback.as_ref() == Some(digest));
        let pull = task.record.pull_request.as_mut().filter(current).ok_or_else(|| {
            Code::StaleDigest
                .error(format!("that is not the digest of the feedback on {id}"))
                .next(format!("git progression brief {id} --role release"))
        })?;
        pull.acknowledged = Some(digest.clone());
        Ok(())
    }
}

fn unread(pull: &PullRequest) -> Option<&Digest> {
    pull.seen.as_ref()?.feedback.as_ref().filter(|digest| pull.acknowledged.as_ref() != Some(digest))
}

fn is_general(role: &Role) -> bool {
    !matches!(role, Role::Specialist(_))
}

fn objections(pull: &PullRequest, seen: &Observation) -> Objections {
    let red = seen.statuses.iter().filter(|(_, status)| **status == Status::Red);
    Objections {
        requests: seen.requests.iter().filter(|quote| !pull.answered.contains(&quote.id)).cloned().collect(),
        red_statuses: red.map(|(name, _)| name.clone()).collect(),
    }
}

/// Marks the objections as answered, so that each causes one correction. False if they were not made.
pub(super) fn answer(task: &mut Task, given: &Objections) -> bool {
    let Some(pull) = &mut task.record.pull_request else { return false };
    let made = pull.seen.as_ref().is_some_and(|seen| objections(pull, seen) == *given);
    pull.answered.extend(given.requests.iter().map(|quote| quote.id.clone()));
    made
}
