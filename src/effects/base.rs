//! Moves a local base branch together with the checkouts that have it.
//!
//! The files move while git holds the ref's lock. A journal lets the next mover undo a move that
//! died after the files and before the ref.

use std::cell::Cell;
use std::path::PathBuf;

use super::Attempt;
use crate::git::Update;
use crate::model::{Branch, Code, Digest, Error, Fault, Oid, Result};
use crate::process::{Lock, disk, fault};
use crate::store::Store;

/// The path, but for an extension, of this clone's journal and locks for a base.
pub fn notes_on(store: &Store, base: &Branch) -> PathBuf {
    store.repo().state_dir().join("bases").join(Digest::of_bytes(base.as_str()).short())
}

/// The sole right, among our processes, to move one branch.
pub struct Mover<'a> {
    store: &'a Store,
    branch: &'a Branch,
    journal: PathBuf,
    lock: Lock,
}

impl<'a> Mover<'a> {
    /// Waits its turn, and undoes what a dead mover left.
    pub fn new(store: &'a Store, branch: &'a Branch) -> Attempt<Self> {
        let journal = notes_on(store, branch);
        let mover = Self { store, branch, lock: Lock::take(journal.with_extension("lock"))?, journal };
        mover.undo()?;
        Ok(mover)
    }

    fn undo(&self) -> Attempt<()> {
        let Ok(journal) = std::fs::read_to_string(&self.journal) else { return Ok(()) };
        let repo = self.store.repo();
        if let Some((from, to)) =
            journal.split_once(' ').and_then(|(from, to)| from.parse::<Oid>().ok().zip(to.parse().ok()))
            && repo.read_ref_surely(&self.branch.full())? == Some(from)
        {
            for path in repo.checkouts_of(self.branch)? {
                repo.worktree(path, Some(&self.lock)).carry_back(from, to).map_err(obstructed)?;
            }
        }
        Ok(disk::remove_all(&self.journal)?)
    }

    /// `swap` moves the ref, and calls what it is given while the ref is locked.
    pub fn advance(
        &self,
        from: Oid,
        to: Oid,
        swap: impl FnOnce(&dyn Fn() -> Result<()>) -> Result<bool>,
    ) -> Attempt<bool> {
        let repo = self.store.repo();
        if repo.is_rebasing(self.branch) {
            return Err(Fault::BaseCheckout.with([format!("{} is being rebased", self.branch)]).into());
        }
        let refused = Cell::new(false);
        let carry = || {
            for (done, path) in repo.checkouts_of(self.branch)?.into_iter().enumerate() {
                disk::write_atomic(&self.journal, format!("{from} {to}"))?;
                if let Err(error) = repo.worktree(path, Some(&self.lock)).carry(from, to) {
                    // Git looks before it writes, so a refusal has changed nothing.
                    let wrote = |fact: &String| fact.contains("unable to") || fact.contains("write error");
                    if done == 0 && !error.facts.iter().any(wrote) {
                        disk::remove_all(&self.journal)?;
                    }
                    refused.set(true);
                    return Err(error);
                }
            }
            fault::point("files-moved");
            Ok(())
        };
        let swapped = swap(&carry);
        if swapped == Ok(true) {
            disk::remove_all(&self.journal)?
        } else {
            self.undo()?
        }
        swapped.map_err(|error| if refused.get() { obstructed(error) } else { error.into() })
    }
}

/// Only the files that are in the way go into the record. Whatever else git said may name this
/// machine's paths, or be a filter's output.
fn obstructed(error: Error) -> super::Halt {
    let in_the_way = |fact: &&String| {
        ["not uptodate", "would be", "would lose", "resolve your current index"]
            .iter()
            .any(|words| fact.contains(words))
    };
    match error.facts.iter().filter(in_the_way).collect::<Vec<_>>() {
        files if files.is_empty() || error.code != Code::Git => error.into(),
        files => Fault::BaseCheckout.with(files).into(),
    }
}

/// Fast-forwards the local base to the remote's. False if it has commits of its own.
pub fn follow(store: &Store, branch: &Branch) -> Attempt<bool> {
    let mover = Mover::new(store, branch)?;
    let (repo, to) = (store.repo(), store.tip(branch)?);
    let Some(from) = repo.read_ref(&branch.full())?.filter(|from| *from != to) else { return Ok(true) };
    let update = [Update { name: branch.full(), old: Some(from), new: Some(to) }];
    Ok(repo.contains(to, from)? && mover.advance(from, to, |carry| repo.swap_around(&update, carry))?)
}
