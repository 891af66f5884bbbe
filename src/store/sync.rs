//! Fetches the remote's task state. What is believed of it is decided in [`super::intake`].

use std::collections::{BTreeMap, BTreeSet};

use super::intake::{FETCHED, FETCHED_TASKS, Intake, TASK_FOLDERS, Trouble};
use super::{ARCHIVE_REF, CONTROL_REF, Remote, Store, TASK_REFS};
use crate::git::Update;
use crate::model::{Branch, Code, Oid, Result, TaskId};
use crate::process::disk;
use crate::rules::Facts;

#[derive(Debug, Clone, Copy)]
pub enum Scope<'a> {
    Task(&'a TaskId),
    All,
}

impl Scope<'_> {
    /// Whether work in this scope cannot go on. One task's trouble never stops the others.
    fn is_stopped_by(self, trouble: &Trouble) -> bool {
        trouble.task.as_ref().is_none_or(|task| matches!(self, Self::Task(id) if id == task))
    }
}

impl Store {
    /// Brings the scope up to date, if state is shared. For one task, its trouble is an error.
    pub fn refresh(&self, scope: Scope<'_>) -> Result<()> {
        self.refresh_with(scope, &[]).map(drop)
    }

    /// As [`Self::refresh`], with more branches in the same round trip. Gives the other tasks' troubles.
    pub fn refresh_with(&self, scope: Scope<'_>, branches: &[Branch]) -> Result<Vec<Trouble>> {
        let troubles = self.fetch_with(scope, branches)?;
        match troubles.iter().find(|trouble| scope.is_stopped_by(trouble)) {
            Some(trouble) => Err(trouble.error.clone()),
            None => Ok(troubles),
        }
    }

    /// Fetches the scope, takes what checks, and pushes tasks that were made before sharing began.
    pub fn fetch(&self, scope: Scope<'_>) -> Result<Vec<Trouble>> {
        self.fetch_with(scope, &[])
    }

    /// As [`Self::fetch`], with more branches in the same round trip.
    pub fn fetch_with(&self, mut scope: Scope<'_>, also: &[Branch]) -> Result<Vec<Trouble>> {
        let first_ever = !self.has_shared();
        if !first_ever && self.remote().is_err() {
            // Someone may have mended the policy since.
            self.fetch_default_branch()?;
        }
        if self.remote()?.is_none() {
            self.follow_renamed_default()?;
            if self.remote()?.is_none() {
                return Ok(Vec::new());
            }
        }
        let mut branches = self.branches_of(scope)?;
        branches.extend(also.iter().cloned());
        if first_ever && !self.repo().refs_under(TASK_REFS)?.is_empty() {
            scope = Scope::All;
        }
        let mut looked_again = false;
        while let Some(remote) = self.remote()? {
            let Some(intake) = self.fetch_once(&remote, scope, &branches)? else {
                self.follow_renamed_default()?;
                branches.insert(self.default_branch()?.clone());
                continue;
            };
            if intake.unfolded {
                scope = Scope::All;
            } else if intake.may_be_torn() && !looked_again {
                looked_again = true;
            } else {
                for all in BTreeSet::from([false, matches!(scope, Scope::All)]) {
                    disk::write_atomic(self.fetch_stamp(all), self.authority()?.to_string())?;
                }
                return Ok([intake.troubles, self.share_late(&remote, &intake.unshared)].concat());
            }
        }
        Ok(Vec::new())
    }

