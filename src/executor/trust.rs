//! Which contracts' commands this clone's user has agreed to run.

use std::path::PathBuf;

use super::Observer;
use crate::model::{Check, Code, Contract, Digest, Person, Result, Task};
use crate::process::disk;
use crate::rules::Judge;
use crate::store::Store;

fn note_of(store: &Store, what: &Digest) -> PathBuf {
    store.repo().state_dir().join("accepted").join(what.as_str())
}

fn accept(store: &Store, all: impl IntoIterator<Item = Digest>) -> Result<()> {
    for note in all.into_iter().map(|what| note_of(store, &what)).filter(|note| !note.exists()) {
        note.parent().map_or(Ok(()), disk::private_dir)?;
        disk::write_atomic(&note, "")?;
    }
    Ok(())
}

/// Notes that the user wrote this contract, or what it adds to `old`.
pub fn accept_own_commands(store: &Store, new: &Contract, old: Option<&Contract>) -> Result<()> {
    let added =
        new.checks.values().filter(|check| !old.is_some_and(|old| old.checks.values().any(|known| known == *check)));
    let whole = old.is_none_or(|old| note_of(store, &Digest::of(old)).exists());
    accept(store, added.map(Digest::of).chain(whole.then(|| Digest::of(new))))
}

/// Refuses to go on with commands that no signer vouches for and that the user has not accepted.
/// A clone's id is public, so nothing in the record can show that this clone wrote them.
pub fn require(store: &Store, judge: &Judge<'_>, task: &Task, user: &dyn Observer) -> Result<()> {
    let is_signer =
        |person: &Person| person.signer.as_ref().is_some_and(|name| judge.policy.signers.contains_key(name));
    if is_signer(&task.record.admission.by) && is_signer(&task.record.contract_by) {
        return Ok(());
    }
    let contract = &task.contract;
    let checks = contract.checks.values().map(|check| (Digest::of(check), describe(check)));
    // Where there are signers, an unsigned contract may not even brief a worker.
    let unsigned = judge.policy.is_signed().then(|| {
        (
            Digest::of(contract),
            format!("(the policy's commands and workers, for an unsigned task) {}", contract.objective),
        )
    });
    let (new, commands): (Vec<_>, Vec<_>) =
        checks.chain(unsigned).filter(|(what, _)| !note_of(store, what).exists()).unzip();
    if new.is_empty() || user.accepts(task.id(), &commands) {
        return accept(store, new);
    }
    Err(Code::UntrustedCommands
        .error(format!("the contract of {} has commands that were written in another clone", task.id()))
        .facts(commands)
        .next(format!("if you trust them: git progression run {} --accept-commands", task.id())))
}

/// The matrix sets variables, which can change what a command does.
fn describe(check: &Check) -> String {
    let variables = check.matrix.iter().map(|(name, values)| format!("{name}={} ", values.join("|")));
    let folder = check.dir.iter().map(|dir| format!("cd {dir}; "));
    folder.chain(variables).chain([check.run.clone()]).collect()
}

impl super::Executor<'_> {
    pub fn require_trust(&self, store: &Store, judge: &Judge<'_>, task: &Task) -> Result<()> {
        require(store, judge, task, self.observer)
    }
}
