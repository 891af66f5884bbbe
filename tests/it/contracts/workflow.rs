//! The files of agent-workflow, in and out.

use serde_json::{Value, json};

use super::*;

const ACTIVE: &str = "docs/agent-tasks/ACTIVE_TASK.json";
const RESULT: &str = "docs/agent-results/SHOP-7.Rounding-result.json";
const TASK: &str = include_str!("../../fixtures/workflow/task.json");

#[test]
fn an_imported_task_is_held_to_its_paths_and_exports_its_evidence() {
    let world = World::new();
    let alice = world.project(CHECKED);
    let start = alice.commit(ACTIVE, &format!("\u{feff}{}", TASK.replace('\n', "\r\n")));
    let admitted = alice.ok(&format!("admit --from {ACTIVE}")).says("whatever else rounding needs").says("tax rates");
    let work = alice.cd(admitted.stdout().trim_end());
    for (path, why) in [
        ("src/price.js", "is not allowed"),
        ("test/golden/a", "is forbidden"),
        ("tools/a", "is forbidden"),
        ("src/cart/price.js", "is not allowed in the last commit"),
    ] {
        work.git("reset -q --hard main");
        work.commit(path, "cents\n");
        work.run("submit").exits(1).says(&format!("{path} {why}"));
    }
    let export = |format: &str| alice.ok(&format!("export shop-7.rounding --format {format}")).json();
    assert_ne!(export("agent-result")["status"], "PASS");

    work.git(&format!("rm -q {ACTIVE}"));
    let head = work.commit(RESULT, "{}");
    work.ok("submit");
    work.by("bob").ok(&format!("review --approve --head {head} --run"));
    Task(export("agent-result"))
        .has("/status", "PASS")
        .has("/task_id", "SHOP-7.Rounding")
        .has("/source_commit", start)
        .has("/changed_files", vec![RESULT, ACTIVE, "src/cart/price.js"])
        .has("/tests/0/name", "test");
    world.shell().write("again.json", &export("agent-task").to_string());
    alice.ok("admit again --from ../again.json --dry-run");
}

#[test]
fn what_cannot_be_imported_is_named() {
    let world = World::new();
    let alice = world.project("");
    alice.commit("lib/chart.js/index.js", "");
    for (key, value, code, words) in [
        ("priority", json!(1), "bad-contract", "unknown key `priority`"),
        ("source_branch", json!("fix/elsewhere"), "unknown-branch", "fix/elsewhere is not in this repository"),
        ("source_commit", json!("1".repeat(40)), "unknown-commit", "is not in this repository"),
        ("allowed_changes", json!(["lib/chart.js", RESULT]), "bad-contract", "write lib/chart.js/**"),
    ] {
        let mut task: Value = serde_json::from_str(TASK).unwrap();
        task[key] = value;
        world.shell().write("task.json", &task.to_string());
        alice.refused("admit --from ../task.json", code).says(words);
    }
    world.shell().write("task.json", &TASK.replace("}\n}", "},\n}"));
    alice.refused("admit --from ../task.json", "bad-contract").says("at line 24").never_says("unknown key");
}
