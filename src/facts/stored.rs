//! The files in a transition's tree.

use std::collections::BTreeSet;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::git::{Entry, FILE, Repo};
use crate::model::{Code, Contract, Control, Effect, Intent, Oid, Record, Result, SCHEMA, Task};

const CONTRACT: &str = "contract.json";
const RECORD: &str = "record.json";
const INTENT: &str = "intent.json";
const CONTROL: &str = "control.json";

/// A record can hold a contract, several reports and their evidence, each within its own limit.
const MOST_BYTES: usize = 16 << 20;

/// `contract` reads the contract, which most transitions share with the one before.
pub(super) fn read_task(
    repo: &Repo,
    tree: Oid,
    contract: impl FnOnce(Option<Entry>) -> Result<Contract>,
) -> Result<Task> {
    let mut files = repo.entries(tree)?;
    let [record, terms, intent] = [RECORD, CONTRACT, INTENT].map(|name| files.remove(name.as_bytes()));
    // The record first: a newer release may have added files, and is refused by name.
    let record = read(repo, RECORD, record, |record: &Record| record.schema)?;
    if !files.is_empty() {
        return Err(Code::BadRecord.error("the transition has files that are no part of a task"));
    }
    let intent = intent.map(|_| read(repo, INTENT, intent, |intent: &Intent| intent.schema)).transpose()?;
    Ok(Task { record, contract: contract(terms)?, intent })
}

pub(super) fn read_contract(repo: &Repo, entry: Option<Entry>) -> Result<Contract> {
    read(repo, CONTRACT, entry, |contract: &Contract| contract.schema)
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
    read(repo, CONTROL, repo.entry(tree, CONTROL)?, |control: &Control| control.schema)
}

pub fn write_control(repo: &Repo, control: &Control) -> Result<Oid> {
    repo.write_tree(None, [(CONTROL, Some(write(repo, CONTROL, control)?))])
}

/// The commits that a transition keeps from `git gc`, as its extra parents.
///
/// The first transition has none, so that `git log --first-parent` ends there. The second keeps them for it.
pub fn kept_commits(previous: Option<&Task>, task: &Task) -> Vec<Oid> {
    let named = |task: &Task| -> BTreeSet<Oid> {
        let record = &task.record;
        let proposal = task.intent.as_ref().and_then(|intent| match &intent.effect {
            Effect::Gate { proposal, .. } => Some(proposal),
            other => other.landing(),
        });
        let own = [record.work, task.candidate(), proposal.map(|proposal| proposal.commit)];
        own.into_iter().flatten().chain([record.event.policy, record.event.authority]).collect()
    };
    match previous {
        None => Vec::new(),
        Some(first) if first.record.sequence == 0 => named(task).union(&named(first)).copied().collect(),
        Some(previous) => named(task).difference(&named(previous)).copied().collect(),
    }
}

fn read<T: DeserializeOwned>(repo: &Repo, name: &str, entry: Option<Entry>, schema: fn(&T) -> u32) -> Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        schema: u32,
    }

    let entry =
        entry.filter(|entry| entry.mode == FILE).ok_or_else(|| Code::BadRecord.error(format!("{name} is missing")))?;
    let bytes = repo.blob(entry.id, MOST_BYTES)?.ok_or_else(|| too_large(name))?;
    let value = serde_json::from_slice(&bytes);
    let stated =
        value.as_ref().map(schema).or_else(|_| serde_json::from_slice(&bytes).map(|any: Versioned| any.schema));
    match stated {
        Ok(newer) if newer > SCHEMA => Err(Code::NewerSchema
            .error(format!("{name} has schema {newer}, and this release reads up to schema {SCHEMA}"))
            .next("install a newer git-progression")),
        _ => value.map_err(|cause| Code::BadRecord.error(format!("{name} cannot be read: {cause}"))),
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
