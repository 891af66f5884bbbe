//! The landing train: how many gates it needs, whom it blames, and that no tip is ever untested.

use super::*;
use crate::support::wait_until;

#[test]
fn ready_tasks_are_gated_at_once_and_once_each() {
    let world = World::new();
    let alice = world.project(&policy(&world, EDIT, "until_count gate 32"));
    queue(&alice, numbered(32));
    alice.ok("run --all -j 32");
    assert_eq!(world.count("gate"), 32);
    assert_every_tip_was_green(&world, &alice, 32);
}

#[test]
fn a_bad_task_in_the_middle_is_the_only_one_corrected_and_costs_those_behind_it_one_gate() {
    let world = World::new();
    let implement = format!(
        "{EDIT}; n=${{PROGRESSION_TASK#t}}
        if [ $n -gt 16 ]; then until_count gate 17; fi
        if [ $n -eq 16 ] && [ $(count gate) -le 16 ]; then until_count gate 16; echo bug >src/t016.txt; fi"
    );
    let alice = world.project(&policy(&world, &implement, "until_count gate 32"));
    queue(&alice, numbered(32));
    alice.ok("run --all -j 32");

    // All of them, then the 15 behind the bad one, and then its correction.
    assert_eq!((world.count("gate"), world.count("implement")), (32 + 15 + 1, 33));
    let corrected = all_tasks(&alice).into_iter().filter(|task| task["corrections"] != 0);
    assert_eq!(corrected.map(|task| task.text("/id").to_owned()).collect::<Vec<_>>(), ["t016"]);
    assert_every_tip_was_green(&world, &alice, 32);
}

#[test]
fn of_two_tasks_that_fail_only_together_the_later_is_corrected() {
    let world = World::new();
    let implement =
        format!("case $PROGRESSION_TASK in b) await gate;; esac; [ $(count gate) -lt 2 ] || echo >src/fix; {EDIT}");
    let gate = "until_count gate 2; [ ! -e src/a.txt ] || [ ! -e src/b.txt ] || [ -e src/fix ]";
    let alice = world.project(&policy(&world, &implement, gate));
    queue(&alice, ["a", "b"]);
    alice.ok("run --all -j 2");
    alice.task("a").has("/corrections", 0);
    alice.task("b").has("/corrections", 1);
    assert_every_tip_was_green(&world, &alice, 2);
}

/// `a` is in its gate while `b`, which changes `path`, and then `c` board behind it.
fn three_in_a_row(world: &World, path: &str) -> Shell {
    let implement = format!(
        "case $PROGRESSION_TASK in
        a) {EDIT};;
        b) await gate; echo '# b' >>{path};;
        c) until git progression status b --json | grep -Eq '\"phase\": ?\"verify'; do sleep 0.2; done; {EDIT};;
        esac"
    );
    let gate = format!("if grep -q '# b' {path}; then mark on-b; fi; until_count gate 2");
    let alice = world.project(&format!("protect = ['README']\n{}", policy(world, &implement, &gate)));
    queue(&alice, ["a", "b", "c"]);
    alice
}

#[test]
fn nothing_runs_on_top_of_a_task_that_needs_a_decision() {
    let world = World::new();
    let alice = three_in_a_row(&world, "README");
    alice.run("run --all -j 3").exits(3);
    alice.task("b").raised("protected-path");
    assert_eq!((world.count("gate"), world.count("on-b")), (2, 0));
    assert_every_tip_was_green(&world, &alice, 2);
}

#[test]
fn a_change_to_the_policy_ends_the_train() {
    let world = World::new();
    let alice = world.project(&policy(&world, &format!("await gate; {EDIT}"), "[ $PROGRESSION_TASK = b ] || await go"));
    let work = alice.admit("a", "");
    let added = format!("[checks]\nadded = '{}'", world.script("added", ""));
    work.commit(".progression.toml", &work.read(".progression.toml").replace("[checks]", &added));
    work.run("submit");
    alice.by("bob").ok(&alice.task("a").raised("protected-path").decide("approve"));
    queue(&alice, ["b"]);

    let run = alice.start("run --all -j 2").reaches(&world, "implement");
    wait_until("b has boarded", || alice.task("b")["phase"] == "verify");
    world.mark("go");
    run.finish().exits(0);
    assert_eq!((world.count("gate"), world.count("added")), (2, 1));
    assert_every_tip_was_green(&world, &alice, 2);
}

