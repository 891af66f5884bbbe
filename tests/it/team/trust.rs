//! What a clone checks before it runs anything that came from another.

use super::*;

/// Alice implements and Bob verifies.
fn signers(world: &World) -> String {
    let entry = |(name, role)| {
        let key = world.signing_key(name);
        format!("[signers.{name}]\nkeys = ['{key}']\nemails = ['{name}@example.com']\nroles = ['{role}']\n")
    };
    [("alice", "implement"), ("bob", "verify")].map(entry).concat()
}

#[test]
fn another_clones_commands_run_only_once_they_are_accepted() {
    let world = World::new();
    let team = Team::new(&world, REVIEWED);
    let bob = team.join("bob");
    let first = world.script("first", "");
    implemented(&team.alice, "fix", &format!("--check '{first}'")).ok("submit");
    team.alice.commit("README", "Moved on.\n");
    team.alice.git("push -q");
    for look in ["list", "status fix", "log fix", "diff fix", "brief fix", "sync"] {
        bob.ok(look);
    }
    bob.refused("review fix --approve --run", "untrusted-commands").says("scripts/first");
    bob.ok("handoff fix");
    bob.refused("check fix", "untrusted-commands");
    assert_eq!(world.count("first"), 1);
    bob.ok("check fix --accept-commands");

    // What was accepted does not cover what is added later.
    team.alice.ok(&format!("revise fix --check '{}'", world.script("second", "")));
    bob.refused("run fix", "untrusted-commands").says("scripts/second").never_says("scripts/first");
    assert_eq!(world.count("second"), 0);
}

#[test]
fn a_record_that_was_edited_by_hand_is_not_taken() {
    let world = World::new();
    let team = Team::new(&world, REVIEWED);
    implemented(&team.alice, "fix", "").ok("submit");
    let (bob, name) = (team.join("bob"), task_ref("fix"));
    bob.task("fix").is("verify");
    team.alice.git(&format!("worktree add -q --detach ../edit {name}"));
    let edit = team.alice.cd("../edit");
    edit.commit("record.json", &edit.read("record.json").replace("\"phase\": \"verify\"", "\"phase\": \"release\""));
    edit.git(&format!("push -q origin HEAD:{name}"));

    bob.run("run fix").exits(1).says("was not taken");
    bob.task("fix").is("verify");
    assert!(listed(&team.join("carol")).is_empty());
    assert_eq!(team.mainline(), 1);
}

#[test]
fn a_verifier_runs_the_gate_itself_when_only_a_contributor_has() {
    let world = World::new();
    let check = world.script("check", "case $HOME in */alice) ;; *) ! grep -rn bug src; esac");
    let team = Team::with_policy(&world, &format!("{REVIEWED}[checks]\ntest = '{check}'\n{}", signers(&world)));
    let work = team.alice.admit("fix", "--check true");
    work.commit("src/fix.txt", "bug\n");
    work.ok("submit");
    let bob = team.join("bob");
    bob.refused("review fix --approve", "check-failed");
    bob.task("fix").is("implement");

    let head = work.commit("src/fix.txt", "done\n");
    work.ok("submit");
    bob.run(&format!("review fix --approve --head {head} --run")).exits(3);
    assert_eq!((team.origin.rev("main^2"), world.count("check")), (head, 4));
    team.alice.ok("run fix");
}
