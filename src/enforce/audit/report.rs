//! What an audit finds.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use crate::model::parse::words;
use crate::model::{Branch, Caveat, Code, Error, Oid, Result, TaskId};

#[derive(Debug, Serialize, JsonSchema)]
pub struct Audit {
    pub branch: Branch,
    /// The commits after this one are accounted for. None are, if the policy never had signers.
    pub since: Option<Oid>,
    /// False if the remote could not be reached, so that this is the state as last fetched.
    pub fresh: bool,
    pub tasks: usize,
    pub transitions: u64,
    /// The sound tasks that have a transition with no signature.
    pub unsigned: Vec<TaskId>,
    pub broken: Vec<Broken>,
    /// How many commits each class has.
    pub counts: BTreeMap<Class, usize>,
    /// Newest first.
    pub commits: Vec<Accounted>,
    /// The landings that the branch no longer has.
    pub lost: Vec<Lost>,
}

impl Audit {
    /// An error if a chain is broken, or a commit or a lost landing is unexplained.
    pub fn require_passed(&self) -> Result<()> {
        let unexplained = self.commits.iter().find(|commit| commit.class == Class::Unexplained);
        let lost: Vec<_> = self.lost.iter().filter(|lost| lost.note.is_none()).map(|lost| lost.commit).collect();
        let next = match (self.broken.first(), unexplained.map(|found| found.commit).or(lost.first().copied())) {
            (None, None) => return Ok(()),
            (Some(broken), _) => format!("find out who wrote it: git log --first-parent {}", broken.name),
            (None, Some(commit)) => format!("git progression audit --explain {} -m WHY", commit.short()),
        };
        let (broken, unexplained) = (self.broken.len(), self.counts.get(&Class::Unexplained).unwrap_or(&0));
        let message = format!("the audit failed (broken chains: {broken}, unexplained commits: {unexplained})");
        let gone = |commit: &Oid| format!("{} landed, but is no longer on {}", commit.short(), self.branch);
        Err(Code::AuditFailed.error(message).facts(lost.iter().map(gone)).next(next))
    }
}

/// A chain that breaks the rules. Nothing in it counts.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Broken {
    #[serde(rename = "ref")]
    pub name: String,
    pub code: &'static str,
    pub message: String,
    pub facts: Vec<String>,
}

impl Broken {
    pub(super) fn new(name: String, error: Error) -> Self {
        Self { name, code: error.code.name(), message: error.message, facts: error.facts }
    }
}

/// One commit of the base's first-parent line.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Accounted {
    pub commit: Oid,
    pub class: Class,
    /// The task that landed it, or that says so without the evidence.
    pub task: Option<TaskId>,
    pub caveats: Vec<Caveat>,
    /// An operator's explanation, or why the task's word does not count.
    pub note: Option<String>,
}

/// A commit that a task landed, and that the base has been rewound or rewritten past.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Lost {
    pub commit: Oid,
    pub task: TaskId,
    /// An operator's explanation. Without one the audit fails.
    pub note: Option<String>,
}

words! {
    /// How a commit came to be on the base, from the most evidence to the least.
    Class {
        Verified "verified",
        ChecksOnly "checks-only",
        Waived "waived",
        GatedAfterLanding "gated-after-landing",
        Explained "explained",
        Unexplained "unexplained",
    }
}

/// Why one commit passes.
#[derive(Debug, Serialize, JsonSchema)]
pub struct CommitAudit {
    pub commit: Oid,
    pub branch: Branch,
    pub standing: Standing,
    pub task: Option<TaskId>,
    /// Of the landing, once there has been one.
    pub class: Option<Class>,
}

words! {
    Standing {
        Landed "landed",
        Candidate "candidate",
    }
}
