//! The parts of git that change nothing in memory, and those that no history reaches.

use std::path::PathBuf;

use super::{Identity, Repo, Worktree};
use crate::model::{Branch, Oid, Result};

impl Repo {
    pub fn expect_swap(&self) -> Result<()> {
        Ok(())
    }

    pub fn sync_objects(&self) -> Result<()> {
        Ok(())
    }

    pub fn sync_with_next_swap(&self, _base: &[Oid], _head: Oid) -> Result<()> {
        Ok(())
    }

    pub fn pack_refs(&self) -> Result<()> {
        Ok(())
    }

    pub fn pack_objects(&self) -> Result<()> {
        Ok(())
    }

    pub fn loose_refs_under(&self, _prefix: &str) -> usize {
        0
    }

    pub fn branch_below(&self, _branch: &Branch) -> Result<Option<String>> {
        Ok(None)
    }

    pub fn is_rebasing(&self, _branch: &Branch) -> bool {
        false
    }

    pub fn main_worktree(&self) -> Option<PathBuf> {
        None
    }

    pub fn current_worktree(&self) -> Option<PathBuf> {
        None
    }

    /// None has a remote of another name than `origin`.
    pub fn only_remote(&self) -> Option<String> {
        None
    }

    pub fn list_remote(&self, _remote: &str, _patterns: &[&str]) -> Result<Vec<(String, String)>> {
        unreachable!("every clone knows the remote's HEAD, and the hook has made the control ref")
    }

    pub fn point_symbolic_ref(&self, _name: &str, _target: &str) -> Result<()> {
        unreachable!("every clone knows the remote's HEAD")
    }

    pub fn write_signed_commit(&self, _: Oid, _: &[Oid], _: Option<&Identity>, _: &str) -> Result<Oid> {
        unreachable!("a signer's own key signs")
    }

    pub fn write_tag(&self, _name: &str, _commit: Oid, _message: &str) -> Result<Oid> {
        unreachable!("no channel is a tag")
    }

    pub fn remote_tag(&self, _remote: &str, _name: &str) -> Result<Option<Oid>> {
        unreachable!("no channel is a tag")
    }

    pub fn credentials(&self, _url: &str) -> Option<(String, String)> {
        unreachable!("there is no forge")
    }
}

impl Worktree<'_> {
    pub fn is_foreign(&self) -> bool {
        false
    }

    pub fn unresolved(&self) -> Result<Vec<PathBuf>> {
        Ok(Vec::new())
    }

    pub fn run_post_checkout(&self) -> Result<()> {
        Ok(())
    }

    pub fn restore_missing(&self) -> Result<()> {
        Ok(())
    }

    pub fn stored_submodules(&self) -> Vec<(String, PathBuf)> {
        Vec::new()
    }

    pub fn with_unshared_commits(&self, _submodules: Vec<(String, PathBuf)>, _: Option<Oid>) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    pub fn git_folder(&self) -> PathBuf {
        unreachable!("there is no submodule")
    }

    pub fn carry(&self, _from: Oid, _to: Oid) -> Result<()> {
        unreachable!("the base is checked out nowhere")
    }

    pub fn carry_back(&self, from: Oid, to: Oid) -> Result<()> {
        self.carry(to, from)
    }
}
