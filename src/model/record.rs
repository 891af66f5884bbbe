//! A task's current state.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::parse::words;
use super::{
    Branch, Cause, Contract, Digest, Event, Evidence, Exception, Intent, Name, Oid, Person, Report, Role, TaskId, Uid,
    Usd, Verifier, pull, text,
};

/// The three files of one transition.
#[derive(Debug, Clone, PartialEq)]
pub struct Task {
    pub contract: Contract,
    pub record: Record,
    pub intent: Option<Intent>,
}

impl Task {
    pub fn id(&self) -> &TaskId {
        &self.record.id
    }

    pub fn candidate(&self) -> Option<Oid> {
        self.record.candidate.as_ref().map(|candidate| candidate.commit)
    }

    /// The exception to answer first.
    pub fn exception(&self) -> Option<&Exception> {
        self.record.exceptions.last()
    }

    pub fn is_owned_by(&self, clone: &Uid) -> bool {
        self.record.owner.as_ref().is_some_and(|owner| owner.clone == *clone)
    }

    /// Whether it was abandoned or has failed, with nothing landed.
    pub fn will_never_deliver(&self) -> bool {
        let record = &self.record;
        record.landed.is_none() && (record.phase == Phase::Abandoned || record.result == Some(TaskResult::Fail))
    }

