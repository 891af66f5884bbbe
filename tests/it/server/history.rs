//! Branches that are rebased, rewound, renamed or deleted after tasks were judged on them.

use git_progression::model::{Event, Person};
use serde_json::json;

use super::audit::classes;
use super::chain::oid;
use super::*;

#[test]
fn a_private_landing_that_was_rebased_or_merged_is_older_and_unsigned() {
    for rebase in [true, false] {
        let team = Team::before_sharing("");
        submitted(&team.alice, "old", "");
        team.alice.by("bob").ok("review old --approve --run");
        team.alice.commit(".progression.toml", &format!("{CHECKS}more = 'true'\n"));
        team.alice.ok("admit later -m Later --queue");
        team.alice.ok("abandon later");
        team.alice.git("revert --no-edit HEAD");
        let bob = team.clone_for("bob");
        bob.commit("README", "Meanwhile.\n");
        if rebase {
            bob.git("push -q");
            team.alice.git("pull -q --rebase");
        } else {
            team.alice.git("push -q");
            bob.git("pull -q --no-rebase --no-edit");
            bob.git("push -q");
        }
        team.start_sharing("");
        team.server.ok("hook install");
        team.alice.ok("sync");
        team.server.ok("hook install");
        assert_eq!(team.clone_for("nobody").ok("audit --json").json()["unsigned"], json!(["later", "old"]));
    }
}

#[test]
fn a_made_up_policy_with_no_signers_neither_opens_nor_continues_a_chain() {
    let team = Team::unguarded("");
    let after_signers = oid(&team.change(".progression.toml", CHECKS));
    // It parts from the line before there were signers, and yet contains the tip.
    let merge = oid(&team.alice.git("commit-tree -p main~ -p main -m Merge main~^{tree}"));
    let unsigned = |event, authority| Event { authority, actor: Person::with_email("mallory@example.com"), ..event };
    let signed = team.chain("signed").admitted();
    let continued = signed.apply(&unsigned(signed.event("carol", vec![held()]), merge));
    let admission = team.chain("opened").admitted().events().remove(0);
    let opened = team.chain("opened").apply(&unsigned(admission, after_signers));
    team.push(&format!("{after_signers}:refs/heads/carrier")).exits(0);

    for forged in [continued.clone().pushed(), opened.clone().pushed()] {
        team.server.refused("audit", "audit-failed").says(&forged.name).says("stale-policy");
    }
    team.server.git(&format!("update-ref -d {}", continued.name));
    team.server.git(&format!("update-ref -d {}", opened.name));
    team.server.ok("hook install");
    opened.is_refused("foreign-record");
    continued.is_refused("foreign-record");
}

#[test]
fn a_merge_does_not_pass_off_a_removed_key_as_newer() {
    let team = Team::unguarded("");
    let by_bob = team.chain("fix").event("bob", Vec::new());
    team.push_directly(".progression.toml", &team.policy("").replace("[signers.bob]\nkeys", "[signers.bob]\n#"));
    let task = team.chain("fix").submitted();
    let authority = oid(&team.alice.git("commit-tree -p main~ -p main -m Merge main~^{tree}"));
    task.apply(&Event { authority, policy: team.tip(), steps: vec![task.approval()], ..by_bob }).pushed();
    team.server.refused("audit", "audit-failed").says("stale-policy");
}

#[test]
fn install_names_the_archive_for_a_broken_task_in_it() {
    let team = Team::before_sharing("");
    team.push_directly(".progression.toml", &format!("share = true\n{CHECKS}"));
    team.alice.ok("admit old -m Old --queue");
    team.alice.ok("abandon old");
    team.alice.ok("gc --older-than 0s");
    // A history that has nothing in common with the task's.
    team.alice.git("checkout -q --orphan anew");
    team.alice.commit(".progression.toml", &team.policy(""));
    team.push("+anew:main").exits(0);
    team.server.refused("hook install", "audit-failed").says("refs/progression/archive: task old");
    team.server.git("update-ref -d refs/progression/archive");
    team.server.ok("hook install");
}

