//! What the hook takes and refuses in the refs of tasks, and in the control chain.

use git_progression::model::{ControlStep, Effect, Event, Mode, Phase, Proposal, TaskResult, Uid};

use super::chain::oid;
use super::*;

#[test]
fn a_record_must_be_what_its_event_makes_of_the_one_before() {
    let team = Team::guarded("");
    let task = team.chain("fix").submitted();
    task.edited(|task| task.record.phase = Phase::Release).is_refused("bad-record");
    task.edited(|task| task.record.contributors.clear()).is_refused("bad-record");
    task.edited(|task| task.contract.objective = "Something else".to_owned()).is_refused("bad-record");
    task.edited(|task| task.record.schema += 1).is_refused("newer-schema");
    task.claim("bob", Step::Accepted).is_refused("no-evidence");
    // An honest transition on top does not hide a forged one.
    task.edited(|task| task.record.corrections = 3).then("carol", held()).is_refused("bad-record");
    task.pushed();
}

#[test]
fn a_transition_needs_the_signature_of_the_signer_that_it_names() {
    let team = Team::guarded("");
    let hold = team.chain("fix").admitted().pushed().then("carol", held());
    let carol = team.alice.by("carol");
    let key_of = |who: &str| format!("-S{}", team.world.path(format!("home/{who}/key")).display());
    hold.committed(&carol, "").is_refused("unsigned");
    hold.committed(&carol, &key_of("mallory")).is_refused("bad-signature").says("not in the policy");
    hold.committed(&carol, &key_of("alice")).is_refused("bad-signature").says("in the name of carol");

    let altered =
        format!("git cat-file commit {} | sed s/^Forged/Altered/ | git hash-object -t commit -w --stdin", hold.head());
    let altered = carol.sh(&altered).exits(0).stdout();
    team.refuses(&format!("{}:{}", altered.trim(), hold.name), "bad-signature").says("does not match");
    hold.pushed();
}

#[test]
fn a_signer_acts_only_within_their_roles_and_never_verifies_their_own_work() {
    let team = Team::guarded("");
    let task = team.chain("fix").submitted().pushed();
    task.claim("alice", held()).is_refused("not-permitted");
    task.claim("bob", abandoned()).is_refused("not-permitted");
    task.claim("alice", task.approval()).is_refused("not-independent");
    task.then("bob", task.approval()).pushed();
}

#[test]
fn taking_the_owners_email_does_not_make_a_task_ones_own() {
    let team = Team::guarded("");
    let abandonment = team.chain("fix").submitted().pushed().then("alice", abandoned());
    let bobs_key = format!("-S{}", team.world.path("home/bob/key").display());
    let by_bob = abandonment.edited(|task| task.record.event.actor.signer = "bob".parse().ok());
    by_bob.committed(&team.alice, &bobs_key).is_refused("not-permitted");
    abandonment.pushed();
}

#[test]
fn a_task_cannot_be_deleted_rewound_or_rewritten() {
    let team = Team::guarded("");
    let admitted = team.chain("fix").admitted();
    let hold = admitted.then("carol", held()).pushed();
    team.refuses(&format!(":{}", hold.name), "vanished");
    admitted.is_refused("rewound");
    admitted.submitting("src/fix.txt", "done\n").is_refused("rewound");
    hold.then("carol", Step::Lifted).pushed();
}

#[test]
fn a_mirror_push_from_a_plain_clone_deletes_nothing() {
    let team = Team::guarded("");
    team.chain("fix").admitted().pushed();
    let before = team.server.refs();
    team.clone_for("mallory").try_git("push --mirror").exits(1).says("[vanished]");
    assert_eq!(team.server.refs(), before);
}

#[test]
fn a_record_cannot_be_copied_from_another_task_or_repository() {
    let team = Team::guarded("");
    let task = team.chain("fix").admitted();
    team.refuses(&format!("{}:refs/progression/tasks/other", task.head()), "foreign-record");
    task.edited(|task| task.record.event.repository = None).is_refused("foreign-record");
    let task = task.pushed();

    // A fork has the same history, signers and control chain.
    let fork = team.world.clone_of(&team.server, "fork.git", "--mirror");
    fork.git(&format!("update-ref -d {}", task.name));
    fork.ok("hook install");
    team.alice.try_git(&format!("push ../fork.git {}", task.refspec())).exits(1).says("[foreign-record]");
}

#[test]
fn only_task_state_goes_under_the_prefix() {
    let team = Team::guarded("");
    let task = team.chain("fix").admitted();
    for name in ["notes", "tasks/FIX", "tasks/fix/more", "tasks/_gate"] {
        team.refuses(&format!("{}:refs/progression/{name}", task.head()), "bad-record");
    }
    team.refuses(&format!("main:{}", task.name), "bad-record");
    team.refuses(&format!("main^{{tree}}:{}", task.name), "git");
    task.pushed();
}

#[test]
fn a_prefix_among_the_branches_is_guarded_too() {
    let team = Team::guarded("ref-prefix = 'refs/heads/progression'");
    team.server.rev("refs/heads/progression/control");
    let task = team.chain("fix").submitted();
    task.edited(|task| task.record.contributors.clear()).is_refused("bad-record");
    task.landed();
    team.server.ok("audit").says("verified");
}

