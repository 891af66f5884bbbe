//! Which branch rules, whether state is shared, and where a base's tip is.

use itertools::Itertools;

use super::Store;
use crate::git::Update;
use crate::model::{Branch, Code, Error, Oid, POLICY_FILE, REF_PREFIX, Result};
use crate::rules::Facts;

/// The remote that holds the lock.
#[derive(Debug, Clone, PartialEq)]
pub struct Remote {
    pub name: String,
    /// Where it keeps task state.
    pub prefix: String,
}

impl Remote {
    /// Its name for one of our refs. Only task state has another name there.
    pub fn name_for(&self, local: &str) -> String {
        local.strip_prefix(REF_PREFIX).map_or_else(|| local.to_owned(), |rest| format!("{}{rest}", self.prefix))
    }

    pub fn update_for(&self, local: &Update) -> Update {
        Update { name: self.name_for(&local.name), ..local.clone() }
    }
}

impl Store {
    pub fn remote_name(&self) -> String {
        let choose = || self.repo().config("progression.remote").or_else(|| self.remote_in_place_of_origin());
        self.remote_name.get_or_init(|| choose().unwrap_or_else(|| "origin".to_owned())).clone()
    }

    /// The only remote, if it has another name and one of the usual branches follows it.
    fn remote_in_place_of_origin(&self) -> Option<String> {
        let only = self.repo().only_remote().filter(|name| name != "origin")?;
        let mut followed =
            self.usual_branches().filter_map(|branch| self.repo().config(&format!("branch.{branch}.remote")));
        followed.find(|name| *name == only)
    }

    pub fn remote_url(&self) -> Option<String> {
        self.url_of(&self.remote_name())
    }

    fn url_of(&self, remote: &str) -> Option<String> {
        self.repo().config(&format!("remote.{remote}.url"))
    }

    /// The branch of the main worktree.
    fn checked_out(&self) -> Option<&Branch> {
        self.checked_out.get_or_init(|| self.repo().branch_behind("HEAD", "refs/heads/")).as_ref()
    }

    /// Those that may be the default branch.
    fn usual_branches(&self) -> impl Iterator<Item = Branch> {
        self.checked_out()
            .cloned()
            .into_iter()
            .chain(["main", "master"].into_iter().filter_map(|name| name.parse().ok()))
    }

    /// The base of a task that names none.
    pub fn default_base(&self) -> Result<Branch> {
        // First, since it may learn the remote's.
        let default = self.default_branch().cloned();
        self.remote_head().or_else(|| self.checked_out().cloned()).map_or(default, Ok)
    }

    /// The branch whose policy gives `share` and `signers`.
    pub fn default_branch(&self) -> Result<&Branch> {
        if let Some(known) = self.renamed_default.get().or(self.default_branch.get()) {
            return Ok(known);
        }
        let branch = self.remote_head().map_or_else(|| self.find_default_branch(), Ok)?;
        Ok(self.default_branch.get_or_init(|| branch))
    }

    /// The remote is asked only if a policy says to share. With no remote to say, switching the main
    /// worktree to another branch must not shed the signers.
    fn find_default_branch(&self) -> Result<Branch> {
        let candidates: Vec<Branch> = self.usual_branches().unique().collect();
        let policy_at = |name: &str| self.facts.policy(self.repo().read_ref(name).ok()??).ok();
        let shares = |name: &str| policy_at(name).is_some_and(|policy| policy.share);
        if self.remote_url().is_some() {
            let tracked = candidates.iter().rev().find(|branch| shares(&self.tracking_ref(branch)));
            // A server that was made with `git clone --bare` has an origin too, and is no client of it.
            let bare = self.repo().config_flag("core.bare");
            if let Some(guess) = tracked.or_else(|| candidates.iter().find(|branch| !bare && shares(&branch.full()))) {
                // Without the remote, reads go on by the guess, and writes fail when they fetch.
                return Ok(self.learn_remote_head(guess).unwrap_or_else(|_| guess.clone()));
            }
        }
        let mut existing = Vec::new();
        for branch in candidates {
            if policy_at(&branch.full()).is_some_and(|policy| policy.share || policy.is_signed()) {
                return Ok(branch);
            }
            existing.extend(self.repo().read_ref(&branch.full())?.map(|_| branch));
        }
        // Transitions keep its tip, so it should not be a private branch that happens to be checked out.
        let is_usual =
            |branch: &&Branch| ["main", "master"].contains(&branch.as_str()) && policy_at(&branch.full()).is_some();
        existing.iter().find(is_usual).or(existing.first()).cloned().ok_or_else(|| match self.checked_out() {
            Some(_) => Code::EmptyRepository.error("the repository has no commit yet").next("git commit"),
            None => Code::UnknownBranch.error("the main worktree is on no branch").next("git switch BRANCH"),
        })
    }

