//! Remotes that refuse, fail, or lose what they were given.

use super::*;

const ONLY_BRANCHES: &str = "! grep -v ' refs/heads/' || { echo 'only branches here'; exit 1; }";

#[test]
fn a_host_that_takes_only_branches_is_diagnosed_and_served_by_a_prefix() {
    let world = World::new();
    let team = Team::new(&world, UNREVIEWED);
    team.origin.executable("hooks/pre-receive", ONLY_BRANCHES);
    team.alice.refused("admit fix -m Fix", "remote-refused").says("only branches here").says("ref-prefix");
    assert_eq!(team.alice.git("for-each-ref refs/progression refs/heads/task"), "");

    team.alice.commit(".progression.toml", &format!("ref-prefix = 'refs/heads/progression'\n{UNREVIEWED}{CHECKS}"));
    team.alice.git("push -q");
    team.alice.ok("hold --all");
    let bob = team.join("bob");
    bob.ok("hold --all --lift");
    land(&team.alice, "fix");
    assert_eq!(team.origin.rev("progression/tasks/fix"), team.alice.rev(&task_ref("fix")));
    bob.ok("gc --older-than 0s");
    assert_eq!(team.origin.git("branch --format='%(refname:short)'"), "main\nprogression/archive\nprogression/control");
    team.join("carol").task("fix").is("done");
}

#[test]
fn a_read_only_remote_is_enough_to_look() {
    let world = World::new();
    let team = Team::new(&world, REVIEWED);
    implemented(&team.alice, "fix", "").ok("submit");
    let bob = team.join("bob");
    bob.git("config remote.origin.receivepack 'echo no write access >&2; false'");
    for look in ["list", "status fix", "log fix", "diff fix", "sync"] {
        bob.ok(look);
    }
    let before = bob.rev(&task_ref("fix"));
    bob.refused("review fix --approve", "remote-refused").says("no write access");
    bob.refused("admit other -m Other", "remote-refused");
    assert_eq!((bob.rev(&task_ref("fix")), listed(&bob)), (before, vec!["fix".to_owned()]));
}

#[test]
fn without_the_remote_reads_work_and_writes_change_nothing() {
    let world = World::new();
    let team = Team::new(&world, UNREVIEWED);
    let work = implemented(&team.alice, "fix", "");
    world.shell().sh("mv origin.git away.git").exits(0);
    let before = work.refs();
    work.ok("status").says("implement");
    work.ok("check");
    for write in ["submit", "run", "hold", "hold --all", "abandon", "handoff", "admit other -m Other", "gc", "sync"] {
        work.refused(write, "remote");
    }
    assert_eq!(work.refs(), before);
    world.shell().sh("mv away.git origin.git").exits(0);
    team.alice.ok("submit fix --run");
}

#[test]
fn a_lock_that_a_dead_server_left_is_named_and_the_landing_goes_on_without_it() {
    let world = World::new();
    let team = Team::new(&world, UNREVIEWED);
    implemented(&team.alice, "fix", "");
    team.origin.write("refs/heads/main.lock", "");
    team.alice.refused("submit fix --run", "ref-locked").says("refs/heads/main.lock");
    team.origin.sh("rm refs/heads/main.lock").exits(0);
    team.alice.ok("run fix");
    team.assert_finished(&team.alice, "fix");
}

#[test]
fn a_lock_in_this_clone_is_not_blamed_on_the_remote() {
    let world = World::new();
    let team = Team::new(&world, UNREVIEWED);
    team.join("bob").ok("admit fix -m Fix --queue");
    team.alice.write(".git/refs/progression-fetched/tasks/fix.lock", "");
    team.alice.refused("claim fix", "ref-locked").says("fix.lock");
}

