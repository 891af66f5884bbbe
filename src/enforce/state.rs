//! Task state under any prefix: a server keeps it under its policy's, and a clone under the default.

use std::collections::BTreeMap;

use crate::git::Repo;
use crate::model::{Code, Oid, Result, TaskId};
use crate::store::archive;

pub(super) struct State {
    pub prefix: String,
}

/// What a ref under the prefix holds.
pub(super) enum Part {
    Task(TaskId),
    Control,
    Archive,
}

impl State {
    pub fn control(&self) -> String {
        format!("{}/control", self.prefix)
    }

    pub fn archive(&self) -> String {
        format!("{}/archive", self.prefix)
    }

    pub fn task(&self, id: impl std::fmt::Display) -> String {
        format!("{}/tasks/{id}", self.prefix)
    }

    pub fn covers(&self, name: &str) -> bool {
        name.strip_prefix(&self.prefix).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    pub fn part(&self, name: &str) -> Result<Part> {
        // An id is folded to lower case, but only one spelling of it has a ref.
        let id = name.strip_prefix(&self.task("")).and_then(|id| id.parse().ok()).filter(|id| self.task(id) == name);
        match id {
            Some(id) => Ok(Part::Task(id)),
            None if name == self.control() => Ok(Part::Control),
            None if name == self.archive() => Ok(Part::Archive),
            None => Err(Code::BadRecord
                .error(format!("{name} is no part of the task state"))
                .next(format!("use a name outside {}/", self.prefix))),
        }
    }

    /// The last transition of a task, whether it is archived or not.
    pub fn head_of(&self, repo: &Repo, id: &TaskId) -> Result<Option<Oid>> {
        let archived = || archive::head_of(repo, repo.read_ref(&self.archive())?, id);
        repo.read_ref(&self.task(id))?.map_or_else(archived, |head| Ok(Some(head)))
    }

    /// The tasks that have a ref. `None` is a ref that cannot be read.
    pub fn unarchived(&self, repo: &Repo) -> Result<BTreeMap<TaskId, Option<Oid>>> {
        let refs = repo.refs_under(&self.task(""))?.into_iter();
        Ok(refs.filter_map(|(name, head)| Some((name.parse().ok()?, head))).collect())
    }

    pub fn archived(&self, repo: &Repo) -> Result<BTreeMap<TaskId, Oid>> {
        repo.read_ref(&self.archive())?.map_or(Ok(BTreeMap::new()), |head| archive::added(repo, None, head))
    }
}
