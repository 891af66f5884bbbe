//! The presets: how to call each coding agent without a terminal, and how to read what it prints.
//!
//! The flags are those of Claude Code 2.1, Codex 0.177 and Gemini CLI 0.72.

mod reading;

use std::path::Path;

use schemars::Schema;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use serde_json::{Value, json};

pub use self::reading::{Ending, Reading, read};
use super::{Agent, Report, Role, Usd, WorkReport, Worker};

/// In the dispatch's folder: where an agent that answers in a file leaves its answer.
pub const ANSWER_FILE: &str = "answer.json";
const SCHEMA_FILE: &str = "answer.schema.json";
const RULES_FILE: &str = "gemini-policy.toml";

/// Commands that every role may run, with any arguments.
const READING: &[&str] =
    &["git status", "git progression brief", "git progression diff", "git progression log", "git progression status"];
/// An implementer's. It merges the base to resolve a conflict.
const WRITING: &[&str] =
    &["git add", "git commit", "git diff", "git log", "git merge", "git mv", "git restore", "git rm", "git show"];

/// A program to start, with the brief on its stdin.
#[derive(Debug, Clone, PartialEq)]
pub struct Call {
    pub program: String,
    pub args: Vec<String>,
    /// The name and content of each file to write in the dispatch's folder first.
    pub files: Vec<(String, String)>,
    /// Environment variables to clear.
    pub unset: Vec<&'static str>,
}

impl Call {
    fn push<const N: usize>(&mut self, args: [&str; N]) {
        self.args.extend(args.map(str::to_owned));
    }
}

/// `checks` are the commands of the task's checks, and `budget` is what the task has left.
pub fn call(worker: &Worker, agent: Agent, role: &Role, folder: &Path, checks: &[&str], budget: Option<Usd>) -> Call {
    let mut call = Call { program: agent.to_string(), args: Vec::new(), files: Vec::new(), unset: Vec::new() };
    let path = |name| folder.join(name).to_string_lossy().into_owned();
    let edits = *role == Role::Implement;
    let schema = schema(role).to_string();
    let commands = commands(role, checks);
    match agent {
        Agent::Claude => {
            // It refuses to start inside another of its own kind.
            call.unset.push("CLAUDECODE");
            call.push(["--print", "--output-format", "json", "--json-schema", &schema, "--allowedTools"]);
            call.args.extend(commands.iter().map(|command| format!("Bash({command}:*)")));
            if edits {
                call.push(["--permission-mode", "acceptEdits"]);
            } else {
                call.push(["--tools", "Read,Grep,Glob,Bash", "--permission-mode", "dontAsk"]);
                call.push(["--safe-mode", "--setting-sources", "user", "--strict-mcp-config"]);
            }
            if let Some(budget) = budget {
                call.push(["--max-budget-usd", &f64::from(budget).to_string()]);
            }
        }
        Agent::Codex => {
            call.push(["exec", "--json", "--sandbox", if edits { "workspace-write" } else { "read-only" }]);
            call.push(["--output-schema", &path(SCHEMA_FILE), "--output-last-message", &path(ANSWER_FILE)]);
            if !edits {
                call.push(["--ignore-rules", "--config", "project_doc_max_bytes=0"]);
            }
            call.files.push((SCHEMA_FILE.to_owned(), schema));
        }
        Agent::Gemini => {
            let prompt = format!("Do as the brief above says. End with one JSON object of this schema: {schema}");
            call.push(["--prompt", &prompt, "--output-format", "json", "--skip-trust", "--policy", &path(RULES_FILE)]);
            if edits {
                call.push(["--approval-mode", "auto_edit"]);
            } else {
                // Not `plan`: with no terminal it may leave that mode by itself, and then approves everything.
                call.push(["--extensions", "none", "--allowed-mcp-server-names", "none", "--approval-mode", "default"]);
            }
            call.files.push((RULES_FILE.to_owned(), gemini_rules(&commands, edits)));
        }
    }
    if let Some(model) = &worker.model {
        call.push(["--model", model]);
    }
    call.args.extend_from_slice(&worker.args);
    call
}

