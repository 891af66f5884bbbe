//! A protected branch makes only the exact move that a task's evidence authorises.

use git_progression::model::{ControlStep, Effect, Outcome, Proposal};

use super::chain::oid;
use super::*;

#[test]
fn a_protected_branch_takes_no_plain_push_and_other_refs_take_any() {
    let team = Team::unguarded("");
    team.push("main:refs/heads/stable").exits(0);
    team.server.ok("hook install --branch stable");
    team.server.git("config receive.denyDeleteCurrent ignore");
    let commit = team.change("src/app.txt", "two\n");
    for branch in ["main", "stable"] {
        team.refuses(&format!("{commit}:{branch}"), "protected-branch").says("--adopt");
        team.refuses(&format!("+main~:{branch}"), "protected-branch");
        team.refuses(&format!(":{branch}"), "protected-branch");
    }
    team.server.git("update-ref -d refs/heads/stable");
    team.refuses(&format!("{commit}:refs/heads/stable"), "protected-branch");
    for name in ["refs/heads/topic", "refs/heads/mainly", "refs/tags/v1", "refs/progression-notes/x"] {
        team.push(&format!("{commit}:{name}")).exits(0);
        team.push(&format!("+main~:{name}")).exits(0);
        team.push(&format!(":{name}")).exits(0);
    }
}

#[test]
fn a_landing_needs_its_intent_on_the_server_and_a_fence_in_the_push() {
    let team = Team::guarded("");
    let verified = team.chain("fix").submitted().verified().pushed();
    let (intent, commit) = (verified.advanced("bob"), verified.proposal().commit);
    let fenced = intent.then("bob", Step::Fenced);
    team.refuses(&format!("{commit}:main"), "protected-branch");
    team.refuses(&fenced.landing(), "protected-branch");

    let intent = intent.pushed();
    team.refuses(&format!("{commit}:main"), "protected-branch");
    team.refuses(&intent.then("carol", intent.approval()).landing(), "protected-branch");
    let twin = team.alice.git(&format!("commit-tree -p main -m 'The same tree' {commit}^{{tree}}"));
    team.refuses(&format!("{twin}:main {}", fenced.refspec()), "protected-branch");
    team.push(&fenced.landing()).exits(0);
    assert_eq!(oid(&team.server.rev("main")), commit);
    fenced.settled("bob", Outcome::Applied).pushed();
}

#[test]
fn an_intent_for_one_branch_does_not_move_another() {
    let team = Team::unguarded("");
    team.push("main:refs/heads/stable").exits(0);
    team.server.ok("hook install --branch stable");
    let fenced = team.chain("fix").submitted().about_to_land().then("bob", Step::Fenced);
    team.refuses(&fenced.landing().replace("heads/main", "heads/stable"), "protected-branch");
    team.push(&fenced.landing()).exits(0);
}

#[test]
fn no_intent_is_taken_without_evidence_that_the_objects_bear_out() {
    let team = Team::guarded("protect = ['Makefile']");
    let refused = |task: &Chain<'_>, proposal, why: &str| {
        task.claim("bob", task.declaration("bob", Effect::Land { proposal })).is_refused("no-evidence").says(why);
    };
    let fix = team.chain("fix").submitted();
    refused(&fix.then("bob", fix.approval()), fix.proposal(), "the gate has not passed");
    refused(&fix.gated_by("bob"), fix.proposal(), "no approval");

    // The implementer's own green result is advice.
    let advised = fix.advanced("alice").settled("alice", Outcome::Applied).gated_by("alice");
    refused(&advised.then("bob", fix.approval()), fix.proposal(), "the gate has not passed");

    let wide = team.chain("wide").admitted_with(|contract| contract.allow = vec!["src".parse().unwrap()]);
    let wide = wide.submitting("README", "Out of scope.\n");
    refused(&wide, wide.proposal(), "README is not allowed");
    let exam = team.chain("exam").admitted().submitting("Makefile", "test:\n");
    refused(&exam, exam.proposal(), "protected content");

    // A merge commit with more in it than the candidate.
    let Proposal { candidate, tip, .. } = fix.proposal();
    let tree = oid(&team.alice.rev(&format!("{}^{{tree}}", team.change("src/fix.txt", "a bug\n"))));
    let commit = oid(&team.alice.git(&format!("commit-tree -p {tip} -p {candidate} -m Merge {tree}")));
    team.push(&format!("{commit}:refs/heads/carrier")).exits(0);
    refused(&fix.verified(), Proposal { candidate, tip, commit, tree }, "is not the candidate");
    refused(&fix.verified(), Proposal { commit, ..fix.proposal() }, "is not the candidate");
    fix.landed();
}

#[test]
fn a_landing_on_an_old_tip_reverts_nobody() {
    let team = Team::guarded("");
    let slow = team.chain("slow").submitted().about_to_land().then("bob", Step::Fenced);
    team.chain("quick").submitted().landed();
    team.refuses(&format!("--force {}", slow.landing()), "protected-branch");
}

