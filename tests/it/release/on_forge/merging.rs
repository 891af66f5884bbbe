//! What a merge waits for, and what is read back after one.

use git_progression::model::pull::Method;

use super::*;

const NEEDS_CI: &str = "[pull-request]\nstatuses = ['ci']\n";

#[test]
fn each_method_lands_the_gated_tree_on_a_base_that_has_moved() {
    for (method, added) in [("merge", 1), ("squash", 1), ("rebase", 2)] {
        let world = World::new();
        let (hub, alice) = on_github(&world, &by_pull_request(&format!("[pull-request]\nmerge = '{method}'\n")));
        let work = alice.admit("fix", "");
        work.commit("src/first.txt", "first\n");
        work.commit("src/fix.txt", "done\n");
        let tip = push_to(&stranger(&world, &hub), "main", "src/other.txt", "other\n");
        work.ok("submit --run");

        let task = alice.task("fix").is("done").has("/landed", alice.rev("main"));
        assert!(!has_caveat(&task, "gated-after-landing"), "{method}");
        assert_eq!(alice.rev(&format!("main~{added}")), tip);
        alice.ok(&format!("audit --since {tip}"));
        assert_eq!(remote_tip(&alice, "task/fix"), "");
    }
}

#[test]
fn an_absent_status_waits_and_a_red_one_is_a_counted_correction() {
    let world = World::new();
    let (hub, alice) = on_github(&world, &by_pull_request(NEEDS_CI));
    let (work, head) = submit_fix(&alice, "");
    hub.set_status(oid(&head), "optional", "failure");
    waits(&alice).is("release");
    hub.add_check_run(oid(&head), "ci", Some("failure"));
    waits(&alice).is("implement").has("/corrections", 1);
    alice.ok("brief fix").says("> the required status ci is red");

    hub.set_status(oid(&work.commit("src/fix.txt", "better\n")), "ci", "success");
    work.ok("submit --run");
}

#[test]
fn only_a_writer_who_did_not_contribute_gives_a_verdict_by_approving_the_head() {
    let world = World::new();
    let (hub, alice) = on_github(&world, &with_review("[pull-request]\napprovals = 1\n"));
    let work = alice.admit("fix", "");
    work.write("src/fix.txt", "done\n");
    let head = work.commit_all("Fix\n\nCo-authored-by: Owner <1+owner@users.noreply.github.localhost>");
    work.ok("submit");
    waits(&alice);
    for user in [AUTHOR, OWNER, READER] {
        hub.review(user, 1, oid(&head), Review::Approve, "", &[]);
    }
    approve(&hub, &alice.rev("main"));
    waits(&alice).is("verify");

    approve(&hub, &head);
    alice.ok("run fix --once");
    assert!(alice.task("fix").text("/verdicts/0/by").contains(REVIEWER));
}

#[test]
fn one_account_cannot_give_both_halves_of_a_split_review() {
    let world = World::new();
    let (hub, alice) = on_github(&world, &with_review(""));
    let (_, head) = submit_fix(&alice, "--review split");
    waits(&alice);
    for _ in 0..2 {
        approve(&hub, &head);
        waits(&alice).has("/missing_verdicts", ["test"].as_slice());
    }
    hub.review(OWNER, 1, oid(&head), Review::Approve, "", &[]);
    alice.ok("run fix --once");
}

#[test]
fn a_tree_that_someone_else_merged_is_gated_afterwards_and_shown_so() {
    for (method, other) in [(Method::Rebase, "other\n"), (Method::Squash, "bug\n")] {
        let world = World::new();
        let (hub, alice) = on_github(&world, &by_pull_request(NEEDS_CI));
        let work = alice.admit("fix", "");
        work.commit("src/first.txt", "first\n");
        let head = work.commit("src/fix.txt", "done\n");
        work.ok("submit");
        waits(&alice);
        push_to(&stranger(&world, &hub), "main", "src/other.txt", other);
        hub.forge(OWNER).merge(1, oid(&head), method).unwrap();

        alice.run("run fix --once");
        let task = alice.task("fix").has("/landed", remote_tip(&alice, "main"));
        assert!(has_caveat(&task, "gated-after-landing"));
        if other == "bug\n" {
            task.raised("red-after-landing").has("/accepted", false)
        } else {
            task.is("done")
        };
    }
}

#[test]
fn the_forges_word_is_checked_against_the_base_and_the_tree() {
    let world = World::new();
    let (hub, alice) = on_github(&world, &by_pull_request(NEEDS_CI));
    let (_, head) = submit_fix(&alice, "");
    waits(&alice);
    // This merge undoes what Bob has just added.
    let bob = stranger(&world, &hub);
    let tip = push_to(&bob, "main", "src/other.txt", "other\n");
    let merge = bob.git(&format!("commit-tree -p {tip} -p {head} -m Merge {head}^{{tree}}"));
    hub.state().claim_merged(1, &merge);
    alice.refused("run fix --once", "forge").says("main does not have that");

    bob.git(&format!("push -q origin {merge}:main"));
    waits(&alice).raised("unexpected-tree").has("/landed", merge).has("/accepted", false);
}

#[test]
fn a_merge_with_plain_git_is_a_landing_that_still_needs_its_review() {
    let world = World::new();
    let (hub, alice) = on_github(&world, &with_review(""));
    let (_, head) = submit_fix(&alice, "");
    waits(&alice);
    let bob = stranger(&world, &hub);
    bob.git(&format!("push -q origin {head}:main"));
    push_to(&bob, "main", "src/later.txt", "later\n");

    waits(&alice).is("accept").has("/landed", head);
    alice.by("carol").ok("review fix --approve --run");
    assert!(has_caveat(&alice.task("fix"), "reviewed-after-landing"));
}

#[test]
fn a_comment_or_a_hold_at_the_last_moment_stops_the_merge() {
    let world = World::new();
    let (hub, alice) = on_github(&world, &by_pull_request(""));
    submit_fix(&alice, "");
    // Holds up the push that declares a merge, after the remote has taken it.
    let pause = "git log -1 --format=%s refs/progression/tasks/fix | grep -q 'will merge' || exit 0
        mark merges; n=$(count merges); mark declared-$n; await go-$n";
    world.shell().cd(hub.bare()).executable("hooks/post-receive", &world.script("hook", pause));

    let run = alice.start("run fix --once").reaches(&world, "declared-1");
    hub.comment(READER, 1, "Wait.");
    world.mark("go-1");
    run.finish().exits(3);
    alice.ok(&format!("ack fix --digest {}", alice.task("fix").text("/pull_request/feedback")));

    let run = alice.start("run fix --once").reaches(&world, "declared-2");
    stranger(&world, &hub).ok("hold fix");
    world.mark("go-2");
    run.finish().exits(3);
    assert_eq!(requests(&hub, "PUT", "/merge"), 0);
}
