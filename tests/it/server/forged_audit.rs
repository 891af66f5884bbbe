//! `audit` on a server with no hook, where anything can be pushed.

use git_progression::model::pull::State;
use git_progression::model::{ControlEvent, ControlStep, Event, Outcome, Person, Review, Uid, Waived};

use super::audit::classes;
use super::chain::oid;
use super::*;

fn merged(team: &Team, task: &Chain<'_>, commit: &str) -> State {
    team.push(&format!("{commit}:main")).exits(0);
    State::Merged { commit: oid(commit), replaced: task.proposal().tip }
}

#[test]
fn each_landing_is_shown_with_the_evidence_that_it_had() {
    let team = Team::unguarded("");
    team.chain("full").submitted().landed();
    let unreviewed = team.chain("checked").admitted_with(|contract| contract.review = Some(Review::None));
    let unreviewed = unreviewed.submitting("src/checked.txt", "done\n").gated_by("bob");
    unreviewed.advanced("bob").pushed().fenced_and_moved().settled("bob", Outcome::Applied).pushed();
    let waiver = Step::Waived { waived: Waived::Review, why: "Urgent".to_owned() };
    // This one has moved the base, and not yet recorded that.
    team.chain("waived").submitted().gated_by("bob").then("carol", waiver).advanced("bob").pushed().fenced_and_moved();
    for place in [&team.clone_for("mallory"), &team.server] {
        assert_eq!(classes(&place.ok("audit --json")), ["waived", "checks-only", "verified"]);
    }
}

#[test]
fn a_broken_chain_accounts_for_nothing_and_hides_no_other() {
    let team = Team::unguarded("");
    team.chain("sound").submitted().landed();
    let task = team.chain("forged").submitted();
    let verified = task.verified();
    let forged = verified.committed(&team.alice.by("bob"), "");
    forged.advanced("bob").pushed().fenced_and_moved().settled("bob", Outcome::Applied).pushed();
    for place in [&team.clone_for("mallory"), &team.server] {
        let ran = place.refused("audit", "audit-failed");
        assert_eq!(classes(&ran), ["unexplained", "verified"]);
        assert_eq!(ran.json()["broken"][0]["ref"], *forged.name);
        assert_eq!(ran.json()["broken"][0]["code"], "unsigned");
    }
}

#[test]
fn a_record_from_another_repository_is_a_broken_chain() {
    let team = Team::unguarded("");
    team.chain("fix").admitted().edited(|task| task.record.event.repository = Some(Uid::from(7))).pushed();
    team.server.refused("audit", "audit-failed").says("foreign-record");
}

#[test]
fn the_policy_from_before_signers_neither_lands_nor_explains_a_later_commit() {
    let team = Team::unguarded("");
    let (authority, actor) = (oid(&team.alice.rev("main~")), Person::with_email("mallory@example.com"));
    let task = team.chain("fix").admitted_with(|contract| contract.review = Some(Review::None));
    let honest = task.submitting("src/fix.txt", "done\n").gated_by("bob").advanced("bob");

    // Mallory plays every part of the same story, unsigned.
    let mut forged = team.chain("fix");
    for event in honest.events() {
        forged = forged.apply(&Event { authority, actor: actor.clone(), ..event });
    }
    team.push(&forged.landing()).exits(0);
    let step = ControlStep::Explained { commit: forged.proposal().commit, why: "Fine".to_owned() };
    team.push(&team.control(&ControlEvent { authority, actor, ..team.control_event("carol", step) })).exits(0);
    let ran = team.server.refused("audit", "audit-failed").says("older signers");
    assert_eq!(classes(&ran), ["unexplained"]);
}