#[test]
fn a_hold_on_the_task_cannot_be_bypassed() {
    let team = Team::guarded("");
    let intent = team.chain("fix").submitted().about_to_land();
    let fenced = intent.then("bob", Step::Fenced);
    team.refuses(&fenced.then("carol", held()).landing(), "protected-branch");
    let hold = intent.then("carol", held()).pushed();
    team.refuses(&fenced.landing(), "rewound");
    hold.claim("bob", hold.declaration("bob", Effect::Land { proposal: hold.proposal() })).is_refused("held");
    hold.claim("bob", Step::Lifted).is_refused("not-permitted");

    // A client can misstate a ref's old value. Git would then refuse that ref, but move the base.
    team.push(&format!("{}:refs/heads/carrier", fenced.head())).exits(0);
    let Proposal { tip, commit, .. } = intent.proposal();
    let lines = format!("{tip} {commit} refs/heads/main\n{} {} {}\n", intent.head(), fenced.head(), intent.name);
    team.server.sh(&format!("printf '{lines}' | hooks/pre-receive")).exits(1).says("[contention]");

    hold.then("carol", Step::Lifted).advanced("bob").pushed().fenced_and_moved();
}

#[test]
fn a_hold_on_all_tasks_stops_a_landing_that_was_already_declared() {
    let team = Team::guarded("");
    let fenced = team.chain("fix").submitted().about_to_land().then("bob", Step::Fenced);
    let hold = team.control(&team.control_event("carol", ControlStep::Held { why: "Freeze".to_owned() }));
    team.refuses(&format!("{} {hold}", fenced.landing()), "held");
    team.push(&hold).exits(0);
    team.refuses(&fenced.landing(), "held").says("Freeze");
    let lift = team.control(&team.control_event("carol", ControlStep::Lifted));
    team.refuses(&format!("{} {lift}", fenced.landing()), "held");
    team.push(&lift).exits(0);
    team.push(&fenced.landing()).exits(0);
}

#[test]
fn of_a_hold_and_a_landing_that_race_exactly_one_wins() {
    let team = Team::guarded("");
    for round in 0..4 {
        let intent = team.chain(&format!("race-{round}")).submitted().about_to_land();
        let (fenced, hold) = (intent.then("bob", Step::Fenced), intent.then("carol", held()));
        let pushes =
            [fenced.landing(), hold.refspec()].map(|refs| team.alice.start_sh(&format!("git push origin {refs}")));
        let [landed, was_held] = pushes.map(|push| push.finish().succeeded());
        assert_ne!(landed, was_held);
        assert_eq!(oid(&team.server.rev("main")) == intent.proposal().commit, landed);
    }
}

#[test]
fn a_half_applied_landing_cannot_be_called_off() {
    let team = Team::guarded("");
    let intent = team.chain("fix").submitted().about_to_land();
    let blind = intent.event("alice", vec![abandoned()]);
    team.server.git(&format!("update-ref refs/heads/main {}", intent.proposal().commit));
    team.alice.git("fetch -q");
    intent.apply(&blind).is_refused("stale-policy");
    intent.settled("carol", Outcome::Applied).pushed();
}

#[test]
fn a_forge_may_land_only_the_gated_tree_of_a_pending_merge() {
    let team = Team::guarded("land = 'pull-request'");
    let open = team.chain("fix").submitted().verified().with_pull_request().pushed();
    let Proposal { candidate, tip, tree, .. } = open.proposal();
    let merge = |second: &str, tree: &str| {
        format!("{}:main", team.alice.git(&format!("commit-tree -p {tip} -p {second} -m Merged {tree}")))
    };
    let honest = merge(&candidate.to_string(), &tree.to_string());
    team.refuses(&honest, "protected-branch");

    let merging = open.advanced("bob").pushed();
    let other = team.change("src/app.txt", "a bug\n");
    team.refuses(&merge(&candidate.to_string(), &format!("{other}^{{tree}}")), "protected-branch");
    team.refuses(&merge(&other, &tree.to_string()), "protected-branch");
    team.push(&team.control(&team.control_event("carol", ControlStep::Held { why: String::new() }))).exits(0);
    team.refuses(&honest, "held");
    team.push(&team.control(&team.control_event("carol", ControlStep::Lifted))).exits(0);
    let hold = merging.then("carol", held());
    team.refuses(&format!("{honest} {}", hold.refspec()), "protected-branch");
    team.push(&honest).exits(0);
}

#[test]
fn no_landing_takes_the_hook_its_footing() {
    let team = Team::guarded("");
    let changing = |id, policy: &str| {
        team.chain(id).admitted().submitting(".progression.toml", policy).excepted_and_approved().about_to_land()
    };
    let landing = |id, policy: &str| changing(id, policy).then("bob", Step::Fenced).landing();
    team.refuses(&landing("unsign", &format!("share = true\n{CHECKS}")), "no-signers");
    team.refuses(&landing("move", &team.policy("ref-prefix = 'refs/elsewhere'")), "protected-branch");
    team.push(&landing("tighten", &team.policy("corrections = 2"))).exits(0);
}

#[test]
fn a_pushed_replacement_or_tracking_ref_changes_no_policy() {
    let team = Team::guarded("");
    team.server.git("remote add origin ../elsewhere.git");
    let lax = team.change(".progression.toml", &team.policy("").replace("'implement'", "'operate'"));
    team.push(&format!("{lax}:refs/replace/{} {lax}:refs/remotes/origin/main", team.tip())).exits(0);
    let task = team.chain("fix").admitted().pushed();
    task.claim("alice", held()).is_refused("not-permitted");
}
