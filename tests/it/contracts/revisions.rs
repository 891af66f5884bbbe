//! Changing a contract after admission.

use super::*;

#[test]
fn tightening_applies_at_once_and_only_what_it_touches_goes_stale() {
    let world = World::new();
    let alice = world.project(&format!("[checks]\ntest = '{}'", world.script("check", "")));
    let work = submitted(&alice, "--accept 'It reads'");
    alice.by("bob").ok("review fix --approve");
    work.refused("revise", "no-change");
    work.refused("revise --accept 'It reads'", "no-change");
    work.refused("revise --base other", "bad-contract");

    work.ok("revise --accept 'It writes' --check 'test -e README' --forbid README");
    let task = alice.task("fix").is("verify").has("/criteria/1/id", "2").has("/checks/0/state", "passed");
    assert_eq!(states(&task), "stale* waiting*");
    alice.run("run fix").exits(3);
    alice.by("bob").ok("review fix --approve --run");
    // The new check may need what this one builds.
    assert_eq!(world.count("check"), 2);
}

#[test]
fn a_file_that_only_adds_is_tightening_wherever_it_adds() {
    let world = World::new();
    let alice = world.project("");
    let contract = |more| from(&world, &format!("objective = 'Work on fix'\ncheck = ['true']\n{more}"));
    let work = alice.admit("fix", &contract("criteria = [{ id = 'b', text = 'B' }]"));
    let more = "criteria = [{ id = 'a', text = 'A' }, { id = 'b', text = 'B' }]\nchecks.new = 'true'";
    work.ok(&format!("revise {}", contract(more)));
    alice.task("fix").is("implement").has("/criteria/0/id", "a").has("/checks/1/name", "new");
}

#[test]
fn anything_else_waits_for_approval_of_that_very_revision() {
    let world = World::new();
    let alice = world.project(CHECKED);
    let (bob, work) = (alice.by("bob"), submitted(&alice, "--allow src"));
    let mut earlier: Option<Task> = None;
    for flags in ["--allow docs", "-m 'Do less'", "--mode test-only", "--review none"] {
        work.ok(&format!("revise {flags}"));
        let task = alice.task("fix").raised("revision").has("/objective", "Work on fix").has("/allow", vec!["src"]);
        alice.refused(&task.decide("approve"), "needs-terminal");
        if let Some(earlier) = earlier.replace(task) {
            bob.refused(&earlier.decide("approve"), "stale-digest");
        }
    }
    alice.run("run fix").exits(3);
    bob.ok(&earlier.unwrap().decide("reject"));
    alice.run("run fix").exits(3);
    alice.task("fix").is("verify").has("/corrections", 0);

    work.ok("revise --review none");
    bob.ok(&alice.task("fix").decide("approve"));
    alice.ok("run fix");
    alice.task("fix").has("/caveats", vec!["no-review"]);
}

#[test]
fn a_revision_that_cures_a_correction_needs_no_new_commit_and_keeps_the_count() {
    for (limit, flags, corrections) in [(5, "--allow README", 1), (5, "--check false", 1), (0, "--check false", 0)] {
        let world = World::new();
        let alice = world.project(&format!("corrections = {limit}\nreview = 'none'\n{CHECKED}"));
        let work = alice.admit("fix", flags);
        work.commit("src/app.txt", "two\n");
        work.run("submit").exits(1);
        work.ok(&format!("revise {}", from(&world, "objective = 'Fix'")));
        alice.by("bob").ok(&alice.task("fix").raised("revision").decide("approve"));
        alice.ok("run fix");
        alice.task("fix").has("/corrections", corrections);
    }
}

#[test]
fn loosening_ones_own_contract_before_submitting_shows_for_ever() {
    let world = World::new();
    let alice = world.project(CHECKED);
    let work = alice.admit("fix", "");
    work.ok("revise --review none");
    work.ok(&alice.task("fix").decide("approve"));
    work.commit("src/app.txt", "two\n");
    work.ok("submit --run");
    alice.task("fix").has("/caveats", vec!["no-review", "self-approved"]);
}
