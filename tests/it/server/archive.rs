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
