//! Writes a task and its evidence as agent-workflow's files.

use indexmap::{IndexMap, IndexSet};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{COMPLETION, ID_KEY, LATEST, METADATA_KEY, RESULT_KEY, TaskFile, VALIDATION, is_result, scope};
use crate::model::{
    ACTIVE_TASK_FILE, Answer, Caveat, Code, Digest, Glob, Mode, POLICY_FILE, Phase, Policy, RESULTS_FOLDER, Result,
    Task, TaskResult, Waived,
};

pub fn export_task(task: &Task, policy: &Policy) -> Value {
    let contract = &task.contract;
    let result = result_path(task);
    let patterns = |globs: &[Glob]| globs.iter().flat_map(scope::patterns).collect::<Vec<_>>();
    let mut allowed = patterns(&contract.allow);
    allowed.retain(|path| path != ACTIVE_TASK_FILE && (contract.mode == Mode::Implement || is_result(path)));
    if contract.allow.is_empty() {
        allowed.push(if contract.mode == Mode::Implement { "**".to_owned() } else { format!("{RESULTS_FOLDER}/**") });
    }
    allowed.push(result.clone());
    let mut completion = if contract.completion.is_empty() { allowed.clone() } else { patterns(&contract.completion) };
    completion.extend([result.clone(), ACTIVE_TASK_FILE.to_owned()]);

    let criteria =
        contract.criteria.iter().filter(|c| c.id.as_str() != COMPLETION || !contract.metadata.contains_key(ID_KEY));
    let (steps, criteria): (Vec<_>, Vec<_>) = criteria.partition(|c| c.id.as_str().starts_with(VALIDATION));
    let checks = policy.checks.values().chain(contract.checks.values()).map(|check| match &check.dir {
        Some(dir) => format!("In {dir}: {}", check.run),
        None => check.run.clone(),
    });
    let validation = checks.chain(steps.iter().map(|step| step.text.clone()));
    let forbidden = patterns(&contract.forbid).into_iter().chain(contract.prohibitions.iter().cloned());
    json!(TaskFile {
        id: id(task),
        mode: contract.mode.word().to_uppercase().replace('-', "_"),
        source_branch: contract.base.to_string(),
        source_commit: contract.base_commit.map_or_else(|| LATEST.to_owned(), |commit| commit.to_string()),
        objective: contract.objective.clone(),
        context: contract.context.clone(),
        allowed_changes: list(allowed, &result),
        forbidden_changes: list(forbidden, POLICY_FILE),
        validation: list(validation, "Someone who did not write the change reviews it."),
        acceptance_criteria: list(criteria.iter().map(|criterion| criterion.text.clone()), &contract.objective),
        completion_commit_contract: list(completion, &result),
        result_contract: result,
        delete_active_task_on_completion: true,
        metadata: contract
            .metadata
            .get(METADATA_KEY)
            .and_then(|json| serde_json::from_str(json).ok())
            .unwrap_or_default(),
    })
}

/// `PASS` only for a task that ended well with nothing waived. `changed` is the candidate's paths.
pub fn export_result(task: &Task, policy: &Policy, changed: &[String], now: Timestamp) -> Result<Value> {
    let record = &task.record;
    let Some(start) = record.start else {
        return Err(Code::WrongPhase
            .error(format!("{} has not started, so it has no result", task.id()))
            .next(format!("git progression status {}", task.id())));
    };
    let tests = tests(task, policy);
    let mut blockers: Vec<_> = record.exceptions.iter().map(|exception| exception.cause.message()).collect();
    blockers.extend(record.hold.iter().map(|hold| format!("An operator holds the task. {}", hold.text)));
    blockers.extend((record.phase == Phase::Abandoned).then(|| "The task was abandoned.".to_owned()));
    let passed = record.result == Some(TaskResult::Pass) || record.landed.is_some_and(|landed| landed.accepted);
    let status = if !blockers.is_empty() {
        "BLOCKED"
    } else if passed && !record.caveats.contains(&Caveat::Waived) && tests.values().all(|test| test.0 == "PASS") {
        "PASS"
    } else if record.result == Some(TaskResult::Fail) || (!passed && tests.values().any(|test| test.0 == "FAIL")) {
        "FAIL"
    } else if record.candidate.is_none() && !passed {
        "NOT RUN"
    } else {
        "PARTIAL"
    };
    // The clocks of different clones may disagree, and the format wants these in order.
    let completed = record.event.at.max(record.admission.at);
    let time = |at: Timestamp| format!("{at:.0}");
    let test = |(name, (status, evidence))| json!({"name": name, "status": status, "evidence": evidence});
    Ok(json!({
        "schema_version": 2,
        "task_id": id(task),
        "source_commit": start,
        "result_commit": record.landed.map(|landed| landed.commit).or(task.candidate()),
        "status": status,
        "summary": task.contract.objective,
        "timeline": {"started_at": time(record.admission.at), "completed_at": time(completed)},
        "changed_files": IndexSet::<&String>::from_iter(changed),
        "tests": tests.into_iter().map(test).collect::<Vec<_>>(),
        "blockers": IndexSet::<String>::from_iter(blockers),
        "result_path": result_path(task),
        "notes": record.caveats.iter().map(|caveat| format!("caveat: {caveat}")).collect::<Vec<_>>(),
        "result_validation": {
            "status": "PASS",
            "validator": format!("git progression export {} --format agent-result", task.id()),
            "validated_at": time(now.max(completed)),
            "evidence": format!("Written from transition {} of the task's record.", record.sequence),
        },
    }))
}