    /// The branch that shows the candidate on the remote.
    pub fn shared_branch(&self) -> Branch {
        let adopted = self.record.adopted.as_ref().map(|adopted| adopted.branch.clone());
        adopted.unwrap_or_else(|| Branch::of_task(self.id(), None))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Record {
    pub schema: u32,
    pub id: TaskId,
    pub phase: Phase,
    /// How many transitions came before this one.
    pub sequence: u64,
    pub admission: Admission,
    /// Who wrote the contract as it now stands.
    pub contract_by: Person,
    pub generation: u32,
    pub owner: Option<Owner>,
    /// Implementation is a worker's job and not a person's.
    pub delegated: bool,
    /// The commit of the base that work started from.
    pub start: Option<Oid>,
    /// The newest commit that the task keeps: where its next worktree starts.
    pub work: Option<Oid>,
    pub adopted: Option<Adopted>,
    pub candidate: Option<Candidate>,
    /// How many different candidates there have been.
    pub candidates: u32,
    pub contributors: BTreeSet<Person>,
    /// What was last gated.
    pub proposal: Option<Proposal>,
    pub evidence: Vec<Evidence>,
    /// The latest of each role.
    pub verdicts: BTreeMap<Role, Verdict>,
    /// The specialists that the changed paths call for.
    pub specialists: BTreeSet<Name>,
    pub waivers: Vec<Waiver>,
    pub approved: Approved,
    /// Why the task is back with its implementer.
    pub correction: Option<Correction>,
    pub corrections: u32,
    pub conflicts: u32,
    /// Starts at 1, and grows each time a worker is sent again after an exception.
    pub attempt: u32,
    pub cost: Usd,
    pub exceptions: Vec<Exception>,
    pub hold: Option<Note>,
    pub pull_request: Option<pull::PullRequest>,
    pub landed: Option<Landed>,
    pub channels: BTreeMap<Name, Publication>,
    pub confirmations: BTreeMap<Name, Note>,
    /// How a `test-only` or `review-only` task ended.
    pub result: Option<TaskResult>,
    /// The ways in which this task has less than full evidence. They never go away.
    pub caveats: BTreeSet<Caveat>,
    pub event: Event,
}

words! {
    Phase {
        Queued "queued",
        Implement "implement",
        Verify "verify",
        Release "release",
        Accept "accept",
        Cleanup "cleanup",
        Done "done",
        Abandoned "abandoned",
    }
}

impl Phase {
    pub fn has_ended(self) -> bool {
        self >= Self::Done
    }

    /// There is a candidate on its way to the base.
    pub fn is_judging(self) -> bool {
        matches!(self, Self::Verify | Self::Release)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Admission {
    /// Names the artifact folder.
    pub uid: Uid,
    pub clone: Uid,
    pub by: Person,
    pub at: Timestamp,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Owner {
    pub clone: Uid,
    pub person: Person,
    pub branch: Branch,
    pub worktree: WorktreeState,
}

words! {
    WorktreeState {
        Absent "absent",
        Made "made",
        Ready "ready",
        TornDown "torn-down",
        Removed "removed",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Adopted {
    pub branch: Branch,
    pub head: Oid,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Candidate {
    pub commit: Oid,
    pub summary: String,
    /// The summary disputes the last correction, and an operator has let it be heard.
    pub disputes: bool,
}

/// The commit that would take the place of `tip` on the base.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Proposal {
    pub candidate: Oid,
    pub tip: Oid,
    pub commit: Oid,
    pub tree: Oid,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Verdict {
    pub by: Verifier,
    /// The digest of the contract that it answers.
    pub contract: Digest,
    /// The base's tip when it was given.
    pub tip: Oid,
    pub report: Report,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Waiver {
    pub candidate: Oid,
    pub waived: Waived,
    pub note: Note,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Waived {
    Check(Name),
    Review,
}

/// What operators have granted in answer to exceptions.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Approved {
    pub by: BTreeSet<Person>,
    pub protected: Protected,
    pub missing_tests: BTreeSet<String>,
    pub risks: BTreeSet<Name>,
    /// A tree that the forge landed, although it is not the merge of the candidate.
    pub tree: Option<Oid>,
    pub corrections: u32,
    pub conflicts: u32,
    pub budget: Usd,
}

/// Protected paths, or parts of files such as `package.json#scripts`, with their content's digest.
pub type Protected = BTreeMap<String, Digest>;

/// Something that a person said, for the record.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Note {
    pub by: Person,
    pub at: Timestamp,
    pub text: String,
}

/// The blocking evidence that sends a task back to its implementer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum Correction {
    Scope {
        paths: Vec<String>,
    },
    Checks {
        red: Vec<Evidence>,
    },
    Verdict {
        role: Role,
        objections: Vec<String>,
    },
    Conflict {
        tip: Oid,
        paths: Vec<String>,
    },
    /// An operator's answer to an exception.
    Rejected {
        cause: Box<Cause>,
        why: String,
    },
    Forge(pull::Objections),
}

impl Correction {
    pub fn summary(&self) -> String {
        match self {
            Self::Scope { .. } => "the change is out of scope".to_owned(),
            Self::Checks { red } => {
                text::list(red.iter().map(|e| format!("check {} {}", e.result.check, e.result.ending.phrase())))
            }
            Self::Verdict { role, .. } => format!("the {role} verdict blocks it"),
            Self::Conflict { tip, .. } => format!("it conflicts with the base at {}", tip.short()),
            Self::Rejected { why, .. } => format!("an operator rejected it: {why}"),
            Self::Forge(_) => "the pull request has requested changes or a red status".to_owned(),
        }
    }

    pub fn details(&self) -> Vec<String> {
        match self {
            Self::Scope { paths } | Self::Conflict { paths, .. } => paths.clone(),
            Self::Verdict { objections, .. } => objections.clone(),
            Self::Rejected { cause, .. } => [vec![cause.message()], cause.facts()].concat(),
            Self::Checks { .. } => Vec::new(),
            Self::Forge(objections) => objections.lines(),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Landed {
    pub commit: Oid,
    pub tree: Oid,
    /// The tip of the base before the landing.
    pub replaced: Oid,
    pub accepted: bool,
}

words! {
    /// How far a channel has come. A channel with no entry has had no baseline yet.
    Publication {
        Absent "absent",
        Attempted "attempted",
        Confirmed "confirmed",
        Skipped "skipped",
    }
}

words! {
    TaskResult {
        Pass "pass",
        Fail "fail",
    }
}

words! {
    Caveat {
        NoReview "no-review",
        NoChecks "no-checks",
        Waived "waived",
        SelfApproved "self-approved",
        GatedAfterLanding "gated-after-landing",
        ReviewedAfterLanding "reviewed-after-landing",
        NotOurPublication "not-our-publication",
    }
}
