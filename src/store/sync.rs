//! Brings in the remote's task state, and believes it only as far as it checks.

use std::collections::{BTreeMap, BTreeSet};

use super::chain::{self, Lines};
use super::{ARCHIVE_REF, CONTROL_REF, Remote, Store, TASK_REFS, archive, task_ref};
use crate::git::Update;
use crate::model::{Branch, Code, Error, Oid, REF_PREFIX, Result, TaskId};
use crate::process::{Lock, disk};
use crate::rules::Facts;

/// Where fetched refs wait until they have been checked.
const FETCHED: &str = "refs/progression-fetched";

#[derive(Debug, Clone, Copy)]
pub enum Scope<'a> {
    /// `base` is for a task that this clone does not have yet.
    Task {
        id: &'a TaskId,
        base: Option<&'a Branch>,
    },
    All,
}

/// A ref on which this clone and the remote disagree. Ours is left as it was.
#[derive(Debug, Clone)]
pub struct Trouble {
    /// `None` for the control chain and the archive.
    pub task: Option<TaskId>,
    pub error: Error,
    /// What would put our history back on the remote, where that loses nothing there.
    pub restore: Option<Update>,
}

impl Store {
    /// Brings the scope up to date, if state is shared. For one task, its trouble is an error.
    pub fn refresh(&self, scope: Scope<'_>) -> Result<()> {
        let fatal = |trouble: &Trouble| trouble.task.is_none() || matches!(scope, Scope::Task { .. });
        self.fetch(scope)?.into_iter().find(fatal).map_or(Ok(()), |trouble| Err(trouble.error))
    }

    /// When this clone last heard from the remote about all tasks, or about any.
    pub fn fetched_at(&self, all: bool) -> Option<jiff::Timestamp> {
        self.fetch_stamp(all).metadata().ok()?.modified().ok()?.try_into().ok()
    }

    fn fetch_stamp(&self, all: bool) -> std::path::PathBuf {
        self.repo().state_dir().join(if all { "fetched-all" } else { "fetched" })
    }

    pub fn fetch_branches(&self, branches: &[Branch]) -> Result<()> {
        let _one_fetch = Lock::take(&self.repo().state_dir().join("fetch.lock"))?;
        self.repo()
            .fetch(&self.remote_name(), &branches.iter().map(|branch| self.branch_refspec(branch)).collect::<Vec<_>>())
    }

    /// With `*`, a branch that is not there is no error, and is pruned.
    fn branch_refspec(&self, branch: &Branch) -> String {
        format!("{}*:{}*", branch.full(), self.tracking_ref(branch))
    }

