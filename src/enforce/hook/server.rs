//! The server's repository as it stands before a push.
//!
//! It reads branches and never remote-tracking refs, which on a server anyone can push.

use super::super::state::State;
use crate::facts::Objects;
use crate::git::Repo;
use crate::model::{Branch, Code, Oid, POLICY_FILE, REF_PREFIX, Result};
use crate::rules::Facts;

/// In git config: the protected branches besides the default one, separated by spaces.
pub const PROTECT: &str = "progression.protect";
pub const TRUST_EMAILS: &str = "progression.trustEmails";

pub struct Server<'a> {
    pub facts: &'a Objects,
    pub state: State,
    pub default: Branch,
    /// The default branch comes first.
    pub protected: Vec<Branch>,
    pub trusts_emails: bool,
}

impl<'a> Server<'a> {
    pub fn open(facts: &'a Objects) -> Result<Self> {
        let repo = &facts.repo;
        let default = repo.branch_behind("HEAD", "refs/heads/").ok_or_else(|| {
            Code::UnknownBranch
                .error("the server's HEAD names no branch")
                .next("on the server: git symbolic-ref HEAD refs/heads/BRANCH")
        })?;
        let protected = [vec![default.clone()], also_protected(repo)?].concat();
        Ok(Self {
            facts,
            state: State { prefix: prefix(facts, repo.read_ref(&default.full())?)? },
            default,
            protected,
            trusts_emails: repo.config_flag(TRUST_EMAILS),
        })
    }

    pub fn protected_branch(&self, name: &str) -> Option<&Branch> {
        let short = name.strip_prefix("refs/heads/")?;
        self.protected.iter().find(|branch| branch.as_str() == short)
    }

    pub fn tip(&self, branch: &Branch) -> Result<Oid> {
        self.facts.repo.read_ref(&branch.full())?.ok_or_else(|| {
            Code::UnknownBranch.error(format!("the server has no branch {branch}")).next("push that branch first")
        })
    }

    /// The tip of the default branch, if its policy is one that the hook can enforce.
    pub fn authority(&self) -> Result<Oid> {
        let tip = self.tip(&self.default)?;
        self.require_signers(tip).map(|()| tip)
    }

    pub fn require_signers(&self, commit: Oid) -> Result<()> {
        if self.facts.policy(commit)?.is_signed() || self.trusts_emails {
            return Ok(());
        }
        Err(Code::NoSigners
            .error(format!("the policy of {} at {} has no signers", self.default, commit.short()))
            .fact("without signers, anyone who can push can act in anyone's name")
            .next(format!(
                "add [signers] to {POLICY_FILE}, or on the server: git progression hook install --trust-emails"
            )))
    }
}

/// The protected branches besides the default one. A clone knows of none.
pub fn also_protected(repo: &Repo) -> Result<Vec<Branch>> {
    repo.config(PROTECT).unwrap_or_default().split_whitespace().map(str::parse).collect()
}

/// That of the newest policy that can be read, so that a broken one leaves no task unguarded.
fn prefix(facts: &Objects, mut next: Option<Oid>) -> Result<String> {
    while let Some(commit) = next {
        match facts.policy(commit) {
            Err(error) if matches!(error.code, Code::BadPolicy | Code::TooLarge) => {}
            policy => return Ok(policy?.ref_prefix.clone()),
        }
        next = facts.commit(commit)?.parents.first().copied();
    }
    Ok(REF_PREFIX.to_owned())
}
