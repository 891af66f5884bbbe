//! The files of agent-workflow: its Task Contract in and out, and its Result Contract out.

mod export;
mod scope;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use self::export::{export_result, export_task};
use super::contract_file::{ContractFile, CriterionEntry};
use super::{ACTIVE_TASK_FILE, Code, Contract, Glob, Mode, RESULTS_FOLDER, RepoPath, Result, parse};

const WHAT: &str = "the agent-workflow task";
/// The `source_commit` that means the branch's tip.
const LATEST: &str = "LATEST";
/// What an import keeps in the contract's metadata.
const ID_KEY: &str = "agent-workflow.id";
const RESULT_KEY: &str = "agent-workflow.result";
const METADATA_KEY: &str = "agent-workflow.metadata";
const NOT_CARRIED_KEY: &str = "agent-workflow.not-carried";
const FILES_KEY: &str = "agent-workflow.files";
/// The ids of the criteria that an import makes, beside the numbered ones.
const VALIDATION: &str = "validation-";
const COMPLETION: &str = "completion";

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct TaskFile {
    id: String,
    mode: String,
    source_branch: String,
    source_commit: String,
    objective: String,
    context: String,
    allowed_changes: Vec<String>,
    forbidden_changes: Vec<String>,
    validation: Vec<String>,
    acceptance_criteria: Vec<String>,
    result_contract: String,
    completion_commit_contract: Vec<String>,
    delete_active_task_on_completion: bool,
    #[serde(default)]
    metadata: Map<String, Value>,
}

#[derive(Debug)]
pub struct Import {
    pub file: ContractFile,
    /// Each thing that the contract does not enforce as it was written.
    pub not_carried: Vec<String>,
}

/// Whether this is meant as an agent-workflow task, valid or not.
pub fn looks_like(bytes: &[u8]) -> bool {
    let keys = ["source_branch", "allowed_changes", "acceptance_criteria", "result_contract"];
    parse::json::<Value>(bytes, WHAT, Code::BadContract)
        .is_ok_and(|json| keys.iter().any(|key| json.get(key).is_some()))
}

/// No imported text becomes a command, and no path is allowed that the file does not allow.
pub fn import(bytes: &[u8]) -> Result<Import> {
    let task: TaskFile = parse::json(bytes, WHAT, Code::BadContract)?;
    parse::at_most(task.validation.len() + task.acceptance_criteria.len(), "criteria", WHAT)?;
    parse::at_most(task.allowed_changes.len() + task.forbidden_changes.len(), "paths", WHAT)?;
    let mode: Mode = task.mode.parse().map_err(|cause| Code::BadContract.error(format!("{WHAT}: mode: {cause}")))?;
    if let Some((first, rest)) = task.problems(mode).split_first() {
        return Err(Code::BadContract.error(format!("{WHAT}: {first}")).facts(rest));
    }
    let mut import = Import { file: ContractFile::default(), not_carried: Vec::new() };
    scope::carry(&task, &mut import)?;

    let criterion = |id: String, text: String| Ok(CriterionEntry { id: Some(id.parse()?), ..text.into() });
    let completion = format!("The result is in {}, and {ACTIVE_TASK_FILE} is deleted.", task.result_contract);
    let steps = task.validation.iter().zip(1..).map(|(text, n)| criterion(format!("{VALIDATION}{n}"), text.clone()));
    let criteria = steps.chain([criterion(COMPLETION.to_owned(), completion)]).collect::<Result<_>>()?;
    import.not_carried.push(
        "validation: its entries are criteria for the verifier and are not run; add a command with --check".to_owned(),
    );
    import.file = ContractFile {
        id: task.id.parse().ok(),
        objective: Some(task.objective),
        context: Some(task.context),
        mode: Some(mode),
        base: Some(task.source_branch),
        base_commit: Some(task.source_commit).filter(|commit| commit != LATEST),
        accept: task.acceptance_criteria,
        criteria,
        metadata: BTreeMap::from([
            (ID_KEY.to_owned(), task.id.clone()),
            (RESULT_KEY.to_owned(), task.result_contract),
            (METADATA_KEY.to_owned(), Value::from(task.metadata).to_string()),
        ]),
        ..import.file
    };
    if import.file.id.is_none() {
        import.not_carried.push(format!("id: {:?} is not a valid task id; give one on the command line", task.id));
    }
    let files: Vec<_> = import.file.allow.iter().map(Glob::as_str).filter(|glob| scope::is_file(glob)).collect();
    let lines = [(FILES_KEY, files.join("\n")), (NOT_CARRIED_KEY, import.not_carried.join("\n"))];
    import.file.metadata.extend(lines.map(|(key, text)| (key.to_owned(), text)));
    Ok(import)
}

/// Each thing that an imported contract does not enforce as it was written.
pub fn not_carried(contract: &Contract) -> impl Iterator<Item = &str> {
    contract.metadata.get(NOT_CARRIED_KEY).into_iter().flat_map(|text| text.lines())
}

/// The allowed names that the import took for files. If one is a folder, the scope has grown.
pub fn taken_for_files(contract: &Contract) -> impl Iterator<Item = &str> {
    contract.metadata.get(FILES_KEY).into_iter().flat_map(|text| text.lines())
}

fn is_result(path: &str) -> bool {
    path.parse::<RepoPath>().is_ok() && path.strip_prefix(RESULTS_FOLDER).is_some_and(|rest| rest.starts_with('/'))
}

impl TaskFile {
    fn problems(&self, mode: Mode) -> Vec<String> {
        let mut problems = Vec::new();
        let texts = [("id", &self.id), ("source_branch", &self.source_branch), ("source_commit", &self.source_commit)];
        problems
            .extend(texts.iter().filter(|(_, text)| text.trim().is_empty()).map(|(key, _)| format!("{key} is empty")));
        for (key, list) in [
            ("allowed_changes", &self.allowed_changes),
            ("forbidden_changes", &self.forbidden_changes),
            ("validation", &self.validation),
            ("acceptance_criteria", &self.acceptance_criteria),
        ] {
            if list.is_empty() || list.iter().any(|entry| entry.trim().is_empty()) {
                problems.push(format!("{key} is empty, or has an empty entry"));
            }
        }
        if !is_result(&self.result_contract) || self.result_contract.contains('*') {
            problems.push(format!("result_contract is not a path under {RESULTS_FOLDER}/"));
        }
        if mode != Mode::Implement && !self.allowed_changes.iter().all(|path| is_result(path)) {
            problems.push(format!("allowed_changes of a {} task must be under {RESULTS_FOLDER}/", self.mode));
        }
        if !self.delete_active_task_on_completion {
            problems.push("delete_active_task_on_completion must be true".to_owned());
        }
        problems
    }
}
