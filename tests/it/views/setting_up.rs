//! `init`, `doctor`, and what completion offers.

use super::CHECKED;
use crate::support::{Shell, World};

#[test]
fn init_works_before_the_first_commit_and_from_a_subfolder() {
    let world = World::new();
    let alice = world.init("repo", "");
    alice.write("src/app.txt", "one");
    let said = alice.cd("src").ok("init --agent claude --json").json();
    assert!(alice.read(".progression.toml").contains("claude"));
    alice.cd("src").sh(said["next"].as_str().unwrap()).exits(0);
    assert_eq!(alice.git("ls-tree --name-only HEAD"), ".progression.toml");
    alice.refused("init", "in-the-way");
}

#[test]
fn init_adds_only_the_first_signer_to_an_existing_policy() {
    let world = World::new();
    let alice = world.project(CHECKED.trim_end());
    alice.refused("init --signer alice", "no-signing-key");
    world.signing_key("alice");
    world.signing_key("bob");
    alice.ok("init --signer alice");
    let policy = alice.read(".progression.toml");
    assert!(policy.starts_with(CHECKED));
    alice.commit_all("Add a signer");
    alice.ok("doctor").says("you sign as alice");

    alice.by("bob").refused("init --signer bob", "in-the-way");
    assert_eq!(alice.read(".progression.toml"), policy);
    assert_eq!(problems(&alice.by("bob")), ["signing"]);
}

/// The subjects in which `doctor` finds a problem. Each must come with a cure.
#[track_caller]
fn problems(at: &Shell) -> Vec<String> {
    let report = at.refused("doctor", "unhealthy").json();
    let found = report["checks"].as_array().unwrap().iter().filter(|check| check["state"] == "problem");
    found
        .inspect(|check| assert!(check["cure"].is_string()))
        .map(|check| check["name"].as_str().unwrap().into())
        .collect()
}

#[test]
fn doctor_names_each_problem_and_no_other() {
    let world = World::new();
    let alice = world.project(CHECKED);
    alice.admit("fix", "");
    alice.ok("doctor").never_says("warning");
    assert_eq!(problems(&alice.by("nobody")), ["identity"]);

    alice.write(".git/refs/progression/tasks/fix.lock", "");
    assert_eq!(problems(&alice), ["locks"]);
    alice.sh("rm .git/refs/progression/tasks/fix.lock").exits(0);
    alice.commit(".progression.toml", "[workers]\nimplement = 'cd src && make'\nverify = 'LEVEL=1 make'");
    alice.ok("doctor");
    for (policy, subject) in
        [("chekcs = 1", "policy"), ("[workers]\nverify = 'no-such-program'", "workers"), ("share = true", "remote")]
    {
        alice.commit(".progression.toml", policy);
        assert_eq!(problems(&alice), [subject]);
    }
}

#[test]
fn doctor_warns_of_leftovers_and_of_a_server_with_no_hook() {
    let world = World::new();
    let alice = world.project("share = true");
    let origin = world.remote_for(&alice);
    world.shell().write("repo.progression/stray/file", "");
    alice.ok("doctor").says("repo.progression/stray").says("hook install");
    origin.ok("doctor").says("hook install");
    origin.ok("hook install --trust-emails");
    origin.ok("doctor").never_says("warning");
    alice.ok("sync");
    alice.ok("doctor").never_says("hook install");
}

#[test]
fn completion_offers_commands_flags_values_and_open_tasks() {
    let world = World::new();
    let alice = world.project(CHECKED);
    for line in ["admit fix -m Fix --queue", "admit finished -m Ended --queue", "abandon finished"] {
        alice.ok(line);
    }
    for (typed, expected) in [
        ("sta", "status"),
        ("hook un", "uninstall"),
        ("-q log --fo", "--follow"),
        ("status f", "fix"),
        ("run fix -j 2 f", "fix"),
        ("admit f", ""),
        ("admit new --after ''", "fix"),
        ("admit new --mode t", "test-only"),
        ("decide fix a", "approve abandon"),
        ("export --format agent-r", "agent-result"),
    ] {
        let offers = alice.ok(&format!("complete -- {typed}")).stdout();
        let words: Vec<_> = offers.lines().filter_map(|line| line.split('\t').next()).collect();
        assert_eq!(words.join(" "), expected, "after `{typed}`");
    }
}

#[test]
fn init_suggests_no_review_only_if_there_is_no_verifier() {
    let world = World::new();
    world.init("alone", "").ok("init").says("If you work alone");
    world.init("agent", "").ok("init --agent claude").never_says("If you work alone");
}
