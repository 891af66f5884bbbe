//! Whatever the bytes, our parsers and the code behind them answer, and do not panic.

use git_progression::enforce;
use git_progression::facts::Objects;
use git_progression::git::Repo;
use git_progression::model::census::Census;
use git_progression::model::contract_file::{self, ContractFile};
use git_progression::model::{
    Agent, Contract, Digest, Oid, Policy, Report, Role, Task, WorkReport, agent, text, workflow,
};
use git_progression::rules::protection::{self, Exam, File};
use git_progression::rules::{self, Facts, Judge};
use serde_json::json;

use super::mutation::fuzz;
use super::text::is_harmless;
use crate::support::World;

const POLICY: &str = r#"share = true
ref-prefix = "refs/heads/progression"
land = "squash"
corrections = 5
budget = 12.5
protect = ["ci/**", "*.lock"]
workers = { implement = "claude", verify = { run = "./review.sh", timeout = "10m" } }
environment = { copy = [".env"], prepare = "npm ci", cache = ["target/"] }
specialists.security = { paths = ["src/auth"], reviewers = ["carol@example.com"] }
channels.registry = { publish = "./publish.sh", confirm = "./published.sh" }
pull-request = { merge = "squash", statuses = ["build"], approvals = 1 }
signers.alice = { emails = ["alice@example.com"], roles = ["implement"] }
[checks]
lint = "make lint"
test = { run = "sh ci/$OS.sh", dir = "app", junit = "out.xml", timeout = "1h 5m", matrix = { OS = ["a", "b"] } }
"#;

const CONTRACT: &str = r#"objective = "Fix the login"
allow = ["src/**", "docs/*.md"]
forbid = ["src/[a-c]?.rs"]
check = ["make test"]
stages = ["first", "second"]
sources = ["spec.md"]
budget = 3
criteria = [
  { id = "a", text = "It works", checks = ["check-1"], stage = "first", covers = ["REQ-1"] },
  { id = "b", text = "It is live", confirm = "live", after = ["a"], stage = "second" },
  "It reads well",
]
"#;
const SOURCE: &str = "# Needs\n- **REQ-1**: It works\n```\nREQ-2: An example\n```\n";

fn contract() -> Contract {
    Contract::new("fix".parse().unwrap(), "Fix".to_owned(), "main".parse().unwrap())
}

fn any_id() -> Oid {
    "1".repeat(40).parse().unwrap()
}

/// Traces the policy's commands through these files, all of which have changed.
fn trace(policy: &Policy, contract: &Contract, files: &[(&str, &[u8])]) {
    let read = |_, path: &str| {
        let bytes = files.iter().find(|file| file.0 == path).map(|file| file.1.to_vec());
        Ok(bytes.map(|bytes| File { mode: 0o100755, id: any_id(), bytes: Some(bytes) }))
    };
    let changed: Vec<_> = files.iter().map(|file| file.0).chain(["src/a.rs"]).map(str::to_owned).collect();
    _ = protection::touched(&Exam { policy, contract }, &changed, &read);
}

fn freeze(file: ContractFile, source: &[u8]) {
    let Contract { id, base, .. } = contract();
    let read = |_: &_| Ok(Some(source.to_vec()));
    if let Ok((frozen, _)) = file.clone().freeze(id, base, None, &read) {
        _ = contract_file::problems(&frozen, &Policy::default());
        _ = file.lay_over(&frozen);
        trace(&Policy::default(), &frozen, &[]);
        let stored = serde_json::from_slice::<Contract>(&serde_json::to_vec(&frozen).unwrap());
        assert_eq!(Digest::of(&stored.expect("a contract that was frozen can be read")), Digest::of(&frozen));
    }
}

#[test]
fn policies() {
    fuzz(&[POLICY], |_, bytes| Policy::parse(bytes).map(|policy| trace(&policy, &contract(), &[])).is_ok());
}

#[test]
fn contract_files_and_their_sources() {
    let as_json = toml::from_str::<serde_json::Value>(CONTRACT).unwrap().to_string();
    fuzz(&[CONTRACT, &as_json, contract_file::TEMPLATE, SOURCE], |n, bytes| {
        let (file, source) = if n == 3 { (CONTRACT.as_bytes(), bytes) } else { (bytes, SOURCE.as_bytes()) };
        ContractFile::parse(file, "the file").map(|file| freeze(file, source)).is_ok()
    });
}

#[test]
fn imports() {
    fuzz(&[include_str!("../../fixtures/workflow/task.json")], |_, bytes| {
        workflow::looks_like(bytes) && workflow::import(bytes).map(|import| freeze(import.file, b"")).is_ok()
    });
}

#[test]
fn reports() {
    let finding = json!({"severity": "blocking", "summary": "Wrong", "path": "src/a.rs", "line": 7});
    let verdict =
        json!({"head": any_id(), "verdict": "block", "criteria": [{"id": "1", "met": false}], "findings": [finding]});
    fuzz(&[verdict.to_string(), json!({"status": "disputed", "summary": "No"}).to_string()], |_, bytes| {
        let verdict = Report::parse(bytes).inspect(|report| {
            _ = report.validate(&contract(), any_id());
            assert!(is_harmless(&text::printable(&report.objections().concat())));
        });
        verdict.is_ok() || WorkReport::parse(bytes).is_ok()
    });
}

#[test]
fn junit_reports() {
    let samples = [
        include_str!("../../fixtures/junit/nextest.xml"),
        include_str!("../../fixtures/junit/node.xml"),
        include_str!("../../fixtures/junit/pytest.xml"),
    ];
    fuzz(&samples, |_, bytes| {
        Census::parse(bytes).inspect(|census| assert!(census.missing_since(census).is_empty())).is_ok()
    });
}

