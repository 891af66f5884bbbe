//! Criteria, their order, and the checks that prove them.

use super::*;

const STAGED: &str = r#"
stages = ["core", "rollout"]
[checks]
second = "echo second >>$WORLD/order; test -e src/second"
first = { run = "echo first >>$WORLD/order; test -e first", dir = "src" }
[[criteria]]
id = "reads"
text = "It reads."
checks = ["first"]
stage = "core"
[[criteria]]
id = "writes"
text = "It writes."
checks = ["second"]
after = ["reads"]
stage = "core"
[[criteria]]
id = "clear"
text = "Its errors are clear."
[[criteria]]
id = "live"
text = "It works on staging."
confirm = "staging"
stage = "rollout"
"#;

#[test]
fn criteria_are_proved_in_order_and_edits_are_free() {
    let world = World::new();
    let alice = world.project("");
    let (bob, work) = (alice.by("bob"), alice.admit("fix", &from(&world, STAGED)));
    assert_eq!(states(&alice.task("fix")), "waiting* waiting waiting* waiting");

    work.commit("src/second", "");
    work.run("submit").exits(1).says("check first failed").says("criterion reads fails");
    assert_eq!(world.shell().read("order"), "first\nsecond\n");
    let task = alice.task("fix").has("/criteria/0/failing_checks/0", "first");
    assert_eq!(states(&task), "failing* waiting waiting* waiting");
    work.ok("brief").says("Criterion reads fails").says("after reads");

    let head = work.commit("src/first", "");
    work.ok("submit");
    bob.ok(&format!("review fix --approve --head {head}"));
    assert_eq!(states(&alice.task("fix")), "met met met waiting*");

    let head = work.commit("src/first", "again");
    work.ok("submit");
    assert_eq!(states(&alice.task("fix")), "met met stale* waiting*");
    bob.run(&format!("review fix --approve --head {head} --run")).exits(3);
    bob.ok("confirm fix staging -m 'Tried it there'");
    alice.ok("run fix");
    assert_eq!(states(&alice.task("fix").is("done")), "met met met met");
}

#[test]
fn a_check_whose_folder_is_gone_is_red() {
    let world = World::new();
    let work = world.project("[checks]\ntest = { run = 'true', dir = 'src' }").admit("fix", "");
    work.git("rm -rq src");
    work.commit_all("Remove it");
    let red = work.run("submit -q").exits(1).says("its folder src does not exist");
    assert_eq!(red.stderr().matches("check test failed").count(), 1, "{red}");
    work.ok("status").says("its folder src does not exist");
}

#[test]
fn a_report_that_cannot_be_used_is_named_with_the_cause() {
    let world = World::new();
    let alice = world.project("checks.test = { run = 'sh $WORLD/write', dir = 'src', junit = 'r.local' }");
    let work = alice.admit("fix", "");
    for (script, why) in [
        ("printf half", "the check did not write it"),
        ("echo '<testsuite/>' >r.local", "no test in it ran"),
        ("echo '<testsuite>' >r.local", "the JUnit report cannot be read: it is cut short"),
        ("mkdir r.local", "it is not a plain file"),
        ("true", "it was there before the check"),
    ] {
        world.shell().write("write", script);
        work.run("check").exits(1).says(&format!("| git progression: src/r.local: {why}"));
    }
}

#[test]
fn a_source_that_the_base_has_changed_needs_a_decision_or_a_new_contract() {
    let world = World::new();
    let alice = world.project(CHECKED);
    alice.commit("spec.md", "REQ-1: One.\n");
    let contract =
        |marks| format!("sources = ['spec.md']\ncriteria = [{{ text = 'All', checks = ['test'], covers = {marks} }}]");
    let work = alice.admit("fix", &format!("--review none {}", from(&world, &contract("['REQ-1']"))));
    alice.commit("spec.md", "REQ-1: One.\nREQ-2: Two.\n");
    work.ok("revise --check true");
    work.commit("src/app.txt", "two\n");
    work.run("submit").exits(1).says("spec.md (changed on the base since admission)");

    let revise = |marks| work.run(&format!("revise -m Fix --review none {}", from(&world, &contract(marks))));
    revise("['REQ-1']").exits(1).says("REQ-2");
    revise("['REQ-1', 'REQ-2']").exits(0);
    alice.by("bob").ok(&alice.task("fix").raised("revision").decide("approve"));
    alice.ok("run fix");
}

