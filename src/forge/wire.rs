//! The JSON that GitHub and Gitea have in common, and the few fields that only one of them sends.

use serde::Deserialize;

use super::{Feedback, FeedbackState, PullState};
use crate::model::pull::Status;
use crate::model::{Code, Digest, Oid, Result};

#[derive(Deserialize)]
pub struct User {
    id: Option<i64>,
    login: Option<String>,
    pub email: Option<String>,
}

/// The login, unless the user is null or the placeholder for a deleted account.
pub fn login(user: Option<User>) -> Option<String> {
    user.filter(|user| user.id != Some(-1))?.login.filter(|login| !login.is_empty() && login != "ghost")
}

#[derive(Deserialize)]
pub struct Pull {
    pub number: u64,
    html_url: String,
    body: Option<String>,
    user: Option<User>,
    state: String,
    merged_at: Option<String>,
    merge_commit_sha: Option<String>,
    head: Side,
    base: Side,
}

#[derive(Deserialize)]
struct Side {
    #[serde(rename = "ref")]
    name: String,
    label: Option<String>,
    sha: String,
    repo: Option<Repository>,
}

#[derive(Deserialize, PartialEq)]
struct Repository {
    full_name: String,
}

impl Side {
    fn branch(&self) -> &str {
        // Once the branch is deleted, Gitea keeps its name only in the label.
        self.label.as_deref().filter(|_| self.name.starts_with("refs/pull/")).unwrap_or(&self.name)
    }
}

impl Pull {
    pub fn joins(&self, head: &str, base: &str) -> bool {
        self.head.branch() == head && self.base.branch() == base && self.head.repo == self.base.repo
    }

    pub fn read(self) -> Result<super::Pull> {
        let lacks = |what| Code::Forge.error(format!("the forge shows pull request {} without {what}", self.number));
        let commit = |text: Option<&str>, what| text.and_then(|text| text.parse().ok()).ok_or_else(|| lacks(what));
        // Until the merge, GitHub's `merge_commit_sha` is a trial.
        let state = match (self.merged_at.is_some(), self.state.as_str()) {
            (true, _) => PullState::Merged(commit(self.merge_commit_sha.as_deref(), "its merge commit")?),
            (false, "open") => PullState::Open,
            (false, "closed") => PullState::Closed,
            (false, _) => return Err(lacks("a known state")),
        };
        Ok(super::Pull {
            number: self.number,
            state,
            head: commit(Some(&self.head.sha), "its head")?,
            head_branch: self.head.branch().to_owned(),
            base_branch: self.base.branch().to_owned(),
            repository: self.base.repo.ok_or_else(|| lacks("its repository"))?.full_name,
            head_repository: self.head.repo.map(|repo| repo.full_name),
            url: self.html_url,
            body: self.body.unwrap_or_default(),
            author: login(self.user),
        })
    }
}

/// A review, an inline comment or a conversation comment.
#[derive(Deserialize)]
pub struct Remark {
    pub id: u64,
    pub user: Option<User>,
    body: Option<String>,
    pub state: Option<String>,
    pub submitted_at: Option<jiff::Timestamp>,
    commit_id: Option<String>,
    /// GitHub moves an inline comment's `commit_id` and `line` with each push, and keeps these.
    original_commit_id: Option<String>,
    pub original_line: Option<u64>,
    pull_request_review_id: Option<u64>,
    path: Option<String>,
    /// Gitea's line on the new side, and on the old side. The other one is 0.
    pub position: Option<u64>,
    pub original_position: Option<u64>,
    #[serde(default)]
    dismissed: bool,
    #[serde(default)]
    pub official: bool,
    pub comments_count: Option<u64>,
}

impl Remark {
    pub fn review(self) -> Feedback {
        let state = match self.state.as_deref() {
            _ if self.dismissed => FeedbackState::Dismissed,
            Some("APPROVED") => FeedbackState::Approved,
            Some("CHANGES_REQUESTED" | "REQUEST_CHANGES") => FeedbackState::ChangesRequested,
            Some("COMMENTED" | "COMMENT") => FeedbackState::Commented,
            Some("DISMISSED") => FeedbackState::Dismissed,
            Some("PENDING") => FeedbackState::Draft,
            _ => FeedbackState::Unknown,
        };
        Feedback { state, ..self.feedback("review") }
    }

    pub fn inline(self, line: Option<u64>) -> Feedback {
        Feedback { line, ..self.feedback("inline") }
    }

    pub fn comment(self) -> Feedback {
        self.feedback("comment")
    }

    fn feedback(self, kind: &str) -> Feedback {
        let commit = |text: Option<String>| text?.parse::<Oid>().ok();
        Feedback {
            id: format!("{kind}-{}", self.id),
            author: login(self.user),
            state: FeedbackState::Commented,
            commit: commit(self.original_commit_id).or(commit(self.commit_id)),
            body: self.body.unwrap_or_default(),
            review: self.pull_request_review_id.map(|id| format!("review-{id}")),
            path: self.path,
            line: None,
        }
    }
}

#[derive(Deserialize)]
pub struct Permission {
    permission: String,
}

impl Permission {
    pub fn writes(self) -> bool {
        matches!(self.permission.as_str(), "write" | "admin" | "owner")
    }
}

/// The accounts that the forge matched to a commit, and the identities in the commit itself.
#[derive(Deserialize)]
pub struct Commit {
    #[serde(flatten)]
    pub accounts: People,
    pub commit: People,
}

#[derive(Deserialize)]
pub struct People {
    pub author: Option<User>,
    pub committer: Option<User>,
}

#[derive(Deserialize)]
pub struct CommitStatus {
    pub id: u64,
    pub context: String,
    #[serde(alias = "status")]
    state: String,
}

impl CommitStatus {
    pub fn status(&self) -> Status {
        status(&self.state)
    }
}

/// Reads a commit status's state or a check run's conclusion. What was skipped or cancelled proves nothing either way.
pub fn status(word: &str) -> Status {
    match word {
        "success" => Status::Green,
        "failure" | "error" | "timed_out" | "startup_failure" => Status::Red,
        _ => Status::Pending,
    }
}

#[derive(Deserialize)]
pub struct Release {
    pub id: u64,
    pub tag_name: String,
    pub html_url: String,
    pub draft: bool,
    #[serde(default)]
    pub upload_url: String,
}

#[derive(Deserialize)]
pub struct Asset {
    pub id: u64,
    pub name: String,
    state: Option<String>,
    digest: Option<String>,
    #[serde(default)]
    pub uuid: String,
}

impl Asset {
    /// An upload to GitHub that broke off leaves an asset in another state.
    pub fn is_whole(&self) -> bool {
        self.state.as_deref().is_none_or(|state| state == "uploaded")
    }

    pub fn digest(&self) -> Option<Digest> {
        self.digest.as_deref()?.strip_prefix("sha256:")?.parse().ok()
    }
}
