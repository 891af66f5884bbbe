//! The remote's branches, as this clone last saw them.

use super::Store;
use super::intake::TASK_FOLDERS;
use crate::git::Update;
use crate::model::{Branch, Result};
use crate::process::Lock;

impl Store {
    /// The ref that shows where a branch was on the remote when we last looked.
    pub fn tracking_ref(&self, branch: &Branch) -> String {
        format!("{}{branch}", self.tracking_folder())
    }

    fn tracking_folder(&self) -> String {
        format!("refs/remotes/{}/", self.remote_name())
    }

    pub(super) fn tracking_of(&self, update: &Update) -> String {
        update.name.replacen("refs/heads/", &self.tracking_folder(), 1)
    }

    pub fn fetch_branches(&self, branches: &[Branch]) -> Result<()> {
        self.repo().fetch(&self.remote_name(), &self.branch_refspecs(branches), TASK_FOLDERS, &self.fetch_lock()?)
    }

    /// Fetches the policy that says whether state is shared.
    pub fn fetch_default_branch(&self) -> Result<()> {
        self.fetch_branches(&[self.default_branch()?.clone()])?;
        self.follow_renamed_default()
    }

    /// Asks a remote that shared for its default branch again, if a fetch has pruned the one that we knew.
    pub(super) fn follow_renamed_default(&self) -> Result<()> {
        if self.remote_head().is_none() {
            return Ok(());
        }
        let known = self.default_branch()?;
        if self.repo().read_ref(&self.tracking_ref(known))?.is_none()
            && (self.has_shared() || self.own_default_policy_shares() == Some(true))
        {
            _ = self.renamed_default.set(self.learn_remote_head(known)?);
        }
        Ok(())
    }

    pub(super) fn fetch_lock(&self) -> Result<Lock> {
        Lock::take(self.repo().state_dir().join("fetch.lock"))
    }

    /// With `*`, a branch that is not there is no error, and is pruned.
    pub(super) fn branch_refspecs<'b>(&self, branches: impl IntoIterator<Item = &'b Branch>) -> Vec<String> {
        branches.into_iter().map(|branch| format!("{}*:{}*", branch.full(), self.tracking_ref(branch))).collect()
    }

    /// Notes a push. Git does this itself only for the branches that the clone is set to fetch, and
    /// a fetch of ours that began before the push can undo it, so we wait for that to end.
    pub fn track(&self, pushed: &Update) -> Result<()> {
        let _no_fetch = self.fetch_lock()?;
        let name = self.tracking_of(pushed);
        let now = self.repo().read_ref(&name)?;
        let behind = match (now, pushed.new) {
            (Some(now), Some(new)) => self.repo().contains(new, now)?,
            (now, _) => now.is_none(),
        };
        if now != pushed.new && (now == pushed.old || behind) {
            self.repo().swap(&[Update { name, old: now, new: pushed.new }])?;
        }
        Ok(())
    }

    /// The remote's default branch, if this clone knows it.
    pub(super) fn remote_head(&self) -> Option<Branch> {
        let folder = self.tracking_folder();
        self.remote_url().and_then(|_| self.repo().branch_behind(&format!("{folder}HEAD"), &folder))
    }

    /// Asks the remote for its default branch, and keeps the answer. A clone lacks it if it is bare,
    /// was made with `git remote add`, or has another branch alone. If the remote names none, `guess` stands.
    pub(super) fn learn_remote_head(&self, guess: &Branch) -> Result<Branch> {
        let listing = self.repo().list_remote(&self.remote_name(), &["HEAD"])?;
        let named = listing.iter().find_map(|(value, _)| value.strip_prefix("ref: refs/heads/")?.parse().ok());
        let branch = named.unwrap_or_else(|| guess.clone());
        let tracking = self.tracking_ref(&branch);
        if self.repo().read_ref(&tracking)?.is_none() {
            self.fetch_branches(std::slice::from_ref(&branch))?;
        }
        if self.repo().read_ref(&tracking)?.is_some() {
            self.repo().point_symbolic_ref(&format!("{}HEAD", self.tracking_folder()), &tracking)?;
        }
        Ok(branch)
    }
}
