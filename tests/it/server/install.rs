//! Installing the hook beside whatever is there, and how it fails.

use super::*;

/// A plain push to `main` is refused by our hook.
#[track_caller]
fn assert_guarded(team: &Team) {
    team.refuses(&format!("{}:main", team.change("src/app.txt", "two\n")), "protected-branch");
}

/// The line that `hook install` asks to have added to someone else's hook.
#[track_caller]
fn line_to_add(team: &Team) -> String {
    let said = team.server.run("hook install").exits(1).says("[in-the-way]").stderr();
    said.lines().map(str::trim).find(|line| line.starts_with("[ ! -e")).unwrap().to_owned()
}

#[test]
fn a_policy_with_no_signers_needs_trust_in_emails() {
    let team = Team::before_sharing("");
    team.push_directly(".progression.toml", &format!("share = true\n{CHECKS}"));
    team.server.refused("hook install", "no-signers");
    assert!(!team.server.has("hooks/pre-receive"));
    team.server.ok("hook install --trust-emails").says("anyone's name");
    assert_guarded(&team);
    let task = team.chain("fix").submitted();
    task.claim("alice", task.approval()).is_refused("not-independent");
    task.landed();
}

#[test]
fn installing_again_changes_nothing_and_uninstalling_keeps_the_id() {
    let team = Team::guarded("");
    let refs = team.server.refs();
    team.server.by("nobody").ok("hook install");
    team.server.refused("hook install --branch missing", "unknown-branch");
    team.server.ok("hook uninstall");
    assert!(!team.server.has("hooks/pre-receive"));
    team.server.ok("hook install");
    assert_eq!(team.server.refs(), refs);
    assert_guarded(&team);
    team.server.ok("hook uninstall");
    team.push_directly("src/app.txt", "three\n");
}

#[test]
fn a_record_that_was_planted_beforehand_stops_the_install() {
    let team = Team::unguarded("");
    team.chain("sound").submitted().pushed();
    let planted = team.chain("planted").submitted().edited(|task| task.record.contributors.clear()).pushed();
    team.server.refused("hook install", "audit-failed").says(&planted.name).never_says("tasks/sound");
    team.server.git(&format!("update-ref -d {}", planted.name));
    team.server.ok("hook install");
}

#[test]
fn an_existing_hook_stays_and_both_hooks_read_the_whole_push() {
    let team = Team::unguarded("");
    team.server.executable("hooks/pre-receive", "cat >>seen");
    let theirs = team.server.read("hooks/pre-receive");
    let line = line_to_add(&team);
    assert_eq!(team.server.read("hooks/pre-receive"), theirs);

    team.server.executable("hooks/pre-receive", &format!("{line}\ncat >>seen"));
    team.server.ok("hook install");
    assert_guarded(&team);
    team.push("main:refs/heads/topic").exits(0);
    assert!(team.server.read("seen").ends_with(" refs/heads/topic\n"));
    team.server.ok("hook uninstall");
    team.push_directly("src/app.txt", "three\n");
    assert!(team.server.read("seen").ends_with(" refs/heads/main\n"));
}

#[test]
fn a_hooks_folder_outside_the_repository_is_left_alone() {
    let team = Team::unguarded("");
    let shared = team.world.shell().cd("shared");
    shared.write("README", "Hooks for every repository.\n");
    team.server.git(&format!("config core.hooksPath {}", shared.dir.display()));
    let line = line_to_add(&team);
    assert_eq!(shared.sh("ls -A").stdout(), "README\n");
    shared.executable("pre-receive", &line);
    team.server.ok("hook install");
    assert_guarded(&team);
}

#[test]
fn the_hook_works_after_the_repository_moves_and_fails_closed_without_the_program() {
    let mut team = Team::guarded("");
    team.world.shell().sh("mv origin.git 'moved here.git'").exits(0);
    team.server = team.world.shell().cd("moved here.git");
    team.alice.git("remote set-url origin '../moved here.git'");
    assert_guarded(&team);
    team.chain("fix").admitted().pushed();

    let script = team.server.read("hooks/pre-receive").replace("program=", "program=/gone/");
    team.server.executable("hooks/pre-receive", &script);
    team.push("main:refs/heads/topic").exits(1).says("cannot find git-progression");
}

#[test]
fn the_shipped_script_guards_a_server_on_which_install_cannot_be_run() {
    let team = Team::unguarded("");
    team.server.executable("hooks/pre-receive", include_str!("../../../hooks/pre-receive"));
    assert_guarded(&team);
    team.chain("fix").submitted().landed();
}

#[test]
fn a_broken_policy_stops_tasks_and_landings_and_nothing_else() {
    let team = Team::guarded("ref-prefix = 'refs/heads/progression'");
    let task = team.chain("fix").admitted();
    team.force(".progression.toml", "share = maybe\n");
    task.is_refused("bad-policy");
    team.refuses(&format!("{}:main", team.change("src/app.txt", "two\n")), "bad-policy");
    team.push("main:refs/heads/topic").exits(0);
}

#[test]
fn input_that_git_would_not_send_is_refused() {
    let team = Team::guarded("");
    for input in ["echo nonsense", "echo x y refs/heads/main", "tr '\\0' a </dev/zero"] {
        let ran = team.server.sh(&format!("{input} | hooks/pre-receive")).says("next: ");
        assert!(!ran.succeeded(), "{ran}");
    }
    team.server.sh("hooks/pre-receive").exits(0);
}

#[test]
fn a_server_with_a_worktree_is_guarded_too() {
    let mut team = Team::unguarded("");
    team.server = team.world.clone_of(&team.server, "served", "");
    team.server.git("remote remove origin");
    team.server.git("config receive.denyCurrentBranch ignore");
    team.alice.git("remote set-url origin ../served");
    team.server.ok("hook install");
    assert_guarded(&team);
    team.chain("fix").submitted().landed();
}

#[test]
fn a_clone_is_no_place_for_the_hook() {
    let team = Team::unguarded("");
    let bob = team.clone_for("bob");
    bob.run("hook install").exits(2).says("on the server");
    assert!(!bob.has(".git/hooks/pre-receive"));
    bob.ok("admit fix -m Fix --queue");
    team.world.clone_of(&bob, "mirror.git", "--mirror").ok("hook install");
}