/// The status and evidence of each check and verdict on the current candidate.
fn tests(task: &Task, policy: &Policy) -> IndexMap<String, (&'static str, String)> {
    let Task { record, contract, .. } = task;
    let mut tests = IndexMap::new();
    let proposal = record.proposal.filter(|proposal| Some(proposal.candidate) == task.candidate());
    let tree = record.landed.map(|landed| landed.tree).or(proposal.map(|proposal| proposal.tree));
    // A check that the policy gained after the task was judged is no part of its result.
    if record.landed.is_none() && record.result.is_none() {
        let cells = policy.checks.iter().chain(&contract.checks).flat_map(|(name, check)| check.cells(name));
        tests.extend(cells.map(|cell| (cell.label(), ("NOT RUN", "It has not run on this candidate.".to_owned()))));
    }
    for waiver in record.waivers.iter().filter(|waiver| Some(waiver.candidate) == task.candidate()) {
        let name = if let Waived::Check(name) = &waiver.waived { name.as_str() } else { "review" };
        tests.insert(name.to_owned(), ("SKIP", format!("Waived by {}: {}", waiver.note.by, waiver.note.text)));
    }
    for evidence in record.evidence.iter().filter(|evidence| Some(evidence.tree) == tree) {
        let words = format!("On tree {} it {}.", evidence.tree.short(), evidence.result.ending.phrase());
        tests.insert(evidence.result.check.clone(), (if evidence.is_green() { "PASS" } else { "FAIL" }, words));
    }
    let digest = Digest::of(contract);
    for (role, verdict) in &record.verdicts {
        let report = &verdict.report;
        if Some(report.head) == task.candidate() && verdict.contract == digest {
            let status = match report.verdict {
                Answer::Block => "FAIL",
                _ if report.approves() => "PASS",
                _ => "PARTIAL",
            };
            let words = format!("{} answered {} on {}.", verdict.by, report.verdict, report.head.short());
            tests.insert(format!("{role} verdict"), (status, words));
        }
    }
    tests
}

/// An imported id keeps its capitals.
fn id(task: &Task) -> String {
    task.contract.metadata.get(ID_KEY).cloned().unwrap_or_else(|| task.id().to_string())
}

/// An imported task's scope allows only the path that it came with.
fn result_path(task: &Task) -> String {
    task.contract.metadata.get(RESULT_KEY).cloned().unwrap_or_else(|| match task.record.attempt {
        ..=1 => format!("{RESULTS_FOLDER}/{}-result.json", task.id()),
        attempt => format!("{RESULTS_FOLDER}/{}-attempt-{attempt}-result.json", task.id()),
    })
}

/// Their lists have at least one entry, and none that is empty or repeated.
fn list(entries: impl IntoIterator<Item = String>, otherwise: &str) -> Vec<String> {
    let entries: IndexSet<_> = entries.into_iter().filter(|entry| !entry.trim().is_empty()).collect();
    if entries.is_empty() { vec![otherwise.to_owned()] } else { entries.into_iter().collect() }
}
