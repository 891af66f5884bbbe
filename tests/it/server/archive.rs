//! The archive: the only way in which a task's ref may go.

use git_progression::model::{Digest, Oid};

use super::chain::{commit, tree};
use super::*;

/// An archive of just this task, on top of `previous` or of an empty one.
fn fold(team: &Team, who: &str, previous: Option<Oid>, task: &Chain<'_>) -> Oid {
    let (shell, id, head) = (team.alice.by(who), task.at().task, task.head());
    let folder = tree(&shell, &[format!("160000 commit {head}\t{id}\n")]);
    let entry = format!("040000 tree {folder}\t{}\n", &Digest::of_bytes(id.as_str()).short()[..2]);
    commit(&shell, "-S", &[entry], &[previous.unwrap_or_else(|| commit(&shell, "-S", &[], &[])), head])
}

fn archiving(archive: Oid) -> String {
    format!("+{archive}:refs/progression/archive")
}

#[test]
fn only_a_signer_archives_and_only_what_has_ended_on_the_server() {
    let team = Team::guarded("");
    let open = team.chain("fix").admitted().pushed();
    let ended = open.then("alice", abandoned());
    team.refuses(&archiving(fold(&team, "bob", None, &open)), "wrong-phase");
    team.refuses(&archiving(fold(&team, "bob", None, &ended)), "wrong-phase");
    let ended = ended.pushed();
    team.refuses(&format!(":{}", ended.name), "vanished");
    team.refuses(&archiving(fold(&team, "mallory", None, &ended)), "bad-signature");
    let archive = archiving(fold(&team, "bob", None, &ended));
    // Git may take the deletion of a push and not its archive.
    team.refuses(&format!("{archive} :{}", ended.name), "vanished");
    team.push(&archive).exits(0);
    team.push(&format!(":{}", ended.name)).exits(0);
}

#[test]
fn the_archive_only_grows_and_its_ids_stay_taken() {
    let team = Team::guarded("");
    let [one, two] = ["one", "two"].map(|id| team.chain(id).admitted().then("alice", abandoned()).pushed());
    let archive = fold(&team, "bob", None, &one);
    team.push(&archiving(archive)).exits(0);
    team.refuses(&format!(":{}", two.name), "vanished");
    team.push(&format!(":{}", one.name)).exits(0);

    team.chain("one").admitted().is_refused("task-exists");
    team.refuses(":refs/progression/archive", "vanished");
    team.refuses(&archiving(fold(&team, "bob", Some(archive), &two)), "rewound");
    team.refuses(&archiving(fold(&team, "carol", None, &two)), "rewound");
}

/// A task `bad` that Bob blocked, in the archive, whose work is also on the branch `feature`.
fn archive_a_blocked_task(team: &Team) {
    let work = team.alice.admit("bad", "");
    let candidate = work.commit("src/bad.txt", "done\n");
    work.ok("submit");
    team.clone_for("bob").ok(&format!("review bad --block 'It leaks' --head {candidate}"));
    team.alice.git("push -q origin task/bad:refs/heads/feature");
    team.alice.ok("abandon bad");
    team.alice.ok("gc --older-than 0s").says("tasks archived: 1");
}

/// Makes `main` one commit on top of its first, with this policy.
fn rewrite(team: &Team, policy: &str) {
    team.alice.git(&format!("reset -q --hard {}", team.alice.git("rev-list --max-parents=0 main")));
    team.alice.commit(".progression.toml", policy);
    team.alice.git("push -qf origin main");
}

#[test]
fn an_archived_task_stays_readable_when_the_base_is_rewritten_or_its_policy_is_broken() {
    let team = Team::unguarded("");
    archive_a_blocked_task(&team);
    rewrite(&team, &team.policy("corrections = 7"));
    team.alice.ok("status bad").says("abandoned");
    team.alice.refused("audit", "audit-failed").says("never the branch's tip");
    rewrite(&team, &team.policy("bogus = 1"));
    team.alice.ok("status bad").says("abandoned");
}

#[test]
fn an_archived_task_by_signers_who_never_ruled_is_refused_but_its_verdict_is_inherited() {
    let team = Team::unguarded("");
    archive_a_blocked_task(&team);
    rewrite(&team, &team.policy("").replace("'operate', 'verify'", "'operate'"));
    let alice = team.world.clone_of(&team.server, "again", "");
    alice.refused("status bad", "stale-policy");
    alice.ok("admit again -m Again --adopt origin/feature");
    alice.ok("status again").says("It leaks");
}
