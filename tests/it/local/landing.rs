//! Merge and squash, onto a base that moves or is checked out.

use super::*;
use crate::support::World;

#[test]
fn several_commits_land_as_one_merge_with_the_tip_first() {
    let world = World::new();
    let alice = world.project(CHECKED);
    let tip = alice.rev("main");
    let work = implemented(&alice, "fix");
    let candidate = work.commit("src/app.txt", "two\n");
    submit_and_approve(&work);
    alice.ok("run fix");
    assert_eq!(alice.git("log -1 --format=%P main"), format!("{tip} {candidate}"));
    assert_finished(&alice, "fix");
}

#[test]
fn a_squash_lands_one_commit_and_the_candidate_stays_reachable() {
    let world = World::new();
    let alice = world.project(&format!("land = 'squash'\n{CHECKED}"));
    let work = implemented(&alice, "fix");
    let candidate = work.commit("src/app.txt", "two\n");
    submit_and_approve(&work);
    let tip = alice.commit("README", "Moved on.\n");
    alice.ok("run fix");

    assert_eq!(alice.git("log -1 --format=%P main"), tip);
    assert_eq!(alice.git("diff --name-only main~ main"), "src/app.txt\nsrc/fix.txt");
    assert_finished(&alice, "fix");
    alice.git("reflog expire --expire=now --all");
    alice.git("gc -q --prune=now");
    alice.git(&format!("cat-file -e {candidate}"));
}

#[test]
fn a_moved_base_keeps_the_verdict_and_needs_a_new_gate() {
    let world = World::new();
    let check = world.script("check", "git rev-parse 'HEAD^{tree}' >$WORLD/gated");
    let alice = world.project(&format!("[checks]\ntest = '{check}'"));
    approved(&alice, "still");
    alice.ok("run still");
    assert_eq!(world.count("check"), 1);

    approved(&alice, "fix");
    alice.commit("README", "Moved on.\n");
    alice.ok("run fix");
    assert_eq!(world.count("check"), 3);
    assert_eq!(world.shell().read("gated").trim(), alice.rev("main^{tree}"));
    assert_eq!(alice.git("worktree list").matches("/_gate/").count(), 1, "the gate checkout is used again");
}

#[test]
fn a_base_that_moves_during_the_gate_is_merged_and_gated_again() {
    let world = World::new();
    let check = world.script("check", "git rev-parse 'HEAD^{tree}' >$WORLD/gated; await moved");
    let alice = world.project(&format!("review = 'none'\n[checks]\ntest = '{check}'"));
    implemented(&alice, "fix");
    let run = alice.start("submit fix --run").reaches(&world, "check");
    let moved = alice.commit("README", "Moved on.\n");
    world.mark("moved");
    run.finish().exits(0);

    assert_eq!(alice.rev("main~"), moved);
    assert_eq!((alice.read("README"), alice.read("src/fix.txt")), ("Moved on.\n".into(), "done\n".into()));
    assert_eq!(world.shell().read("gated").trim(), alice.rev("main^{tree}"));
}

#[test]
fn of_two_tasks_that_fail_together_one_lands() {
    let world = World::new();
    let alice = world.project("[checks]\ntest = '! ls src/a.txt src/b.txt'");
    approved(&alice, "a");
    approved(&alice, "b");
    alice.run("run a b").exits(3);

    let (winner, loser) = if alice.has("src/a.txt") { ("a", "b") } else { ("b", "a") };
    assert_finished(&alice, winner);
    alice.task(loser).is("implement").has("/corrections", 1);
    assert_eq!(mainline(&alice), 2);
}