    /// Fetches the scope, takes what checks, and pushes tasks that were made before sharing began.
    pub fn fetch(&self, scope: Scope<'_>) -> Result<Vec<Trouble>> {
        let Some(remote) = self.remote()? else { return Ok(Vec::new()) };
        self.learn_default_branch(&remote)?;
        let one_fetch = Lock::take(&self.repo().state_dir().join("fetch.lock"))?;
        // Read first: an append of ours during the fetch must not look like a rewind by the remote.
        let mut ours = self.heads(scope, TASK_REFS)?;
        let (own_control, own_archive) = (self.repo().read_ref(CONTROL_REF)?, self.repo().read_ref(ARCHIVE_REF)?);

        let mut branches = BTreeSet::from([self.default_branch()?.clone()]);
        let mut tasks = "";
        if let Scope::Task { id, base } = scope {
            let known = self.find(id).ok().flatten().map(|stored| stored.task);
            branches.extend(
                base.cloned()
                    .into_iter()
                    .chain(known.iter().flat_map(|task| [task.contract.base.clone(), task.shared_branch()])),
            );
            branches.insert(Branch::of_task(id, None));
            tasks = id.as_str();
        }
        let state = [format!("tasks/{tasks}"), "control".to_owned(), "archive".to_owned()];
        let state = state.iter().map(|name| format!("{}/{name}*:{FETCHED}/{name}*", remote.prefix));
        self.repo().fetch(
            &remote.name,
            &state.chain(branches.iter().map(|branch| self.branch_refspec(branch))).collect::<Vec<_>>(),
        )?;
        if self.remote()?.as_ref() != Some(&remote) {
            // The fetched policy has moved the state, or stopped sharing it.
            drop(one_fetch);
            return self.fetch(scope);
        }

        let theirs = self.heads(scope, &format!("{FETCHED}/tasks/"))?;
        let changed: Vec<_> = theirs.iter().filter(|(id, head)| ours.get(*id) != Some(*head)).collect();
        let bases = changed.iter().filter_map(|(_, head)| Some(self.facts.task(**head).ok()?.contract.base));
        let others: Vec<_> = (&bases.collect() - &branches).iter().map(|branch| self.branch_refspec(branch)).collect();
        if !others.is_empty() {
            self.repo().fetch(&remote.name, &others)?;
        }

        let mut taking =
            Taking { store: self, remote: &remote, lines: Lines::default(), updates: Vec::new(), troubles: Vec::new() };
        taking.control(own_control)?;
        let archive = taking.archive(own_archive)?;
        for (id, head) in changed {
            taking.task(id, ours.get(id).copied(), Some(*head), archive)?;
        }
        ours.retain(|id, _| !theirs.contains_key(id));
        for (id, head) in ours {
            taking.task(&id, Some(head), None, archive)?;
        }
        // Only an append of ours can have moved one of these since, and that has moved it further.
        if !taking.updates.is_empty() && !self.repo().swap(&taking.updates)? {
            taking.updates.chunks(1).try_for_each(|update| self.repo().swap(update).map(drop))?;
        }
        for all in BTreeSet::from([false, matches!(scope, Scope::All)]) {
            disk::write_atomic(&self.fetch_stamp(all), b"")?;
        }
        Ok(taking.troubles)
    }

    /// A clone that was made with `git remote add` does not know it.
    fn learn_default_branch(&self, remote: &Remote) -> Result<()> {
        if self.remote_head().is_none() && self.fetched_at(false).is_none() {
            let listing = self.repo().list_remote(&remote.name, &["HEAD"])?;
            if let Some(branch) =
                listing.iter().find_map(|(value, _)| value.strip_prefix("ref: refs/heads/")?.parse().ok())
            {
                self.repo()
                    .point_symbolic_ref(&format!("refs/remotes/{}/HEAD", remote.name), &self.tracking_ref(&branch))?;
            }
        }
        Ok(())
    }

