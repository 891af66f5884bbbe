//! Turning sharing on in a repository that has tasks.

use super::*;

const PRIVATE: &str = "review = 'none'\n";

#[track_caller]
fn start_sharing(repo: &Shell) {
    repo.commit(".progression.toml", &format!("{UNREVIEWED}{CHECKS}"));
    repo.git("push -q");
}

#[test]
fn open_finished_and_archived_tasks_are_all_shared_by_the_next_write() {
    let world = World::new();
    let team = Team::new(&world, PRIVATE);
    let alice = &team.alice;
    land(alice, "archived");
    alice.ok("gc --older-than 0s");
    land(alice, "done");
    implemented(alice, "open", "").ok("submit");
    alice.ok("admit queued -m Later --queue");
    start_sharing(alice);

    alice.ok("run open");
    team.assert_finished(alice, "open");
    let bob = team.join("bob");
    assert_eq!(listed(&bob), ["archived", "done", "open", "queued"]);
    bob.ok("claim queued");
    bob.refused("admit archived -m Again", "task-exists");
}

#[test]
fn a_policy_that_shares_but_is_not_pushed_starts_no_private_task() {
    let world = World::new();
    let team = Team::new(&world, PRIVATE);
    team.alice.commit(".progression.toml", &format!("{UNREVIEWED}{CHECKS}"));
    team.alice.refused("admit fix -m Fix", "not-shared").says("push it to origin");
}

#[test]
fn a_clone_that_has_not_heard_of_sharing_joins_with_all_that_it_has() {
    let world = World::new();
    let team = Team::new(&world, PRIVATE);
    let bob = team.join("bob");
    start_sharing(&team.alice);
    team.alice.ok("hold --all");
    team.alice.ok("hold --all --lift");
    land(&team.alice, "theirs");
    team.alice.ok("gc --older-than 0s");

    bob.ok("admit dropped -m Dropped --queue");
    bob.ok("abandon dropped");
    bob.ok("gc --older-than 0s");
    bob.ok("hold --all");
    bob.ok("hold --all --lift");
    implemented(&bob, "own", "");
    bob.ok("sync");
    bob.ok("submit own --run");
    team.alice.ok("sync");
    for repo in [&bob, &team.alice] {
        assert_eq!(listed(repo), ["dropped", "own", "theirs"]);
    }
}

#[test]
fn two_private_tasks_of_one_id_do_not_overwrite_each_other() {
    let world = World::new();
    let team = Team::new(&world, PRIVATE);
    let bob = team.join("bob");
    team.alice.ok("admit fix -m First --queue");
    bob.ok("admit fix -m Second --queue");
    bob.ok("admit other -m Other --queue");
    start_sharing(&team.alice);
    team.alice.ok("sync");

    bob.refused("sync", "rewound").says("another history");
    bob.task("fix").has("/objective", "Second");
    team.join("carol").task("fix").has("/objective", "First");
    bob.ok("claim other");
}

#[test]
fn a_private_hold_on_all_tasks_reaches_the_team() {
    let world = World::new();
    let team = Team::new(&world, PRIVATE);
    team.alice.ok("hold --all");
    start_sharing(&team.alice);
    team.alice.ok("admit fix -m Fix --queue");
    team.join("bob").refused("claim fix", "held");
}