#[test]
fn what_agents_print() {
    let samples = [
        r#"{"type":"result","subtype":"success","result":"See {\"status\": \"done\"}","total_cost_usd":1.25}"#,
        "{\"type\":\"error\",\"message\":\"Reconnecting\"}\n{\"type\":\"turn.completed\"}",
        r#"Loading {"response": "```json\n{\"status\": \"done\"}\n```", "error": null}"#,
    ];
    fuzz(&samples, |n, bytes| {
        let agent = [Agent::Claude, Agent::Codex, Agent::Gemini][n];
        let read = |exit| agent::read(agent, &Role::Implement, Some(exit), bytes, bytes, Some(bytes)).ending;
        assert!(!matches!(read(1), agent::Ending::Answered(_)), "a failure is taken for an answer");
        matches!(read(0), agent::Ending::Answered(_))
    });
}

#[test]
fn shell_scripts_and_recipes() {
    let script = r#"#!/bin/sh
        A="ci/$(basename "$0")" B=${C:-x} env -u D python3 -m tool `cat list` 2>&1 | tee log # note
        for f in ci/*.sh; do (cd app && . "$f" || exec node --require ./a.js b.js); done
        cat <<-'E' >out
        text
        E
        case $1 in a|b) bash -ec 'make -C app -f rules.mk test';; *) npx --yes tool; npm run test;; esac"#;
    let files = [
        ("run.sh", script),
        (
            "Makefile",
            "X := ci/a.sh\ninclude rules.mk\ntest: lint $(X)\n\t@-$(X) \\\n\t  ${Y}; $(MAKE) -C app\nlint:; ./run.sh\n",
        ),
        (
            "justfile",
            "x := 'ci/a.sh'\nimport 'more.just'\n[private]\ntest arg='1': lint\n  {{x}} {{arg}}\nlint:\n  ./run.sh\n",
        ),
        (
            "package.json",
            r#"{"workspaces": ["app/*"], "scripts": {"pretest": "./run.sh", "test": "yarn lint", "lint": "jest"}}"#,
        ),
    ];
    let policy = Policy::parse(b"checks.test = './run.sh && make test && just test && npm test'").unwrap();
    fuzz(&files.map(|file| file.1), |n, bytes| {
        let mut files = files.map(|(path, text)| (path, text.as_bytes()));
        files[n].1 = bytes;
        trace(&policy, &contract(), &files);
        true
    });
}

/// A mutant is judged as a pushed transition is, and then built upon as if it had been trusted.
#[test]
fn records() {
    let world = World::new();
    let implement = "if [ $(count implement) = 1 ]; then echo bug; else echo done; fi >src/fix.txt";
    let alice =
        world.project(&format!("checks.test = '! grep -r bug src'\n{}", world.workers(implement, "verdict approve")));
    alice.ok("admit fix -m Fix --run");
    let facts = Objects::new(Repo::discover(&alice.dir).unwrap());
    let chain = alice.git("rev-list --first-parent --reverse refs/progression/tasks/fix");
    let tasks: Vec<_> = chain.lines().map(|transition| facts.task(transition.parse().unwrap()).unwrap()).collect();
    let samples: Vec<_> =
        tasks.iter().map(|task| json!([task.contract, task.record, task.intent]).to_string()).collect();
    fuzz(&samples, |n, bytes| {
        let Ok((contract, record, intent)) = serde_json::from_slice(bytes) else { return false };
        let task = Task { contract, record, intent };
        let event = &task.record.event;
        assert!(is_harmless(&event.summary()));
        _ = rules::apply(n.checked_sub(1).map(|previous| &tasks[previous]), event, &facts);
        _ = Judge::new(&facts, event.into()).and_then(|judge| judge.waiting(&task));
        _ = tasks.get(n + 1).map(|next| rules::apply(Some(&task), &next.record.event, &facts));
        true
    });
}

#[test]
fn the_hooks_input() {
    let world = World::new();
    let alice = world.project("share = true\nchecks.test = 'true'");
    let server = world.remote_for(&alice);
    server.ok("hook install --trust-emails");
    alice.ok("admit fix -m Fix");
    let (name, base, absent) = ("refs/progression/tasks/fix", server.rev("main"), "0".repeat(40));
    let head = server.rev(name);
    server.git(&format!("update-ref -d {name}"));
    let repo = Repo::discover(&server.dir).unwrap();
    fuzz(&[format!("{absent} {head} {name}\n{base} {head} refs/heads/main2\n")], |_, bytes| {
        let passed = enforce::pre_receive(&repo, bytes).is_ok();
        let moves_base = bytes.split(|&byte| byte == b'\n').any(|line| line.ends_with(b" refs/heads/main"));
        assert!(!(passed && moves_base), "the base may move");
        passed
    });
}

#[test]
fn an_id_of_the_other_hash_names_no_object() {
    let world = World::new();
    let alice = world.project("share = true\nchecks.test = 'true'");
    let server = world.remote_for(&alice);
    server.ok("hook install --trust-emails");
    let line = format!("{} {} refs/progression/tasks/fix", "0".repeat(40), "1".repeat(64));
    server.sh(&format!("echo {line} | git-progression hook pre-receive")).exits(1).says("cannot be read");
}

#[test]
fn a_count_that_was_edited_to_its_limit_does_not_overflow() {
    let world = World::new();
    let alice = world.project("checks.test = 'true'");
    let work = alice.admit("fix", "");
    work.commit("src/fix.txt", "done\n");
    alice.git("worktree add -q --detach ../edit refs/progression/tasks/fix");
    let edit = alice.cd("../edit");
    edit.commit("record.json", &edit.read("record.json").replace("\"candidates\": 0", "\"candidates\": 4294967295"));
    edit.git("update-ref refs/progression/tasks/fix HEAD");
    work.ok("submit");
}