#[test]
fn a_task_abandoned_while_it_waits_to_land_does_not_land() {
    let world = World::new();
    let check = world.script("check", "if [ $(count check) = 2 ]; then mark waiting; await abandoned; fi");
    let alice = world.project(&format!("[checks]\ntest = '{check}'"));
    approved(&alice, "fix");
    let tip = alice.commit("README", "Moved on.\n");
    let run = alice.start("run fix").reaches(&world, "waiting");
    alice.ok("abandon fix");
    world.mark("abandoned");

    assert!(!run.finish().succeeded());
    alice.task("fix").is("abandoned").has("/landed", ());
    assert_eq!(alice.rev("main"), tip);
}

#[test]
fn the_checkout_of_the_base_keeps_its_unrelated_edits() {
    let world = World::new();
    let alice = world.project(CHECKED);
    approved(&alice, "fix");
    alice.write("src/app.txt", "staged\n");
    alice.git("add src");
    alice.write("README", "Edited.\n");
    alice.write("notes", "Untracked.\n");
    let before = alice.git("status --porcelain");
    alice.ok("run fix");
    assert_finished(&alice, "fix");
    assert_eq!(alice.git("status --porcelain"), before);
    assert_eq!(alice.read("src/fix.txt"), "done\n");
}

#[test]
fn a_landing_overwrites_no_edited_untracked_or_ignored_file() {
    for path in ["README", "notes", "settings.local"] {
        let world = World::new();
        let alice = world.project(CHECKED);
        let work = alice.admit("fix", "");
        work.write(path, "theirs\n");
        work.git(&format!("add -f {path}"));
        work.commit_all("Change it");
        submit_and_approve(&work);

        alice.write(path, "mine\n");
        alice.run("run fix").exits(3).says(path);
        alice.task("fix").raised("base-checkout").has("/landed", ());
        assert_eq!((alice.read(path), mainline(&alice)), ("mine\n".into(), 1));

        alice.git("stash -q --all");
        alice.ok("run fix");
        assert_eq!(alice.read(path), "theirs\n");
    }
}

#[test]
fn the_base_may_be_checked_out_in_another_worktree_or_in_none() {
    let world = World::new();
    let alice = world.project(CHECKED);
    approved(&alice, "first");
    approved(&alice, "second");
    alice.git("switch -qc elsewhere");
    alice.ok("run first");

    alice.git("worktree add -q ../other main");
    alice.ok("run second");
    let other = alice.cd("../other");
    assert!(other.has("src/first.txt") && other.has("src/second.txt"));
    assert!(!alice.has("src/first.txt") && !alice.has("src/second.txt"));
    assert_eq!(other.git("status --porcelain") + &alice.git("status --porcelain"), "");
}

#[test]
fn a_conflict_returns_the_task_and_is_no_correction() {
    let world = World::new();
    let alice = world.project(CHECKED);
    let work = alice.admit("fix", "");
    work.commit("src/app.txt", "ours\n");
    alice.commit("src/app.txt", "theirs\n");
    work.run("submit").exits(1).says("src/app.txt");
    alice.task("fix").is("implement").has("/corrections", 0);
    alice.ok("list").says("returned");

    work.git("merge -q -X ours main -m 'Merge main'");
    submit_and_approve(&work);
    alice.ok("run fix");
    assert_eq!((alice.read("src/app.txt"), mainline(&alice)), ("ours\n".into(), 3));
}

#[test]
fn the_commit_that_lands_is_signed_if_git_would_sign_it() {
    for land in ["merge", "squash"] {
        let world = World::new();
        let alice = world.project(&format!("land = '{land}'\nreview = 'none'\n{CHECKED}"));
        let work = implemented(&alice, "fix");
        alice.commit("README", "Moved on.\n");
        alice.sh("git config commit.gpgsign true; git config gpg.format ssh").exits(0);
        work.run("submit --run").exits(1).says("signing key");

        world.shell().write("signers", &format!("alice@example.com {}\n", world.signing_key("alice")));
        alice.ok("submit fix --run");
        alice.sh("git -c gpg.ssh.allowedSignersFile=$WORLD/signers verify-commit main").exits(0);
        assert_finished(&alice, "fix");
    }
}
