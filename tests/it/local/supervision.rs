//! Workers and checks that hang, flood, fork, or outlive the executor.

use super::*;
use crate::support::{Background, World, wait_until};

/// Starts a task whose first implementer does `first`, then waits for the mark `go`.
fn with_waiting_worker(world: &World, first: &str) -> (Shell, Background) {
    let implement = format!("if [ $(count implement) = 1 ]; then {first}; mark waiting; await go; fi; {EDIT}");
    let alice = world.project(&world.workers(&implement, APPROVE));
    let run = alice.start_sh("exec git progression admit fix -m Fix --run").reaches(world, "waiting");
    (alice, run)
}

/// Whether the process whose id a script wrote to this file is still there.
fn is_alive(world: &World, file: &str) -> bool {
    let pid = world.shell().read(file).trim().parse().ok().and_then(rustix::process::Pid::from_raw).unwrap();
    rustix::process::test_kill_process(pid).is_ok()
}

#[test]
fn a_worker_that_outlives_its_executor_is_waited_for() {
    let world = World::new();
    let (alice, run) = with_waiting_worker(&world, "true");
    run.kill();
    alice.task("fix").is("implement").has("/observed/running", true);
    alice.run("reconcile fix");
    let mut again = alice.start("run fix");
    alice.task("fix").has("/observed/running", true);
    assert!(again.is_running());

    world.mark("go");
    again.finish().exits(0);
    assert_eq!(world.count("implement"), 1);
    assert_finished(&alice, "fix");
}

#[test]
fn reconcile_records_a_finished_worker_and_starts_nothing() {
    let world = World::new();
    let (alice, run) = with_waiting_worker(&world, "true");
    run.kill();
    world.mark("go");
    wait_until("the worker ends", || alice.task("fix")["observed"]["running"] == false);
    alice.ok("reconcile fix");
    alice.task("fix").has("/pending", ()).has("/exception", ());
    assert_eq!((world.count("implement"), world.count("verify")), (1, 0));
}

#[test]
fn a_worker_that_vanishes_is_never_sent_again_unasked() {
    let world = World::new();
    // The worker's parent is its supervisor.
    let (alice, run) = with_waiting_worker(&world, "kill -9 $PPID");
    alice.task("fix").has("/observed/running", true);
    world.mark("go");
    run.finish().exits(3);
    alice.run("run fix").exits(3);
    assert_eq!(world.count("implement"), 1);

    alice.ok(&alice.task("fix").raised("worker-lost").resume());
    alice.ok("run fix");
    assert_eq!(world.count("implement"), 2);
}

#[test]
fn no_process_id_is_recorded_so_none_can_be_mistaken() {
    let world = World::new();
    let (alice, run) = with_waiting_worker(&world, "printf '%s\\n' $$ $PPID >$WORLD/pids");
    alice.sh("grep -rwFf $WORLD/pids .git/progression/tasks --exclude='brief*'").exits(1);
    world.mark("go");
    run.finish().exits(0);
}

#[test]
fn ctrl_c_stops_the_worker_and_run_continues_later() {
    let world = World::new();
    let (alice, run) = with_waiting_worker(&world, "echo $$ >$WORLD/pid; echo half >src/half.txt");
    // Git dies of the signal once we have exited, so the code that counts is in the next test.
    assert!(!run.interrupt().succeeded());
    assert!(!is_alive(&world, "pid"));
    alice.task("fix").is("implement").has("/observed/running", false);

    alice.ok("run fix");
    alice.task("fix").is("done").has("/corrections", 0);
    assert_eq!(alice.read("src/half.txt"), "half\n");
}

#[test]
fn ctrl_c_during_a_gate_exits_130_and_is_no_red_check() {
    let world = World::new();
    let check =
        world.script("check", "if [ $(count check) = 1 ]; then echo $$ >$WORLD/pid; mark waiting; await never; fi");
    let alice = world.project(&format!("review = 'none'\n[checks]\ntest = '{check}'"));
    let submit = implemented(&alice, "fix").start("submit").reaches(&world, "waiting");
    submit.interrupt().exits(130);
    assert!(!is_alive(&world, "pid"));
    alice.ok("run fix");
    alice.task("fix").is("done").has("/corrections", 0);
}

#[test]
fn a_timeout_ends_a_worker_and_is_red_for_a_check() {
    let world = World::new();
    let hang = format!("{{ run = '{}', timeout = '100ms' }}", world.script("hang", "await never"));
    let alice = world.project(&format!("[checks]\ntest = {hang}\n[workers]\nimplement = {hang}"));
    alice.run("admit delegated -m Fix --run").exits(3);
    alice.task("delegated").raised("worker-timeout");
    implemented(&alice, "fix").run("submit").exits(1).says("timed out");
}

#[test]
#[cfg(target_os = "linux")]
fn children_that_ignore_term_or_leave_the_group_are_ended() {
    let child = |world: &World, name: &str| {
        world.script(name, &format!("trap '' TERM; echo $$ >$WORLD/{name}.pid; mark {name}-up; await never"))
    };
    for (ending, interrupted) in [(EDIT, false), ("mark waiting; await never", true)] {
        let world = World::new();
        let (stubborn, escaped) = (child(&world, "stubborn"), child(&world, "escaped"));
        let forks = format!("({stubborn}) & (setsid sh -c '{escaped}' &); await stubborn-up; await escaped-up");
        let alice = world.project(&world.workers(&format!("{forks}; {ending}"), APPROVE));
        let run = alice.start("admit fix -m Fix --run");
        if interrupted {
            run.reaches(&world, "waiting").interrupt().exits(130);
        } else {
            run.finish().exits(0);
        }
        assert!(!is_alive(&world, "stubborn.pid") && !is_alive(&world, "escaped.pid"));
    }
}

#[test]
fn a_large_brief_hangs_neither_a_worker_that_reads_it_nor_one_that_does_not() {
    let world = World::new();
    let verify = r#"[ $(wc -c) -gt 100000 ]; verdict approve '"criteria": [{"id": "1", "met": true}]'"#;
    let alice = world.project(&world.workers(EDIT, verify));
    alice.ok(&format!("admit fix -m Fix --accept '{}' --run", "word ".repeat(21_000)));
    assert_finished(&alice, "fix");
}

#[test]
fn a_flood_of_output_keeps_its_start_and_its_end() {
    let world = World::new();
    let check = world.script("check", "echo The start; head -c 70000000 /dev/zero; echo; echo The end; exit 1");
    let alice = world.project(&format!("[checks]\ntest = '{check}'"));
    let submit = implemented(&alice, "fix").run("submit").exits(1).says("The end");
    assert!(submit.stdout().len() + submit.stderr().len() < 100_000);
    let log =
        alice.sh("log=$(find .git/progression -type f -size +63000k -size -66000k); head -n 1 $log; tail -n 1 $log");
    assert_eq!(log.stdout(), "The start\nThe end\n");
}
