//! The way through, by hand, and what each reading command shows on it.

use super::*;
use crate::support::{Task, World, quoted};

#[test]
fn a_task_goes_from_admission_to_done() {
    let world = World::new();
    let alice = world.project("");
    let start = alice.rev("main");

    let admitted =
        alice.ok("admit fix -m 'Fix the login' --allow 'src/**' --check 'grep two src/app.txt' --accept 'It works'");
    assert_eq!(admitted.stdout(), format!("{}\n", world.path("repo.progression/fix").display()));
    let work = alice.cd(admitted.stdout().trim_end());
    assert_eq!(work.git("branch --show-current"), "task/fix");
    alice
        .task("fix")
        .is("implement")
        .has("/objective", "Fix the login")
        .has("/base/commit", start)
        .has("/candidate", ());

    let candidate = work.commit("src/app.txt", "two\n");
    work.cd("src").ok("submit");
    alice.task("fix").is("verify").has("/candidate", &*candidate).has("/landed", ());
    alice.run("run fix").exits(3).says("git progression review fix");

    alice.by("bob").ok("review fix --approve");
    alice.ok("run fix");
    assert_finished(&alice, "fix");
    assert_eq!(alice.rev("main"), candidate);
    assert_eq!(alice.read("src/app.txt"), "two\n");
    assert_eq!(alice.git("status --porcelain"), "");
    alice.git("fsck --strict");
}

#[test]
fn running_a_finished_task_changes_nothing() {
    let world = World::new();
    let alice = world.project(CHECKED);
    approved(&alice, "fix");
    alice.ok("run fix");
    let refs = alice.refs();
    alice.ok("run fix");
    alice.ok("reconcile fix");
    alice.refused("admit fix -m Again", "task-exists");
    assert_eq!(alice.refs(), refs);
}

#[test]
fn one_person_finishes_an_unreviewed_task_and_keeps_a_folder_to_stand_in() {
    let world = World::new();
    let alice = world.project(CHECKED);
    let work = alice.admit("fix", "--review none");
    work.commit("src/app.txt", "two\n");
    work.ok("submit --run");
    alice.task("fix").is("done");
    assert_eq!(work.sh("ls -A").exits(0).stdout(), "");
}

#[test]
fn the_record_reads_with_git_alone() {
    let world = World::new();
    let alice = world.project(CHECKED);
    approved(&alice, "fix");
    alice.ok("run fix");

    let record = Task(alice.try_git("show refs/progression/tasks/fix:record.json").json());
    record.has("/schema", 1).has("/id", "fix").has("/phase", "done");
    Task(alice.try_git("show refs/progression/tasks/fix:contract.json").json()).has("/objective", "Work on fix");
    let history = alice.try_git("log --first-parent --format=%s refs/progression/tasks/fix");
    history.says("admitted").says("submitted").says("verdict: approve").says("cleaned up");
}

#[test]
fn reading_commands_show_the_task_and_change_nothing() {
    let world = World::new();
    let alice = world.project(CHECKED);
    let work = alice.admit("PROJ-12", "--accept 'Nobody is locked out'");
    work.commit("src/app.txt", "two\n");
    work.ok("submit");
    let refs = alice.refs();

    work.ok("status").says("proj-12").says("git progression review proj-12");
    work.ok("diff").says("-one").says("+two");
    work.ok("log").says("submitted");
    work.ok("brief").says("Work on PROJ-12").says("Nobody is locked out");
    world.shell().ok(&format!("-C {} list", quoted(&alice.dir))).says("proj-12");
    for command in ["status", "diff", "log", "brief", "list", "check", "reconcile"] {
        assert!(work.ok(&format!("{command} --json")).json().is_object(), "{command}");
    }
    assert_eq!(alice.refs(), refs);
}

#[test]
fn list_shows_ended_tasks_only_when_asked() {
    let world = World::new();
    let alice = world.project(CHECKED);
    alice.admit("open", "");
    alice.admit("ended", "");
    alice.ok("abandon ended");
    Task(alice.ok("list --json").never_says("ended").json())
        .has("/tasks/0/id", "open")
        .has("/tasks/0/phase", "implement");
    alice.ok("list --all").says("open").says("ended");
}

#[test]
fn check_looks_at_the_worktree_as_it_is_and_records_nothing() {
    let world = World::new();
    let alice = world.project(&format!("{CHECKED}other = 'true'"));
    let work = alice.admit("fix", "");
    let refs = alice.refs();
    work.ok("check");
    work.write("src/app.txt", "a bug\n");
    work.run("check").exits(1).says("src/app.txt:1:a bug");
    work.ok("check --only other");
    work.refused("check --only absent", "unknown-name");
    assert_eq!(alice.refs(), refs);
}

#[test]
fn init_writes_a_policy_that_works_and_overwrites_none() {
    let world = World::new();
    let alice = world.project("");
    alice.commit("Cargo.toml", "[package]\nname = 'app'\n");
    alice.ok("init").says("commit");
    assert!(alice.read(".progression.toml").contains("cargo test"));
    assert_eq!(alice.git("for-each-ref refs/progression"), "");
    alice.commit_all("Add the policy");
    alice.admit("fix", "");

    alice.write(".progression.toml", CHECKED);
    alice.run("init");
    assert_eq!(alice.read(".progression.toml"), CHECKED);
}
