//! `run --all --claim` in many clones of one remote.

use super::*;
use crate::support::{Background, wait_until};

fn runner(world: &World, origin: &Shell, name: &str) -> Shell {
    world.clone_of(origin, name, "").env("RUNNER", name)
}

/// Starts a runner that gets TERM, as an engine would send it, at the mark `stop`.
fn stoppable(runner: &Shell) -> Background {
    runner.start_sh("git-progression run --all --claim -j 1 & await stop; kill $!; wait $!")
}

/// How often a task has been claimed.
fn claims(origin: &Shell, id: &str) -> u64 {
    let record = origin.git(&format!("show refs/progression/tasks/{id}:record.json"));
    serde_json::from_str::<serde_json::Value>(&record).unwrap()["generation"].as_u64().unwrap()
}

#[test]
fn a_runner_takes_only_what_it_has_room_for_and_when_stopped_leaves_its_work_to_another() {
    let world = World::new();
    let implement =
        format!("if [ $RUNNER = first ]; then echo half >src/half.txt; mark begun; await never; fi; {EDIT}");
    let (alice, origin) = shared(&world, &policy(&world, &implement, ""));
    queue(&alice, ["a", "b"]);
    let first = stoppable(&runner(&world, &origin, "first")).reaches(&world, "begun");
    assert_eq!((claims(&origin, "a"), claims(&origin, "b")), (1, 0));
    world.mark("stop");
    first.finish().says("interrupted");

    runner(&world, &origin, "second").ok("run --all --claim");
    assert_eq!(origin.git("show main:src/half.txt"), "half");
    assert_every_tip_was_green(&world, &origin, 2);
}

#[test]
fn a_runner_that_is_stopped_says_which_worktree_still_needs_its_teardown() {
    let world = World::new();
    let policy = policy(&world, "mark begun; await never", "");
    let (alice, origin) = shared(&world, &format!("{policy}[environment]\nteardown = 'true'\n"));
    queue(&alice, ["fix"]);
    let run = stoppable(&runner(&world, &origin, "first")).reaches(&world, "begun");
    world.mark("stop");
    run.finish().says("given up with no teardown").says("first.progression/fix").never_says("running teardown");
    alice.ok("claim fix");
}

#[test]
fn a_task_that_waits_for_a_person_is_given_up_once_and_any_clone_finishes_it() {
    let world = World::new();
    let (alice, origin) = shared(&world, &policy(&world, EDIT, "").replace("review = 'none'", ""));
    queue(&alice, ["fix"]);
    let (first, second) = (runner(&world, &origin, "first"), runner(&world, &origin, "second"));
    first.run("run --all --claim").exits(3);
    assert!(!world.shell().has("first.progression/fix"));
    let refs = origin.refs();
    first.run("run --all --claim").exits(3);
    second.ok("run --all --claim");
    assert_eq!(origin.refs(), refs);

    alice.by("bob").ok("review fix --approve");
    for run in [&first, &second].map(|runner| runner.start("run --all --claim")) {
        run.finish().exits(0);
    }
    assert_eq!((world.count("implement"), world.count("gate"), claims(&origin, "fix")), (1, 1, 2));
    assert_every_tip_was_green(&world, &origin, 1);
}

#[test]
fn a_runner_that_dies_leaves_a_task_that_is_listed_with_its_owner_and_can_be_handed_off() {
    let world = World::new();
    let (alice, origin) = shared(&world, &policy(&world, EDIT, "[ $(count gate) -gt 1 ] || await never"));
    queue(&alice, ["fix"]);
    runner(&world, &origin, "first").by("carol").start("run --all --claim").reaches(&world, "gate").kill();
    runner(&world, &origin, "second").ok("run --all --claim");

    alice.ok("sync");
    alice.ok("list").says("carol");
    alice.ok("handoff fix");
    alice.ok("run fix");
    assert_eq!(world.count("implement"), 1);
    assert_every_tip_was_green(&world, &origin, 1);
}

#[test]
fn a_runner_claims_no_task_whose_commands_it_has_not_accepted() {
    let world = World::new();
    let (alice, origin) = shared(&world, &policy(&world, EDIT, ""));
    queue(&alice, ["fix --check 'test -e README'"]);
    let runner = runner(&world, &origin, "runner");
    runner.run("run --all --claim").exits(1).says("--accept-commands");
    assert_eq!(claims(&origin, "fix"), 0);
    runner.ok("run --all --claim --accept-commands");
}

