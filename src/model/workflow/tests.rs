use jiff::Timestamp;
use serde_json::json;

use super::*;
use crate::model::{Caveat, Contract, Digest, Ending, Glob, Policy, Task, TaskResult, contract_file};

const TASK: &str = include_str!("../../../tests/fixtures/workflow/task.json");

fn edited(key: &str, value: Value) -> Vec<u8> {
    let mut task: Value = serde_json::from_str(TASK).unwrap();
    task[key] = value;
    task.to_string().into()
}

fn contract(bytes: &[u8]) -> Contract {
    let file = import(bytes).unwrap().file;
    let id = file.id.clone().unwrap();
    let (contract, problems) = file.freeze(id, "main".parse().unwrap(), None, &|_| Ok(None)).unwrap();
    assert_eq!([problems, contract_file::problems(&contract, &Policy::default()).unwrap()].concat(), [""; 0]);
    contract
}

fn in_scope(contract: &Contract, path: &str) -> bool {
    (contract.allow.is_empty() || Glob::any(&contract.allow, path)) && !Glob::any(&contract.forbid, path)
}

/// A task whose candidate has one green check.
fn task(contract: Contract) -> Task {
    let (oid, uid, by, digest) = ("1".repeat(40), "2".repeat(16), json!({"email": "a@example.com"}), Digest::of(&0));
    let result =
        json!({"check": "unit", "definition": digest, "ending": "passed", "millis": 1, "job": "j", "log": digest});
    let mut record = json!({
        "schema": 1, "id": contract.id, "phase": "verify", "sequence": 3, "contract_by": by, "generation": 1,
        "admission": {"uid": uid, "clone": uid, "by": by, "at": "2026-01-01T10:00:00.5Z"},
        "delegated": false, "start": oid, "candidate": {"commit": oid, "summary": "", "disputes": false},
        "candidates": 1,
        "proposal": {"candidate": oid, "tip": oid, "commit": oid, "tree": oid},
        "evidence": [{"result": result, "tree": oid, "base_tree": oid, "environment": digest, "gate": uid, "by": by}],
        "approved": crate::model::Approved::default(), "corrections": 0, "conflicts": 0, "attempt": 2, "cost": 0.0,
    });
    record["event"] = json!({"actor": by, "clone": uid, "at": "2026-01-01T09:00:00Z", "policy": oid, "authority": oid,
        "confirmed": false, "steps": []});
    ["contributors", "specialists", "waivers", "exceptions", "caveats"].iter().for_each(|key| record[key] = json!([]));
    ["verdicts", "channels", "confirmations"].iter().for_each(|key| record[key] = json!({}));
    Task { contract, record: serde_json::from_value(record).unwrap(), intent: None }
}

#[test]
fn an_import_allows_what_the_file_allows_and_runs_nothing() {
    let contract = contract(TASK.as_bytes());
    for path in
        ["src/a/price.js", "test/a/b", "lib/a.css", "lib/a/b.css", "app/[id]/page.js", "tools", ACTIVE_TASK_FILE]
    {
        assert!(in_scope(&contract, path), "{path}");
    }
    for path in ["src/price.js", "test/golden/a", "app/i/page.js", "tools/a", "docs/agent-tasks/other", "README.md"] {
        assert!(!in_scope(&contract, path), "{path}");
    }
    assert!(contract.checks.is_empty() && contract.verifier_criteria().any(|criterion| criterion.text == "npm test"));
    assert_eq!(contract.prohibitions, ["changes to the tax rates"]);
    assert_eq!(import(TASK.as_bytes()).unwrap().not_carried.len(), 4);
}

#[test]
fn entries_that_match_no_file_there_allow_nothing_here() {
    for entries in
        [json!(["only prose"]), json!(["."]), json!(["src/"]), json!(["/src/**"]), json!(["src", "src/b.rs"])]
    {
        assert!(!in_scope(&contract(&edited("allowed_changes", entries.clone())), "src/a.rs"), "{entries}");
    }
}

#[test]
fn an_invalid_task_is_refused_with_its_key() {
    for (key, value) in [
        ("extra", json!(1)),
        ("mode", json!("FAST")),
        ("validation", json!([])),
        ("result_contract", json!("docs/agent-results/../x")),
        ("forbidden_changes", json!(["**/*.json"])),
        ("delete_active_task_on_completion", json!(false)),
    ] {
        let bytes = edited(key, value);
        assert!(looks_like(&bytes) && import(&bytes).unwrap_err().message.contains(key), "{key}");
    }
    assert!(!looks_like(b"{\"objective\": \"a\"}") && !looks_like(TASK.replace('{', "").as_bytes()));
}

#[test]
fn exported_tasks_import_again() {
    let exported = export_task(&task(contract(TASK.as_bytes())), &Policy::default());
    let original: Value = serde_json::from_str(TASK).unwrap();
    for key in ["id", "mode", "validation", "acceptance_criteria", "result_contract", "metadata"] {
        assert_eq!(exported[key], original[key]);
    }
    for mode in [Mode::Implement, Mode::TestOnly] {
        let plain = Contract { mode, ..Contract::new("t".parse().unwrap(), "o".into(), "main".parse().unwrap()) };
        let exported = export_task(&task(plain), &Policy::default());
        assert_eq!(exported["result_contract"], "docs/agent-results/t-attempt-2-result.json");
        assert_eq!(in_scope(&contract(exported.to_string().as_bytes()), "src/a"), mode == Mode::Implement);
    }
}

#[test]
fn an_exported_scope_is_the_same_scope() {
    let paths = "src/a.rs src/b/a.rs src/b/c/a.rs src/a.md a.md Makefile gen/a src/gen/a src/b/gen/c/a.rs srcs/a.rs";
    for (allow, forbid) in [
        ("src/**/*.rs", "x"),
        ("**/*.md", "x"),
        ("src/*/**/a.rs", "x"),
        ("src/**/gen/**/*.rs", "x"),
        ("**/gen", "x"),
        ("Makefile", "x"),
        ("src", "src/**/*.rs"),
    ] {
        let mut ours = Contract::new("t".parse().unwrap(), "o".into(), "main".parse().unwrap());
        (ours.allow, ours.forbid) = (Glob::builtin(&[allow]), Glob::builtin(&[forbid]));
        let exported = export_task(&task(ours.clone()), &Policy::default());
        let again = contract(exported.to_string().as_bytes());
        for path in paths.split(' ') {
            assert_eq!(in_scope(&again, path), in_scope(&ours, path), "{path} under {exported}");
        }
        assert_eq!(exported["forbidden_changes"].to_string().contains("\"src/*.rs\""), forbid != "x");
    }
}

#[test]
fn a_result_passes_only_on_full_evidence() {
    let mut task = task(contract(TASK.as_bytes()));
    let result = |task: &Task| export_result(task, &Policy::default(), &[], Timestamp::UNIX_EPOCH).unwrap();
    assert_eq!(result(&task)["status"], "PARTIAL");
    assert_eq!(result(&task)["result_validation"]["validated_at"], "2026-01-01T10:00:00Z");
    task.record.result = Some(TaskResult::Pass);
    assert_eq!(result(&task)["status"], "PASS");
    task.record.caveats.insert(Caveat::Waived);
    assert_eq!(result(&task)["status"], "PARTIAL");
    task.record.result = None;
    task.record.evidence[0].result.ending = Ending::Failed;
    assert_eq!([&result(&task)["status"], &result(&task)["tests"][0]["status"]], ["FAIL", "FAIL"]);
    task.record.phase = crate::model::Phase::Abandoned;
    assert_eq!(result(&task)["status"], "BLOCKED");
}
