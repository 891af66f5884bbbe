//! Kill it anywhere, run it again.

use super::*;
use crate::support::{World, kill_sweep};

/// The change landed once, the repository is sound, and nothing half-made is left.
#[track_caller]
fn assert_landed_once(repo: &Shell, mainline_before: usize) {
    assert_finished(repo, "fix");
    assert_eq!(mainline(repo), mainline_before + 1);
    assert_eq!(repo.read("src/fix.txt"), "done\n");
    assert_eq!(repo.git("status --porcelain"), "");
    repo.git("fsck --strict");
    assert_eq!(repo.sh("find .git -name '*.lock' ! -path '.git/progression/*'").stdout(), "");
    repo.try_git("worktree list --porcelain").never_says("prunable").never_says("locked initializing");
    assert_eq!(repo.sh("ls -A ../repo.progression | grep -vx _gate").stdout(), "");
}

/// Admits the task. A kill may leave it recorded or not, and a second `admit` must say which.
#[track_caller]
fn admit_through_a_kill(repo: &Shell, flags: &str) {
    let admit = format!("admit fix -m Fix {flags} --json");
    let first = repo.run(&admit);
    if !first.was_killed() {
        first.exits(0);
    } else if let again = repo.run(&admit)
        && !again.succeeded()
    {
        again.fails_with("task-exists");
    }
}

#[test]
fn workers_land_once_and_start_once_wherever_the_kill_falls() {
    kill_sweep(|world| {
        let implement = "if [ $(count implement) = 1 ]; then echo bug; else echo done; fi >src/fix.txt";
        let alice = world.project(&format!("{CHECKED}{}", world.workers(implement, APPROVE)));
        admit_through_a_kill(&alice, "--run");
        alice.ok("run fix");

        assert_landed_once(&alice, 1);
        assert_eq!((world.count("implement"), world.count("verify")), (2, 1));
        alice.task("fix").has("/corrections", 1);
    });
}

#[test]
fn a_squash_by_hand_onto_a_moved_base_lands_once_wherever_the_kill_falls() {
    kill_sweep(|world| {
        let alice = world.project(&format!("land = 'squash'\n{CHECKED}"));
        admit_through_a_kill(&alice, "");
        alice.run_again_if_killed("run fix").exits(3);
        let work = world.shell().cd("repo.progression/fix");
        work.write("notes.local", "notes\n");
        work.commit("src/fix.txt", "done\n");
        work.run_again_if_killed("submit").exits(0);
        let review = alice.by("bob").run("review fix --approve");
        if review.was_killed() {
            // If the verdict was recorded, this one may be refused. `run` shows that one of them counts.
            alice.by("bob").run("review fix --approve");
        }
        alice.commit("README", "Moved on.\n");
        alice.run_again_if_killed("run fix").exits(0);

        assert_eq!(alice.read("../repo.progression/_salvage/fix/notes.local"), "notes\n");
        alice.sh("rm -r ../repo.progression/_salvage").exits(0);
        assert_landed_once(&alice, 2);
    });
}

#[test]
fn a_kill_during_the_checkout_of_the_worktree_is_repaired() {
    let world = World::new();
    let alice = world.project(CHECKED);
    alice.commit(".gitattributes", "src/app.txt filter=stall\n");
    let stall = world.script("stall", "if [ $(count stall) = 1 ]; then mark stalled; await killed; exit 1; fi; cat");
    alice.git(&format!("config filter.stall.smudge '{stall}'"));
    alice.git("config filter.stall.clean cat");
    alice.git("config filter.stall.required true");
    let admit = alice.start("admit fix -m Fix").reaches(&world, "stalled");
    admit.kill();
    world.mark("killed");

    alice.run("run fix").exits(3);
    let work = world.shell().cd("repo.progression/fix");
    assert_eq!((work.read("src/app.txt"), work.git("status --porcelain")), ("one\n".into(), "".into()));
}

#[test]
fn a_worktree_deleted_by_hand_comes_back_with_its_commits() {
    let world = World::new();
    let alice = world.project(CHECKED);
    let work = implemented(&alice, "fix");
    alice.sh("rm -r ../repo.progression/fix").exits(0);
    alice.run("run fix").exits(3);
    assert_eq!(work.read("src/fix.txt"), "done\n");

    submit_and_approve(&work);
    alice.sh("rm -r ../repo.progression").exits(0);
    alice.commit("README", "Moved on.\n");
    alice.ok("run fix");
    assert_finished(&alice, "fix");
}

#[test]
fn a_worktree_whose_registration_was_deleted_keeps_its_files() {
    let world = World::new();
    let alice = world.project(CHECKED);
    let work = implemented(&alice, "fix");
    work.write("src/app.txt", "unfinished\n");
    alice.sh("rm -r .git/worktrees").exits(0);
    alice.run("run fix").exits(3);
    assert_eq!(work.read("src/app.txt"), "unfinished\n");
    assert_eq!(work.git("status --porcelain"), " M src/app.txt");
}
