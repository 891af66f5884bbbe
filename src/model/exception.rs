//! Exceptions: what stops a task until someone answers.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::parse::words;
use super::{Contract, Name, Oid, Protected, Role, TaskId, Usd, text};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Exception {
    /// The sequence number of the transition that raised it, so that no digest comes twice.
    pub raised: u64,
    pub cause: Cause,
}

/// Stands for the task's artifact folder in a fact, since a record holds no path of any machine.
pub const ARTIFACTS: &str = "<artifacts>";

words! {
    /// An answer to an exception.
    Action {
        Approve "approve",
        Reject "reject",
        Extend "extend",
        Retry "retry",
        Republish "republish",
        Abandon "abandon",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum Cause {
    ProtectedPath(Protected),
    MissingTests(BTreeSet<String>),
    Risk(BTreeSet<Name>),
    Revision(Box<Contract>),
    CorrectionLimit,
    ConflictLimit,
    Budget {
        limit: Usd,
    },
    UncertainVerdict {
        role: Role,
        objections: Vec<String>,
    },
    ContradictoryVerdict {
        role: Role,
        objections: Vec<String>,
    },
    Disputed {
        summary: String,
    },
    NoChange,
    AlreadyInBase,
    DependencyAbandoned(TaskId),
    /// The forge landed a tree that is not the merge of the candidate.
    UnexpectedTree(Oid),
    RedAfterLanding(Vec<String>),
    AlreadyPublished(Name),
    NotPublished(Name),
    /// Someone else pushed this head to the pull request.
    ForeignHead(Oid),
    /// Another clone started this effect, and nobody here can tell how it ended.
    UnknownEffect(String),
    /// Something went wrong that trying again can cure.
    Fault {
        fault: Fault,
        facts: Vec<String>,
    },
}

words! {
    Fault {
        WorkerMissing "worker-missing",
        WorkerFailed "worker-failed",
        WorkerTimeout "worker-timeout",
        WorkerLost "worker-lost",
        WorkerBlocked "worker-blocked",
        BadReport "bad-report",
        VerifierEdited "verifier-edited",
        NotLoggedIn "not-logged-in",
        UsageLimit "usage-limit",
        Environment "environment-failed",
        ChannelUnknown "channel-unknown",
        PublishFailed "publish-failed",
        PullRequestClosed "pull-request-closed",
        MergeRefused "merge-refused",
        UnknownFeedback "unknown-feedback",
        BaseCheckout "base-checkout",
        BaseContention "base-contention",
        CleanupBlocked "cleanup-blocked",
    }
}

impl Fault {
    pub fn with(self, facts: impl IntoIterator<Item = impl ToString>) -> Cause {
        let mut facts = facts.into_iter().map(|fact| text::one_line(&fact.to_string(), 2000));
        let mut kept: Vec<_> = facts.by_ref().take(50).collect();
        kept.extend(Some(facts.count()).filter(|&more| more > 0).map(|more| format!("and {more} more")));
        Cause::Fault { fault: self, facts: kept }
    }

    fn message(self) -> &'static str {
        match self {
            Self::WorkerMissing => "the worker's program is not installed",
            Self::WorkerFailed => "the worker failed",
            Self::WorkerTimeout => "the worker ran out of time",
            Self::WorkerLost => "the worker vanished, and nothing says how it ended",
            Self::WorkerBlocked => "the worker says that it is blocked",
            Self::BadReport => "the worker gave no usable report",
            Self::VerifierEdited => "the worker changed tracked files, so its answer does not count",
            Self::NotLoggedIn => "the agent is not logged in",
            Self::UsageLimit => "the agent's usage limit did not lift in time",
            Self::Environment => "the environment could not be set up or torn down",
            Self::ChannelUnknown => "the channel cannot say whether it has the publication",
            Self::PublishFailed => "the publication could not be made",
            Self::PullRequestClosed => "someone closed the pull request",
            Self::MergeRefused => "the forge refused to merge",
            Self::UnknownFeedback => "the pull request has feedback with an unknown author or state",
            Self::BaseCheckout => {
                "the landing would disturb the checkout of the base: commit, stash or finish what is there"
            }
            Self::BaseContention => "others keep moving the base before this task can land",
            Self::CleanupBlocked => "cleanup would lose work",
        }
    }
}

impl Cause {
    pub fn code(&self) -> &'static str {
        match self {
            Self::ProtectedPath(_) => "protected-path",
            Self::MissingTests(_) => "missing-tests",
            Self::Risk(_) => "risk",
            Self::Revision(_) => "revision",
            Self::CorrectionLimit => "correction-limit",
            Self::ConflictLimit => "conflict-limit",
            Self::Budget { .. } => "budget",
            Self::UncertainVerdict { .. } => "uncertain-verdict",
            Self::ContradictoryVerdict { .. } => "contradictory-verdict",
            Self::Disputed { .. } => "disputed",
            Self::NoChange => "no-change",
            Self::AlreadyInBase => "already-in-base",
            Self::DependencyAbandoned(_) => "dependency-abandoned",
            Self::UnexpectedTree(_) => "unexpected-tree",
            Self::RedAfterLanding(_) => "red-after-landing",
            Self::AlreadyPublished(_) => "already-published",
            Self::NotPublished(_) => "not-published",
            Self::ForeignHead(_) => "foreign-head",
            Self::UnknownEffect(_) => "unknown-effect",
            Self::Fault { fault, .. } => fault.word(),
        }
    }

    /// One line that stands alone.
    pub fn message(&self) -> String {
        let headline = match self {
            Self::ProtectedPath(_) => "the candidate changes protected content".to_owned(),
            Self::MissingTests(_) => "tests that ran on the base are gone or skipped".to_owned(),
            Self::Risk(_) => "a declared risk has no specialist".to_owned(),
            Self::Revision(_) => "a revision that does not only tighten the contract waits for approval".to_owned(),
            Self::CorrectionLimit => "the task has used all its corrections".to_owned(),
            Self::ConflictLimit => "the task has conflicted with the base too often".to_owned(),
            Self::Budget { limit } => format!("the task has spent its budget of {limit}"),
            Self::UncertainVerdict { role, .. } => format!("the {role} verdict is uncertain"),
            Self::ContradictoryVerdict { role, .. } => format!("the {role} verdict approves, yet objects"),
            Self::Disputed { .. } => "the implementer disputes the correction".to_owned(),
            Self::NoChange => "the worker changed nothing".to_owned(),
            Self::AlreadyInBase => "landing the candidate would not change the base".to_owned(),
            Self::DependencyAbandoned(id) => format!("it depends on {id}, which ended without landing"),
            Self::UnexpectedTree(tree) => {
                format!("the forge landed tree {}, which is not the merge of the candidate", tree.short())
            }
            Self::RedAfterLanding(_) => "what the forge landed does not pass the gate".to_owned(),
            Self::AlreadyPublished(channel) => format!("{channel} had this publication before we published"),
            Self::NotPublished(channel) => format!("{channel} does not confirm the publication"),
            Self::ForeignHead(head) => format!("someone else pushed {} to the pull request", head.short()),
            Self::UnknownEffect(effect) => format!("another clone began a {effect}, and its outcome is unknown"),
            Self::Fault { fault, .. } => fault.message().to_owned(),
        };
        match self.facts() {
            facts if facts.is_empty() => headline,
            facts => format!("{headline}: {}", text::one_line(&facts.join("; "), 300)),
        }
    }

    pub fn facts(&self) -> Vec<String> {
        match self {
            Self::ProtectedPath(content) => content.keys().cloned().collect(),
            Self::MissingTests(tests) => tests.iter().cloned().collect(),
            Self::Risk(risks) => risks.iter().map(Name::to_string).collect(),
            Self::Disputed { summary } => vec![summary.clone()],
            Self::UncertainVerdict { objections: facts, .. }
            | Self::ContradictoryVerdict { objections: facts, .. }
            | Self::RedAfterLanding(facts)
            | Self::Fault { facts, .. } => facts.clone(),
            _ => Vec::new(),
        }
    }

    /// The permitted answers, the likeliest first.
    pub fn actions(&self) -> &'static [Action] {
        use Action::*;
        match self {
            Self::ProtectedPath(_) | Self::MissingTests(_) | Self::Revision(_) | Self::Disputed { .. } => {
                &[Approve, Reject]
            }
            Self::ForeignHead(_) => &[Approve, Retry, Abandon],
            Self::Risk(_) | Self::UnexpectedTree(_) => &[Approve, Abandon],
            Self::CorrectionLimit | Self::ConflictLimit | Self::Budget { .. } => &[Extend, Abandon],
            Self::UncertainVerdict { .. } | Self::ContradictoryVerdict { .. } => &[Retry, Reject],
            Self::Fault { fault: Fault::Environment, .. } => &[Retry, Reject, Abandon],
            Self::Fault { fault: Fault::UnknownFeedback, .. } => &[Retry, Approve, Abandon],
            Self::AlreadyInBase => &[Abandon, Reject],
            Self::DependencyAbandoned(_) => &[Abandon, Retry],
            Self::AlreadyPublished(_) => &[Approve, Retry, Abandon],
            Self::NotPublished(_) => &[Retry, Republish, Abandon],
            Self::NoChange | Self::RedAfterLanding(_) | Self::UnknownEffect(_) | Self::Fault { .. } => {
                &[Retry, Abandon]
            }
        }
    }

    /// Trying again grants nothing, so it needs no operator.
    pub fn anyone_may_retry(&self) -> bool {
        matches!(
            self,
            Self::Fault { .. }
                | Self::NoChange
                | Self::AlreadyPublished(_)
                | Self::NotPublished(_)
                | Self::ForeignHead(_)
                | Self::DependencyAbandoned(_)
        )
    }

    /// Trying again only looks at the world again, so each `run` does it unasked.
    pub fn run_retries(&self) -> bool {
        matches!(self, Self::Fault { fault: Fault::BaseCheckout | Fault::BaseContention | Fault::CleanupBlocked, .. })
    }
}
