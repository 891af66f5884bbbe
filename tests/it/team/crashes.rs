//! Kill it anywhere, or let any push go wrong, and run it again.

use super::*;
use crate::support::{Ran, kill_sweep};

/// Plays a life cycle in which one command may fail as `excused` allows, and is then given again.
#[track_caller]
fn lands_once(team: &Team<'_>, alice: &Shell, excused: impl Fn(&Ran) -> bool) {
    let admit = alice.run("admit fix -m Fix --json");
    if !admit.succeeded() {
        assert!(excused(&admit), "{admit}");
        let again = alice.run("admit fix -m Fix --json");
        if !again.succeeded() {
            again.fails_with("task-exists");
            alice.run("run fix").exits(3);
        }
    }
    let candidate = alice.cd("../repo.progression/fix").commit("src/fix.txt", "done\n");
    let submit = alice.run("submit fix --run --json");
    if !submit.succeeded() {
        assert!(excused(&submit), "{submit}");
        // If the candidate was not recorded, the task still waits for it.
        if !alice.run("run fix").succeeded() {
            team.alice.task("fix").is("implement");
            alice.ok("submit fix --run");
        }
    }
    team.assert_finished(&team.alice, "fix");
    assert_eq!([team.origin.rev("main"), team.alice.rev("main")], [candidate.clone(), candidate]);
    assert_eq!(team.alice.git("status --porcelain"), "");
}

#[test]
fn a_shared_task_lands_once_wherever_the_kill_falls() {
    kill_sweep(|world| {
        let team = Team::new(world, UNREVIEWED);
        lands_once(&team, &team.alice, Ran::was_killed);
    });
}

/// Lets each of these pushes of a life cycle in turn meet with a mishap of `mishap.sh`.
#[track_caller]
fn push_sweep(mishap: &str, pushes: impl IntoIterator<Item = usize>, excuse: Option<&str>) {
    for at in pushes {
        println!("push {at}");
        let world = World::new();
        let team = Team::new(&world, UNREVIEWED);
        let alice = with_git(&world, &team.alice, include_str!("mishap.sh"));
        let alice = alice.env("MISHAP", mishap).env("AT", at.to_string());
        lands_once(&team, &alice, |ran| ran.json()["error"]["code"].as_str() == excuse);
        assert!(world.count("push") >= at);
    }
}

/// They make the task's branch, move the base, and delete the task's branch.
const WITH_A_BRANCH: [usize; 3] = [3, 5, 7];

#[test]
fn any_push_can_fail() {
    push_sweep("fails", 1..=7, Some("remote-refused"));
}

#[test]
fn a_lost_reply_is_read_back_at_once() {
    push_sweep("lost", 1..=7, None);
}

#[test]
fn a_lost_reply_is_read_back_when_the_remote_returns() {
    push_sweep("lost-with-the-remote", 1..=7, Some("remote"));
}

#[test]
fn a_push_that_moves_only_the_task_is_completed() {
    push_sweep("only-state", WITH_A_BRANCH, None);
}

#[test]
fn a_push_that_moves_only_the_branch_is_completed() {
    push_sweep("only-branch", WITH_A_BRANCH, None);
}

#[test]
fn the_owner_finishes_a_landing_whose_clone_died_after_the_push() {
    let world = World::new();
    let team = Team::new(&world, REVIEWED);
    implemented(&team.alice, "fix", "").ok("submit");
    let dying = "case \"$*\" in *' push '*:refs/heads/main*) git \"$@\"; kill -9 $PPID; exit; esac";
    assert!(with_git(&world, &team.join("bob"), dying).run("review fix --approve --run").was_killed());
    team.alice.ok("run fix");
    team.assert_finished(&team.alice, "fix");
    assert_eq!(team.mainline(), 2);
}
