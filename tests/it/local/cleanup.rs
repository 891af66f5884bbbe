//! Cleanup removes what the task made, and loses no one's work.

use super::*;
use crate::support::{World, quoted, wait_until};

/// The task lands, and cleanup stops with an exception that names `what`.
#[track_caller]
fn assert_lands_and_stops(repo: &Shell, what: &str) {
    repo.run("run fix").exits(3).says(what);
    repo.task("fix").raised("cleanup-blocked").has("/phase", "cleanup").has("/landed", repo.rev("main"));
}

#[test]
fn an_abandoned_task_keeps_its_commits_and_its_uncommitted_work() {
    let world = World::new();
    let alice = world.project(CHECKED);
    let (clean, dirty) = (implemented(&alice, "clean"), implemented(&alice, "dirty"));
    let commit = clean.rev("HEAD");
    dirty.write("src/app.txt", "unfinished\n");
    alice.ok("abandon clean -m 'Not needed'").says(&commit[..10]).says("git ");
    alice.ok("abandon dirty");
    alice.task("clean").is("abandoned");

    alice.git("reflog expire --expire=now --all");
    alice.git("gc -q --prune=now");
    assert_eq!(alice.git(&format!("show {commit}:src/clean.txt")), "done");
    assert_eq!(dirty.read("src/app.txt"), "unfinished\n");
}

#[test]
fn a_commit_made_after_submitting_stops_cleanup_and_does_not_land() {
    for detach in [true, false] {
        let world = World::new();
        let alice = world.project(CHECKED);
        let work = approved(&alice, "fix");
        if detach {
            work.git("switch -q --detach");
        }
        let late = work.commit("src/late.txt", "late\n");
        assert_lands_and_stops(&alice, &late[..10]);
        assert_eq!(work.rev("HEAD"), late);
        assert!(!alice.has("src/late.txt"));
    }
}

#[test]
fn a_file_changed_after_submitting_stops_cleanup_until_it_is_dealt_with() {
    for (hide, path, undo) in [
        ("true", "notes", "rm notes"),
        ("true", "README", "git checkout README"),
        ("git config status.showUntrackedFiles no", "notes", "rm notes"),
        ("git update-index --assume-unchanged README", "README", "git show HEAD:README >README"),
        ("git update-index --skip-worktree README", "README", "git show HEAD:README >README"),
    ] {
        let world = World::new();
        let alice = world.project(CHECKED);
        let work = approved(&alice, "fix");
        work.sh(hide).exits(0);
        work.write(path, "precious\n");
        assert_lands_and_stops(&alice, path);
        assert_eq!(work.read(path), "precious\n");

        work.sh(undo).exits(0);
        alice.ok("run fix");
        assert_finished(&alice, "fix");
    }
}

#[test]
fn ignored_files_are_salvaged_unless_they_can_be_rebuilt() {
    let world = World::new();
    let alice = world.project(&format!("{CHECKED}[environment]\ncache = ['build']\ncopy = ['.env', 'same.local']"));
    alice.write(".env", "KEY=shared\n");
    alice.write("same.local", "shared\n");
    world.shell().write("outside/kept", "kept\n");
    let work = approved(&alice, "fix");
    work.write(".env", "KEY=mine\n");
    work.write("src/notes.local", "notes\n");
    for rebuildable in ["build/out", "node_modules/left-pad/index.js", "tagged.local/object"] {
        work.write(rebuildable, "");
    }
    work.write("tagged.local/CACHEDIR.TAG", "Signature: 8a477f597d28d172789f06886806bc55\n");
    work.sh("ln -s $WORLD/outside link.local; ln -s $WORLD/outside build/link").exits(0);

    alice.ok("run fix").says("_salvage/fix");
    assert_finished(&alice, "fix");
    let salvage = world.shell().cd("repo.progression/_salvage/fix");
    assert_eq!(salvage.sh("find . ! -type d | sort").stdout(), "./.env\n./link.local\n./src/notes.local\n");
    assert_eq!(salvage.read(".env"), "KEY=mine\n");
    assert_eq!(world.shell().read("outside/kept"), "kept\n");
}

