//! A task's one pending effect, and how it can end.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Cause, CheckResult, Digest, Name, Oid, Proposal, Report, Role, Step, Uid, Usd, WorkStatus};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Intent {
    pub schema: u32,
    pub id: Uid,
    /// The only clone that performs it and reads it back.
    pub clone: Uid,
    pub generation: u32,
    pub effect: Effect,
}

impl Intent {
    pub fn settled(&self, outcome: Outcome) -> Step {
        Step::Settled { intent: self.id.clone(), effect: self.effect.name().to_owned(), outcome }
    }
}

/// Each holds what it expects to find.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum Effect {
    Worktree {
        head: Oid,
    },
    Prepare,
    /// `head` is the candidate that the worker judges or corrects.
    Dispatch {
        role: Role,
        head: Option<Oid>,
        contract: Digest,
    },
    /// `checks` are the digests of the cells to run.
    Gate {
        proposal: Proposal,
        checks: BTreeSet<Digest>,
        environment: Digest,
    },
    Land {
        proposal: Proposal,
    },
    /// Pushes the candidate, and finds or opens its pull request.
    PullRequest {
        head: Oid,
    },
    /// Asks the forge to merge the pull request.
    Merge {
        proposal: Proposal,
    },
    /// Asks a channel whether the landed commit is published.
    Probe {
        channel: Name,
    },
    Publish {
        channel: Name,
    },
    Teardown,
    /// Removes the worktree and the branches, each only while it is at `head`.
    Cleanup {
        head: Oid,
    },
}

impl Effect {
    /// What it would put on the base.
    pub fn landing(&self) -> Option<&Proposal> {
        match self {
            Self::Land { proposal } | Self::Merge { proposal } => Some(proposal),
            _ => None,
        }
    }

    /// Doing it twice could do harm, so another clone may not simply drop it.
    pub fn is_unrepeatable(&self) -> bool {
        matches!(self, Self::Dispatch { .. } | Self::Publish { .. })
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Worktree { .. } => "worktree",
            Self::Prepare => "prepare",
            Self::Dispatch { .. } => "dispatch",
            Self::Gate { .. } => "gate",
            Self::Land { .. } => "land",
            Self::PullRequest { .. } => "pull-request",
            Self::Merge { .. } => "merge",
            Self::Probe { .. } => "probe",
            Self::Publish { .. } => "publish",
            Self::Teardown => "teardown",
            Self::Cleanup { .. } => "cleanup",
        }
    }
}

impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Worktree { .. } => write!(f, "make the worktree"),
            Self::Prepare => write!(f, "prepare the worktree"),
            Self::Dispatch { role, .. } => write!(f, "dispatch the {role} worker"),
            Self::Gate { proposal, .. } => write!(f, "gate {}", proposal.commit.short()),
            Self::Land { proposal } => write!(f, "land {}", proposal.commit.short()),
            Self::PullRequest { .. } => write!(f, "open the pull request"),
            Self::Merge { .. } => write!(f, "merge the pull request"),
            Self::Probe { channel } => write!(f, "ask channel {channel}"),
            Self::Publish { channel } => write!(f, "publish to {channel}"),
            Self::Teardown => write!(f, "tear down the environment"),
            Self::Cleanup { .. } => write!(f, "clean up"),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum Outcome {
    /// The effect happened, and there is no more to say.
    Applied,
    /// It did not happen, or it was stopped and may be started again.
    NotApplied,
    Failed(Cause),
    Worked {
        work: Work,
        cost: Usd,
    },
    Gated(Vec<CheckResult>),
    Opened {
        number: u64,
        url: String,
    },
    Probed {
        present: bool,
    },
    /// `kept` says what was left in place because it was not as expected.
    Cleaned {
        salvaged: bool,
        kept: Vec<String>,
    },
}

/// What came of a dispatch.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum Work {
    Implemented {
        head: Oid,
        status: WorkStatus,
        summary: String,
    },
    Verdict(Report),
    Acknowledged(Digest),
    /// The provider's usage limit ended it. It is sent again after a wait.
    Paused,
    Failed(Cause),
}
