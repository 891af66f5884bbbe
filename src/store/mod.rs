//! Task refs: read, append, sync and sign.

mod append;
pub mod archive;
pub mod chain;
mod control;
mod index;
mod intake;
mod places;
mod push;
mod sign;
mod sync;
mod tally;
mod team;
mod tracking;
mod unshared;
mod verified;

use std::cell::OnceCell;
use std::path::Path;

pub use append::{Alongside, Draft};
pub use index::{Listing, Summary};
pub use intake::Trouble;
pub use sync::Scope;
pub use tally::Tally;
pub use team::Remote;

use crate::facts::Objects;
use crate::git::Repo;
use crate::model::{AtPath, Branch, Code, Oid, Person, REF_PREFIX, Result, Task, TaskId, Uid};
use crate::process::{self, disk};
use crate::rules::{Facts, Judge, Seat};

pub const CONTROL_REF: &str = "refs/progression/control";
pub const ARCHIVE_REF: &str = "refs/progression/archive";
pub const TASK_REFS: &str = "refs/progression/tasks/";

pub fn task_ref(id: &TaskId) -> String {
    format!("{REF_PREFIX}/tasks/{id}")
}

/// A task at one of its transitions.
#[derive(Debug, Clone)]
pub struct Stored {
    pub head: Oid,
    pub task: Task,
}

/// One thread's handle on the task state of a clone.
pub struct Store {
    pub facts: Objects,
    remote_name: OnceCell<String>,
    checked_out: OnceCell<Option<Branch>>,
    default_branch: OnceCell<Branch>,
    /// Takes the place of `default_branch`, once a fetch has found that the remote renamed it.
    renamed_default: OnceCell<Branch>,
    clone: OnceCell<Uid>,
    key: OnceCell<Result<sign::Key>>,
}

impl Store {
    pub fn open(dir: &Path) -> Result<Self> {
        Repo::discover(dir).map(Self::new)
    }

    pub fn new(repo: Repo) -> Self {
        Self {
            facts: Objects::new(repo),
            remote_name: OnceCell::new(),
            checked_out: OnceCell::new(),
            default_branch: OnceCell::new(),
            renamed_default: OnceCell::new(),
            clone: OnceCell::new(),
            key: OnceCell::new(),
        }
    }

    /// A handle for another thread.
    pub fn fork(&self) -> Self {
        Self {
            remote_name: self.remote_name.clone(),
            default_branch: self.default_branch.clone(),
            renamed_default: self.renamed_default.clone(),
            ..Self::new(self.repo().fork())
        }
    }

    pub fn repo(&self) -> &Repo {
        &self.facts.repo
    }

    pub fn at(&self, head: Oid) -> Result<Stored> {
        Ok(Stored { head, task: self.facts.task(head)? })
    }

    /// The task as this clone last saw it, whether it is archived or not.
    pub fn find(&self, id: &TaskId) -> Result<Option<Stored>> {
        self.open_head(id, self.repo().read_ref(&task_ref(id))?)
    }

    pub fn load(&self, id: &TaskId) -> Result<Stored> {
        self.find(id)?.map_or_else(|| self.load_surely(id), Ok)
    }

    /// Has git read the ref, for when no swap will check the reading.
    pub fn load_surely(&self, id: &TaskId) -> Result<Stored> {
        let unknown = || Code::UnknownTask.error(format!("there is no task {id}")).next("git progression list --all");
        self.open_head(id, self.repo().read_ref_surely(&task_ref(id))?)?.ok_or_else(unknown)
    }

    fn open_head(&self, id: &TaskId, head: Option<Oid>) -> Result<Option<Stored>> {
        let head = match head {
            Some(head) => head,
            None => {
                let Some(head) = self.archived_head(id)? else { return Ok(None) };
                self.verify_archived(id, head, &mut chain::Lines::default())?;
                head
            }
        };
        let stored = self.at(head).map_err(|mut error| {
            error.message = format!("task {id}: {}", error.message);
            error
        })?;
        chain::require_own_record(id, &stored.task)?;
        Ok(Some(stored))
    }

    /// This clone's id, which is made by the first write.
    pub fn clone_id(&self) -> Result<Uid> {
        if let Some(id) = self.known_clone_id() {
            return Ok(id);
        }
        let folder = self.repo().state_dir();
        disk::private_dir(&folder)?;
        // Whoever links first wins, and the file is never seen empty.
        let (draft, path) = (folder.join(format!("clone-{}", process::random())), folder.join("clone"));
        disk::write_durable(&draft, process::random().as_str().as_bytes())?;
        let linked = std::fs::hard_link(&draft, &path);
        disk::remove_all(&draft)?;
        disk::sync(&folder)?;
        match self.known_clone_id() {
            Some(id) => Ok(id),
            None => linked.at(&path).and(Err(Code::Io.error(format!("{} is damaged", path.display())))),
        }
    }

    pub fn known_clone_id(&self) -> Option<Uid> {
        if self.clone.get().is_none() {
            let id = std::fs::read_to_string(self.repo().state_dir().join("clone")).ok()?.trim().parse().ok()?;
            _ = self.clone.set(id);
        }
        self.clone.get().cloned()
    }

    /// The rules as they stand now, for the person at hand. Fit for writing.
    pub fn judge(&self, base: &Branch) -> Result<Judge<'_>> {
        let (tip, authority) = (self.tip(base)?, self.authority()?);
        Judge::new(&self.facts, Seat { actor: self.actor(authority)?, clone: self.clone_id()?, tip, authority })
    }

    /// The rules for someone who only looks. It needs no identity, and writes nothing.
    ///
    /// A task that has ended, or whose base is gone or has a broken policy, is seen as it was last judged.
    pub fn onlooker(&self, task: &Task) -> Result<Judge<'_>> {
        let event = &task.record.event;
        let judge = |tip, authority| {
            let actor = self.actor(authority).unwrap_or_else(|_| Person::with_email(""));
            Judge::new(
                &self.facts,
                Seat { actor, clone: self.known_clone_id().unwrap_or(Uid::from(0)), tip, authority },
            )
        };
        let now = (!task.record.phase.has_ended()).then(|| judge(self.tip(&task.contract.base)?, self.authority()?));
        now.and_then(Result::ok).map_or_else(|| judge(event.policy, event.authority), Ok)
    }
}
