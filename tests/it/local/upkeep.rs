//! What runs in the background now and then, and how it and other unattended commands treat the terminal.

use super::*;
use crate::support::{World, quoted, wait_until};

#[test]
fn upkeep_packs_what_is_loose_unless_git_is_told_not_to() {
    let world = World::new();
    let repo = world.project(CHECKED);
    approved(&repo, "fix");
    let is_packed = || repo.git("count-objects").starts_with("0 objects");
    repo.ok("upkeep");
    assert!(!is_packed());

    repo.git("config gc.auto 6700");
    repo.ok("upkeep");
    assert!(is_packed());
    repo.ok("run fix");
    assert_finished(&repo, "fix");
}

#[test]
fn finished_tasks_lose_their_refs_with_no_gc() {
    let world = World::new();
    let alice = world.project(CHECKED);
    alice.git("config maintenance.auto true");
    for n in 0..8 {
        alice.ok(&format!("admit t{n} -m Gone --queue"));
        alice.ok(&format!("abandon t{n}"));
    }
    wait_until("upkeep has archived", || alice.git("for-each-ref refs/progression/tasks").lines().count() == 4);
    alice.ok("upkeep");
    assert_eq!(alice.ok("list --all --json").json()["tasks"].as_array().unwrap().len(), 8);
}

/// A clone that shares its tasks, and whose ssh first has to unlock a key. `unlock` is how it tries.
fn with_locked_key(world: &World, unlock: &str) -> Shell {
    let alice = world.project(&format!("share = true\n{CHECKED}"));
    let server = world.remote_for(&alice);
    let ssh = world.script("ssh", &format!("{unlock} || echo 'Permission denied' >&2; touch ../refused; exit 255"));
    alice.git(&format!("config core.sshCommand {}", quoted(ssh)));
    alice.git("config ssh.variant simple");
    alice.git(&format!("remote set-url origin {}", quoted(format!("server:{}", server.dir.display()))));
    alice
}

#[test]
fn a_command_with_no_terminal_on_stdin_does_not_wait_for_a_passphrase() {
    let world = World::new();
    let alice = with_locked_key(&world, "ssh-keygen -y -f ../locked");
    alice.sh("ssh-keygen -q -t ed25519 -N passphrase -f ../locked").exits(0);
    alice.sh("script -qec 'git progression sync </dev/null' /dev/null").says("Permission denied");
}

#[test]
fn upkeep_has_no_terminal_to_wait_at() {
    let world = World::new();
    let alice = with_locked_key(&world, "read passphrase </dev/tty");
    alice.sh("script -qec 'git progression upkeep </dev/null || echo ended' /dev/null").says("ended");
    assert!(alice.has("../refused"));
}
