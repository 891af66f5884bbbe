//! The pull request and its branch.

use super::*;

#[test]
fn adoption_keeps_the_pull_request_and_adds_the_evidence_as_inert_text() {
    let world = World::new();
    let (hub, alice) = on_github(&world, &with_review("loud = 'echo secret-in-a-log'\n"));
    alice.git("switch -qc topic");
    alice.commit("src/fix.txt", "done\n");
    alice.git("push -q origin topic");
    alice.git("switch -q main");
    hub.forge(AUTHOR).open_pull(&"topic".parse().unwrap(), &"main".parse().unwrap(), "Mine", "My words.").unwrap();

    alice.run("admit fix -m '@all closes #3' --accept '``` <img>' --adopt topic").exits(0);
    waits(&alice).has("/pull_request/number", 1);
    let body = pull(&hub, 1).body;
    assert!(body.starts_with("My words.\n") && !body.contains("secret"), "{body}");
    for line in ["    @all closes #3", "    1 (waiting): ``` <img>", "    test: passed"] {
        assert!(body.lines().any(|each| each == line), "{body}");
    }
    assert_eq!(requests(&hub, "POST", "/pulls"), 1);
}

#[test]
fn a_strangers_commit_is_never_pushed_over_and_merges_only_as_a_new_candidate() {
    let world = World::new();
    let (hub, alice) = on_github(&world, &with_review(""));
    submit_fix(&alice, "");
    let bob = stranger(&world, &hub);
    let first = push_to(&bob, "task/fix", "src/first.txt", "first\n");
    let task = waits(&alice).raised("foreign-head");
    assert_eq!(remote_tip(&alice, "task/fix"), first);
    alice.by("carol").ok(&task.decide("approve"));
    waits(&alice).has("/pull_request/head", first.as_str());

    // The same, once the pull request is open and approved.
    approve(&hub, &first);
    let second = push_to(&bob, "task/fix", "src/second.txt", "second\n");
    alice.by("carol").ok(&waits(&alice).raised("foreign-head").decide("approve"));
    waits(&alice).is("verify").has("/candidate", second.as_str());
    assert_eq!(requests(&hub, "PUT", "/merge"), 0);
}

#[test]
fn a_forge_that_lags_behind_our_push_shows_no_stranger() {
    let world = World::new();
    let (hub, alice) = on_github(&world, &with_review(""));
    let (work, _) = submit_fix(&alice, "");
    waits(&alice);
    hub.state().lagging = true;
    let head = work.commit("src/fix.txt", "better\n");
    work.ok("submit");
    waits(&alice).is("verify").has("/pull_request/summary", ());

    hub.state().lagging = false;
    let body = pull(&hub, 1).body;
    assert!(body.contains(&head) && body.matches("### Objective").count() == 1, "{body}");
    approve(&hub, &head);
    alice.ok("run fix --once");
}

#[test]
fn a_pull_request_that_is_closed_or_retargeted_is_replaced_only_when_asked() {
    let world = World::new();
    let (hub, alice) = on_github(&world, &with_review(""));
    let (_, head) = submit_fix(&alice, "");
    waits(&alice);
    hub.close(1);
    alice.ok(&waits(&alice).raised("pull-request-closed").resume());
    waits(&alice).has("/pull_request/number", 2);

    // A merge into another branch is no landing.
    alice.git("push -q origin main:other");
    hub.state().retarget(2, "other");
    hub.forge(OWNER).merge(2, oid(&head), Default::default()).unwrap();
    waits(&alice).raised("pull-request-closed").has("/landed", ());
}

#[test]
fn lost_replies_and_rate_limits_cost_no_second_pull_request_or_merge() {
    let world = World::new();
    let (hub, alice) = on_github(&world, &by_pull_request(""));
    submit_fix(&alice, "");
    hub.state().faults = vec![
        ("POST /repos/owner/project/pulls", Fault::LoseReply),
        ("/reviews", Fault::RateLimit),
        ("/reviews", Fault::RateLimit),
        ("/merge", Fault::LoseReply),
    ];
    waits(&alice).has("/landed", ());
    alice.ok("run fix");

    alice.task("fix").is("done").has("/landed", remote_tip(&alice, "main"));
    assert!(hub.state().faults.is_empty());
    assert_eq!((requests(&hub, "POST", "/pulls"), requests(&hub, "PUT", "/merge")), (1, 1));
}

#[test]
fn there_is_one_pull_request_and_one_merge_wherever_the_kill_falls() {
    kill_sweep(|world| {
        let (hub, alice) = on_github(world, &by_pull_request(""));
        submit_fix(&spared(&alice), "--confirm deploy");
        alice.run_again_if_killed("run fix --once").exits(3);

        alice.task("fix").is("accept").has("/landed", remote_tip(&alice, "main")).has("/pending", ());
        assert_eq!((requests(&hub, "POST", "/pulls"), requests(&hub, "PUT", "/merge")), (1, 1));
        assert_eq!(alice.read("src/fix.txt"), "done\n");
    });
}
