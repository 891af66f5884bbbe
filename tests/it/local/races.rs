//! Many processes at once: one winner for one thing, and no failure through contention.

use super::*;
use crate::support::{Background, Ran, World};

fn all_at_once(repo: &Shell, commands: impl Iterator<Item = String>) -> Vec<Ran> {
    let started: Vec<_> = commands.map(|args| repo.start(&args)).collect();
    started.into_iter().map(Background::finish).collect()
}

#[test]
fn of_32_admissions_of_one_id_one_wins() {
    let world = World::new();
    let alice = world.project(CHECKED);
    let ran = all_at_once(&alice, (0..32).map(|_| "admit fix -m Fix --json".to_owned()));
    let (winners, losers): (Vec<_>, Vec<_>) = ran.into_iter().partition(Ran::succeeded);
    assert_eq!(winners.len(), 1);
    for loser in losers {
        loser.fails_with("task-exists").says("alice@example.com");
    }
    alice.task("fix").is("implement");
    assert_eq!(world.shell().cd("repo.progression/fix").git("status --porcelain --branch"), "## task/fix");
}

#[test]
fn all_32_admissions_of_different_ids_win_while_refs_are_packed_and_the_config_is_locked() {
    let world = World::new();
    let alice = world.project(CHECKED);
    alice.write(".git/config.lock", "");
    let packer = alice
        .start_sh("until [ -e $WORLD/marks/admitted ]; do git pack-refs --all || true; mark packed; done")
        .reaches(&world, "packed");
    let ran = all_at_once(&alice, (0..32).map(|n| format!("admit t{n} -m Fix")));
    world.mark("admitted");
    packer.finish().exits(0);

    for admission in ran {
        assert!(alice.cd(admission.exits(0).stdout().trim_end()).has("src/app.txt"));
    }
    assert_eq!(alice.ok("list --json").json()["tasks"].as_array().unwrap().len(), 32);
    assert_eq!(alice.git("for-each-ref refs/heads/task").lines().count(), 32);
    alice.git("fsck --strict");
}

#[test]
fn executors_of_one_task_start_one_worker_and_land_once() {
    let world = World::new();
    let alice = world.project(&world.workers(EDIT, APPROVE));
    alice.admit("fix", "");
    for run in all_at_once(&alice, (0..4).map(|_| "run fix --dispatch".to_owned())) {
        run.exits(0);
    }
    assert_eq!((world.count("implement"), world.count("verify"), mainline(&alice)), (1, 1, 2));
    assert_finished(&alice, "fix");
}

#[test]
fn executors_of_different_tasks_all_land() {
    let world = World::new();
    let alice = world.project(&format!("{CHECKED}{}", world.workers(EDIT, APPROVE)));
    for run in all_at_once(&alice, (0..4).map(|n| format!("admit t{n} -m Fix --run"))) {
        run.exits(0);
    }
    assert_eq!(mainline(&alice), 5);
    assert_eq!(alice.git("ls-files src").lines().count(), 5);
    assert_eq!(alice.git("status --porcelain"), "");
}

#[test]
fn a_foreign_lock_on_a_task_ref_is_named_and_left_alone() {
    let world = World::new();
    let alice = world.project(CHECKED);
    let work = implemented(&alice, "fix");
    let lock = ".git/refs/progression/tasks/fix.lock";
    alice.write(lock, "");
    work.refused("submit", "ref-locked").says(lock);
    alice.sh(&format!("rm {lock}")).exits(0);
    work.ok("submit");
}