#[test]
fn a_slow_verdict_holds_nobody_up_and_outlasts_the_moves_of_the_base() {
    let world = World::new();
    let verify = world.script("verify", "[ $PROGRESSION_TASK != t000 ] || await go; verdict approve");
    let policy = policy(&world, EDIT, "").replace("review = 'none'", "");
    let alice = world.project(&format!("{policy}verify = {{ run = '{verify}' }}"));
    queue(&alice, numbered(4));
    let run = alice.start("run --all -j 4");
    wait_until("the others have landed", || alice.git("rev-list --first-parent --count main") == "4");
    world.mark("go");
    run.finish().exits(0);
    assert_eq!(world.count("verify"), 4);
    assert!(world.count("gate") <= 8, "each has one gate before its verdict and one in the train");
    assert_every_tip_was_green(&world, &alice, 4);
}

#[test]
fn a_run_that_has_lost_the_base_is_waited_for() {
    let world = World::new();
    let gate = "if [ $PROGRESSION_TASK = slow ]; then mark slow; n=$(count slow); mark slow-$n; await go-$n; fi";
    let alice = world.project(&policy(&world, EDIT, gate));
    let slow = alice.start("admit slow -m Slow --run").reaches(&world, "slow-1");
    alice.ok("admit winner -m Win --run");
    world.mark("go-1");
    let slow = slow.reaches(&world, "slow-2");

    let late = alice.start("admit late -m Late --run");
    wait_until("it is ready", || world.count("implement") == 3 && alice.task("late")["phase"] == "verify");
    world.mark("go-2");
    slow.finish().exits(0);
    late.finish().exits(0);
    assert_eq!(world.count("gate"), 4);
    assert_every_tip_was_green(&world, &alice, 3);
}

/// Six tasks: two that conflict, one that is red at first, and one that is held during its gate.
fn troubled_policy(world: &World) -> String {
    let implement = format!(
        "mark $PROGRESSION_TASK; {EDIT}
        case $PROGRESSION_TASK in
        t001|t004) echo $PROGRESSION_TASK >src/app.txt;;
        t002) [ $(count t002) -gt 1 ] || echo bug >src/t002.txt;;
        esac"
    );
    policy(world, &implement, "mark gate-$PROGRESSION_TASK; await go")
}

fn ride_through_trouble(world: &World, alice: &Shell, base: &Shell) {
    // Runs until it has passed so many more fault points.
    let doomed = |points: usize| {
        let passed = std::fs::read_to_string(world.path("faults")).unwrap_or_default().lines().count();
        alice
            .env("PROGRESSION_FAULT_LOG", world.path("faults"))
            .env("PROGRESSION_FAULT_AT", (passed + points).to_string())
    };
    queue(alice, numbered(6));
    let run = alice.start("run --all -j 6").reaches(world, "gate-t003");
    wait_until("five gates run", || world.count("gate") >= 5);
    alice.by("bob").ok("hold t003");
    run.kill();
    world.mark("go");

    let kills = (7..).take_while(|points| doomed(*points).run("run --all -j 6").was_killed()).count();
    assert!(kills > 3, "it was killed only {kills} times");
    alice.run("run --all").exits(3);
    assert!(!base.git("ls-tree -r main").contains("t003"));
    assert_every_tip_was_green(world, base, 5);

    alice.by("bob").ok("hold t003 --lift");
    alice.ok("run --all");
    for task in all_tasks(alice) {
        let corrections = u32::from(task["id"] == "t002");
        task.is("done").has("/corrections", corrections);
    }
    assert_eq!(world.count("t001") + world.count("t004"), 3);
    assert_every_tip_was_green(world, base, 6);
    alice.ok("audit");
}

#[test]
fn every_tip_is_green_through_conflicts_holds_and_kills() {
    let world = World::new();
    let alice = world.project(&troubled_policy(&world));
    ride_through_trouble(&world, &alice, &alice);
    assert_eq!(alice.git("status --porcelain"), "");
}

#[test]
fn every_tip_of_a_remote_with_the_hook_is_green_through_conflicts_holds_and_kills() {
    let world = World::new();
    let (alice, origin) = shared(&world, &troubled_policy(&world));
    ride_through_trouble(&world, &alice, &origin);
}