    /// The remote, if the policy on its default branch shares task state.
    pub fn remote(&self) -> Result<Option<Remote>> {
        if self.remote_url().is_none() {
            return Ok(None);
        }
        let Some(tip) = self.repo().read_ref(&self.tracking_ref(self.default_branch()?))? else { return Ok(None) };
        let policy = match self.facts.policy(tip) {
            // A broken policy that we have mended but not pushed need not stop local work.
            Err(_) if self.own_default_policy_shares() == Some(false) => return Ok(None),
            policy => policy?,
        };
        Ok(policy.share.then(|| Remote { name: self.remote_name(), prefix: policy.ref_prefix.clone() }))
    }

    pub(super) fn own_default_policy_shares(&self) -> Option<bool> {
        let tip = self.repo().read_ref(&self.default_branch().ok()?.full()).ok()??;
        Some(self.facts.policy(tip).ok()?.share)
    }

    pub fn require_remote(&self) -> Result<Remote> {
        self.remote()?.ok_or_else(|| {
            let name = self.remote_name();
            let unshared = Code::NotShared
                .error(format!("the policy on the default branch of {name} does not say `share = true`"));
            match (self.remote_url(), self.own_default_policy_shares()) {
                (None, _) => Code::NotShared
                    .error(format!("this repository has no remote named {name}"))
                    .next(format!("git config progression.remote NAME, or: git remote add {name} URL")),
                (_, Some(true)) => unshared.next(format!("your {POLICY_FILE} says so: push it to {name}")),
                _ => unshared.next(format!("commit that in {POLICY_FILE}, and push it to {name}")),
            }
        })
    }

    /// Refuses to start a task in private when the user's own policy says to share it.
    pub fn require_sharing_as_meant(&self) -> Result<()> {
        if self.remote()?.is_none() && self.own_default_policy_shares() == Some(true) {
            if self.remote_url().is_some() {
                self.fetch_default_branch()?;
            }
            self.require_remote()?;
        }
        Ok(())
    }

    /// The ref that holds a base's tip: the remote's, when state is shared.
    pub fn base_ref(&self, base: &Branch) -> Result<String> {
        Ok(if self.remote()?.is_some() { self.tracking_ref(base) } else { base.full() })
    }

    pub fn tip(&self, base: &Branch) -> Result<Oid> {
        self.repo().read_ref(&self.base_ref(base)?)?.map_or_else(|| self.tip_surely(base), Ok)
    }

    /// Has git read the ref, for when no swap will check the reading.
    pub fn tip_surely(&self, base: &Branch) -> Result<Oid> {
        let tip = self.repo().read_ref_surely(&self.base_ref(base)?)?;
        self.default_branch()?;
        tip.ok_or_else(|| self.unknown_base(base))
    }

    fn unknown_base(&self, base: &Branch) -> Error {
        let remote = self.remote_name();
        if self.remote().is_ok_and(|shared| shared.is_some()) {
            return Code::UnknownBranch
                .error(format!("the branch {base} is not on {remote}"))
                .next(format!("push {base} there, or use another base; a task that has this one can be abandoned"));
        }
        let error = Code::UnknownBranch.error(format!("the branch {base} is not in this repository"));
        match self.repo().read_ref(&self.tracking_ref(base)) {
            Ok(Some(_)) => error.next(format!("git branch {base} {remote}/{base}, or admit with another --base")),
            _ => error,
        }
    }

    /// The tip of the default branch. A clone need not have made a local branch of it.
    pub fn authority(&self) -> Result<Oid> {
        let branch = self.default_branch()?;
        let own = self.repo().read_ref(&self.base_ref(branch)?)?;
        let any = own.map_or_else(|| self.repo().read_ref(&self.tracking_ref(branch)), |own| Ok(Some(own)))?;
        any.map_or_else(|| self.tip_surely(branch), Ok)
    }
}
