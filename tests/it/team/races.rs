//! Many clones at once: one winner for one task, and no failure through contention.

use super::*;
use crate::support::{Background, Ran};

fn eight_clones(team: &Team<'_>) -> Vec<Shell> {
    (0..8).map(|n| team.world.clone_of(&team.origin, &format!("clone{n}"), "")).collect()
}

fn all_at_once(clones: &[Shell], command: impl Fn(usize) -> String) -> Vec<Ran> {
    let started: Vec<_> = clones.iter().enumerate().map(|(n, clone)| clone.start(&command(n))).collect();
    started.into_iter().map(Background::finish).collect()
}

#[test]
fn of_8_clones_that_admit_or_claim_one_task_one_wins() {
    let world = World::new();
    let team = Team::new(&world, UNREVIEWED);
    let clones = eight_clones(&team);
    team.alice.ok("admit queued -m Work --queue");
    for (id, command, loss) in
        [("new", "admit new -m Work", "task-exists"), ("queued", "claim queued", "already-claimed")]
    {
        let ran = all_at_once(&clones, |_| format!("{command} --json"));
        assert_eq!(ran.iter().filter(|ran| ran.succeeded()).count(), 1);
        for (ran, clone) in ran.into_iter().zip(&clones) {
            assert_eq!(clone.has(&format!("{}.progression/{id}", clone.dir.display())), ran.succeeded());
            if !ran.succeeded() {
                ran.fails_with(loss).says("alice@example.com");
            }
        }
    }
}

#[test]
fn all_8_clones_that_claim_the_next_of_8_tasks_win_and_land() {
    let world = World::new();
    let team = Team::new(&world, UNREVIEWED);
    let clones = eight_clones(&team);
    (0..8).for_each(|n| drop(team.alice.ok(&format!("admit t{n} -m Work --queue"))));
    let mut ids = Vec::new();
    for (claimed, clone) in all_at_once(&clones, |_| "claim --json".to_owned()).into_iter().zip(&clones) {
        let task = crate::support::Task(claimed.exits(0).json());
        clone.cd(task.text("/worktree")).commit(&format!("src/{}.txt", task.text("/id")), "done\n");
        ids.push(task.text("/id").to_owned());
    }
    for ran in all_at_once(&clones, |n| format!("submit {} --run", ids[n])) {
        ran.exits(0);
    }
    assert_eq!((team.mainline(), team.origin.git("ls-tree main src/").lines().count()), (9, 9));
    clones.iter().zip(&ids).for_each(|(clone, id)| team.assert_finished(clone, id));
}

#[test]
fn the_tasks_of_one_clone_land_side_by_side() {
    let world = World::new();
    let workers = world.workers("echo done >src/$PROGRESSION_TASK.txt", "verdict approve");
    let team = Team::with_policy(&world, &format!("{REVIEWED}{CHECKS}{workers}"));
    (0..4).for_each(|n| drop(team.alice.ok(&format!("admit t{n} -m Work --queue"))));
    team.alice.ok("run --all -j 4");
    assert_eq!((team.mainline(), team.alice.rev("main")), (5, team.origin.rev("main")));
    (0..4).for_each(|n| team.assert_finished(&team.alice, &format!("t{n}")));
}

#[test]
fn a_fetch_that_began_before_our_landing_does_not_hide_it() {
    let world = World::new();
    let team = Team::new(&world, UNREVIEWED);
    implemented(&team.alice, "fix", "");
    // This fetch acts as one that heard the old tip, and writes it only after the landing's push.
    let slow_fetch = "case \"$*\" in *' fetch '*) if [ $(count fetching) = 0 ]; then
        git \"$@\"; old=$(git rev-parse origin/main); mark fetching; await pushed
        exec git update-ref refs/remotes/origin/main $old; fi; esac";
    let landing =
        "case \"$*\" in *' push '*:refs/heads/main*) mark stalled; await fetching; git \"$@\"; mark pushed; exit; esac";
    let alice =
        with_git(&world, &team.alice, &format!("if [ -n \"${{SLOW-}}\" ]; then {slow_fetch}; else {landing}; fi"));
    let run = alice.start("submit fix --run").reaches(&world, "stalled");
    alice.env("SLOW", "1").ok("sync");
    run.finish().exits(0);
    assert_eq!(world.count("stalled"), 1);
    team.assert_finished(&team.alice, "fix");
}
