//! Tasks that only test or review, and workers that cannot start or go on.

use super::*;

const NOTE: &str = "mkdir -p docs/agent-results; echo seen >docs/agent-results/r.md";

#[test]
fn a_task_that_only_looks_ends_with_a_result_and_no_correction() {
    for (flags, implement, verify, result, lands) in [
        ("--mode test-only --check true", Some("true"), APPROVE, "pass", false),
        ("--mode test-only --check true", Some(NOTE), APPROVE, "pass", true),
        ("--mode test-only --check false", Some(NOTE), APPROVE, "fail", false),
        ("--mode test-only --check true", Some(EDIT), APPROVE, "fail", false),
        ("--mode test-only --check true --allow src", Some(EDIT), APPROVE, "fail", false),
        ("--mode TEST_ONLY --check true --review none", None, BLOCK, "pass", false),
        ("--mode test-only --check false", None, APPROVE, "fail", false),
        ("--mode review-only", None, APPROVE, "pass", false),
        ("--mode review-only", None, BLOCK, "fail", false),
        ("--mode review-only", Some(NOTE), BLOCK, "fail", false),
    ] {
        let world = World::new();
        let only_verifier = format!("[workers]\nverify = '{}'", world.script("verify", verify));
        let alice = world.project(&implement.map_or(only_verifier, |implement| world.workers(implement, verify)));
        let ran = alice.run(&format!("admit look -m Look --run --json {flags}")).exits(i32::from(result == "fail"));
        Task(ran.json()["tasks"][0].clone()).is("done").has("/result", result).has("/corrections", 0);
        assert_eq!(alice.has("docs/agent-results/r.md"), lands, "{flags}");
        assert!(world.count("implement") <= 1 && !alice.has("src/look.txt") && !alice.has("../repo.progression/look"));
    }
}

#[test]
fn a_person_submits_such_a_task_unchanged_and_may_give_its_verdict() {
    let world = World::new();
    let alice = world.project(CHECKED);
    alice.admit("good", "--mode review-only").ok("submit");
    alice.run("run good").exits(3);
    alice.ok("review good --approve --run");
    alice.task("good").is("done").has("/result", "pass").has("/landed", ());

    alice.admit("bad", "--mode test-only --check false").run("submit").exits(1).says("check check-1 failed");
    alice.run("run bad").exits(1);
    alice.task("bad").is("done").has("/result", "fail");
    assert_eq!(alice.ok("export bad --format agent-result").json()["status"], "FAIL");
}

#[test]
fn a_missing_program_is_found_before_anything_starts() {
    let world = World::new();
    let alice = world.project(&format!("{CHECKED}[workers]\nimplement = 'no-such-agent --fast; touch $WORLD/ran'"));
    alice.run("admit fix -m Fix --run").exits(3).says("no-such-agent");
    alice.task("fix").raised("worker-missing");
    assert!(!world.shell().has("ran"));
}

#[test]
fn a_blocked_worker_keeps_its_work_and_the_next_attempt_hears_the_answer() {
    let world = World::new();
    let implement = r#"cat >$WORLD/brief; [ -e src/half ] && { echo whole >src/rest; exit; }
        echo half >src/half; echo '{"status": "blocked", "summary": "Which port?"}' >$PROGRESSION_REPORT"#;
    let alice = world.project(&world.workers(implement, APPROVE));
    alice.run("admit fix -m Fix --run").exits(3).says("Which port?");
    let task = alice.task("fix").raised("worker-blocked").has("/attempt", 1);
    alice.ok(&format!("{} -m 'Use port 8080'", task.resume()));
    alice.ok("run fix");
    alice.task("fix").has("/attempt", 2).has("/corrections", 0);
    world.shell().sh("cat brief").says("attempt 2").says("Use port 8080");
    assert!(alice.has("src/half") && alice.has("src/rest"));
}

#[test]
fn an_agent_is_told_what_remains_only_while_it_can_do_something() {
    let world = World::new();
    let alice = world.project(CHECKED);
    alice.ok("brief").says("for agents");
    let work = alice.admit("fix", "--accept 'It is quick'");
    work.ok("hook agent-stop").says("\"block\"").says("It is quick");
    work.commit("src/app.txt", "a bug\n");
    work.run("submit").exits(1);
    work.ok("hook agent-stop").says("check test failed");
    alice.by("bob").ok("hold fix");
    assert_eq!(work.ok("hook agent-stop").stdout(), "");
    alice.by("bob").ok("hold fix --lift");
    work.commit("src/app.txt", "two\n");
    work.ok("submit");
    assert_eq!(work.ok("hook agent-stop").stdout(), "");
}
