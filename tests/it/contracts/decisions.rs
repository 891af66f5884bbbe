//! Exceptions and their answers, holds and waivers.

use super::*;

const DISPUTE: &str = r#"cat >$WORLD/brief
    [ -e src/fix.txt ] && echo '{"status": "disputed", "summary": "It is smooth"}' >$PROGRESSION_REPORT
    echo done >src/fix.txt"#;

#[test]
fn a_ruling_on_a_dispute_clears_no_verdict() {
    let world = World::new();
    let verify = format!("cat >$WORLD/asked; if [ $(count verify) -lt 3 ]; then {BLOCK}; else {APPROVE}; fi");
    let alice = world.project(&world.workers(DISPUTE, &verify));
    alice.run("admit fix -m Fix --run").exits(3);
    alice.ok(&alice.task("fix").raised("disputed").decide("reject"));
    alice.run("run fix").exits(3);
    world.shell().sh("cat brief").says("Too rough").says("decided to reject: Looked at it");
    assert_eq!(world.count("verify"), 1);

    alice.ok(&alice.task("fix").raised("disputed").decide("approve"));
    alice.run("run fix").exits(3);
    world.shell().sh("cat asked").says("Too rough").says("It is smooth");
    alice.ok(&alice.task("fix").raised("disputed").has("/corrections", 2).has("/landed", ()).decide("approve"));
    alice.ok("run fix");
    alice.task("fix").has("/caveats", vec!["no-checks"]);
}

#[test]
fn a_waiver_ends_a_dispute_and_is_shown() {
    let world = World::new();
    let alice = world.project(&format!("{CHECKED}{}", world.workers(DISPUTE, BLOCK)));
    alice.run("admit fix -m Fix --run").exits(3);
    alice.ok("waive fix --review -m 'The finding is wrong'");
    alice.ok("run fix");
    alice.task("fix").has("/caveats", vec!["waived"]);
}

#[test]
fn an_uncertain_verdict_is_asked_again_or_sent_back_and_its_exception_is_small() {
    let world = World::new();
    let alice = world.project(CHECKED);
    let (bob, work) = (alice.by("bob"), submitted(&alice, ""));
    let findings = vec![serde_json::json!({"severity": "blocking", "summary": "x".repeat(900)}); 1000];
    let report = serde_json::json!({"head": work.rev("HEAD"), "verdict": "uncertain", "findings": findings});
    world.shell().write("report.json", &report.to_string());

    bob.ok("review fix --report ../report.json");
    let task = alice.task("fix").raised("uncertain-verdict").has("/exception/actions", vec!["retry", "reject"]);
    assert!(task["exception"].to_string().len() < 20_000);
    alice.refused(&task.resume(), "needs-terminal");
    bob.ok(&task.resume());
    alice.run("run fix").exits(3);

    bob.ok("review fix --report ../report.json");
    bob.refused(&task.decide("reject"), "stale-digest");
    bob.ok(&alice.task("fix").decide("reject"));
    alice.task("fix").is("implement").has("/corrections", 1);
}

#[test]
fn a_digest_goes_stale_with_the_policy_the_contract_and_the_generation() {
    let world = World::new();
    let alice = world.project(CHECKED);
    alice.admit("fix", "--risk production");
    for change in [
        "echo '# more' >>.progression.toml; git commit -qam More",
        "git progression revise fix --check true",
        "git progression handoff fix",
    ] {
        let shown = alice.task("fix").raised("risk");
        alice.sh(change).exits(0);
        alice.refused(&shown.decide("approve"), "stale-digest");
    }
    let shown = alice.task("fix").raised("risk");
    alice.commit("README", "Another change.\n");
    alice.run(&shown.decide("approve").replace("Looked at it", " ")).says("needs its reason");
    alice.ok(&shown.decide("approve"));
}

#[test]
fn a_waiver_covers_one_check_of_one_candidate_even_at_the_limit() {
    let world = World::new();
    let alice = world.project("corrections = 1\nreview = 'none'\n[checks]\na = 'false'\nb = 'false'");
    let (bob, work) = (alice.by("bob"), alice.admit("fix", ""));
    bob.refused("waive fix --check a -m Flaky", "wrong-phase");
    work.commit("src/app.txt", "two\n");
    work.run("submit").exits(1);
    alice.refused("waive fix --check a -m Flaky", "needs-terminal");
    bob.refused("waive fix --check c -m Flaky", "unknown-name");
    bob.ok("waive fix --check a --check b -m Flaky");

    work.commit("src/app.txt", "three\n");
    work.run("submit").exits(1);
    bob.ok("waive fix --check a -m Flaky");
    alice.task("fix").raised("correction-limit");
    bob.ok("waive fix --check b -m Flaky");
    alice.ok("run fix");
    alice.task("fix").has("/caveats", vec!["no-review", "waived"]).has("/corrections", 1);
}

#[test]
fn a_waiver_answers_no_protected_path_and_an_answer_lifts_no_hold() {
    let world = World::new();
    let alice = world.project(CHECKED);
    let (bob, work) = (alice.by("bob"), alice.admit("fix", ""));
    work.commit("AGENTS.md", "Be brief.\n");
    work.run("submit").exits(1);
    bob.ok("waive fix --check test --review -m Urgent");
    alice.run("run fix").exits(3);
    bob.ok("hold fix -m 'Not today'");
    bob.ok(&alice.task("fix").raised("protected-path").decide("approve"));
    alice.run("run fix").exits(3);
    alice.refused("hold fix --lift", "needs-terminal");
    bob.ok("hold fix --lift");

    bob.ok("hold --all");
    alice.run("run fix").exits(3);
    assert!(!alice.has("AGENTS.md"));
    bob.ok("hold --all --lift");
    alice.ok("run fix");
}

/// `script` gives the command a terminal. Its options differ from system to system.
#[test]
#[cfg(target_os = "linux")]
fn a_contributor_answers_only_by_confirming_at_a_terminal() {
    let world = World::new();
    let alice = world.project(CHECKED);
    let work = alice.admit("fix", "--review none");
    work.commit("AGENTS.md", "Be brief.\n");
    work.run("submit").exits(1);
    let decide = format!("git progression {}", alice.task("fix").decide("approve"));
    let types = |answer: &str| alice.sh(&format!("echo {answer} | script -qec \"{decide}\" /dev/null"));

    alice.sh(&format!("echo y | {decide}")).exits(1).says("needs-terminal");
    types("n").exits(1);
    types("y").exits(0).says("self-approved");
    alice.ok("run fix");
    alice.task("fix").has("/caveats", vec!["no-review", "self-approved"]);
}
