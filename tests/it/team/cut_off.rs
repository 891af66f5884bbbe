//! A clone that loses sight of its remote never goes on in private.

use super::*;

/// Alice's task `fix` is ready to land, but for a hold that she has not heard of.
fn held_on_the_remote(world: &World) -> Team<'_> {
    let team = Team::new(world, UNREVIEWED);
    implemented(&team.alice, "fix", "").ok("submit");
    team.join("bob").ok("hold fix");
    team
}

#[track_caller]
fn assert_cannot_write(repo: &Shell) {
    let before = repo.refs();
    for write in ["run fix", "abandon fix", "hold --all", "admit other -m Other", "gc --older-than 0s", "audit"] {
        repo.refused(write, "not-shared").says("origin");
    }
    assert_eq!(repo.refs(), before);
}

#[test]
fn a_renamed_remote_still_holds_the_lock() {
    let world = World::new();
    let team = held_on_the_remote(&world);
    team.alice.git("remote rename origin upstream");
    team.alice.run("run fix").exits(3);
    team.alice.by("bob").ok("hold fix --lift");
    team.alice.ok("run fix");
    team.assert_finished(&team.alice, "fix");
}

#[test]
fn among_several_remotes_the_checked_out_branch_does_not_choose_the_lock() {
    let world = World::new();
    let team = held_on_the_remote(&world);
    let fork = world.clone_of(&team.origin, "fork.git", "--mirror");
    team.alice.git("remote rename origin upstream");
    team.alice.git(&format!("remote add -f fork {}", fork.dir.display()));
    team.alice.git("branch -u fork/main");
    team.alice.refused("run fix", "not-shared").says("git config progression.remote");
}

#[test]
fn with_no_remote_or_an_older_fork_in_its_place_nothing_is_written() {
    let world = World::new();
    let team = Team::new(&world, "review = 'none'\n");
    let (alice, fork) = (&team.alice, world.clone_of(&team.origin, "fork.git", "--bare"));
    implemented(alice, "fix", "").ok("submit");
    alice.ok("admit ended -m Ended --queue");
    alice.ok("abandon ended");
    // Her own `main` never hears of sharing.
    let bob = team.join("bob");
    bob.commit(".progression.toml", &format!("{UNREVIEWED}{CHECKS}"));
    bob.git("push -q");
    alice.ok("sync");

    alice.git("remote remove origin");
    assert_cannot_write(alice);
    alice.refused("run fix", "not-shared").says("git config progression.remote");
    alice.git(&format!("remote add -f origin {}", fork.dir.display()));
    assert_cannot_write(alice);
    alice.git("remote add hub ../origin.git");
    alice.git("config progression.remote hub");
    alice.ok("sync");
    alice.ok("run fix");
    team.assert_finished(alice, "fix");
}

#[test]
fn a_renamed_default_branch_is_followed() {
    let world = World::new();
    let team = held_on_the_remote(&world);
    let (carol, before) = (team.join("carol"), team.alice.rev("main"));
    team.origin.git("branch -m main trunk");
    team.alice.refused("run fix", "unknown-branch").says("main is not on origin");
    assert_eq!(team.alice.rev("main"), before);

    carol.git("fetch -q --prune");
    carol.ok("hold --all");
    assert_eq!(team.origin.rev("refs/progression/control"), carol.rev("refs/progression/control"));
    team.alice.ok("hold --all --lift");
    team.alice.ok("abandon fix");
    land(&team.alice, "next");
    team.assert_finished(&team.alice, "next");
}

#[test]
fn a_team_can_stop_sharing() {
    let world = World::new();
    let team = Team::new(&world, UNREVIEWED);
    implemented(&team.alice, "fix", "");
    team.alice.commit(".progression.toml", &format!("review = 'none'\n{CHECKS}"));
    team.alice.git("push -q");
    let before = team.origin.refs();
    team.alice.ok("submit fix --run");
    assert_eq!(team.origin.refs(), before);
}

#[test]
fn a_private_task_goes_on_while_the_policy_that_shares_has_no_remote_yet() {
    let world = World::new();
    let alice = world.project(&format!("review = 'none'\n{CHECKS}"));
    implemented(&alice, "fix", "");
    alice.commit(".progression.toml", &format!("{UNREVIEWED}{CHECKS}"));
    alice.ok("submit fix --run");
    alice.refused("hold --all", "not-shared");
    let team = Team { world: &world, origin: world.remote_for(&alice), alice };
    team.alice.ok("sync");
    team.join("bob").task("fix").is("done");
}
