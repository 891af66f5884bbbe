//! One task, from admission to landed and cleaned up, in a local repository.

mod bad_input;
mod cleanup;
mod corrections;
mod crashes;
mod false_done;
mod git_meanwhile;
mod landing;
mod layouts;
mod life_cycle;
mod ordered_checks;
mod races;
mod supervision;
mod upkeep;
mod workers;
mod worktrees;

use crate::support::Shell;

/// A policy whose one check is red while `src` has the word "bug".
const CHECKED: &str = "[checks]\ntest = '! grep -rn bug src'\n";
/// An implementer that leaves its change for the executor to commit.
const EDIT: &str = "echo done >src/$PROGRESSION_TASK.txt";
const APPROVE: &str = "verdict approve";

/// Admits a task and commits `src/ID.txt` in its worktree.
#[track_caller]
fn implemented(repo: &Shell, id: &str) -> Shell {
    let work = repo.admit(id, "");
    work.commit(&format!("src/{id}.txt"), "done\n");
    work
}

#[track_caller]
fn submit_and_approve(work: &Shell) {
    work.ok("submit");
    work.by("bob").ok(&format!("review --approve --head {}", work.rev("HEAD")));
}

/// A task that has all it needs to land.
#[track_caller]
fn approved(repo: &Shell, id: &str) -> Shell {
    let work = implemented(repo, id);
    submit_and_approve(&work);
    work
}

/// How many commits the first-parent line of `main` has.
#[track_caller]
fn mainline(repo: &Shell) -> usize {
    repo.git("rev-list --first-parent main").lines().count()
}

/// The task is done, and nothing of it is left but its record and its artifacts.
#[track_caller]
fn assert_finished(repo: &Shell, id: &str) {
    let task = repo.task(id).is("done").has("/pending", ());
    repo.git(&format!("merge-base --is-ancestor {} {}", task.text("/landed"), task.text("/base/branch")));
    assert_eq!(repo.git(&format!("for-each-ref refs/heads/task/{id}")), "");
    let worktrees = repo.git("worktree list --porcelain");
    assert!(!worktrees.contains(&format!(".progression/{id}\n")), "{worktrees}");
    let folder = format!("{}.progression/{id}", repo.dir.display());
    assert!(!repo.has(&folder), "{folder} is left");
}