#[test]
fn a_task_that_has_vanished_from_the_remote_is_reported_and_the_rest_go_on() {
    let world = World::new();
    let (alice, origin) = shared(&world, &policy(&world, EDIT, ""));
    queue(&alice, ["gone", "kept"]);
    origin.git("update-ref -d refs/progression/tasks/gone");
    alice.run("run --all").exits(1).says("vanished");
    alice.task("kept").is("done");
}

#[test]
fn a_runner_at_its_usage_limit_claims_no_more_and_gives_the_task_up_when_stopped() {
    let world = World::new();
    let (alice, origin) = shared(&world, &policy(&world, EDIT, ""));
    queue(&alice, ["a", "b"]);
    let first = agents::with_stand_in(&world, &runner(&world, &origin, "first"), "claude", agents::CLAUDE_AT_LIMIT);
    first.git("config progression.implementer claude");
    let run = stoppable(&first);
    wait_until("it has tried again", || world.count("claude") > 1);
    world.mark("stop");
    run.finish();
    assert_eq!((claims(&origin, "a"), claims(&origin, "b")), (1, 0));

    // One that may not wait takes each task once, and does not take back what it gave up.
    first.run("run --all --claim --once").exits(3);
    assert_eq!((claims(&origin, "a"), claims(&origin, "b")), (2, 1));
    runner(&world, &origin, "second").ok("run --all --claim");
    assert_every_tip_was_green(&world, &origin, 2);
}

#[test]
fn a_runner_whose_agent_is_missing_or_logged_out_leaves_the_queue_to_others() {
    let world = World::new();
    let (alice, origin) = shared(&world, &policy(&world, EDIT, ""));
    queue(&alice, ["a", "b"]);
    let unfit = runner(&world, &origin, "unfit");
    unfit.git("config progression.implementer gemini");
    let only_git =
        unfit.sh("mkdir $WORLD/few; ln -s $(command -v git) $(command -v sh) $WORLD/few; printf %s $WORLD/few");
    unfit.env("PATH", only_git.stdout()).refused("run --all --claim", "not-ready").says("gemini is not installed");

    agents::with_stand_in(&world, &unfit, "gemini", "exit 41").run("run --all --claim -j 1").exits(3);
    assert_eq!((claims(&origin, "a"), claims(&origin, "b")), (1, 0));
}

/// Of every 20 tasks one has a worker that fails, one is never put right, and one is put right at once.
/// It takes minutes, so it runs with the tests that need servers.
#[cfg(feature = "servers")]
#[test]
fn four_clones_drive_200_tasks() {
    let world = World::new();
    let implement = format!(
        "mark $PROGRESSION_TASK; mark by-$RUNNER; {EDIT}; file=src/$PROGRESSION_TASK.txt
        for runner in 0 1 2 3; do until_count by-r$runner 1; done
        case $(expr ${{PROGRESSION_TASK#t}} % 20) in
        3) exit 7;;
        7) echo bug $(count $PROGRESSION_TASK) >$file;;
        11) [ $(count $PROGRESSION_TASK) -gt 1 ] || echo bug >$file;;
        esac"
    );
    let (alice, origin) = shared(&world, &format!("corrections = 1\n{}", policy(&world, &implement, "")));
    queue(&alice, numbered(200));
    let runners = ["r0", "r1", "r2", "r3"].map(|name| runner(&world, &origin, name));
    for mut run in runners.each_ref().map(|runner| runner.start("run --all --claim -j 2")) {
        while run.is_running() {
            let gates = world.count("gate");
            wait_until("the runners get further", || world.count("gate") > gates || !run.is_running());
        }
        run.finish().never_says("error:");
    }
    // A runner that others kept overtaking has left that task to the next run.
    runners[0].run("run --all --claim").never_says("error:");

    alice.ok("sync");
    for (n, id) in numbered(200).enumerate() {
        let task = alice.task(&id);
        match n % 20 {
            3 => task.raised("worker-failed"),
            7 => task.raised("correction-limit"),
            kind => task.is("done").has("/corrections", u32::from(kind == 11)),
        };
        assert_eq!(world.count(&id), if matches!(n % 20, 7 | 11) { 2 } else { 1 }, "dispatches of {id}");
    }
    assert_every_tip_was_green(&world, &origin, 180);
    alice.ok("audit");
}
