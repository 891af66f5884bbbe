//! `handoff` moves a task, and leaves its old worktree alone.

use super::*;

/// Takes the task over, and stands in its new worktree.
#[track_caller]
fn take_over(repo: &Shell) -> Shell {
    repo.cd(repo.ok("handoff fix").stdout().trim_end())
}

#[test]
fn another_clone_goes_on_with_the_corrections_and_what_was_pushed_since() {
    let world = World::new();
    let team = Team::new(&world, UNREVIEWED);
    let old = team.alice.admit("fix", "");
    old.commit("src/fix.txt", "bug\n");
    old.refused("submit", "check-failed");
    let pushed = old.commit("src/more.txt", "more\n");
    old.git("push -q origin HEAD");
    old.write("notes.txt", "unfinished\n");

    let bob = team.join("bob");
    let new = take_over(&bob);
    bob.task("fix").is("implement").has("/corrections", 1).has("/generation", 2);
    assert_eq!(new.rev("HEAD"), pushed);
    old.refused("submit fix", "not-owner").says("bob@example.com");
    new.commit("src/fix.txt", "done\n");
    bob.ok("submit fix --run");
    team.assert_finished(&bob, "fix");
    team.alice.ok("run fix");
    team.alice.ok("gc --older-than 0s");
    assert_eq!((old.rev("HEAD"), old.read("notes.txt")), (pushed, "unfinished\n".into()));
}

#[test]
fn evidence_verdicts_and_a_hold_go_with_the_task() {
    let world = World::new();
    let check = world.script("check", "");
    let team = Team::with_policy(&world, &format!("{REVIEWED}[checks]\ntest = '{check}'\n"));
    implemented(&team.alice, "fix", "").ok("submit");
    let bob = team.join("bob");
    bob.ok("review fix --approve");
    bob.ok("hold fix");
    bob.ok("handoff fix").says("git progression run fix");
    bob.run("run fix").exits(3);
    bob.ok("hold fix --lift");
    bob.ok("run fix");
    assert_eq!((team.mainline(), world.count("check")), (2, 1));
}

#[test]
fn in_one_clone_it_gives_a_fresh_worktree_with_the_commits() {
    let world = World::new();
    let alice = world.project(&format!("review = 'none'\n{CHECKS}"));
    let old = implemented(&alice, "fix", "");
    old.write("src/app.txt", "a mess\n");
    let new = take_over(&alice);
    assert_eq!((new.rev("HEAD"), new.read("src/app.txt")), (old.rev("HEAD"), "one\n".into()));
    alice.ok("submit fix --run");
    assert_eq!((old.read("src/app.txt"), new.has("src")), ("a mess\n".into(), false));
}

#[test]
fn a_gate_that_is_taken_over_runs_again_and_its_late_result_is_dropped() {
    let world = World::new();
    let check = world.script("check", "if [ $(count check) = 1 ]; then mark slow; await taken; exit 1; fi");
    let team = Team::with_policy(&world, &format!("{UNREVIEWED}[checks]\ntest = '{check}'\n"));
    implemented(&team.alice, "fix", "");
    let old = team.alice.start("submit fix").reaches(&world, "slow");
    team.alice.refused("handoff fix", "intent-pending");
    let bob = team.join("bob");
    bob.run("run fix").exits(3);
    take_over(&bob);
    world.mark("taken");
    old.finish();
    bob.ok("run fix");
    bob.task("fix").is("done").has("/corrections", 0);
}

#[test]
fn a_worker_in_another_clone_is_not_sent_again_without_a_decision() {
    let world = World::new();
    let implement = "if [ $(count implement) = 1 ]; then mark slow; await decided; fi; echo done >src/fix.txt";
    let team = Team::with_policy(&world, &format!("{REVIEWED}{}", world.workers(implement, "verdict approve")));
    let old = team.alice.start("admit fix -m Fix --run").reaches(&world, "slow");
    let bob = team.join("bob");
    bob.ok("handoff fix");
    bob.run("run fix").exits(3);
    let task = bob.task("fix").raised("unknown-effect");
    assert_eq!(world.count("implement"), 1);

    bob.ok(&task.decide("retry"));
    world.mark("decided");
    old.finish().exits(3);
    bob.task("fix").has("/candidate", ());
    bob.ok("run fix --dispatch");
    assert_eq!((team.mainline(), world.count("implement")), (2, 2));
}

#[test]
fn a_workers_task_becomes_the_persons_own() {
    let world = World::new();
    let implement = world.script("implement", "[ $(count implement) -gt 1 ] || exit 1; echo done >src/fix.txt");
    let alice = world.project(&format!("[workers]\nimplement = {{ run = '{implement}' }}"));
    alice.run("admit fix -m Fix --run").exits(3);
    alice.ok(&alice.task("fix").raised("worker-failed").resume());
    let bob = alice.by("bob");
    take_over(&bob).write("src/own.txt", "mine\n");
    bob.run("run fix").exits(3);
    assert_eq!(world.count("implement"), 1);

    bob.run("run fix --dispatch").exits(3);
    assert_eq!(world.count("implement"), 2);
    bob.refused("review fix --approve", "not-independent");
}

#[test]
fn the_cleanup_of_a_clone_that_is_gone_can_be_taken_over() {
    let world = World::new();
    let team = Team::new(&world, REVIEWED);
    implemented(&team.alice, "fix", "").ok("submit");
    let bob = team.join("bob");
    bob.run("review fix --approve --run").exits(3);
    bob.ok("handoff fix");
    bob.ok("run fix");
    team.assert_finished(&bob, "fix");
}
