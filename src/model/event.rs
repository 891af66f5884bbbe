//! What one transition did, who did it, and which policy judged it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    Action, Branch, Cause, Contract, Correction, Digest, Intent, Name, Oid, Outcome, Person, Report, Role, TaskId, Uid,
    Waived, Work, pull, text,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Event {
    pub actor: Person,
    pub clone: Uid,
    pub at: Timestamp,
    /// The tip of the base, whose policy judged it.
    pub policy: Oid,
    /// The tip of the default branch, which gives `signers` and `share`.
    pub authority: Oid,
    /// The id that the server's hook gave the repository.
    pub repository: Option<Uid>,
    /// The actor confirmed at a terminal that they answer for their own task.
    pub confirmed: bool,
    /// In order. One transition can settle an intent and declare the next.
    pub steps: Vec<Step>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum Step {
    Admitted {
        contract: Box<Contract>,
        uid: Uid,
    },
    /// Changes nothing. It follows an admission whose base may be deleted, to keep that base's tip.
    Queued,
    /// Takes a task that has no owner. `after` shows that its dependencies have landed.
    Claimed {
        branch: Branch,
        after: Vec<TaskAt>,
    },
    Adopted {
        branch: Branch,
        head: Oid,
        inherits: Vec<TaskAt>,
    },
    /// Takes a task from its owner, or to a fresh worktree.
    HandedOff {
        branch: Branch,
        work: Option<Oid>,
    },
    GivenUp {
        work: Option<Oid>,
    },
    /// Hands implementation to a worker.
    Delegated,
    Declared(Intent),
    /// Written together with the move of the base, so that nothing can come between them.
    Fenced,
    /// `effect` is the name of the intent's effect, so that the event reads by itself.
    Settled {
        intent: Uid,
        effect: String,
        outcome: Outcome,
    },
    Submitted {
        candidate: Oid,
        rerun: bool,
    },
    Reviewed {
        role: Role,
        report: Report,
    },
    Returned(Correction),
    Raised(Cause),
    Decided {
        action: Action,
        digest: Digest,
        why: String,
    },
    Held {
        why: String,
    },
    Lifted,
    Revised(Box<Contract>),
    Waived {
        waived: Waived,
        why: String,
    },
    Observed(pull::Observation),
    Acknowledged(Digest),
    Confirmed {
        name: Name,
        evidence: String,
    },
    Accepted,
    /// `work` keeps commits that were never submitted.
    Abandoned {
        why: String,
        work: Option<Oid>,
    },
}

/// Another task, as it stood at one of its transitions.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TaskAt {
    pub task: TaskId,
    pub at: Oid,
}

impl Event {
    /// One line for `git log`.
    pub fn summary(&self) -> String {
        let lines: Vec<_> = self.steps.iter().map(|step| text::one_line(&step.summary(), 90)).collect();
        lines.join("; ")
    }
}

impl Step {
    pub fn summary(&self) -> String {
        match self {
            Self::Admitted { contract, .. } => format!("admitted: {}", contract.objective),
            Self::Queued => "queued".to_owned(),
            Self::Claimed { .. } => "claimed".to_owned(),
            Self::Adopted { branch, head, .. } => format!("adopted {branch} at {}", head.short()),
            Self::HandedOff { .. } => "handed off".to_owned(),
            Self::GivenUp { .. } => "given up for any clone to claim".to_owned(),
            Self::Delegated => "handed to a worker".to_owned(),
            Self::Declared(intent) => format!("will {}", intent.effect),
            Self::Fenced => "moving the base".to_owned(),
            Self::Settled { effect, outcome, .. } => outcome_summary(effect, outcome),
            Self::Submitted { candidate, rerun: false } => format!("submitted {}", candidate.short()),
            Self::Submitted { candidate, rerun: true } => format!("submitted {} for a rerun", candidate.short()),
            Self::Reviewed { role, report } => verdict_summary(&role.to_string(), report),
            Self::Returned(correction) => format!("returned: {}", correction.summary()),
            Self::Raised(cause) => format!("exception: {}", cause.code()),
            Self::Decided { action, why, .. } => with_reason(&format!("decided to {action}"), why),
            Self::Held { why } => with_reason("held", why),
            Self::Lifted => "hold lifted".to_owned(),
            Self::Revised(_) => "contract revised".to_owned(),
            Self::Waived { waived: Waived::Check(name), why } => with_reason(&format!("waived check {name}"), why),
            Self::Waived { waived: Waived::Review, why } => with_reason("waived the review", why),
            Self::Observed(observation) => observation.summary(),
            Self::Acknowledged(digest) => format!("acknowledged feedback {}", digest.short()),
            Self::Confirmed { name, evidence } => with_reason(&format!("confirmed {name}"), evidence),
            Self::Accepted => "accepted".to_owned(),
            Self::Abandoned { why, .. } => with_reason("abandoned", why),
        }
    }
}

fn with_reason(what: &str, why: &str) -> String {
    if why.is_empty() { what.to_owned() } else { format!("{what}: {why}") }
}

fn verdict_summary(whose: &str, report: &Report) -> String {
    with_reason(&format!("{whose} verdict: {}", report.verdict), &report.objections().join("; "))
}

fn outcome_summary(effect: &str, outcome: &Outcome) -> String {
    match outcome {
        Outcome::Applied if effect == "worktree" => "made the worktree".to_owned(),
        Outcome::Applied if effect == "land" => "landed".to_owned(),
        Outcome::Applied => format!("{effect} done"),
        Outcome::NotApplied => format!("{effect} not done"),
        Outcome::Failed(cause) | Outcome::Worked { work: Work::Failed(cause), .. } => {
            format!("exception: {}", cause.code())
        }
        Outcome::Worked { work: Work::Implemented { head, status, .. }, .. } => {
            format!("worker says {status} at {}", head.short())
        }
        Outcome::Worked { work: Work::Verdict(report), .. } => verdict_summary("worker's", report),
        Outcome::Worked { work: Work::Acknowledged(_), .. } => "worker acknowledged the feedback".to_owned(),
        Outcome::Worked { work: Work::Paused, .. } => "worker met a usage limit".to_owned(),
        Outcome::Gated(results) if results.is_empty() => "there was no check to run".to_owned(),
        Outcome::Gated(results) => {
            let passed = results.iter().filter(|result| result.ending == super::Ending::Passed).count();
            format!("{passed} of {} checks passed", results.len())
        }
        Outcome::Opened { number, .. } => format!("pull request {number} is open"),
        Outcome::Probed { present: true } => "the channel has it".to_owned(),
        Outcome::Probed { present: false } => "the channel does not have it".to_owned(),
        Outcome::Cleaned { .. } => "cleaned up".to_owned(),
    }
}
