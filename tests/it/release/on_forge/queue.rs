//! A merge that stays pending.

use super::*;

fn queued(world: &World) -> (GitHub, Shell) {
    let (hub, alice) = on_github(world, &by_pull_request(""));
    hub.state().merge_queue = true;
    submit_fix(&alice, "");
    waits(&alice).has("/pending/effect", "merge").has("/landed", ());
    (hub, alice)
}

#[test]
fn a_queued_merge_is_polled_until_it_lands() {
    let world = World::new();
    let (hub, alice) = queued(&world);
    let record = alice.rev("refs/progression/tasks/fix");
    waits(&alice);
    alice.ok("reconcile fix");
    assert_eq!(alice.rev("refs/progression/tasks/fix"), record);

    let polls = requests(&hub, "GET", "/pulls/1");
    let run = alice.start("run fix");
    crate::support::wait_until("it polls", || requests(&hub, "GET", "/pulls/1") > polls);
    hub.state().run_queue();
    run.finish().exits(0);
    alice.task("fix").is("done").has("/landed", remote_tip(&alice, "main"));
}

#[test]
fn what_the_queue_drops_or_keeps_too_long_is_an_exception() {
    let world = World::new();
    let (hub, alice) = queued(&world);
    hub.state().empty_queue();
    let task = waits(&alice).raised("merge-refused");
    assert!(task.text("/exception/message").contains("dropped"));

    alice.ok(&task.resume());
    alice.git("config progression.mergeWait 1ns");
    alice.run("run fix").exits(3).says("it has not merged in");
}

#[test]
fn a_pending_merge_notices_a_moved_base_and_a_hold() {
    let world = World::new();
    let (hub, alice) = queued(&world);
    push_to(&stranger(&world, &hub), "main", "src/other.txt", "other\n");
    waits(&alice).has("/pending/effect", "merge");

    alice.by("bob").ok("hold --all");
    waits(&alice).has("/pending", ());
    hub.state().run_queue();
    waits(&alice).is("accept").has("/accepted", false);

    alice.by("bob").ok("hold --all --lift");
    alice.ok("run fix --once");
    assert!(!has_caveat(&alice.task("fix"), "gated-after-landing"));
}

#[test]
fn submit_with_run_waits_out_a_rate_limit() {
    let world = World::new();
    let (hub, alice) = on_github(&world, &by_pull_request(""));
    hub.state().faults.push(("/merge", Fault::RateLimit));
    let work = alice.admit("fix", "");
    work.commit("src/fix.txt", "done\n");
    work.ok("submit --run");
    assert_eq!(requests(&hub, "PUT", "/merge"), 2);
}
