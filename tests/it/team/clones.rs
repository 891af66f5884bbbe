//! However a clone was made, it shares the same way.

use super::*;

/// A reviewer in `clone` lands Alice's task, and then lands one of their own.
#[track_caller]
fn takes_part(make: impl Fn(&Team<'_>) -> Shell) {
    let world = World::new();
    let team = Team::new(&world, REVIEWED);
    team.origin.git("config uploadpack.allowFilter true");
    team.alice.git("push -q origin main:side");
    implemented(&team.alice, "fix", "").ok("submit");
    team.alice.commit("README", "Moved on.\n");
    team.alice.git("push -q");

    let bob = make(&team).by("bob");
    assert_eq!(listed(&bob), ["fix"]);
    bob.ok("diff fix").says("+done");
    bob.run("review fix --approve --run").exits(3);
    implemented(&bob, "own", "").ok("submit");
    team.alice.ok("review own --approve");
    bob.ok("run own");
    team.assert_finished(&bob, "own");
    assert_eq!(team.mainline(), 4);
}

#[test]
fn a_shallow_clone() {
    takes_part(|team| team.world.clone_of(&team.origin, "bob", "--depth 1"));
}

#[test]
fn a_partial_clone() {
    takes_part(|team| team.world.clone_of(&team.origin, "bob", "--filter=blob:none"));
}

#[test]
fn a_clone_of_one_branch_that_is_not_the_default() {
    takes_part(|team| team.world.clone_of(&team.origin, "bob", "--single-branch -b side"));
}

#[test]
fn a_bare_clone() {
    takes_part(|team| {
        let bob = team.world.clone_of(&team.origin, "bob", "--bare --single-branch");
        bob.ok("sync");
        bob
    });
}

#[test]
fn a_server_that_was_cloned_from_a_checkout_shows_its_own_tasks() {
    let world = World::new();
    let alice = world.project(&format!("{UNREVIEWED}{CHECKS}"));
    let origin = world.clone_of(&alice, "origin.git", "--bare");
    alice.git("remote add origin ../origin.git");
    alice.ok("admit fix -m Fix --queue");
    let before = origin.refs();
    assert_eq!(listed(&origin), ["fix"]);
    assert_eq!(origin.refs(), before);
}

#[test]
fn a_clone_made_with_remote_add_that_stands_on_a_branch_of_its_own() {
    takes_part(|team| {
        let bob = team.world.init("bob", "");
        bob.git("remote add origin ../origin.git");
        bob.git("-c remote.origin.followRemoteHEAD=never fetch -q");
        bob.git("switch -qc mine origin/main");
        bob
    });
}

#[test]
fn a_remote_with_another_name() {
    takes_part(|team| team.world.clone_of(&team.origin, "bob", "-o hub"));
}

#[test]
fn a_base_that_only_the_remote_has_is_named_with_its_cure() {
    let world = World::new();
    let team = Team::new(&world, "");
    team.alice.git("branch -m main mine");
    team.alice.refused("admit fix -m Fix", "unknown-branch").says("git branch main origin/main");
}

#[test]
fn the_base_is_the_remotes_default_branch_though_master_exists() {
    let world = World::new();
    let alice = world.init("repo", "-b develop").seed(&format!("{UNREVIEWED}{CHECKS}"));
    let team = Team { world: &world, origin: world.remote_for(&alice), alice };
    team.alice.git("switch -qc master");
    team.alice.git("push -q origin master");
    team.alice.git("symbolic-ref -d refs/remotes/origin/HEAD");
    land(&team.alice, "fix");
    team.alice.task("fix").has("/base/branch", "develop");
    assert_eq!(team.origin.rev("develop^"), team.origin.rev("master"));
}

#[test]
fn a_remote_that_names_no_default_branch_still_shares_after_a_switch() {
    let world = World::new();
    let team = Team::new(&world, UNREVIEWED);
    team.origin.git("symbolic-ref HEAD refs/heads/unborn");
    team.alice.git("symbolic-ref -d refs/remotes/origin/HEAD");
    implemented(&team.alice, "fix", "");
    team.alice.git("switch -qc other");
    team.alice.ok("submit fix --run");
    team.assert_finished(&team.alice, "fix");
}

#[test]
fn a_task_on_another_base_is_judged_on_that_bases_newest_tip() {
    let world = World::new();
    let team = Team::new(&world, UNREVIEWED);
    team.origin.git("branch stable main");
    let bob = world.clone_of(&team.origin, "bob", "--single-branch").by("bob");
    team.alice.ok("admit fix -m Fix --base stable --queue");
    bob.ok("sync");
    let moved = team.alice.commit("README", "Stable.\n");
    team.alice.git("push -q origin main:stable");

    let work = bob.cd(bob.ok("claim").stdout().trim_end());
    assert_eq!(work.rev("HEAD"), moved);
    let candidate = work.commit("src/fix.txt", "done\n");
    bob.ok("submit fix --run");
    assert_eq!((team.origin.rev("stable"), team.mainline()), (candidate, 1));
}

#[test]
fn a_sha256_repository() {
    let world = World::new();
    let alice = world.init("repo", "--object-format=sha256").seed(&format!("{UNREVIEWED}{CHECKS}"));
    let origin = world.init("origin.git", "--bare --object-format=sha256");
    alice.git("remote add origin ../origin.git");
    alice.git("push -q origin main");
    let team = Team { world: &world, origin, alice };
    land(&team.alice, "fix");
    team.assert_finished(&team.alice, "fix");
    team.join("bob").task("fix").is("done");
}
