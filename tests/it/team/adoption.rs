//! `admit --adopt`: work that exists enters at `verify`.

use super::*;

/// Switches to a new branch, and commits `src/feature.txt` there.
#[track_caller]
fn branch_with(repo: &Shell, branch: &str, text: &str) -> String {
    repo.git(&format!("switch -qc {branch}"));
    repo.commit("src/feature.txt", text)
}

#[test]
fn its_authors_contribute_its_adopter_does_not_and_its_checkout_is_untouched() {
    let world = World::new();
    let alice = world.project(CHECKS);
    alice.git("worktree add -q --detach ../mine");
    let mine = alice.cd("../mine");
    let head = branch_with(&mine, "feature", "done\n");
    mine.write("notes.txt", "unfinished\n");

    let bob = alice.by("bob");
    bob.ok("admit fix -m Fix --adopt feature");
    alice.task("fix").is("verify").has("/candidate", head.as_str());
    alice.refused("review fix --approve", "not-independent");
    bob.ok("review fix --approve --run");
    assert_eq!([alice.rev("main"), mine.rev("feature")], [head.clone(), head]);
    assert_eq!(mine.git("status --porcelain --branch"), "## feature\n?? notes.txt");
}

#[test]
fn no_evidence_is_assumed_and_a_correction_can_come_from_the_adopters_checkout() {
    let world = World::new();
    let team = Team::new(&world, UNREVIEWED);
    let alice = &team.alice;
    branch_with(alice, "feature", "bug\n");
    alice.run("admit fix -m Fix --adopt feature --run").exits(3);
    alice.task("fix").is("implement").has("/corrections", 1);

    alice.write("src/feature.txt", "done\n");
    alice.git("commit -qa --amend -m Feature");
    alice.ok("submit fix --run");
    team.assert_finished(alice, "fix");
    assert_eq!(team.origin.rev("main"), alice.rev("feature"));
}

#[test]
fn an_adopted_branch_moves_only_for_a_pull_request_and_a_refusal_stops_no_correction() {
    for (land, protected, moves) in
        [("merge", false, false), ("pull-request", false, true), ("pull-request", true, false)]
    {
        let world = World::new();
        let team = Team::new(&world, &format!("{REVIEWED}land = '{land}'\n"));
        let adopted = branch_with(&team.alice, "stable", "bug\n");
        team.alice.git("push -q origin stable");
        if protected {
            team.origin.executable("hooks/pre-receive", "! grep ' refs/heads/stable$'");
        }
        let work = team.alice.admit("fix", "--adopt origin/stable");
        team.alice.executable(".git/hooks/pre-push", "echo >>$WORLD/marks/pre-push");
        let corrected = work.commit("src/feature.txt", "done\n");
        work.ok("submit");
        assert!(world.count("pre-push") > 0);
        team.join("bob").task("fix").has("/candidate", corrected.as_str());
        assert_eq!(team.origin.rev("stable"), if moves { corrected } else { adopted });
    }
}

#[test]
fn a_branch_that_only_the_remote_has_is_fetched_and_left_there() {
    for named in ["task/fix", "origin/task/fix"] {
        let world = World::new();
        let team = Team::new(&world, REVIEWED);
        let bob = team.join("bob");
        let head = branch_with(&bob, "task/fix", "done\n");
        bob.git("push -q origin task/fix");

        team.alice.ok(&format!("admit fix -m Fix --adopt {named}"));
        bob.refused("review fix --approve", "not-independent");
        team.alice.ok("review fix --approve --run");
        assert_eq!([team.origin.rev("main"), team.origin.rev("task/fix")], [head.clone(), head]);
    }
}

#[test]
fn a_local_branch_that_is_behind_the_remotes_is_adopted_with_a_warning() {
    let world = World::new();
    let team = Team::new(&world, REVIEWED);
    let own = branch_with(&team.alice, "feature", "done\n");
    let theirs = team.alice.commit("src/more.txt", "more\n");
    team.alice.git("push -q origin feature");
    team.alice.git("reset -q --hard HEAD^");
    team.alice.ok("admit fix -m Fix --adopt feature").says("lacks commits that origin/feature has");
    team.alice.task("fix").has("/candidate", own);
    assert_eq!(team.origin.rev("feature"), theirs);
}

#[test]
fn a_local_branch_with_the_tasks_own_name_stays_its_makers() {
    let world = World::new();
    let team = Team::new(&world, UNREVIEWED);
    let head = branch_with(&team.alice, "task/fix", "done\n");
    team.alice.ok("admit fix -m Fix --adopt task/fix --run");
    assert_eq!([team.origin.rev("main"), team.alice.rev("task/fix")], [head.clone(), head]);
    assert_eq!(team.alice.git("branch --format='%(refname:short)'"), "main\ntask/fix");
}

#[test]
fn a_block_cannot_be_shed_by_adopting_the_work_in_another_clone() {
    let world = World::new();
    let team = Team::new(&world, UNREVIEWED);
    implemented(&team.alice, "fix", "--review one").ok("submit");
    let bob = team.join("bob");
    bob.ok("review fix --block 'It leaks'");
    team.alice.ok("abandon fix");
    team.alice.ok("gc --older-than 0s");

    let carol = team.join("carol");
    carol.git("switch -qc again origin/task/fix");
    carol.commit("src/more.txt", "more\n");
    carol.run("admit again -m Again --adopt again --run").exits(3);
    carol.task("again").is("verify").has("/corrections", 1);
    carol.ok("status again").says("It leaks");
    assert_eq!(team.mainline(), 1);
    bob.run("review again --approve --run").exits(3);
    assert_eq!(team.mainline(), 2);
}

#[test]
fn a_block_follows_its_candidate_though_another_has_replaced_it() {
    let world = World::new();
    let alice = world.project(&format!("review = 'none'\n{CHECKS}"));
    let work = implemented(&alice, "fix", "--review one");
    work.ok("submit");
    alice.by("bob").ok("review fix --block 'It leaks'");
    work.git("branch blocked");
    work.git("commit -q --amend -m Reworded");
    work.ok("submit");

    alice.run("admit again -m Again --adopt blocked --run").exits(3);
    alice.task("again").is("verify").has("/corrections", 1);
}

#[test]
fn what_cannot_be_adopted_is_refused_and_leaves_nothing() {
    let world = World::new();
    let team = Team::new(&world, UNREVIEWED);
    team.alice.git("branch empty");
    team.alice.refused("admit fix -m Fix --adopt missing", "unknown-branch");
    team.alice.refused("admit fix -m Fix --adopt empty", "no-change");
    team.alice.refused("admit fix -m Fix --adopt main", "no-change");
    assert!(listed(&team.alice).is_empty());
}

#[test]
fn adopting_the_default_branch_for_another_base_does_not_push_it() {
    let world = World::new();
    let team = Team::new(&world, REVIEWED);
    team.origin.git("branch stable main");
    team.alice.commit("src/feature.txt", "done\n");
    team.alice.ok("admit fix -m Fix --base stable --adopt main");
    assert_eq!(team.mainline(), 1);
}
