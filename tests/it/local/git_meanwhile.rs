//! People go on using git while a task is open.

use std::fs::File;
use std::time::{Duration, UNIX_EPOCH};

use git_progression::git::{Repo, Update};

use super::*;
use crate::support::World;

const STOP_AT_EDIT: &str = "GIT_SEQUENCE_EDITOR='sed -i s/^pick/edit/' git rebase -q -i --autostash HEAD~1";

#[test]
fn nothing_lands_on_a_base_that_is_being_rebased() {
    let world = World::new();
    let alice = world.project(CHECKED);
    alice.commit("README", "More.\n");
    approved(&alice, "fix");
    alice.sh(STOP_AT_EDIT).exits(0);
    alice.run("run fix").exits(3);
    alice.task("fix").raised("base-checkout");

    alice.git("rebase --abort");
    alice.ok("run fix");
    assert!(alice.has("src/fix.txt"));
}

#[test]
fn an_approval_does_not_bring_back_what_was_reset_away() {
    let world = World::new();
    let alice = world.project(CHECKED);
    alice.commit("src/regretted.txt", "oops\n");
    approved(&alice, "fix");
    alice.git("reset -q --hard HEAD~1");
    alice.run("run fix").exits(3);
    alice.task("fix").has("/missing_verdicts/0", "verify");
    assert!(!alice.has("src/regretted.txt"));
    alice.ok("diff fix").says("regretted");
}

#[test]
fn cleanup_stops_at_a_rebase_that_has_stashed_an_edit() {
    let world = World::new();
    let alice = world.project(CHECKED);
    let work = approved(&alice, "fix");
    work.write("src/app.txt", "precious\n");
    work.sh(STOP_AT_EDIT).exits(0);
    alice.run("run fix").exits(3);
    alice.task("fix").raised("cleanup-blocked");
    work.git("rebase --abort");
    assert_eq!(work.read("src/app.txt"), "precious\n");
}

#[test]
fn commits_on_a_detached_head_outlast_the_folder() {
    for (command, exit) in [("run fix", 3), ("abandon fix", 0)] {
        let world = World::new();
        let alice = world.project(CHECKED);
        let work = alice.admit("fix", "");
        work.git("switch -q --detach");
        let commit = work.commit("src/fix.txt", "done\n");
        alice.sh("rm -rf ../repo.progression/fix").exits(0);
        alice.run(command).exits(exit);
        alice.sh("git worktree prune; git reflog expire --expire=now --all; git gc -q --prune=now").exits(0);
        assert_eq!(alice.git(&format!("cat-file -t {commit}")), "commit");
    }
}

#[test]
fn a_copy_of_the_repository_leaves_the_worktree_of_the_original_alone() {
    let world = World::new();
    let alice = world.project(CHECKED);
    let work = approved(&alice, "fix");
    let link = work.read(".git");
    alice.sh("cp -a . ../copy").exits(0);
    world.shell().cd("copy").refused("run fix", "in-the-way");
    assert_eq!((work.read(".git"), work.read("src/fix.txt")), (link, "done\n".into()));
}

#[test]
fn a_worktree_that_git_has_moved_is_still_the_tasks() {
    let world = World::new();
    let alice = world.project(CHECKED);
    approved(&alice, "fix");
    alice.git("worktree move ../repo.progression/fix ../elsewhere");
    alice.ok("run fix");
    assert!(!world.path("elsewhere").exists());
}

#[test]
fn a_task_whose_base_is_gone_can_be_abandoned() {
    let world = World::new();
    let alice = world.project(CHECKED);
    alice.git("branch feature");
    alice.admit("fix", "--base feature").commit("src/fix.txt", "done\n");
    alice.git("branch -D feature");
    alice.refused("hold fix", "unknown-branch");
    alice.ok("abandon fix");
}

#[test]
fn neither_a_private_branch_nor_a_path_of_this_machine_enters_the_ref() {
    let world = World::new();
    let alice = world.project(CHECKED);
    let work = implemented(&alice, "fix");
    alice.git("switch -qc private");
    alice.commit("password", "secret\n");
    submit_and_approve(&work);
    alice.try_git("merge-base --is-ancestor private refs/progression/tasks/fix").exits(1);

    alice.git("switch -q main");
    alice.write(".git/index.lock", "");
    alice.refused("run fix", "ref-locked");
    alice.try_git("log -p --first-parent refs/progression/tasks/fix").never_says(&world.path("").display().to_string());
}

#[test]
fn a_new_policy_is_applied_to_a_task_that_waits_for_its_verdict() {
    let world = World::new();
    let alice = world.project(CHECKED);
    implemented(&alice, "fix").ok("submit");
    alice.commit(
        ".progression.toml",
        &format!("{CHECKED}[specialists.src]\npaths = ['src']\nreviewers = ['carol@example.com']\n"),
    );
    alice.run("run fix").exits(3).says("specialist:src");
}

#[test]
fn whoever_edits_between_two_workers_is_a_contributor() {
    let world = World::new();
    let alice = world.project(&format!("{CHECKED}[workers]\nimplement = 'test -e src/mine.txt'\n"));
    alice.run("admit fix -m Fix --run").exits(3);
    alice.write("../repo.progression/fix/src/mine.txt", "mine\n");
    alice.ok(&alice.task("fix").raised("worker-failed").resume());
    alice.run("run fix").exits(3);
    alice.refused("review fix --approve", "not-independent");
}

#[test]
fn a_worker_that_signals_its_supervisor_is_not_sent_again() {
    let world = World::new();
    let alice = world
        .project(&format!("{CHECKED}[workers]\nimplement = 'echo >>\"$WORLD/marks/sent\"; kill $PPID; sleep 60'\n"));
    alice.run("admit fix -m Fix --run").exits(3);
    alice.task("fix").raised("worker-failed");
    assert_eq!(world.count("sent"), 1);
}

#[test]
fn an_object_is_written_while_a_packing_git_removes_empty_folders() {
    let world = World::new();
    let alice = world.project(CHECKED);
    let (objects, done) = (alice.dir.join(".git/objects"), world.path("done"));
    let ran = std::thread::scope(|scope| {
        scope.spawn(|| {
            for folder in (0..=u8::MAX).cycle().take_while(|_| !done.exists()) {
                _ = std::fs::remove_dir(objects.join(format!("{folder:02x}")));
            }
        });
        alice.sh("trap 'touch $WORLD/done' EXIT; for n in $(seq 30); do git progression admit t$n -m Work --queue || exit; done")
    });
    ran.exits(0);
}

#[test]
fn a_new_packing_of_refs_is_seen_although_it_looks_like_the_last() {
    let world = World::new();
    let alice = world.project(CHECKED);
    let [one, two] = ["one", "two"].map(|text| alice.commit("README", text));
    alice.git("pack-refs --all");
    let (repo, name) = (Repo::discover(&alice.dir).unwrap(), "refs/heads/main");
    let (file, packed) = (alice.dir.join(".git/packed-refs"), alice.read(".git/packed-refs"));
    for (tip, earlier) in [(&one, 1), (&two, 2), (&one, 3)] {
        // The same inode, size and second.
        std::fs::write(&file, packed.replace(&two, tip)).unwrap();
        File::open(&file).unwrap().set_modified(UNIX_EPOCH + Duration::from_millis(10 - earlier)).unwrap();
        let at = tip.parse().ok();
        assert_eq!((repo.read_ref(name), repo.read_ref_surely(name)), (Ok(at), Ok(at)));
        assert_eq!(repo.swap(&[Update { name: name.to_owned(), old: at, new: at }]), Ok(true));
    }
}
