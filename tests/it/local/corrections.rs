//! What sends a task back to its implementer, and how often.

use super::*;
use crate::support::World;

#[test]
fn a_red_check_is_a_correction_and_shows_the_end_of_its_log() {
    let world = World::new();
    let alice = world.project(CHECKED);
    let work = alice.admit("fix", "");
    work.commit("src/app.txt", "a bug\n");
    work.run("submit").exits(1).says("src/app.txt:1:a bug").says(".git/progression/tasks/fix-");
    alice.task("fix").is("implement").has("/corrections", 1);
    work.ok("brief").says("src/app.txt:1:a bug");
    alice.try_git("log -p --first-parent refs/progression/tasks/fix").exits(0).never_says("src/app.txt:1:a bug");

    work.commit("src/app.txt", "two\n");
    submit_and_approve(&work);
    alice.ok("run fix");
    alice.task("fix").is("done").has("/corrections", 1);
}

#[test]
fn a_red_tree_stays_red_until_a_rerun() {
    let world = World::new();
    let check = world.script("check", "[ $(count check) -gt 1 ]");
    let alice = world.project(&format!("[checks]\ntest = '{check}'"));
    let work = implemented(&alice, "fix");
    work.run("submit").exits(1);
    work.git("commit -q --amend -m 'The same tree'");
    work.run("submit").exits(1);
    assert_eq!(world.count("check"), 1);
    work.ok("submit --rerun");
    work.ok("log").says("rerun");
}

#[test]
fn scope_is_read_from_the_diff() {
    for (flags, change, path) in [
        ("--allow src", "echo more >>README", "README"),
        ("--allow 'src/*'", "mkdir srcs; echo new >srcs/new", "srcs/new"),
        ("--allow src", "git mv README src/README", "README"),
        ("--forbid src/app.txt", "git rm -q src/app.txt", "src/app.txt"),
        ("--allow src", "chmod +x README", "README"),
    ] {
        let world = World::new();
        let alice = world.project(&format!("[checks]\ntest = '{}'", world.script("check", "")));
        let work = alice.admit("fix", flags);
        work.sh(change).exits(0);
        work.commit_all("Stray");
        work.run("submit").exits(1).says(path);
        alice.task("fix").is("implement").has("/corrections", 1);
        assert_eq!(world.count("check"), 0);
    }
}

#[test]
fn a_blocking_finding_is_a_correction_and_an_advisory_makes_no_work() {
    let world = World::new();
    let alice = world.project(CHECKED);
    let work = implemented(&alice, "fix");
    work.ok("submit");
    alice.by("bob").ok("review fix --block 'Handle the empty case'");
    alice.task("fix").is("implement").has("/corrections", 1);
    work.ok("brief").says("Handle the empty case");

    let head = work.commit("src/fix.txt", "handled\n");
    work.ok("submit");
    let findings = [serde_json::json!({"severity": "advisory", "summary": "Could be shorter"})];
    let report = serde_json::json!({"head": head, "verdict": "approve", "findings": findings});
    world.shell().write("report.json", &report.to_string());
    alice.by("bob").ok("review fix --report ../report.json --run");
    alice.task("fix").is("done").has("/corrections", 1);
}

#[test]
fn the_limit_raises_an_exception_and_never_approves() {
    let world = World::new();
    let workers = world
        .workers("[ $(count implement) -gt 3 ] && w=fine || w=bug; echo $w $(count implement) >src/app.txt", APPROVE);
    let alice = world.project(&format!("corrections = 2\n{CHECKED}{workers}"));
    alice.run("admit fix -m Fix --run").exits(3);
    alice.run("run fix").exits(3);
    let task = alice.task("fix").raised("correction-limit").has("/landed", ());
    assert_eq!((world.count("implement"), world.count("verify")), (3, 0));

    let bob = alice.by("bob");
    bob.refused(&task.decide("approve"), "no-exception");
    bob.refused("decide fix extend --digest 0123456789abcdef -m Guessed", "stale-digest");
    bob.ok(&task.decide("extend"));
    alice.ok("run fix");
    assert!(alice.task("fix").is("done")["corrections"].as_u64() >= Some(2));
}
