//! Finished tasks, folded into one ref so that a server need not advertise each.
//!
//! The archive's tree has a gitlink `xx/ID` to each task's last transition, which the commit that
//! added it keeps as an extra parent.

use std::collections::BTreeMap;

use super::{ARCHIVE_REF, Store, task_ref};
use crate::facts::{Objects, signer_of_commit};
use crate::git::{Entry, GITLINK, Repo, Update};
use crate::model::{Code, Digest, Oid, Result, TaskAt, TaskId};
use crate::rules::Facts;

/// One push folds this many, which keeps its command line short.
const BATCH: usize = 500;

fn path_of(id: &TaskId) -> String {
    format!("{}/{id}", &Digest::of_bytes(id.as_str()).short()[..2])
}

/// The last transition of a task in the archive at `archive`.
pub fn head_of(repo: &Repo, archive: Option<Oid>, id: &TaskId) -> Result<Option<Oid>> {
    let Some(archive) = archive else { return Ok(None) };
    Ok(repo.entry(repo.commit(archive)?.tree, &path_of(id))?.map(|entry| entry.id))
}

/// The tasks that `new` has and `old` has not. Anything but an addition is refused.
pub fn added(repo: &Repo, old: Option<Oid>, new: Oid) -> Result<BTreeMap<TaskId, Oid>> {
    let before = old.map(|old| repo.commit(old)).transpose()?.map(|commit| commit.tree);
    let addition = |change: &crate::git::Change| {
        let path = str::from_utf8(&change.path).ok()?;
        let id: TaskId = path.split_once('/')?.1.parse().ok()?;
        let entry =
            change.after.filter(|entry| entry.mode == GITLINK && change.before.is_none() && path == path_of(&id))?;
        Some((id, entry.id))
    };
    let refused = || Code::Rewound.error("the archive can only have tasks added to it");
    repo.changes(before, repo.commit(new)?.tree)?.iter().map(|change| addition(change).ok_or_else(refused)).collect()
}

/// Checks each fold after `known`, and gives the tasks that they add. With `authority`, each must
/// be signed as its policy says.
pub fn replay(facts: &Objects, known: Option<Oid>, head: Oid, authority: Option<Oid>) -> Result<BTreeMap<TaskId, Oid>> {
    let (mut all, mut previous) = (BTreeMap::new(), known);
    for (id, commit) in super::chain::transitions(facts, known, head)? {
        if let Some(authority) = authority {
            signer_of_commit(&*facts.policy(authority)?, &commit)?;
        }
        let tasks = added(&facts.repo, previous, id)?;
        if !tasks.values().eq(commit.parents.iter().skip(1)) {
            return Err(Code::BadRecord.error("the archive does not keep the tasks that it names"));
        }
        all.extend(tasks);
        previous = Some(id);
    }
    Ok(all)
}

impl Store {
    /// Every archived task, with its last transition.
    pub fn archived(&self) -> Result<BTreeMap<TaskId, Oid>> {
        self.repo().read_ref(ARCHIVE_REF)?.map_or(Ok(BTreeMap::new()), |archive| added(self.repo(), None, archive))
    }

    pub(super) fn archived_head(&self, id: &TaskId) -> Result<Option<Oid>> {
        head_of(self.repo(), self.repo().read_ref(ARCHIVE_REF)?, id)
    }

    /// Where the archive has a record of this task, which may not check.
    pub fn archived_at(&self, task: TaskId) -> Option<TaskAt> {
        let at = self.archived_head(&task).ok()??;
        self.facts.task(at).is_ok().then_some(TaskAt { task, at })
    }

    /// Folds finished tasks into the archive, and then deletes their refs. In one push, a server could
    /// take the deletions alone.
    pub fn fold(&self, finished: &[(TaskId, Oid)]) -> Result<()> {
        for batch in finished.chunks(BATCH) {
            self.until_won(|| Ok(self.add_to_archive(batch)?.then_some(())))?;
            self.until_won(|| Ok(self.delete_archived(batch)?.then_some(())))?;
        }
        Ok(())
    }

    /// False after a lost race.
    fn add_to_archive(&self, tasks: &[(TaskId, Oid)]) -> Result<bool> {
        let (repo, old) = (self.repo(), self.repo().read_ref(ARCHIVE_REF)?);
        let mut new_tasks = BTreeMap::new();
        for (id, head) in tasks {
            if repo.read_ref(&task_ref(id))? == Some(*head) && head_of(repo, old, id)?.is_none() {
                new_tasks.insert(id, *head);
            }
        }
        if new_tasks.is_empty() {
            return Ok(true);
        }
        let signed = self.actor(self.authority()?)?.signer.is_some();
        // The first commit is empty, so that every later one has the archive as its first parent.
        let root = || self.write_commit(repo.write_tree::<&str>(None, [])?, &[], None, "Start the archive\n", signed);
        let parent = old.map_or_else(root, Ok)?;
        let links = new_tasks.iter().map(|(id, head)| (path_of(id), Some(Entry { mode: GITLINK, id: *head })));
        let tree = repo.write_tree(Some(self.facts.commit(parent)?.tree), links)?;
        let parents: Vec<_> = [parent].into_iter().chain(new_tasks.values().copied()).collect();
        let message = format!("Archive {} tasks\n\nNonce: {}\n", new_tasks.len(), crate::process::random());
        let new = Some(self.write_commit(tree, &parents, None, &message, signed)?);
        self.swap_shared(&[Update { name: ARCHIVE_REF.to_owned(), old, new }])
    }

    /// False after a lost race.
    fn delete_archived(&self, tasks: &[(TaskId, Oid)]) -> Result<bool> {
        let (repo, archive) = (self.repo(), self.repo().read_ref(ARCHIVE_REF)?);
        let mut deletions = Vec::new();
        for (id, _) in tasks {
            let (name, archived) = (task_ref(id), head_of(repo, archive, id)?);
            if archived.is_some() && repo.read_ref(&name)? == archived {
                deletions.push(Update { name, old: archived, new: None });
            }
        }
        Ok(deletions.is_empty() || self.swap_shared(&deletions)?)
    }
}
