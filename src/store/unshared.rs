//! Task state that one clone keeps to itself: when it may, and how it is shared once sharing begins.

use super::{ARCHIVE_REF, Remote, Store, TASK_REFS, Trouble, archive, chain, task_ref};
use crate::git::Update;
use crate::model::{Code, Error, Oid, Result};
use crate::rules::Facts;

/// One push shares this many, which keeps its command line short.
const BATCH: usize = 500;

impl Store {
    /// Whether an event that names this tip of the default branch was private.
    pub(super) fn predates_sharing(&self, authority: Oid) -> bool {
        self.facts.policy(authority).is_ok_and(|policy| !policy.share)
    }

    /// Whether the task at `head` has never left this clone, whatever its last policy says.
    pub(super) fn is_private_so_far(&self, head: Oid) -> Result<bool> {
        if self.has_shared() {
            return Ok(false);
        }
        let admission = chain::transitions(&self.facts, None, head)?.first().map_or(head, |(id, _)| *id);
        Ok(self.predates_sharing(self.facts.task(admission)?.record.event.authority))
    }

    /// Where a write to the task at `head`, or to no task, must go. `None` is this clone.
    ///
    /// Losing sight of the remote must not make the clone its own lock, which knows of no hold there.
    pub fn remote_for_writing(&self, head: Option<Oid>) -> Result<Option<Remote>> {
        if let Some(remote) = self.remote()? {
            return Ok(Some(remote));
        }
        let tracking = self.tracking_ref(self.default_branch()?);
        let theirs = self.remote_url().map(|_| self.repo().read_ref(&tracking)).transpose()?.flatten();
        let ruling = theirs.map_or_else(|| self.authority(), Ok)?;
        let shares = self.facts.policy(ruling).map(|policy| policy.share);
        let private = match self.last_shared_at() {
            // A branch that is merely behind has not turned sharing off.
            Some(shared) if shares == Ok(false) && self.repo().contains(ruling, shared)? => {
                self.forget_sharing().map(|()| true)?
            }
            Some(_) => false,
            None => shares != Ok(true) || head.map_or(Ok(false), |head| self.is_private_so_far(head))?,
        };
        if private { Ok(None) } else { Err(self.cut_off()) }
    }

    fn cut_off(&self) -> Error {
        let name = self.remote_name();
        let error = Code::NotShared.error("tasks are shared, and this clone cannot find the remote that holds them");
        let stamps = self.repo().state_dir().join("fetched*");
        let error = error.facts(
            self.has_shared()
                .then(|| format!("to work alone from now on, commit `share = false` and delete {}", stamps.display())),
        );
        match self.remote_url() {
            Some(_) => error
                .fact(format!("{name} has no default branch whose policy says `share = true`"))
                .next(format!("push that policy to {name}, or: git config progression.remote NAME")),
            None => error
                .fact(format!("it has no remote named {name}"))
                .next(format!("git config progression.remote NAME, or: git remote add {name} URL")),
        }
    }

    /// Pushes private chains, and gives a trouble for each that the remote did not take.
    pub(super) fn share_late(&self, remote: &Remote, updates: &[Update]) -> Vec<Trouble> {
        let mut troubles = Vec::new();
        for batch in updates.chunks(BATCH) {
            let there: Vec<_> = batch.iter().map(|update| remote.update_for(update)).collect();
            match self.repo().push(&remote.name, &there, false, None) {
                Ok(()) => {}
                // One that is refused must not keep back the rest.
                Err(error) if error.code == Code::RemoteRefused && batch.len() > 1 => {
                    troubles.extend(batch.chunks(1).flat_map(|one| self.share_late(remote, one)));
                }
                Err(error) => troubles.extend(batch.iter().map(|update| Trouble {
                    task: update.name.strip_prefix(TASK_REFS).and_then(|id| id.parse().ok()),
                    error: error.clone().fact(format!("{} is from before sharing began, and only here", update.name)),
                    restore: None,
                })),
            }
        }
        troubles
    }

    /// Turns a private archive back into task refs, and says whether there was one. Each clone may
    /// have its own, and a server takes into its archive only tasks that it has checked.
    pub(super) fn unfold_unshared_archive(&self, fetched: &Update) -> Result<bool> {
        let (repo, Some(ours)) = (self.repo(), fetched.old) else { return Ok(false) };
        if fetched.new.map_or(Ok(false), |theirs| Ok(repo.contains(theirs, ours)? || repo.contains(ours, theirs)?))? {
            return Ok(false);
        }
        let mut updates = vec![Update { name: ARCHIVE_REF.to_owned(), old: Some(ours), new: None }];
        for (id, head) in archive::added(repo, None, ours)? {
            if !self.predates_sharing(self.facts.task(head)?.record.event.authority) {
                return Ok(false);
            }
            updates.push(Update { name: task_ref(&id), old: repo.read_ref(&task_ref(&id))?, new: Some(head) });
        }
        repo.swap(&updates)
    }
}