/// Agents match a rule against each part of a compound command. A check that a rule cannot
/// spell is still open to them through `git progression check`.
fn commands<'a>(role: &Role, checks: &[&'a str]) -> Vec<&'a str> {
    let mut commands = READING.to_vec();
    if *role == Role::Implement {
        commands.extend(WRITING);
    }
    if *role != Role::Release {
        let plain = |check: &&&str| !check.contains(|c: char| "()*,;|<>$`\"'\\".contains(c) || c.is_control());
        commands.push("git progression check");
        commands.extend(checks.iter().filter(plain).flat_map(|check| check.split("&&")).map(str::trim));
    }
    commands.retain(|command| !command.is_empty());
    commands
}

fn gemini_rules(commands: &[&str], edits: bool) -> String {
    let allow =
        json!({"toolName": "run_shell_command", "commandPrefix": commands, "decision": "allow", "priority": 100});
    let editing = ["write_file", "replace", "enter_plan_mode", "exit_plan_mode"];
    let deny = json!({"toolName": if edits { &editing[2..] } else { &editing }, "decision": "deny", "priority": 999});
    toml::to_string(&json!({"rule": [allow, deny]})).expect("tables of strings and numbers are valid TOML")
}

/// The schema of the role's report, in the strict form that every provider takes.
fn schema(role: &Role) -> Value {
    let implements = *role == Role::Implement;
    let strict = RecursiveTransform(move |schema: &mut Schema| {
        schema.remove("default");
        schema.remove("format");
        if let Some(Value::Object(properties)) = schema.get_mut("properties") {
            properties.retain(|key, _| !(implements && key == "digest"));
            let keys = properties.keys().cloned().collect();
            schema.insert("required".to_owned(), keys);
        }
    });
    let settings = SchemaSettings::draft07().with_transform(strict).with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let generator = settings.into_generator();
    match role.gives_verdicts() {
        true => generator.into_root_schema_for::<Report>().to_value(),
        false => generator.into_root_schema_for::<WorkReport>().to_value(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(agent: Agent, role: Role) -> String {
        let worker = Worker { model: Some("m".into()), args: vec!["--extra".into()], ..Worker::default() };
        let checks = ["cd web && npm test", "test $(a),Edit"];
        let call = call(&worker, agent, &role, Path::new("/d"), &checks, 0.004.try_into().ok());
        format!("{:?} {}", call.files, call.args.join(" "))
    }

    #[test]
    fn only_implementers_may_edit_and_no_permission_system_is_off() {
        for (agent, editing, reading) in [
            (Agent::Claude, "acceptEdits", "dontAsk --safe-mode"),
            (Agent::Codex, "workspace-write", "read-only"),
            (Agent::Gemini, "auto_edit", "write_file"),
        ] {
            for role in [Role::Implement, Role::Verify, Role::Test, Role::Release] {
                let (edits, line) = (role == Role::Implement, line(agent, role));
                assert_eq!((line.contains(editing), line.contains(reading)), (edits, !edits), "{line}");
                assert!(!["danger", "bypass", "yolo"].iter().any(|word| line.contains(word)), "{line}");
                assert!(line.ends_with("--model m --extra"), "{line}");
            }
        }
    }

    #[test]
    fn checks_and_the_budget_are_passed_on() {
        let claude = line(Agent::Claude, Role::Implement);
        assert!(claude.contains("Bash(cd web:*) Bash(npm test:*) --") && claude.contains("-usd 0.004 "), "{claude}");
        assert!(line(Agent::Gemini, Role::Implement).contains("npm test"));
        assert!(!line(Agent::Claude, Role::Release).contains("npm test"));
    }

    #[test]
    fn schemas_require_every_property() {
        let finding = &schema(&Role::Verify)["properties"]["findings"]["items"];
        assert_eq!(finding["required"], json!(["severity", "summary", "path", "line"]));
        assert_eq!(finding["additionalProperties"], false);
        assert_eq!(finding["properties"]["path"]["type"], json!(["string", "null"]));
        assert_eq!(schema(&Role::Implement)["required"], json!(["status", "summary"]));
        assert_eq!(schema(&Role::Release)["required"], json!(["status", "summary", "digest"]));
    }
}
