//! What a forge shows, in the same words for every forge.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::parse::words;
use crate::model::{Digest, Oid};

#[derive(Debug, Clone, PartialEq)]
pub struct Pull {
    pub number: u64,
    pub url: String,
    pub body: String,
    /// None for a deleted account.
    pub author: Option<String>,
    pub head: Oid,
    pub head_branch: String,
    /// `owner/name`, or none for a deleted fork.
    pub head_repository: Option<String>,
    /// Anyone with write access can change it, so compare it with the task's base.
    pub base_branch: String,
    /// `owner/name`.
    pub repository: String,
    pub state: PullState,
}

impl Pull {
    pub fn is_from_fork(&self) -> bool {
        self.head_repository.as_ref() != Some(&self.repository)
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum PullState {
    Open,
    /// Open, and in a merge queue.
    Queued,
    Closed,
    /// With the merge commit, the squashed commit or the last rebased commit.
    Merged(Oid),
}

/// A review or a comment.
#[derive(Debug, Clone, PartialEq)]
pub struct Feedback {
    /// `review-N`, `inline-N` or `comment-N`.
    pub id: String,
    /// None for a deleted account.
    pub author: Option<String>,
    pub state: FeedbackState,
    pub commit: Option<Oid>,
    pub body: String,
    /// For an inline comment: the id of its review.
    pub review: Option<String>,
    pub path: Option<String>,
    pub line: Option<u64>,
}

words! {
    /// A draft is a review that was not submitted, or a comment in one.
    FeedbackState {
        Approved "approved",
        ChangesRequested "changes-requested",
        Commented "commented",
        Dismissed "dismissed",
        Draft "draft",
        Unknown "unknown",
    }
}

/// In lower case.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Contributors {
    pub logins: BTreeSet<String>,
    pub emails: BTreeSet<String>,
}

/// The forge's answer to a merge.
#[derive(Debug, Clone, PartialEq)]
pub enum Merge {
    /// The forge says that this head is merged, by this call or an earlier one.
    Accepted,
    /// It is in a merge queue, which chooses the method and may still drop it.
    Queued,
    HeadMoved,
    /// It may merge later: the forge is computing, sees a conflict, or waits for a status or an approval.
    NotYet(String),
    /// Waiting will not help.
    Refused(String),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Release {
    pub url: String,
    pub draft: bool,
    /// The SHA-256 digest of each asset that was uploaded whole, by name. GitHub renames files with unusual characters.
    pub assets: BTreeMap<String, Digest>,
}