#[test]
fn a_forge_landing_counts_once_it_has_its_evidence() {
    let team = Team::unguarded("land = 'pull-request'");
    let asked = team.chain("asked").submitted().verified().with_pull_request().advanced("bob").pushed();
    // A rebase merge adds several commits, of which the last has the gated tree.
    let first = team.change("src/asked.txt", "half\n");
    let state =
        merged(&team, &asked, &team.alice.git(&format!("commit-tree -p {first} -m Rest {}", asked.proposal().tree)));
    assert_eq!(classes(&team.server.ok("audit --json")), ["verified", "verified"]);
    asked.observed(state).pushed();

    // Someone presses the button before there is a verdict.
    let early = team.chain("early").submitted().gated_by("bob").with_pull_request();
    let early = early.observed(merged(&team, &early, &early.proposal().commit.to_string())).pushed();
    assert_eq!(classes(&team.server.refused("audit", "audit-failed")), ["unexplained", "verified", "verified"]);
    early.then("bob", early.approval()).pushed();
    assert_eq!(classes(&team.server.ok("audit --json")), ["gated-after-landing", "verified", "verified"]);
}

#[test]
fn a_task_cannot_claim_a_commit_that_is_not_its_own() {
    let team = Team::unguarded("land = 'pull-request'");
    let task = team.chain("fix").submitted().verified().with_pull_request().advanced("bob");
    task.observed(merged(&team, &task, &team.change("src/app.txt", "a bug\n"))).pushed();
    let ran = team.server.refused("audit", "audit-failed").says("not the merge of the candidate");
    assert_eq!(classes(&ran), ["unexplained"]);
}

#[test]
fn one_commit_passes_as_a_complete_candidate_or_as_landed() {
    let team = Team::unguarded("");
    let ci = team.clone_for("nobody");
    let gated = team.chain("fix").submitted().gated_by("bob").pushed();
    let audit = format!("audit --commit {}", gated.proposal().candidate);
    ci.refused(&audit, "audit-failed").says("no approval");
    let verified = gated.then("bob", gated.approval()).pushed();
    assert_eq!(ci.ok(&format!("{audit} --json")).json()["standing"], "candidate");
    let hold = verified.then("carol", held()).pushed();
    ci.refused(&audit, "audit-failed").says("Wait");
    let intent = hold.then("carol", Step::Lifted).advanced("bob").pushed();
    intent.fenced_and_moved().settled("bob", Outcome::Applied).pushed();
    assert_eq!(ci.ok(&format!("{audit} --json")).json()["standing"], "landed");
    ci.refused(&format!("audit --commit {}", team.push_directly("README", "Direct.\n")), "audit-failed");
}

#[test]
fn evidence_for_another_base_does_not_pass_a_candidate() {
    let team = Team::unguarded("");
    team.push("main:refs/heads/side").exits(0);
    let task = team.chain("fix").admitted_with(|contract| contract.base = "side".parse().unwrap());
    let candidate = task.submitting("src/fix.txt", "done\n").verified().pushed().proposal().candidate;
    let ci = team.clone_for("nobody");
    ci.refused(&format!("audit --commit {candidate}"), "audit-failed");
    ci.ok(&format!("audit --commit {candidate} --branch side"));
}

#[test]
fn removing_a_signers_name_voids_their_word_in_open_tasks() {
    let team = Team::guarded("");
    let task = team.chain("fix").submitted().gated_by("carol");
    let task = task.then("bob", task.approval()).pushed();
    let audit = format!("audit --commit {}", task.proposal().candidate);
    team.server.ok(&audit);
    team.force(".progression.toml", &team.policy("").replace("[signers.bob]", "[signers.robert]"));
    team.server.refused(&audit, "audit-failed").says("no approval");
}

#[test]
fn the_steps_of_the_example_workflow_pass_in_a_detached_checkout() {
    let team = Team::unguarded("");
    let candidate = team.chain("fix").submitted().verified().pushed().proposal().candidate.to_string();
    team.push(&format!("{candidate}:refs/heads/task/fix")).exits(0);
    let ci = team.world.init("ci", "").by("nobody").env("BASE", "main").env("COMMIT", &candidate);
    ci.sh("git remote add origin ../origin.git && git fetch -q && git switch -q --detach $COMMIT").exits(0);
    let (_, steps) = include_str!("../../../hooks/audit.yml").rsplit_once("run: |").unwrap();
    ci.sh(steps).exits(0).says("task fix");
}
