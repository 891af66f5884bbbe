//! The files in a transition's tree.

use std::collections::BTreeSet;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::git::{Entry, FILE, Repo};
use crate::model::{Code, Control, Effect, Oid, Result, SCHEMA, Task};

const CONTRACT: &str = "contract.json";
const RECORD: &str = "record.json";
const INTENT: &str = "intent.json";
const CONTROL: &str = "control.json";

/// A record can hold a contract, several reports and their evidence, each within its own limit.
const MOST_BYTES: usize = 16 << 20;

pub fn read_task(repo: &Repo, tree: Oid) -> Result<Task> {
    let mut files = repo.entries(tree)?;
    let mut take = |name: &str| files.remove(name.as_bytes());
    let (record, contract, intent) = (take(RECORD), take(CONTRACT), take(INTENT));
    // The record first: a newer release may have added files, and is refused by name.
    let record = read(repo, RECORD, record)?;
    if !files.is_empty() {
        return Err(Code::BadRecord.error("the transition has files that are no part of a task"));
    }
    let intent = intent.map(|intent| read(repo, INTENT, Some(intent))).transpose()?;
    Ok(Task { record, contract: read(repo, CONTRACT, contract)?, intent })
}

/// `previous` is the last transition with its tree, whose unchanged files are not written again.
pub fn write_task(repo: &Repo, task: &Task, previous: Option<(&Task, Oid)>) -> Result<Oid> {
    let mut files = vec![(RECORD, Some(write(repo, RECORD, &task.record)?))];
    if previous.is_none_or(|(previous, _)| previous.contract != task.contract) {
        files.push((CONTRACT, Some(write(repo, CONTRACT, &task.contract)?)));
    }
    if previous.is_none_or(|(previous, _)| previous.intent != task.intent) {
        files.push((INTENT, task.intent.as_ref().map(|intent| write(repo, INTENT, intent)).transpose()?));
    }
    repo.write_tree(previous.map(|(_, tree)| tree), files)
}

pub fn read_control(repo: &Repo, tree: Oid) -> Result<Control> {
    read(repo, CONTROL, repo.entry(tree, CONTROL)?)
}

pub fn write_control(repo: &Repo, control: &Control) -> Result<Oid> {
    repo.write_tree(None, [(CONTROL, Some(write(repo, CONTROL, control)?))])
}

/// The commits that a transition keeps from `git gc`, as its extra parents.
///
/// The first transition has none, so that `git log --first-parent` ends there.
pub fn kept_commits(previous: Option<&Task>, task: &Task) -> Vec<Oid> {
    let named = |task: &Task| -> BTreeSet<Oid> {
        let record = &task.record;
        let proposal = task.intent.as_ref().and_then(|intent| match &intent.effect {
            Effect::Gate { proposal, .. } => Some(proposal),
            other => other.landing(),
        });
        let own = [record.work, task.candidate(), proposal.map(|proposal| proposal.commit)];
        own.into_iter()
            .flatten()
            .chain([record.event.policy, record.event.authority])
            .filter(|_| record.sequence > 0)
            .collect()
    };
    (&named(task) - &previous.map(named).unwrap_or_default()).into_iter().collect()
}

fn read<T: DeserializeOwned>(repo: &Repo, name: &str, entry: Option<Entry>) -> Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        schema: u32,
    }

    let entry =
        entry.filter(|entry| entry.mode == FILE).ok_or_else(|| Code::BadRecord.error(format!("{name} is missing")))?;
    let bytes = repo.blob(entry.id, MOST_BYTES)?.ok_or_else(|| too_large(name))?;
    let unreadable = |cause: serde_json::Error| Code::BadRecord.error(format!("{name} cannot be read: {cause}"));
    match serde_json::from_slice::<Versioned>(&bytes).map_err(unreadable)?.schema {
        newer if newer > SCHEMA => Err(Code::NewerSchema
            .error(format!("{name} has schema {newer}, and this release reads up to schema {SCHEMA}"))
            .next("install a newer git-progression")),
        _ => serde_json::from_slice(&bytes).map_err(unreadable),
    }
}

fn write(repo: &Repo, name: &str, value: &impl Serialize) -> Result<Entry> {
    let mut bytes = serde_json::to_vec_pretty(value).expect("our types have string keys");
    bytes.push(b'\n');
    if bytes.len() > MOST_BYTES {
        return Err(too_large(name));
    }
    Ok(Entry { mode: FILE, id: repo.write_blob(&bytes)? })
}

fn too_large(name: &str) -> crate::model::Error {
    Code::TooLarge.error(format!("{name} is over the limit of 16 MiB"))
}