#[test]
fn a_policy_of_ones_own_making_judges_nothing() {
    let team = Team::guarded("");
    let task = team.chain("fix").admitted().pushed();
    let lax = oid(&team.change(".progression.toml", &team.policy("").replace("'implement'", "'operate'")));
    let same = oid(&team.change("README", "The same policy, on no branch.\n"));
    let hold = task.event("carol", vec![held()]);
    task.apply(&Event { authority: lax, ..task.event("alice", vec![held()]) }).is_refused("stale-policy");
    task.apply(&Event { policy: lax, ..hold.clone() }).is_refused("stale-policy");
    task.apply(&Event { policy: same, ..hold.clone() }).is_refused("stale-policy");
    // An earlier tip will do, as long as its policy is today's.
    team.force("README", "The base moves on.\n");
    task.apply(&hold).pushed();
}

#[test]
fn a_removed_key_gains_nothing_by_naming_the_policy_that_had_it() {
    let team = Team::guarded("");
    let task = team.chain("fix").submitted().pushed();
    let (approval, fresh) = (task.then("bob", task.approval()), team.chain("new").admitted());
    team.force(".progression.toml", &team.policy("").replace("[signers.bob]\nkeys", "[signers.bob]\n#"));
    approval.is_refused("stale-policy");
    fresh.is_refused("stale-policy");
    task.claim("bob", task.approval()).is_refused("bad-signature");
    task.then("carol", task.approval()).pushed();
}

#[test]
fn only_an_operator_writes_the_control_chain_and_nobody_pushes_an_id() {
    let team = Team::guarded("");
    let by = |who, step| team.control(&team.control_event(who, step));
    let hold = || ControlStep::Held { why: "Freeze".to_owned() };
    team.refuses(&by("alice", hold()), "not-permitted");
    team.refuses(&by("mallory", hold()), "bad-signature");
    team.refuses(&by("carol", ControlStep::Founded(Uid::from(7))), "foreign-record");
    team.refuses(":refs/progression/control", "vanished");
    let founded = team.server.rev("refs/progression/control");
    team.push(&by("carol", hold())).exits(0);
    team.refuses(&format!("+{founded}:refs/progression/control"), "rewound");
}

#[test]
fn a_dependency_is_shown_by_a_transition_that_the_server_has() {
    let team = Team::guarded("");
    let first = team.chain("first").submitted().pushed();
    let second = team.chain("second").admitted_with(|contract| contract.after = [first.at().task].into()).pushed();
    let passed =
        first.edited(|task| (task.contract.mode, task.record.result) = (Mode::TestOnly, Some(TaskResult::Pass)));
    team.push(&format!("{}:refs/heads/carrier", passed.head())).exits(0);
    second.then("alice", second.claimed_step(vec![passed.at()])).is_refused("foreign-record");
    second.then("alice", second.claimed_step(vec![first.landed().at()])).pushed();
}

#[test]
fn an_adoption_cannot_shed_the_history_of_the_work() {
    let team = Team::guarded("");
    let old = team.chain("old").submitted();
    let ended = old.then("alice", abandoned()).pushed();
    let new = team.chain("new").admitted();
    let adopted = |inherits| {
        let step = Step::Adopted { branch: "topic".parse().unwrap(), head: old.proposal().candidate, inherits };
        new.apply(&new.event("alice", vec![new.claimed_step(Vec::new()), step]))
    };
    adopted(Vec::new()).is_refused("no-evidence").says("old");
    adopted(vec![old.at()]).is_refused("no-evidence");
    adopted(vec![ended.at()]).pushed();
}

#[test]
fn a_task_from_before_sharing_is_taken_whole_but_its_evidence_lands_nothing() {
    let team = Team::before_sharing("");
    let task = team.chain("old").submitted().verified();
    let (gated, intent) = (task.clone(), task.advanced("bob"));
    let fenced = intent.then("bob", Step::Fenced);
    let unsigned_hold = task.event("mallory", vec![held()]);
    team.start_sharing("");
    team.server.ok("hook install");

    team.refuses(&format!("--force {}", fenced.landing()), "protected-branch");
    let task = gated.pushed();
    // The old policy opens a chain, and cannot continue one that the server has.
    task.apply(&unsigned_hold).is_refused("foreign-record");
    let repository = task.event("bob", Vec::new()).repository;
    task.apply(&Event { repository, ..unsigned_hold }).is_refused("stale-policy");

    let (candidate, tip) = (task.proposal().candidate, team.tip());
    let tree = oid(&team.alice.git(&format!("merge-tree --write-tree {tip} {candidate}")));
    let commit = oid(&team.alice.git(&format!("commit-tree -p {tip} -p {candidate} -m Merge {tree}")));
    team.push(&format!("{commit}:refs/heads/carrier")).exits(0);
    let proposal = Proposal { candidate, tip, commit, tree };
    let land = task.declaration("bob", Effect::Land { proposal });
    task.claim("bob", land).is_refused("no-evidence").says("the gate has not passed");
    task.then("carol", held()).pushed();
}

#[test]
fn a_task_from_before_sharing_brings_back_no_removed_key() {
    let team = Team::before_sharing("");
    team.push_directly(".progression.toml", &format!("{CHECKS}{}", team.signers.replace("'implement'", "'operate'")));
    let by_former_signers = team.chain("former").admitted();
    team.push_directly(".progression.toml", &format!("{CHECKS}{}", team.signers));
    let by_todays = team.chain("today").admitted();
    team.start_sharing("");
    team.server.ok("hook install");
    by_former_signers.is_refused("foreign-record");
    by_todays.pushed();
}
