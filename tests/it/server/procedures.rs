//! The procedures of `docs/server.md`. The rotation of a key is with the signatures.

use super::audit::classes;
use super::*;

const PRUNE: &str = "git reflog expire --expire=now --all && git gc -q --prune=now";

/// The manual's own script that turns the archive back into refs.
fn unfold() -> &'static str {
    let mut scripts = include_str!("../../../docs/server.md").split("```sh\n");
    scripts.find(|script| script.contains("git ls-tree")).unwrap().split("```").next().unwrap()
}

#[test]
fn a_lost_operator_key_is_replaced_on_the_server_and_explained() {
    let team = Team::guarded("");
    let carol = team.clone_for("carol");
    let lost = team.world.shell().read("home/carol/key.pub");
    carol.sh("rm ~/key ~/key.pub").exits(0);
    let new = team.world.signing_key("carol");

    let old = carol.rev("main");
    let commit = carol.commit(".progression.toml", &team.policy("").replace(lost.trim(), &new));
    carol.git("push -q origin HEAD:refs/heads/new-key");
    team.server.git(&format!("update-ref refs/heads/main new-key {old}"));
    carol.refused("audit", "audit-failed");
    carol.ok(&format!("audit --explain {commit} -m 'Replaced a lost key'"));
    assert_eq!(classes(&carol.ok("audit --json")), ["explained"]);
}

#[test]
fn an_operator_lands_a_hotfix_alone_and_it_shows_as_waived() {
    let team = Team::guarded("");
    let carol = team.clone_for("carol");
    carol.git("switch -qc hotfix");
    carol.commit("src/app.txt", "mended\n");
    carol.ok("admit outage -m 'Mend the outage' --adopt hotfix");
    carol.ok("waive outage --review --check test -m 'The site is down'");
    carol.ok("run outage");
    assert_eq!(team.server.git("show main:src/app.txt"), "mended");
    assert_eq!(classes(&carol.ok("audit --json").says("self-approved")), ["waived"]);
}

#[test]
fn what_a_backup_lacks_is_restored_while_the_hook_is_off() {
    let team = Team::guarded("");
    let (alice, carol) = (&team.alice, team.clone_for("carol"));
    alice.admit("early", "");
    team.world.shell().sh("cp -r origin.git backup.git").exits(0);
    alice.ok("abandon early");
    alice.admit("late", "").commit("src/late.txt", "done\n");
    alice.ok("submit late");
    carol.ok(&format!("review late --approve --head {}", alice.rev("task/late")));
    carol.run("run late").exits(3);
    alice.ok("run late");
    alice.ok("gc --older-than 0s").says("tasks archived: 2");
    team.world.shell().sh("rm -r origin.git; mv backup.git origin.git").exits(0);

    alice.refused("sync --restore", "remote-refused").says("did not take back").says("uninstalled");
    team.server.ok("hook uninstall");
    alice.git("push -q origin main");
    alice.ok("sync --restore");
    team.server.ok("hook install");
    team.server.ok("audit");
    alice.ok("admit next -m Next --after late");
    let bob = team.clone_for("bob");
    bob.ok("sync");
    bob.task("early").is("abandoned");
}

#[test]
fn a_secret_that_has_not_landed_is_purged_with_its_task() {
    purge_with_its_task(false);
}

#[test]
fn a_secret_is_purged_from_the_archive() {
    purge_with_its_task(true);
}

fn purge_with_its_task(archived: bool) {
    let team = Team::guarded("");
    team.alice.ok("admit other -m Other --queue");
    team.alice.ok("abandon other");
    let (alice, bob) = (&team.alice, team.clone_for("bob"));
    let work = alice.admit("leak", "");
    work.commit("src/token.txt", "hunter2\n");
    work.ok("submit");
    let secret = work.rev("HEAD:src/token.txt");
    bob.ok("sync");
    bob.ok("status leak");

    alice.ok("abandon leak -m 'It has a secret'");
    alice.git(&format!("worktree remove --force {}", work.dir.display()));
    alice.git("branch -D task/leak");
    alice.ok(if archived { "gc --older-than 0s" } else { "gc" });
    bob.ok("sync");
    for place in [&team.server, &alice.cd("src"), &bob].into_iter().filter(|_| archived) {
        place.sh(unfold()).exits(0);
        place.git("show-ref --verify refs/progression/tasks/other");
    }
    team.server.git("update-ref -d refs/progression/tasks/leak");
    team.server.git("update-ref -d refs/heads/task/leak");
    for clone in [alice, &bob] {
        clone.git("update-ref -d refs/progression/tasks/leak");
        clone.git("fetch --prune");
        clone.ok("sync");
    }
    for place in [&team.server, alice, &bob] {
        place.sh(PRUNE).exits(0);
        place.try_git(&format!("cat-file -e {secret}")).exits(1);
    }
    bob.ok("gc --older-than 0s").says("tasks archived: 1");
    alice.ok("audit");
    alice.task("other").is("abandoned");
}

#[test]
fn a_secret_that_has_landed_is_purged_with_all_task_state() {
    let team = Team::guarded("");
    let alice = &team.alice;
    let work = alice.admit("leak", "");
    work.write("src/app.txt", "two\n");
    work.commit("src/token.txt", "hunter2\n");
    work.ok("submit");
    finish(alice, &team.clone_for("bob"), "leak");
    let secret = team.server.rev("main:src/token.txt");

    let rewrite = team.clone_for("carol");
    rewrite.git("rm -q src/token.txt");
    rewrite.git("commit -q --amend --no-edit");
    team.server.ok("hook uninstall");
    rewrite.git("push -qf origin main");
    team.server
        .sh("git for-each-ref --format='delete %(refname)' refs/progression refs/heads/task | git update-ref --stdin")
        .exits(0);
    team.server.sh(PRUNE).exits(0);
    team.server.try_git(&format!("cat-file -e {secret}")).exits(1);
    team.server.git("config --unset progression.repository");
    team.server.ok("hook install");

    alice.try_git("push origin refs/progression/tasks/leak").exits(1).says("[foreign-record]");
    let fresh = team.clone_for("nobody");
    fresh.refused("audit", "audit-failed");
    fresh.ok(&format!("audit --since {}", rewrite.rev("main")));
}
