//! How a task's worktree is made, and made again.

use super::*;
use crate::support::{World, quoted};

#[test]
fn repositories_that_share_a_worktrees_folder_leave_each_other_alone() {
    let world = World::new();
    let gates = || world.shell().sh("ls shared/_gate").stdout().lines().count();
    let [one, two] = ["one", "two"].map(|name| {
        let repo = world.init(name, "").seed(CHECKED);
        repo.git(&format!("config progression.worktrees {}", crate::support::quoted(world.path("shared"))));
        approved(&repo, name).write("notes.local", "notes\n");
        repo.ok(&format!("run {name}"));
        repo
    });
    assert_eq!(gates(), 2);
    world.shell().sh("for gate in shared/_gate/*; do mkdir $gate.aside; done").exits(0);
    two.admit("open", "");

    one.ok("doctor").says("_salvage/one").never_says("_salvage/two").never_says("shared/open");
    one.ok("gc --salvage").says("salvage folders removed: 2");
    assert_eq!(world.shell().sh("ls shared/_salvage").stdout(), "two\n");
    two.ok("gc").says("salvage folders kept: 2");
}

#[test]
fn a_new_worktree_is_as_git_would_make_it() {
    let world = World::new();
    let alice = world.project(CHECKED);
    alice.commit("docs/large.txt", "Not wanted here.\n");
    alice.git("sparse-checkout set src");
    alice.git(&format!("config --worktree core.worktree {}", quoted(&alice.dir)));
    alice.git("config --worktree made.up yes");
    alice.git("config core.hooksPath hooks.local");
    alice.executable("hooks.local/post-checkout", "echo \"$@\" ${GIT_DIR-} ${GIT_WORK_TREE-} >hook.local");
    alice.git("worktree add -q -b theirs ../theirs");

    let look = "git status --short; git config --worktree --list; git sparse-checkout list; ls . src; cat hook.local";
    let (ours, theirs) = (alice.admit("fix", ""), alice.cd("../theirs"));
    assert_eq!(ours.sh(look).exits(0).stdout(), theirs.sh(look).exits(0).stdout());
    assert!(ours.has("src/app.txt") && !ours.has("docs"));
    assert_eq!(ours.git("branch --show-current"), "task/fix");
    assert_eq!(alice.sh("git worktree prune --verbose 2>&1").stdout(), "");
    alice.git(&format!("worktree remove {}", quoted(&ours.dir)));
}

#[test]
fn a_worktree_is_not_made_again_while_its_branch_is_checked_out_elsewhere() {
    let world = World::new();
    let alice = world.project(CHECKED);
    let work = alice.admit("fix", "");
    alice.git(&format!("worktree remove {}", quoted(&work.dir)));
    alice.git("switch -q task/fix");
    alice.refused("run fix", "in-the-way").says("task/fix is checked out in");
    alice.git("switch -q main");
    alice.run("run fix").exits(3);
    assert!(work.has("src/app.txt"));
}

#[test]
fn a_worktree_has_a_relative_link_and_a_shared_mode_where_git_is_told_so() {
    let world = World::new();
    let alice = world.init("repo", "--shared=group").seed(CHECKED);
    alice.git("config worktree.useRelativePaths true");
    let first = alice.admit("first", "");
    assert_eq!(first.read(".git"), "gitdir: ../../repo/.git/worktrees/first\n");
    let mode = |folder: &str| alice.dir.join(".git").join(folder).metadata().unwrap().permissions();
    assert_eq!(mode("worktrees"), mode("refs"));

    // A new git turns its extension on with this.
    alice.git("worktree add -q ../mine");
    world.shell().sh("cp -a repo copy").exits(0);
    world.shell().cd("copy").admit("second", "").git("status");
    assert_eq!(world.shell().cd("copy").sh("git worktree prune --verbose 2>&1").stdout(), "");
    assert_eq!(first.read(".git"), "gitdir: ../../repo/.git/worktrees/first\n");
}

#[test]
fn a_sparse_worktree_that_lost_its_registration_has_no_deletions_and_keeps_its_files() {
    let world = World::new();
    let alice = world.project(CHECKED);
    alice.commit("docs/large.txt", "Not wanted here.\n");
    alice.commit("notes/kept.txt", "Not wanted either.\n");
    alice.git("sparse-checkout set src");
    let work = implemented(&alice, "fix");
    work.write("docs/draft.local", "Ignored, and the only copy.\n");
    work.write("notes/kept.txt", "Edited all the same.\n");
    alice.sh("rm -r .git/worktrees/fix").exits(0);

    alice.refused("submit fix", "dirty-worktree").says("notes/kept.txt").never_says("docs/large.txt");
    assert!(work.has("docs/draft.local") && !work.has("docs/large.txt"));
    assert_eq!(work.read("notes/kept.txt"), "Edited all the same.\n");
}

#[test]
fn a_post_checkout_hook_that_failed_runs_again_and_work_done_meanwhile_stays() {
    let world = World::new();
    let alice = world.project(CHECKED);
    alice.executable(".git/hooks/post-checkout", "git config made.up >set-up.local");
    alice.refused("admit fix -m Fix", "git").says("post-checkout failed");
    let work = alice.cd("../repo.progression/fix");
    work.write("src/app.txt", "Edited.\n");
    work.git("add src");
    alice.sh("git -c made.up=yes progression run fix").exits(3);
    assert_eq!(work.read("set-up.local"), "yes\n");
    assert_eq!(work.git("status --short"), "M  src/app.txt");
}

#[test]
fn hooks_among_a_new_worktrees_files_do_not_run() {
    let world = World::new();
    let alice = world.project(CHECKED);
    alice.git("switch -qc theirs");
    for hook in ["post-index-change", "post-checkout", "reference-transaction"] {
        alice.executable(&format!("hooks/{hook}"), &format!("touch {}", quoted(world.path("ran"))));
    }
    alice.commit_all("Add hooks");
    alice.git("switch -q main");
    alice.git("config core.hooksPath hooks");
    alice.ok("admit fix -m Fix --base theirs");
    assert!(alice.has("../repo.progression/fix/hooks") && !world.path("ran").exists());
}
