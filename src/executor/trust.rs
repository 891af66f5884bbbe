//! Which contracts' commands this clone's user has agreed to run.

use super::Observer;
use crate::model::{Check, Code, Contract, Digest, Person, Result, Task};
use crate::process::disk;
use crate::rules::Judge;
use crate::store::Store;

fn note_of(store: &Store, check: &Check) -> std::path::PathBuf {
    store.repo().state_dir().join("accepted").join(Digest::of(check).as_str())
}

/// Notes that the user has written, or seen and accepted, these checks.
pub fn accept<'a>(store: &Store, checks: impl IntoIterator<Item = &'a Check>) -> Result<()> {
    for note in checks.into_iter().map(|check| note_of(store, check)).filter(|note| !note.exists()) {
        note.parent().map_or(Ok(()), disk::private_dir)?;
        disk::write_atomic(&note, "")?;
    }
    Ok(())
}

/// Notes the checks that the user adds to a contract as accepted.
    pub fn accept_own_commands(store: &Store, new: &Contract, old: Option<&Contract>) -> Result<()> {
        accept(
            store,
            new.checks
                .values()
                .filter(|check| !old.is_some_and(|old| old.checks.values().any(|known| known == *check))),
        )
    }

/// Refuses to go on with commands that no signer vouches for and that the user has not accepted.
pub fn require(store: &Store, judge: &Judge<'_>, task: &Task, user: &dyn Observer) -> Result<()> {
    let is_signer =
        |person: &Person| person.signer.as_ref().is_some_and(|name| judge.policy.signers.contains_key(name));
    let record = &task.record;
    let private = record.admission.clone == judge.seat.clone && store.remote()?.is_none();
    if private || (is_signer(&record.admission.by) && is_signer(&record.contract_by)) {
        return Ok(());
    }
    let new: Vec<_> = task.contract.checks.values().filter(|check| !note_of(store, check).exists()).collect();
    let commands: Vec<_> = new.iter().map(|check| describe(check)).collect();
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
