//! Landing by pull request.

use std::collections::BTreeSet;

use super::apply::{candidate, require_phase};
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
        let unread = seen.feedback.clone().filter(|digest| pull.acknowledged.as_ref() != Some(digest));

        if seen.state == State::Closed {
            Next::raise(Fault::PullRequestClosed.with([&pull.url]))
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
        } else if let Some(digest) = unread {
            self.dispatch(task, Role::Release).unwrap_or(Next::Wait(Waiting::Acknowledgement(digest)))
        } else {
            Next::Perform(Effect::Merge { proposal: *proposal })
        }
    }

    pub(super) fn observe(&self, task: &mut Task, now: &Observation) -> Result<()> {
        require_phase(task, &[Phase::Implement, Phase::Verify, Phase::Release], "be read from the forge")?;
        let head = candidate(task)?;
        let none = Code::WrongPhase.error(format!("{} has no pull request", task.id()));
        let before = task.record.pull_request.as_mut().ok_or(none)?.seen.replace(now.clone());

        // An approval is a verdict from when it appears until it is withdrawn.
        let withdrawn = |by: &Verifier| matches!(by, Verifier::Forge { login } if !now.approvals.contains(login));
        task.record.verdicts.retain(|_, verdict| !withdrawn(&verdict.by));
        if !self.policy.is_signed() && now.head == head {
            let known = before.filter(|before| before.head == head).map(|before| before.approvals).unwrap_or_default();
            let roles = self.missing_roles(task).into_iter().filter(is_general);
            for (role, login) in roles.zip(&now.approvals - &known) {
                let report = Report::approving(head, &task.contract);
                self.record_verdict(task, &role, Verifier::Forge { login }, &report)?;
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
                .next(format!("git progression status {id}"))
        })?;
        pull.acknowledged = Some(digest.clone());
        Ok(())
    }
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
