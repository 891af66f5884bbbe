//! Task state that was made in one clone before sharing began.

use super::{ARCHIVE_REF, Remote, Store, TASK_REFS, Trouble, archive, task_ref};
use crate::git::Update;
use crate::model::{Code, Oid, Result};
use crate::rules::Facts;

/// One push shares this many, which keeps its command line short.
const BATCH: usize = 500;

impl Store {
    /// Whether an event that names this tip of the default branch was private.
    pub(super) fn predates_sharing(&self, authority: Oid) -> bool {
        self.facts.policy(authority).is_ok_and(|policy| !policy.share)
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
