//! `gc` folds finished tasks into one ref, and every clone follows.

use itertools::Itertools;

use super::*;

#[test]
fn every_clone_follows_the_archive_and_its_ids_stay_taken() {
    let world = World::new();
    let team = Team::new(&world, UNREVIEWED);
    implemented(&team.alice, "old", "");
    // Bob last saw it open, and Carol never saw it.
    let (bob, carol) = (team.join("bob"), team.join("carol"));
    bob.task("old").is("implement");
    team.alice.ok("submit old --run");
    team.alice.ok("admit open -m Open --queue");
    team.alice.ok("gc").says("tasks archived: 0");
    team.alice.ok("gc --older-than 0s").says("tasks archived: 1");
    team.origin.git("gc -q --prune=now");

    bob.ok("sync");
    for repo in [&team.origin, &team.alice, &bob] {
        assert_eq!(repo.git("for-each-ref --format='%(refname)' refs/progression/tasks"), task_ref("open"));
    }
    bob.task("old").is("done");
    carol.refused("admit old -m Again", "task-exists");
    carol.ok("log old").says("alice");
    carol.ok("admit next -m Next --after old");
}

#[test]
fn two_clones_can_collect_at_once() {
    let world = World::new();
    let team = Team::new(&world, UNREVIEWED);
    land(&team.alice, "old");
    let bob = team.join("bob");
    for collecting in [&team.alice, &bob].map(|repo| repo.start("gc --older-than 0s")) {
        collecting.finish().exits(0);
    }
    assert_eq!(team.origin.git("for-each-ref refs/progression/tasks"), "");
    assert_eq!(listed(&team.join("carol")), ["old"]);
}

#[test]
fn a_task_that_the_remote_has_lost_is_not_archived() {
    let world = World::new();
    let team = Team::new(&world, UNREVIEWED);
    for id in ["lost", "kept"] {
        team.alice.ok(&format!("admit {id} -m Work --queue"));
        team.alice.ok(&format!("abandon {id}"));
    }
    team.origin.git(&format!("update-ref -d {}", task_ref("lost")));
    team.alice.ok("gc --older-than 0s").says("tasks archived: 1");
    team.alice.ok("sync --restore");
    assert_eq!(listed(&team.join("bob")), ["kept", "lost"]);
}

#[test]
fn an_archived_task_that_the_remote_has_set_back_is_restored() {
    let world = World::new();
    let team = Team::new(&world, UNREVIEWED);
    land(&team.alice, "old");
    let earlier = team.alice.rev(&format!("{}~2", task_ref("old")));
    team.alice.ok("gc --older-than 0s");
    team.origin.git(&format!("update-ref {} {earlier}", task_ref("old")));
    team.alice.refused("sync", "rewound").says("sync --restore");
    team.alice.ok("sync --restore");
    team.join("bob").ok("audit");
}

#[test]
fn a_forged_task_in_the_archive_is_not_believed_and_hides_no_other() {
    let world = World::new();
    let team = Team::new(&world, UNREVIEWED);
    for id in ["forged", "honest"] {
        land(&team.alice, id);
    }
    team.alice.ok("admit blocked -m Later --after forged --queue");
    let name = task_ref("forged");
    let forged = team.alice.git(&format!("commit-tree -m Done {name}^{{tree}}"));
    team.alice.git(&format!("update-ref {name} {forged}"));
    team.alice.git(&format!("push -qf origin {name}"));
    team.alice.ok("gc --older-than 0s").says("tasks archived: 2");

    let bob = team.join("bob");
    bob.refused("status forged", "bad-record");
    bob.refused("admit next -m Next --after forged", "bad-record");
    let listing = bob.run("list --all --json").json();
    let ids: Vec<_> =
        listing["tasks"].as_array().unwrap().iter().map(|task| &task["id"]).sorted_by_key(|id| id.as_str()).collect();
    assert_eq!(ids, ["blocked", "honest"]);
    bob.ok("admit next -m Next --after honest --queue");
    bob.ok("claim").says("next");
}