#[test]
fn a_host_that_protects_the_base_is_diagnosed() {
    let world = World::new();
    let team = Team::new(&world, UNREVIEWED);
    team.origin.executable("hooks/pre-receive", "! grep ' refs/heads/main$'");
    implemented(&team.alice, "fix", "");
    team.alice.refused("submit fix --run", "remote-refused").says("pull-request");
    team.alice.ok("abandon fix");
    assert_eq!(team.mainline(), 1);
}

#[test]
fn a_branch_named_task_is_diagnosed() {
    let world = World::new();
    let team = Team::new(&world, UNREVIEWED);
    team.origin.git("branch task main");
    implemented(&team.alice, "fix", "").refused("submit", "in-the-way").says("origin has refs/heads/task,");
    team.origin.git("branch -m task other");
    team.alice.ok("submit fix --run");
}

#[test]
fn a_host_that_deletes_no_branch_lets_the_task_end() {
    let world = World::new();
    let team = Team::new(&world, UNREVIEWED);
    team.origin.git("config receive.denyDeletes true");
    land(&team.alice, "fix");
    team.join("bob").task("fix").is("done");
}

#[test]
fn the_users_pre_push_hook_sees_code_and_can_stop_it() {
    let world = World::new();
    let team = Team::new(&world, UNREVIEWED);
    team.alice.executable(".git/hooks/pre-push", "echo 'not today' >&2; exit 1");
    implemented(&team.alice, "fix", "").refused("submit", "remote-refused").says("not today");
    team.alice.task("fix").is("implement");
}

#[test]
fn what_a_mirror_push_deleted_is_noticed_and_restored() {
    let world = World::new();
    let team = Team::new(&world, UNREVIEWED);
    land(&team.alice, "old");
    team.alice.ok("gc --older-than 0s");
    implemented(&team.alice, "fix", "");
    let before = team.origin.git("for-each-ref refs/progression");
    team.join("bob").git("push -q --mirror");

    team.alice.refused("submit fix", "vanished").says("sync --restore");
    team.alice.refused("sync", "vanished");
    team.alice.ok("sync --restore");
    assert_eq!(team.origin.git("for-each-ref refs/progression"), before);
    team.alice.ok("submit fix --run");
}

#[test]
fn a_rewound_task_is_refused_and_stops_no_other() {
    let world = World::new();
    let team = Team::new(&world, REVIEWED);
    for id in ["fix", "other"] {
        implemented(&team.alice, id, "").ok("submit");
    }
    team.join("bob").ok("review other --approve");
    let (name, head) = (task_ref("fix"), team.alice.rev(&task_ref("fix")));
    team.origin.git(&format!("update-ref {name} {name}~2"));

    team.alice.refused("run fix", "rewound");
    team.alice.run("run --all").says("task fix has been rewound").exits(1);
    team.assert_finished(&team.alice, "other");
    team.alice.ok("sync --restore");
    assert_eq!(team.origin.rev(&name), head);
}

#[test]
fn a_rewritten_task_is_refused_and_never_pushed_over() {
    let world = World::new();
    let team = Team::new(&world, REVIEWED);
    team.alice.ok("admit fix -m Ours --queue");
    team.origin.git(&format!("update-ref -d {}", task_ref("fix")));
    team.join("bob").ok("admit fix -m Theirs --queue");
    let theirs = team.origin.refs();
    team.alice.refused("sync --restore", "rewound").says("another history");
    team.alice.task("fix").has("/objective", "Ours");
    assert_eq!(team.origin.refs(), theirs);
}

#[test]
fn a_policy_that_was_broken_and_mended_on_the_remote_is_fetched_again() {
    let world = World::new();
    let team = Team::new(&world, UNREVIEWED);
    implemented(&team.alice, "fix", "");
    let bob = team.join("bob");
    bob.commit(".progression.toml", "share = tru");
    bob.git("push -q");
    team.alice.refused("submit fix", "bad-policy");
    bob.git("revert --no-edit HEAD");
    bob.git("push -q");
    team.alice.ok("submit fix --run");
}