    fn heads(&self, scope: Scope<'_>, folder: &str) -> Result<BTreeMap<TaskId, Oid>> {
        Ok(match scope {
            Scope::Task { id, .. } => {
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

    /// Pushes our history back to a remote that has lost it.
    pub fn restore(&self, update: &Update) -> Result<()> {
        let remote = self.require_remote()?;
        self.repo().push(&remote.name, &[Update { name: remote.name_for(&update.name), ..update.clone() }], false, None)
    }
}

/// What one fetch takes, and what it refuses.
struct Taking<'a> {
    store: &'a Store,
    remote: &'a Remote,
    lines: Lines,
    updates: Vec<Update>,
    troubles: Vec<Trouble>,
}

impl Taking<'_> {
    fn fetched(&self, name: &str) -> Result<Option<Oid>> {
        self.store.repo().read_ref(&name.replacen(REF_PREFIX, FETCHED, 1))
    }

    /// Takes `update` if `check` passes it. True if it did, or if there was nothing to take.
    fn take(
        &mut self,
        task: Option<&TaskId>,
        update: Update,
        check: impl FnOnce(&mut Lines, Oid) -> Result<()>,
    ) -> Result<bool> {
        let what = task.map_or_else(|| update.name.clone(), |id| format!("task {id}"));
        let remote = &self.remote.name;
        let (error, restorable) = match (update.old, update.new) {
            (ours, theirs) if ours == theirs => return Ok(true),
            (_, None) => (Code::Vanished.error(format!("{what} has vanished from {remote}")), true),
            (Some(ours), Some(theirs)) if self.store.repo().contains(ours, theirs)? => {
                (Code::Rewound.error(format!("{what} has been rewound on {remote}")), true)
            }
            (_, Some(theirs)) => match check(&mut self.lines, theirs) {
                Ok(()) => {
                    self.updates.push(update);
                    return Ok(true);
                }
                Err(error) if error.code == Code::Rewound => {
                    let error = Code::Rewound.error(format!("{what} has another history on {remote} than here"));
                    (error.next(format!("to give up this clone's: git update-ref -d {}", update.name)), false)
                }
                Err(error) => (error.fact(format!("{what} was not taken from {remote}")), false),
            },
        };
        let restore = restorable.then_some(Update { name: update.name, old: update.new, new: update.old });
        let error = if restorable { error.next("git progression sync --restore") } else { error };
        self.troubles.push(Trouble { task: task.cloned(), error, restore });
        Ok(false)
    }

    fn control(&mut self, ours: Option<Oid>) -> Result<()> {
        let (store, theirs) = (self.store, self.fetched(CONTROL_REF)?);
        let update = Update { name: CONTROL_REF.to_owned(), old: ours, new: theirs };
        if let Some((_, control)) = store.control()?.filter(|_| ours != theirs)
            && self.shares_late(&update, control.event.authority)?
        {
            return Ok(());
        }
        let authority = store.authority()?;
        let signed = store.facts.policy(authority)?.is_signed();
        let check = |lines: &mut Lines, head| {
            chain::replay_control(&store.facts, ours, head, |control| {
                if signed { lines.require_policy(&store.facts, authority, control.event.authority) } else { Ok(()) }
            })
        };
        self.take(None, update, check).map(drop)
    }

    /// The archive that we go on with.
    fn archive(&mut self, ours: Option<Oid>) -> Result<Option<Oid>> {
        let (store, theirs) = (self.store, self.fetched(ARCHIVE_REF)?);
        let update = Update { name: ARCHIVE_REF.to_owned(), old: ours, new: theirs };
        // An archive from before sharing began that the remote will not take stays in this clone.
        if theirs.is_none() && ours.is_some() {
            _ = store.restore(&Update { name: update.name, old: None, new: ours });
            return Ok(ours);
        }
        let check = |_: &mut Lines, head| archive::replay(&store.facts, ours, head, None).map(drop);
        Ok(if self.take(None, update, check)? { theirs } else { ours })
    }

    fn task(&mut self, id: &TaskId, ours: Option<Oid>, theirs: Option<Oid>, archive: Option<Oid>) -> Result<()> {
        let store = self.store;
        let archived = archive::head_of(store.repo(), archive, id)?;
        if archived.is_some() && theirs.is_some_and(|theirs| archived != Some(theirs)) {
            let error =
                Code::Rewound.error(format!("task {id} is archived, and {} has another of that id", self.remote.name));
            self.troubles.push(Trouble { task: Some(id.clone()), error, restore: None });
            return Ok(());
        }
        let update = Update { name: task_ref(id), old: ours, new: theirs.or(archived) };
        if let Some(own) = ours.and_then(|ours| store.facts.task(ours).ok())
            && self.shares_late(&update, own.record.event.authority)?
        {
            return Ok(());
        }
        let before = self.updates.len();
        let taken = self.take(Some(id), update, |lines, head| store.verify(id, ours, head, lines).map(drop))?;
        if taken && theirs.is_none() {
            self.updates.truncate(before);
            self.updates.push(Update { name: task_ref(id), old: ours, new: None });
        }
        Ok(())
    }

    /// Pushes a chain whose last transition was made before sharing began. True if it is one.
    fn shares_late(&mut self, update: &Update, authority: Oid) -> Result<bool> {
        let store = self.store;
        let Some(ours) = update.old else { return Ok(false) };
        let ahead = update
            .new
            .map_or(Ok(true), |theirs| Ok::<_, Error>(theirs != ours && store.repo().contains(ours, theirs)?))?;
        if !ahead || store.facts.policy(authority)?.share {
            return Ok(false);
        }
        if let Err(error) = store.restore(&Update { name: update.name.clone(), old: update.new, new: update.old }) {
            let task = update.name.strip_prefix(TASK_REFS).and_then(|id| id.parse().ok());
            self.troubles.push(Trouble { task, error, restore: None });
        }
        Ok(true)
    }
}