#[test]
fn a_rewritten_base_fails_only_its_own_audit_and_its_open_tasks_can_end() {
    let team = Team::guarded("");
    let own = team.change(".progression.toml", &team.policy("corrections = 2"));
    team.push(&format!("{own}:refs/heads/side")).exits(0);
    let bob = team.clone_for("bob");
    submitted(&team.alice, "fix", "--base side");
    finish(&team.alice, &bob, "fix");
    team.alice.admit("open", "--base side");
    let newer = team.force(".progression.toml", &team.policy("corrections = 3"));
    team.push(&format!("+{newer}:side")).exits(0);

    team.alice.refused("revise open --forbid docs", "stale-policy");
    team.alice.ok("abandon open");
    let fresh = team.clone_for("nobody");
    fresh.ok(&format!("audit --since {newer}"));
    fresh.refused(&format!("audit --branch side --since {newer}"), "audit-failed").says("stale-policy");
    team.server.ok("hook install");
    team.server.refused("hook install --branch side", "audit-failed");
}

#[test]
fn a_task_whose_base_was_deleted_can_be_abandoned_and_nothing_else() {
    let team = Team::guarded("");
    team.push("main:refs/heads/side").exits(0);
    let task = team.chain("fix").admitted_with(|contract| contract.base = "side".parse().unwrap()).pushed();
    team.push(":side").exits(0);
    task.then("carol", held()).is_refused("unknown-branch");
    task.claim("bob", abandoned()).is_refused("not-permitted");
    let policy = oid(&team.change("README", "Made up.\n"));
    task.apply(&Event { policy, ..task.event("carol", vec![abandoned()]) }).is_refused("unknown-branch");

    let carol = team.clone_for("carol");
    carol.ok("abandon fix");
    team.alice.task("fix").is("abandoned");
    carol.ok("audit");
}

#[test]
fn a_base_whose_own_policy_has_no_signers_is_audited_from_its_fork() {
    let team = Team::before_sharing("");
    team.push("main:refs/heads/stable").exits(0);
    let direct = team.change("README", "Direct.\n");
    team.start_sharing("");
    let shallow = team.world.clone_of(&team.server, "shallow", "--depth 1");
    shallow.ok("audit --branch stable");
    team.push(&format!("{direct}:stable")).exits(0);
    assert_eq!(classes(&shallow.refused("audit --branch stable", "audit-failed")), ["unexplained"]);

    // Giving it signers afterwards hides nothing.
    team.alice.git(&format!("switch -q --detach {direct}"));
    team.push(&format!("{}:stable", team.alice.commit(".progression.toml", &team.policy("")))).exits(0);
    assert_eq!(classes(&shallow.refused("audit --branch stable", "audit-failed")), ["unexplained"; 2]);
    team.push(&format!("+{}:stable", team.alice.git("commit-tree -m Anew HEAD^{tree}"))).exits(0);
    shallow.refused("audit --branch stable", "audit-failed").says("--since");
}

#[test]
fn a_landing_that_the_base_has_lost_fails_the_audit_until_it_is_explained() {
    let team = Team::unguarded("");
    let landed = team.chain("fix").submitted().landed().proposal().commit;
    team.push(&format!("+{landed}~:main")).exits(0);
    let carol = team.clone_for("carol");
    carol.run("audit").exits(1).says("landed, but no longer on the base: task fix").says("--explain");
    carol.ok(&format!("audit --explain {landed} -m 'It broke the site'"));
    carol.ok("audit").says("It broke the site");

    let changed = team.push_directly(".progression.toml", &team.policy("corrections = 2"));
    carol.ok(&format!("audit --explain {changed} -m 'Fewer corrections'"));
    assert_eq!(team.server.ok("audit --json").json()["lost"][0]["task"], "fix");
    assert_eq!(carol.ok(&format!("audit --json --since {changed}")).json()["lost"], json!([]));
}

