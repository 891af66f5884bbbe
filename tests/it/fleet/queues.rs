//! Dependencies, claims, and the bounds of `run --all`.

use super::*;

#[test]
fn a_task_starts_from_a_base_that_has_its_dependencies_and_a_failure_stops_only_its_own() {
    let world = World::new();
    let implement = format!(
        "case $PROGRESSION_TASK in broken) exit 7;; b|c) test -e src/z.txt;; a) test -e src/b.txt; test -e src/c.txt;; esac
        {EDIT}"
    );
    let alice = world.project(&policy(&world, &implement, ""));
    queue(&alice, ["z", "broken", "b --after z", "c --after z", "a --after b --after c", "stuck --after broken"]);

    let ran = alice.run("run --all -j 3").exits(3).says("worker-failed");
    for id in ["broken", "stuck"] {
        assert_eq!(ran.stdout().lines().filter(|line| line.starts_with(id)).count(), 1, "{ran}");
    }
    alice.task("a").is("done");
    alice.task("stuck").is("queued");
    assert_eq!((world.count("implement"), world.count("gate")), (5, 4));
    assert_every_tip_was_green(&world, &alice, 4);

    alice.ok("abandon broken");
    alice.run("run --all").exits(3).says("dependency-abandoned");
}

#[test]
fn named_tasks_wait_for_each_other_in_any_order() {
    let world = World::new();
    let alice = world.project(&policy(&world, EDIT, ""));
    queue(&alice, ["first", "second --after first", "other"]);
    alice.run("run second").exits(3).says("first");
    alice.ok("run second first second -j 1");
    alice.task("other").is("queued");
    assert_every_tip_was_green(&world, &alice, 2);
}

#[test]
fn an_unknown_dependency_and_a_cycle_are_refused() {
    let world = World::new();
    let alice = world.project(&policy(&world, EDIT, ""));
    queue(&alice, ["a", "b --after a"]);
    alice.refused("admit c -m C --queue --after nothing", "bad-contract").says("no such task");
    alice.refused("admit c -m C --queue --after c", "bad-contract");
    alice.refused("revise a --after b", "bad-contract").says("cycle");
}

#[test]
fn a_person_claims_the_next_ready_task_and_no_worker_touches_it() {
    let world = World::new();
    let alice = world.project(&policy(&world, EDIT, ""));
    queue(&alice, ["z", "a --after z"]);
    alice.refused("claim a", "not-ready");
    let work = alice.cd(alice.ok("claim").stdout().trim_end());
    alice.refused("claim", "not-ready");
    alice.refused("claim z", "already-claimed");
    alice.run("run --all").exits(3);
    assert_eq!(world.count("implement"), 0);

    work.commit("src/z.txt", "by hand\n");
    work.ok("submit");
    alice.ok("run --all");
    assert_eq!(world.count("implement"), 1);
    assert_every_tip_was_green(&world, &alice, 2);
}

#[test]
fn a_task_that_is_queued_during_a_run_is_taken_while_another_still_works() {
    let world = World::new();
    let implement = format!(
        "mark $PROGRESSION_TASK; case $PROGRESSION_TASK in slow) await late;; quick) await queued;; esac; {EDIT}"
    );
    let alice = world.project(&policy(&world, &implement, ""));
    queue(&alice, ["slow", "quick"]);
    let run = alice.start("run --all -j 2").reaches(&world, "quick");
    queue(&alice, ["late"]);
    world.mark("queued");
    run.finish().exits(0);
    assert_every_tip_was_green(&world, &alice, 3);
}

#[test]
fn several_runs_share_the_tasks_and_the_bound() {
    let world = World::new();
    // The first two wait for each other, so the bound is reached as well as kept.
    let busy = "mkdir -p $WORLD/busy/$$; ls $WORLD/busy | wc -l >>$WORLD/load; until_count implement 2; sleep 0.1
        rmdir $WORLD/busy/$$";
    let alice = world.project(&policy(&world, &format!("{busy}; {EDIT}"), busy));
    queue(&alice, numbered(8));
    for run in [(); 3].map(|()| alice.start("run --all -j 2")) {
        run.finish().exits(0);
    }
    let most = world.shell().read("load").split_whitespace().map(|load| load.parse::<u32>().unwrap()).max();
    assert_eq!((most, world.count("implement")), (Some(2), 8));
    assert_every_tip_was_green(&world, &alice, 8);
}

#[test]
fn a_task_that_cannot_be_read_is_reported_and_the_rest_go_on() {
    let world = World::new();
    let alice = world.project(&policy(&world, EDIT, ""));
    queue(&alice, ["sound"]);
    alice.git("update-ref refs/progression/tasks/damaged main");
    alice.run("run --all").exits(1).says("damaged");
    alice.task("sound").is("done");
}

#[test]
fn a_dependency_that_landed_on_another_base_is_said_to_have() {
    let world = World::new();
    let alice = world.project(&policy(&world, EDIT, ""));
    alice.git("branch stable");
    queue(&alice, ["first --base stable", "second --after first"]);
    alice.run("run --all").exits(3);
    alice.ok("status second --json").says("which landed on stable").says("main lacks that commit");
    alice.git("merge -q stable");
    alice.ok("run second");
}