#[test]
fn a_counterfactual_does_not_count_the_absence_of_its_own_script() {
    for (script, exit) in [("true", 1), ("grep -q two src/app.txt", 0)] {
        let world = World::new();
        let alice = world.project("");
        let work = alice.admit("fix", "--review none --counterfactual 'sh regress.sh'");
        work.ok("brief").says("must also fail once the change is undone");
        work.write("regress.sh", script);
        work.commit("src/app.txt", "two\n");
        work.run("submit").exits(1);
        alice.by("bob").ok(&alice.task("fix").raised("protected-path").decide("approve"));
        work.run("submit").exits(exit);
    }
}

#[test]
fn a_counterfactual_must_end_and_its_report_must_have_a_failure() {
    let report = "echo '<testsuite><testcase/></testsuite>' >r.local";
    for check in [
        "run = 'grep -q two src/app.txt || sleep 600'\ntimeout = '2s'".to_owned(),
        format!("run = \"{report}; grep -q two src/app.txt\"\njunit = 'r.local'"),
    ] {
        let world = World::new();
        let work = world.project(&format!("[checks.new]\ncounterfactual = true\n{check}")).admit("fix", "");
        work.commit("src/app.txt", "two\n");
        work.run("submit").exits(1).says("check new proves nothing");
    }
}

#[test]
fn a_decision_on_missing_tests_covers_those_tests_and_the_next_task_starts_from_what_landed() {
    let world = World::new();
    let alice = world.project("review = 'none'\n[checks]\ntest = { run = 'sh tools/test.sh', junit = 'report.local' }");
    alice.write("tools/test.sh", include_str!("../../fixtures/runner.sh"));
    alice.sh("mkdir tests; touch tests/a.sh tests/b.sh tests/c.sh; git add -A; git commit -qm Test").exits(0);
    let loses = |work: &Shell, id: &str, test: &str| {
        work.sh(&format!("git rm -q {test}; git commit -qm Drop")).exits(0);
        work.run("submit").exits(1);
        alice.task(id).raised("missing-tests").has("/exception/facts", vec![format!("all::{test}")])
    };
    let work = alice.admit("fix", "");
    work.commit("tests/new.sh", "");
    alice.by("bob").ok(&loses(&work, "fix", "tests/a.sh").decide("approve"));
    alice.by("bob").ok(&loses(&work, "fix", "tests/b.sh").decide("approve"));
    alice.ok("run fix");

    let work = alice.admit("next", "");
    loses(&work, "next", "tests/new.sh");
    alice.sh("rm -r .git/progression/census").exits(0);
    work.run("submit --rerun").exits(1).says("all::tests/new.sh");
}

#[test]
fn a_base_whose_tests_time_out_cannot_vouch_that_none_is_lost() {
    let world = World::new();
    let run = "grep -q two src/app.txt || sleep 600; echo '<testsuite><testcase/></testsuite>' >r.local";
    let alice = world.project(&format!("[checks.test]\nrun = \"{run}\"\njunit = 'r.local'\ntimeout = '2s'"));
    let work = alice.admit("fix", "");
    work.commit("src/app.txt", "two\n");
    work.run("submit").exits(1).says("which timed out");
    alice.task("fix").raised("missing-tests");
}

#[test]
fn an_approval_of_protected_content_survives_a_correction_elsewhere() {
    let world = World::new();
    let alice = world.project(CHECKED);
    let work = alice.admit("fix", "--review none");
    work.write("CLAUDE.md", "Be brief.\n");
    work.commit("src/app.txt", "a bug\n");
    work.run("submit").exits(1);
    alice.by("bob").ok(&alice.task("fix").raised("protected-path").decide("approve"));
    work.run("submit").exits(1).says("check test failed");
    work.commit("src/app.txt", "two\n");
    work.ok("submit --run");
}