#[test]
fn a_submodule_stops_cleanup_only_with_a_commit_of_its_own() {
    for pristine in [true, false] {
        let world = World::new();
        let library = world.init("library", "").seed("");
        let alice = world.project(CHECKED);
        alice.git(&format!("submodule -q add {} vendor", quoted(&library.dir)));
        alice.commit_all("Add the library");
        let work = approved(&alice, "fix");
        work.git("submodule -q update --init");
        if pristine {
            alice.ok("run fix");
            assert_finished(&alice, "fix");
            continue;
        }
        // The commit is on a branch that is not checked out, so `git status` sees nothing.
        let vendor = work.cd("vendor");
        vendor.git("switch -qc mine");
        let commit = vendor.commit("README", "Mine.\n");
        work.git("submodule -q update");
        assert_lands_and_stops(&alice, "vendor");
        alice.ok("status fix").says("delete the tag");
        assert_eq!(vendor.rev("mine"), commit);
    }
}

#[test]
fn a_tag_in_a_submodule_does_not_pass_for_a_push() {
    for checked_out in [true, false] {
        let world = World::new();
        let library = world.init("library", "").seed("");
        let release = |tag| format!("git switch -q --detach main; git commit -q --allow-empty -m {tag}; git tag {tag}");
        library.sh(&format!("{}; git switch -q main", release("old"))).exits(0);
        let alice = world.project(CHECKED);
        alice.git(&format!("submodule -q add {} vendor", quoted(&library.dir)));
        // Only tags reach these. The main worktree's clone has `old`, and the task starts from `pinned`.
        library.sh(&format!("{}; git switch -q main", release("pinned"))).exits(0);
        alice.git(&format!("update-index --cacheinfo 160000,{},vendor", library.rev("pinned")));
        alice.git("commit -qm 'Add the library'");
        let work = approved(&alice, "fix");
        work.git("submodule -q update --init");
        work.cd("vendor").sh("git commit -q --allow-empty -m Mine; git tag mine; git switch -qd pinned").exits(0);
        let folder = work.cd("vendor").git("rev-parse --absolute-git-dir");
        if !checked_out {
            work.git("submodule -q deinit vendor");
        }
        assert_lands_and_stops(&alice, "the submodule vendor has a commit");

        work.git(&format!("--git-dir {} --work-tree . tag -d mine", quoted(folder)));
        alice.ok("run fix");
        assert_finished(&alice, "fix");
    }
}

#[test]
fn abandoning_removes_nothing_from_under_a_worker() {
    let world = World::new();
    // Without its supervisor, nothing can stop this worker.
    let implement = "kill -9 $PPID; mark waiting; await go; echo late >src/late.txt";
    let alice = world.project(&world.workers(implement, APPROVE));
    let run = alice.start("admit fix -m Fix --run").reaches(&world, "waiting");
    run.kill();
    alice.run("abandon fix");

    let work = world.shell().cd("repo.progression/fix");
    assert!(work.has("src/app.txt"));
    world.mark("go");
    wait_until("the worker writes", || work.has("src/late.txt"));
}

#[test]
fn a_squashed_task_is_cleaned_up_after_the_base_changed_the_same_lines() {
    let world = World::new();
    let alice = world.project(&format!("land = 'squash'\n{CHECKED}"));
    let work = implemented(&alice, "fix");
    work.commit("src/app.txt", "two\n");
    submit_and_approve(&work);
    work.write("notes", "");
    assert_lands_and_stops(&alice, "notes");

    alice.commit("src/app.txt", "three\n");
    work.git("clean -qf");
    alice.ok("run fix");
    assert_finished(&alice, "fix");
    assert_eq!(alice.read("src/app.txt"), "three\n");
}
