//! `audit` of the work of our own client.

use super::*;

/// The class of each commit in the output of `audit --json`, newest first.
pub fn classes(ran: &Ran) -> Vec<String> {
    let report = ran.json();
    let commits = report["commits"].as_array().unwrap_or_else(|| panic!("no commits: {ran}"));
    commits.iter().map(|commit| commit["class"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_hotfix_is_unexplained_until_an_operator_says_why() {
    let team = Team::guarded("");
    let carol = team.clone_for("carol");
    assert!(classes(&carol.ok("audit --json")).is_empty());
    let hotfix = team.force("src/app.txt", "mended\n");
    carol.run("audit").exits(1).says(&hotfix[..7]).says("--explain");
    carol.ok(&format!("audit --since {hotfix}"));
    carol.refused(&format!("audit --since {hotfix}~2"), "audit-failed");

    let explain = format!("audit --explain {hotfix} -m 'The site was down'");
    team.alice.refused(&explain, "not-permitted");
    carol.ok(&explain);
    assert_eq!(classes(&team.alice.ok("audit --json").says("carol: The site was down")), ["explained"]);
}

#[test]
fn tasks_from_before_sharing_and_signers_are_kept_and_shown_as_unsigned() {
    let team = Team::before_sharing("");
    let start = team.alice.rev("main");
    submitted(&team.alice, "old", "");
    team.alice.by("bob").ok("review old --approve --run");
    assert_eq!(team.alice.ok("audit --json").json()["since"], serde_json::Value::Null);
    assert_eq!(classes(&team.alice.ok(&format!("audit --json --since {start}"))), ["verified"]);
    team.start_sharing("");
    team.server.ok("hook install");
    team.alice.ok("sync");
    assert_eq!(team.clone_for("nobody").ok("audit --json").json()["unsigned"], serde_json::json!(["old"]));
}

#[test]
fn archived_tasks_still_account_for_their_landings() {
    let team = Team::guarded("");
    let bob = team.clone_for("bob");
    submitted(&team.alice, "fix", "");
    finish(&team.alice, &bob, "fix");
    team.alice.ok("gc --older-than 0s");
    assert_eq!(team.server.git("for-each-ref refs/progression/tasks"), "");
    assert_eq!(classes(&team.clone_for("nobody").ok("audit --json")), ["verified"]);
    bob.refused("admit fix -m Again", "task-exists");
}

#[test]
fn a_task_that_vanished_from_the_server_fails_the_audit() {
    let team = Team::unguarded("");
    let task = team.chain("fix").admitted().pushed();
    let bob = team.clone_for("bob");
    bob.ok("audit");
    team.push(&format!(":{}", task.name)).exits(0);
    bob.refused("audit", "audit-failed").says("vanished");
}
