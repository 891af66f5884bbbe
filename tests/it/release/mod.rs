//! Release and acceptance: pull requests, channels and confirmations.

mod channels;
mod confirmations;
#[cfg(feature = "servers")]
mod on_forge;

use crate::support::Shell;

const POLICY: &str = "review = 'none'\n[checks]\ntest = '! grep -rq bug src'\n";

/// Admits the task `fix`, and submits one commit. Gives its worktree and the candidate.
#[track_caller]
fn submit_fix(repo: &Shell, flags: &str) -> (Shell, String) {
    let work = repo.admit("fix", flags);
    let head = work.commit("src/fix.txt", "done\n");
    work.ok("submit");
    (work, head)
}

/// The same place, where a kill sweep neither counts nor kills.
fn spared(shell: &Shell) -> Shell {
    shell.env("PROGRESSION_FAULT_LOG", shell.dir.with_extension("spared")).env("PROGRESSION_FAULT_AT", "0")
}
