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

/// From now on, the clone reaches `origin.git` through this stand-in for ssh.
fn connect_by(world: &World, clone: &Shell, ssh: &str) {
    clone.git(&format!("config core.sshCommand {}", quoted(world.script("ssh", ssh))));
    clone.git("config ssh.variant simple");
    clone.git(&format!("remote set-url origin {}", quoted(format!("server:{}", world.path("origin.git").display()))));
}

/// A clone that shares its tasks, and whose ssh does `first` and then fails.
fn shut_out(world: &World, first: &str) -> Shell {
    let alice = world.project(&format!("share = true\n{CHECKED}"));
    world.remote_for(&alice);
    connect_by(world, &alice, &format!("{first} || echo 'Permission denied' >&2; exit 255"));
    alice
}

#[test]
fn a_command_with_no_terminal_on_stdin_does_not_wait_for_a_passphrase() {
    let world = World::new();
    let alice = shut_out(&world, "ssh-keygen -y -f ../locked");
    alice.sh("ssh-keygen -q -t ed25519 -N passphrase -f ../locked").exits(0);
    alice.sh("script -qec 'git progression sync </dev/null' /dev/null").says("Permission denied");
}

#[test]
fn upkeep_has_no_terminal_to_wait_at() {
    let world = World::new();
    let alice = shut_out(&world, "read passphrase </dev/tty");
    alice.sh("script -qec 'git progression upkeep </dev/null || true' /dev/null").says("Permission denied");
}

#[test]
fn upkeep_gives_up_on_a_remote_that_does_not_answer() {
    let world = World::new();
    let alice = shut_out(&world, "await never");
    alice.refused("upkeep --patience 200ms", "remote");
}

#[test]
fn a_partial_clone_can_ask_for_a_passphrase_when_it_checks_out() {
    let world = World::new();
    let server = world.remote_for(&world.project(CHECKED));
    server.git("config uploadpack.allowFilter true");
    server.git("config uploadpack.allowAnySHA1InWant true");
    let alice = world.clone_of(&server, "partial", "--filter=blob:none --no-checkout");
    connect_by(&world, &alice, "read passphrase </dev/tty; exec sh -c \"$2\"");
    alice.sh("seq 9 | script -qec 'git progression admit fix -m Fix' /dev/null").exits(0);
    assert!(alice.has("../partial.progression/fix/src/app.txt"));
}
