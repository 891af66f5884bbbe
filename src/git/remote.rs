//! Fetches and pushes.

use super::{Repo, Update};
use crate::model::{Code, Error, Oid, Result};
use crate::process::Lock;

/// What git says when a ref moved during a fetch (ours by a push or the user's own fetch, or the server's),
/// or when another git was in the middle of adding a worktree.
const RACES: [&str; 6] = [
    "but expected",
    "reference already exists",
    "incorrect old value",
    "unable to resolve reference",
    "not our ref",
    "worktrees/",
];

impl Repo {
    /// Fetches by force, and prunes what these refspecs cover. The caller decides what to believe.
    ///
    /// Git reads the commit of every ref to see that what it fetched is whole. It leaves out those in `unrelated`.
    pub fn fetch(&self, remote: &str, refspecs: &[String], unrelated: &[&str], lock: &Lock) -> Result<()> {
        let quiet = ["--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc"];
        let mut tries = 0;
        loop {
            let mut git = self
                .git(unrelated.iter().flat_map(|folder| ["-c".to_owned(), format!("fetch.hideRefs={folder}")]))
                .args(["-c", "fetch.pruneTags=false", "-c", "core.filesRefLockTimeout=4000", "fetch"])
                .args(quiet)
                // In a shallow clone, git says of a true ancestor that it is none.
                .args(self.is_shallow().then_some("--unshallow"))
                // Each record that a filter left out would cost a round trip of its own.
                .args(self.partial.then_some("--no-filter"))
                .args(["--force", "--prune", "--refmap=", "--", remote])
                .args(refspecs)
                .holding(Some(lock))?
                .impatient()
                .may_prompt();
            let output = git.output()?;
            if output.status.success() {
                return Ok(());
            }
            let error = git.failure(&output.stderr);
            tries += 1;
            if error.code == Code::RefLocked {
                return Err(error);
            } else if tries == 10 || !error.facts.iter().any(|fact| RACES.iter().any(|race| fact.contains(race))) {
                return Err(unreachable(remote, error));
            }
        }
    }

    /// Moves all the refs or none, each under a lease on its old value. An error proves nothing:
    /// the reply may have been lost, or the server may have died between two refs.
    pub fn push(&self, remote: &str, updates: &[Update], with_hooks: bool, lock: Option<&Lock>) -> Result<()> {
        self.sync_objects()?;
        // A search for deltas costs more than sending a few small records whole.
        let state_only = (!with_hooks).then_some(["-c", "pack.window=0", "-c", "pack.threads=1"]);
        let hex = |id: Option<Oid>| id.map(|id| id.to_string()).unwrap_or_default();
        let mut git = self
            .git(state_only.into_iter().flatten())
            .args(["push", "--porcelain", "--no-follow-tags", "--recurse-submodules=no"])
            .args((updates.len() > 1).then_some("--atomic"))
            .args((!with_hooks).then_some("--no-verify"))
            .args(updates.iter().map(|update| format!("--force-with-lease={}:{}", update.name, hex(update.old))))
            .args(["--", remote])
            .args(updates.iter().map(|update| format!("{}:{}", hex(update.new), update.name)))
            .holding(lock)?
            .may_prompt();
        let output = git.output()?;
        if output.status.success() {
            return Ok(());
        }
        let said = String::from_utf8_lossy(&output.stdout);
        let refused: Vec<_> = said.lines().filter_map(|line| line.strip_prefix("!\t")?.split_once(':')).collect();
        let error = git.failure(&output.stderr);
        if refused.is_empty() {
            return Err(unreachable(remote, error));
        }
        let reasons = refused.iter().map(|(_, reason)| reason.replace('\t', " "));
        Err(Code::RemoteRefused.error(format!("{remote} refused the push")).facts(error.facts).facts(reasons))
    }

    /// What `git ls-remote` prints for these patterns: each value, and its name.
    pub fn list_remote(&self, remote: &str, patterns: &[&str]) -> Result<Vec<(String, String)>> {
        let listing = self.git(["ls-remote", "--symref", "--", remote]).args(patterns).may_prompt().line();
        let listing = listing.map_err(|error| unreachable(remote, error))?;
        Ok(listing
            .lines()
            .filter_map(|line| line.split_once('\t'))
            .map(|(value, name)| (value.into(), name.into()))
            .collect())
    }

    pub fn point_symbolic_ref(&self, name: &str, target: &str) -> Result<()> {
        self.git(["symbolic-ref", name, target]).run().map(drop)
    }
}

fn unreachable(remote: &str, error: Error) -> Error {
    Code::Remote.error(format!("{remote} could not be reached")).facts(error.facts).next("try again when it can")
}
