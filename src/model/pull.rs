//! Pull requests: the policy's settings, and what the record keeps of the forge's state.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::parse::words;
use super::{Digest, Oid};

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Settings {
    pub merge: Method,
    /// The statuses and check runs that must be green on the head.
    pub statuses: Vec<String>,
    /// How many approvals of the head to wait for.
    pub approvals: usize,
    /// Logins whose feedback needs no acknowledgement.
    pub ignore_authors: Vec<String>,
}

words! {
    #[derive(Default)]
    Method {
        #[default]
        Merge "merge",
        Squash "squash",
        Rebase "rebase",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PullRequest {
    pub number: u64,
    pub url: String,
    /// The candidate that we last pushed to it.
    pub head: Oid,
    pub seen: Option<Observation>,
    pub acknowledged: Option<Digest>,
    /// The ids of the feedback that has caused a correction, or that an operator let pass.
    pub answered: BTreeSet<String>,
}

/// The pull request as the forge last showed it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Observation {
    pub head: Oid,
    pub state: State,
    /// The required statuses that have been reported on the head.
    pub statuses: BTreeMap<String, Status>,
    /// The logins that approve the head: people with write access who did not contribute.
    /// Each has the id of its review, so that approving again can be told from having approved.
    pub approvals: BTreeMap<String, String>,
    /// Standing requests for changes, by people with write access.
    pub requests: Vec<Quote>,
    /// The digest of all feedback that needs an acknowledgement, if there is any.
    pub feedback: Option<Digest>,
    /// The ids of the feedback whose author or state is unknown.
    pub unknown: BTreeSet<String>,
}

impl Observation {
    pub fn summary(&self) -> String {
        match self.state {
            State::Open => format!("the pull request is open, with {} approvals", self.approvals.len()),
            State::Closed => "the pull request is closed".to_owned(),
            State::Redirected => "the pull request no longer leads to the base".to_owned(),
            State::Merged { commit, .. } => format!("the forge landed {}", commit.short()),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum State {
    Open,
    Closed,
    /// It no longer leads from the task's branch to its base.
    Redirected,
    /// As read back with git: the base moved from `replaced` to `commit`.
    Merged {
        commit: Oid,
        replaced: Oid,
    },
}

words! {
    Status {
        Pending "pending",
        Green "green",
        Red "red",
    }
}

/// Someone's words on the forge.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Quote {
    pub id: String,
    pub author: String,
    pub body: String,
}

/// Why the forge sends a task back.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Objections {
    pub requests: Vec<Quote>,
    pub red_statuses: Vec<String>,
}

impl Objections {
    pub fn lines(&self) -> Vec<String> {
        let statuses = self.red_statuses.iter().map(|name| format!("the required status {name} is red"));
        statuses.chain(self.requests.iter().map(|quote| format!("{} wrote: {}", quote.author, quote.body))).collect()
    }
}