    /// `None` if the fetched policy has moved the state or stopped sharing it, or if its branch is gone.
    fn fetch_once(&self, remote: &Remote, scope: Scope<'_>, branches: &BTreeSet<Branch>) -> Result<Option<Intake>> {
        let one_fetch = self.fetch_lock()?;
        // Read first: an append of ours during the fetch must not look like a rewind by the remote.
        let ours = self.heads(scope, TASK_REFS)?;
        let (control, archive) = (self.repo().read_ref(CONTROL_REF)?, self.repo().read_ref(ARCHIVE_REF)?);

        let tasks = if let Scope::Task(id) = scope { id.as_str() } else { "" };
        let state = [&format!("tasks/{tasks}"), "control", "archive"]
            .map(|name| format!("{}/{name}*:{FETCHED}/{name}*", remote.prefix));
        let unrelated = if let Scope::Task(_) = scope { TASK_FOLDERS } else { &[] };
        self.repo().fetch(
            &remote.name,
            &[state.to_vec(), self.branch_refspecs(branches)].concat(),
            unrelated,
            &one_fetch,
        )?;
        if self.remote()?.as_ref() != Some(remote) {
            return Ok(None);
        }

        let theirs = self.heads(scope, FETCHED_TASKS)?;
        let ids: BTreeSet<_> = ours.keys().chain(theirs.keys()).filter(|id| ours.get(id) != theirs.get(id)).collect();
        let bases = ids.iter().filter_map(|id| Some(self.facts.task(*theirs.get(id)?).ok()?.contract.base));
        let others = &bases.collect() - branches;
        if !others.is_empty() {
            self.repo().fetch(&remote.name, &self.branch_refspecs(&others), TASK_FOLDERS, &one_fetch)?;
        }
        let tasks = ids.into_iter().map(|id| (id, ours.get(id).copied(), theirs.get(id).copied()));
        Intake::take(self, remote, control, archive, tasks).map(Some)
    }

    /// The branches by which the scope's tasks are judged, as far as this clone knows the tasks.
    fn branches_of(&self, scope: Scope<'_>) -> Result<BTreeSet<Branch>> {
        let mut branches = BTreeSet::from([self.default_branch()?.clone()]);
        match scope {
            Scope::Task(id) => {
                let known = self.find(id).ok().flatten().map(|stored| stored.task);
                branches.extend(known.into_iter().flat_map(|task| [task.shared_branch(), task.contract.base]));
                branches.insert(Branch::of_task(id, None));
            }
            Scope::All => {
                let open = self.list(false)?.tasks.into_iter().filter(|task| !task.phase.has_ended());
                branches.extend(open.map(|task| task.base));
            }
        }
        Ok(branches)
    }

    fn heads(&self, scope: Scope<'_>, folder: &str) -> Result<BTreeMap<TaskId, Oid>> {
        Ok(match scope {
            Scope::Task(id) => {
                self.repo().read_ref(&format!("{folder}{id}"))?.map(|head| (id.clone(), head)).into_iter().collect()
            }
            Scope::All => self
                .repo()
                .refs_under(folder)?
                .into_iter()
                .filter_map(|(name, head)| Some((name.parse().ok()?, head?)))
                .collect(),
        })
    }

    /// When this clone last heard from the remote about all tasks, or about any.
    pub fn fetched_at(&self, all: bool) -> Option<jiff::Timestamp> {
        self.fetch_stamp(all).metadata().ok()?.modified().ok()?.try_into().ok()
    }

    /// Whether this clone has fetched shared state.
    pub fn has_shared(&self) -> bool {
        self.fetched_at(false).is_some()
    }

    /// The tip of the remote's default branch at the last fetch of shared state.
    pub(super) fn last_shared_at(&self) -> Option<Oid> {
        std::fs::read_to_string(self.fetch_stamp(false)).ok()?.parse().ok()
    }

    pub(super) fn forget_sharing(&self) -> Result<()> {
        [true, false].into_iter().try_for_each(|all| disk::remove_all(self.fetch_stamp(all)))
    }

    fn fetch_stamp(&self, all: bool) -> std::path::PathBuf {
        self.repo().state_dir().join(if all { "fetched-all" } else { "fetched" })
    }

    /// Pushes our history back to a remote that has lost it.
    pub fn restore(&self, update: &Update) -> Result<()> {
        let remote = self.require_remote()?;
        self.repo().push(&remote.name, &[remote.update_for(update)], false, None).map_err(|mut error| {
            if error.code != Code::RemoteRefused {
                return error;
            }
            error.message = format!("{} did not take back {}", remote.name, update.name);
            // It cannot tell old transitions from new ones that name an old policy.
            error.next("push back the base first; if the server has our hook, have it uninstalled while you restore")
        })
    }
}