#[test]
fn landings_stay_verified_when_the_default_branch_is_renamed() {
    let team = Team::guarded("");
    team.chain("fix").submitted().landed();
    let bob = team.clone_for("bob");
    team.server.git("branch -m main trunk");
    for place in [&bob, &team.clone_for("nobody"), &team.server] {
        assert_eq!(classes(&place.ok("audit --json")), ["verified"]);
    }

    // A clone that has not heard of it brings the old name back.
    team.server.git("branch main trunk");
    assert_eq!(classes(&team.server.ok("audit --json")), ["verified"]);
    team.server.git("update-ref refs/heads/trunk trunk~");
    team.server.run("audit").exits(1).says("landed, but no longer on the base: task fix");
}

#[test]
fn a_task_that_is_queued_on_a_base_outlasts_that_base() {
    let team = Team::guarded("");
    let own = team.change(".progression.toml", &team.policy("corrections = 2"));
    team.push(&format!("{own}:refs/heads/side")).exits(0);
    for id in ["rewritten", "deleted"] {
        team.alice.ok(&format!("admit {id} -m Later --base side --queue"));
    }
    team.push("+origin/main:side").exits(0);
    team.server.git("gc -q --prune=now");

    let carol = team.clone_for("carol");
    carol.ok("audit");
    carol.ok("abandon rewritten");
    team.push(":side").exits(0);
    carol.ok("abandon deleted");
    team.server.ok("audit");
}

#[test]
fn a_signed_private_task_goes_on_after_its_clone_has_rebased() {
    let team = Team::before_sharing("");
    team.push_directly(".progression.toml", &format!("{CHECKS}{}", team.signers));
    let bob = team.clone_for("bob");
    team.alice.commit("README", "Not pushed yet.\n");
    submitted(&team.alice, "fix", "");
    bob.commit(".progression.toml", &team.policy(""));
    bob.git("push -q");
    team.server.ok("hook install");

    team.alice.git("pull -q --rebase");
    team.alice.ok("sync");
    finish(&team.alice, &bob, "fix");
    bob.ok("audit --since origin/main~");
}

#[test]
fn a_landing_that_a_stranger_made_up_runs_and_publishes_nothing() {
    let channel = "channels.registry = { publish = 'touch $WORLD/published', confirm = 'touch $WORLD/asked; false' }";
    let team = Team::guarded(channel);
    let (bob, mallory) = (team.clone_for("bob"), team.clone_for("mallory"));
    bob.ok("admit own -m Own --queue");
    mallory.git("remote remove origin");
    mallory.git("reset -q --hard main~");
    mallory.write(".git/progression/clone", &bob.read(".git/progression/clone"));
    mallory.commit(".progression.toml", &format!("review = 'none'\n{channel}\n{CHECKS}"));
    let work = mallory.admit("fake", "--publish registry");
    mallory.git("config progression.publishWait 1ms");
    work.commit("src/fake.txt", "Nobody has read this.\n");
    work.run("submit --run").exits(3);
    let landed = mallory.git("log --first-parent -1 --format=%H --grep=landed refs/progression/tasks/fake");
    mallory.git(&format!("push -q ../origin.git {landed}:refs/progression/tasks/fake"));
    team.world.shell().sh("rm asked published").exits(0);

    bob.refused("run fake", "untrusted-commands");
    bob.run("run fake --accept-commands").exits(3).says("is no longer on the base");
    assert!(!team.world.shell().has("asked") && !team.world.shell().has("published"));
}

#[test]
fn a_base_that_never_existed_lends_its_policy_to_no_landing() {
    let team = Team::unguarded("");
    let policy = oid(&team.change(".progression.toml", &team.policy("corrections = 99")));
    let back = oid(&team.alice.git(&format!("commit-tree -p {policy} -m Back main^{{tree}}")));
    let task = team.chain("fix").admitted_with(|contract| contract.base = "nowhere".parse().unwrap());
    let task = task.apply(&Event { policy, ..task.event("carol", vec![held()]) });
    let task = task.apply(&Event { policy: back, ..task.event("carol", vec![Step::Lifted]) });
    task.submitting("src/fix.txt", "done\n").landed();
    assert_eq!(classes(&team.server.refused("audit", "audit-failed")), ["unexplained"]);
}
