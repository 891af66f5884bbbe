//! The tasks that must land before another can start.

use std::collections::BTreeSet;

use crate::model::{Contract, Phase, Result, Task, TaskId};
use crate::rules::Judge;
use crate::store::{Scope, Store};

pub enum Unmet {
    Open(TaskId),
    /// It ended without landing.
    Ended(TaskId),
}

/// The first dependency that keeps a queued task from starting.
pub fn unmet_dependency(store: &Store, judge: &Judge<'_>, task: &Task) -> Result<Option<Unmet>> {
    let mut open = None;
    for id in task.contract.after.iter().filter(|_| task.record.phase == Phase::Queued) {
        let other = store.load(id)?.task;
        if other.will_never_deliver() {
            return Ok(Some(Unmet::Ended(id.clone())));
        } else if !judge.is_delivered(&other, task.contract.base_commit.unwrap_or(judge.seat.tip))? {
            open.get_or_insert(Unmet::Open(id.clone()));
        }
    }
    Ok(open)
}

/// Unknown dependencies, and cycles.
pub fn dependency_problems(store: &Store, contract: &Contract) -> Result<Vec<String>> {
    let mut problems = Vec::new();
    let (mut open, mut seen): (Vec<TaskId>, BTreeSet<TaskId>) =
        (contract.after.iter().cloned().collect(), BTreeSet::new());
    while let Some(id) = open.pop() {
        if id == contract.id {
            problems.extend((!contract.after.contains(&id)).then(|| "its dependencies make a cycle".to_owned()));
            continue;
        }
        if !seen.insert(id.clone()) {
            continue;
        }
        if store.find(&id)?.is_none() {
            store.refresh(Scope::Task(&id))?;
        }
        match store.find(&id)? {
            None => problems.push(format!("it depends on {id}, and there is no such task")),
            // A new task cannot close a cycle, since nothing can have named it.
            Some(other) if store.find(&contract.id)?.is_some() => open.extend(other.task.contract.after),
            Some(_) => {}
        }
    }
    Ok(problems)
}

/// Fetches a task, and while it is queued those that it depends on.
pub fn refresh(store: &Store, id: &TaskId) -> Result<()> {
    store.refresh(Scope::Task(id))?;
    let task = store.load(id)?.task;
    for id in task.contract.after.iter().filter(|_| task.record.phase == Phase::Queued) {
        if store.find(id)?.is_none_or(|other| other.task.record.landed.is_none()) {
            store.refresh(Scope::Task(id))?;
        }
    }
    Ok(())
}
