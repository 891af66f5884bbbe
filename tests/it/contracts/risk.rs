//! Who must look at a risky change.

use super::*;

const SECURITY: &str = "[specialists.security]\npaths = ['src/auth']\nreviewers = ['carol@example.com']\n";

#[test]
fn a_split_review_needs_two_people_and_no_more() {
    for flags in ["--review split", "--risk complex", "--risk complex --review split"] {
        let world = World::new();
        let alice = world.project(CHECKED);
        submitted(&alice, flags);
        alice.by("bob").run("review fix --approve --run").exits(3);
        alice.by("bob").refused("review fix --approve --role test", "not-independent");
        alice.by("bob").run("review fix --approve --role verify --run").exits(3);
        alice.by("carol").ok("review fix --approve --run");
    }
}

#[test]
fn a_split_review_by_workers_is_two_dispatches() {
    let world = World::new();
    let alice = world.project(&world.workers(EDIT, "mark as-$PROGRESSION_ROLE; verdict approve"));
    alice.ok("admit fix -m Fix --risk complex --run");
    assert_eq!(["as-review", "as-test", "verify"].map(|mark| world.count(mark)), [1, 1, 2]);
}

#[test]
fn a_specialist_is_called_by_a_declared_risk_or_by_the_paths() {
    for (flags, path, needed) in [
        ("--risk security", "src/a", true),
        ("", "src/auth/a", true),
        ("--review none", "src/auth/a", true),
        ("", "src/a", false),
    ] {
        let world = World::new();
        let alice = world.project(&format!("{CHECKED}{SECURITY}"));
        let (bob, work) = (alice.by("bob"), alice.admit("fix", flags));
        work.commit(path, "two\n");
        work.ok("submit");
        bob.refused("review fix --approve --role specialist:security", "not-permitted");
        bob.run("review fix --approve --role verify --run").exits(if needed { 3 } else { 0 });
        if needed {
            alice.by("carol").ok("review fix --approve --run");
        }
    }
}

#[test]
fn a_risk_with_no_specialist_stops_the_task_before_any_work() {
    let world = World::new();
    let alice = world.project(&format!("{SECURITY}{}", world.workers(EDIT, APPROVE)));
    alice.run("admit fix -m Fix --risk migration --run").exits(3).says("migration");
    assert_eq!(world.count("implement"), 0);
    alice.ok(&alice.task("fix").raised("risk").decide("approve"));
    alice.ok("run fix");

    let work = alice.admit("by-hand", "--risk production");
    work.commit("src/app.txt", "two\n");
    work.run("submit").exits(1).says("production");
    alice.task("by-hand").raised("risk").has("/candidate", ());
}
