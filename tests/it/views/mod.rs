//! The commands that look and set up, and the frame that all commands share.

mod frame;
mod generated;
mod looking;
mod setting_up;
mod sharing;
#[cfg(feature = "servers")]
mod shells;

use crate::support::Shell;

const CHECKED: &str = "[checks]\ntest = 'true'\n";

/// Admits a task, commits a file of its name and submits it. Gives its worktree.
fn submitted(repo: &Shell, id: &str, flags: &str) -> Shell {
    let work = repo.admit(id, flags);
    work.commit(&format!("src/{id}.txt"), "changed\n");
    work.ok("submit");
    work
}
