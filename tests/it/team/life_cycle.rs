//! One task, from admission to done, with the remote as its lock.

use super::*;

#[test]
fn a_life_cycle_takes_seven_pushes_and_three_fetches() {
    let world = World::new();
    let team = Team::new(&world, UNREVIEWED);
    let count = "for word; do case $word in push | fetch | ls-remote) mark $word ;; esac; done";
    let alice = with_git(&world, &team.alice, count);
    let trips = || ["push", "fetch", "ls-remote"].map(|verb| world.count(verb));
    land(&alice, "fix");
    assert_eq!(trips(), [7, 3, 1]);
    team.assert_finished(&team.alice, "fix");
    assert_eq!((alice.rev("main"), alice.read("src/fix.txt")), (team.origin.rev("main"), "done\n".into()));

    // Once there is a control chain, the landing's own push looks for a hold on all tasks.
    team.alice.ok("hold --all");
    team.alice.ok("hold --all --lift");
    land(&alice, "next");
    assert_eq!(trips(), [14, 6, 1]);
}

#[test]
fn without_share_the_remote_is_never_contacted() {
    let world = World::new();
    let team = Team::new(&world, "review = 'none'\n");
    let alice =
        with_git(&world, &team.alice, "case \" $* \" in *' push '* | *' fetch '* | *' ls-remote '*) mark net; esac");
    alice.git("symbolic-ref -d refs/remotes/origin/HEAD");
    land(&alice, "fix");
    alice.ok("gc --older-than 0s");
    assert_eq!((listed(&alice), world.count("net")), (vec!["fix".to_owned()], 0));
}

#[test]
fn a_reviewer_in_another_clone_lands_and_only_the_owner_cleans_up() {
    let world = World::new();
    let team = Team::new(&world, REVIEWED);
    let work = implemented(&team.alice, "fix", "");
    work.ok("submit");
    assert_eq!(team.origin.rev("task/fix"), work.rev("HEAD"));

    let bob = team.join("bob");
    bob.ok("diff fix").says("+done");
    bob.refused("submit fix", "not-owner");
    bob.run("review fix --approve --run").exits(3);
    bob.task("fix").is("cleanup");
    assert_eq!((team.mainline(), bob.read("src/fix.txt")), (2, "done\n".into()));
    assert!(work.has("src/fix.txt"));

    team.alice.ok("run --all");
    team.assert_finished(&team.alice, "fix");
}

#[test]
fn the_landing_starts_from_the_remotes_tip_and_pushes_no_local_commit() {
    let world = World::new();
    let team = Team::new(&world, UNREVIEWED);
    implemented(&team.alice, "fix", "");
    let private = team.alice.commit("README", "Not for the remote.\n");
    let bob = team.join("bob");
    bob.commit("src/other.txt", "other\n");
    bob.git("push -q");

    team.alice.ok("submit fix --run").says("your main stays behind");
    assert_eq!(team.origin.git("ls-tree --name-only main src/"), "src/app.txt\nsrc/fix.txt\nsrc/other.txt");
    assert_eq!((team.alice.rev("main"), team.origin.git("show main:README")), (private, "A project.".into()));
}

#[test]
fn edits_in_the_way_keep_the_local_base_behind_and_not_the_task() {
    let world = World::new();
    let team = Team::new(&world, UNREVIEWED);
    team.alice.admit("fix", "").commit("src/app.txt", "two\n");
    team.alice.write("src/app.txt", "mine\n");
    team.alice.ok("submit fix --run").says("your main stays behind");
    team.assert_finished(&team.alice, "fix");
    assert_eq!(team.alice.read("src/app.txt"), "mine\n");
}

#[test]
fn a_base_that_moves_during_the_gate_is_merged_and_gated_again() {
    let world = World::new();
    let check = world.script("check", "await moved");
    let team = Team::with_policy(&world, &format!("{UNREVIEWED}[checks]\ntest = '{check}'\n"));
    implemented(&team.alice, "fix", "");
    let run = team.alice.start("submit fix --run").reaches(&world, "check");
    let bob = team.join("bob");
    let other = bob.commit("src/other.txt", "other\n");
    bob.git("push -q");
    world.mark("moved");
    run.finish().exits(0);
    assert_eq!((team.origin.rev("main^"), world.count("check")), (other, 2));
}

#[test]
fn a_remote_branch_that_someone_moved_stays_and_one_that_is_gone_is_no_failure() {
    let world = World::new();
    let team = Team::new(&world, REVIEWED);
    let bob = team.join("bob");
    for id in ["moved", "gone"] {
        implemented(&team.alice, id, "").ok("submit");
        bob.run(&format!("review {id} --approve --run")).exits(3);
    }
    bob.git("switch -q task/moved");
    let late = bob.commit("src/late.txt", "late\n");
    bob.git("push -q origin task/moved :task/gone");

    team.alice.ok("run --all");
    team.alice.task("moved").is("done");
    assert_eq!(team.origin.rev("task/moved"), late);
    team.assert_finished(&team.alice, "gone");
}

#[test]
fn an_amended_candidate_replaces_its_branch_and_an_abandoned_one_keeps_it() {
    let world = World::new();
    let team = Team::new(&world, REVIEWED);
    let work = implemented(&team.alice, "fix", "");
    work.ok("submit");
    work.git("commit -q --amend -m Reworded");
    work.ok("submit");
    work.ok("abandon");
    assert_eq!(team.origin.rev("task/fix"), work.rev("HEAD"));
}

#[test]
fn a_strangers_remote_branch_is_not_taken_for_the_tasks() {
    let world = World::new();
    let team = Team::new(&world, REVIEWED);
    team.origin.git("branch task/fix main");
    team.alice.refused("admit fix -m Fix", "in-the-way").says("--adopt task/fix");
}

#[test]
fn a_stale_clone_cannot_write_to_a_task_that_has_ended() {
    let world = World::new();
    let team = Team::new(&world, UNREVIEWED);
    implemented(&team.alice, "fix", "");
    let bob = team.join("bob");
    bob.task("fix").is("implement");
    team.alice.ok("submit fix --run");
    bob.refused("abandon fix", "wrong-phase");
    bob.task("fix").is("done");
}

#[test]
fn a_dependency_that_another_clone_landed_is_in_the_new_worktree() {
    let world = World::new();
    let team = Team::new(&world, UNREVIEWED);
    let bob = team.join("bob");
    implemented(&team.alice, "first", "");
    bob.ok("admit second -m Second --after first --queue");
    bob.refused("claim second", "not-ready");
    team.alice.ok("submit first --run");
    assert!(bob.cd(bob.ok("claim").stdout().trim_end()).has("src/first.txt"));
}
