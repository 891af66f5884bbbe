//! Keeps a busy repository quick, so that nobody has to run `gc` for our sake.

use std::process::{Command, Stdio};
use std::time::Duration;

use crate::model::{AtPath, Result};
use crate::process::Lock;
use crate::store::{Scope, Store, Tally};

/// The hidden command that runs [`perform`].
pub const COMMAND: &str = "upkeep";
/// Upkeep is due when either count is reached.
const DUE: Tally = Tally { transitions: 1500, endings: 8 };
/// A finished task keeps its ref for this long, unless more than [`MOST_FINISHED`] have ended since.
const AGE: Duration = Duration::from_secs(7 * 24 * 60 * 60);
/// The user's own `git fetch` reads the commit of every ref.
const MOST_FINISHED: usize = 4;

/// Starts upkeep in the background, if it is due. Git config `maintenance.auto=false` turns it off.
pub fn start_if_due(store: &Store) -> Result<()> {
    let Tally { transitions, endings } = store.tally();
    if (transitions < DUE.transitions && endings < DUE.endings) || store.repo().config_is_off("maintenance.auto") {
        return Ok(());
    }
    store.forget_tally()?;
    let program = std::env::current_exe().at("git-progression")?;
    let mut command = Command::new(&program);
    command
        .arg(COMMAND)
        .current_dir(store.repo().home())
        // Nobody expects a window that asks for a passphrase.
        .env("SSH_ASKPASS", "false")
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    command.spawn().map(drop).at(program)
}

/// Archives finished tasks, and packs refs and objects. It waits for an upkeep that is under way.
pub fn perform(store: &Store) -> Result<()> {
    let _only_one = Lock::take(store.repo().state_dir().join("upkeep.lock"))?;
    store.forget_tally()?;
    // Packing is worth doing even if the remote cannot be reached.
    let archived = super::gc::archive(store, AGE, MOST_FINISHED).and_then(|count| match count {
        0 => Ok(()),
        // This prunes the fetched copies of their refs.
        _ => store.refresh(Scope::All),
    });
    store.repo().pack_refs()?;
    store.repo().pack_objects()?;
    archived
}
