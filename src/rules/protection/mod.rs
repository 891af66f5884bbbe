//! Which changes edit the exam, and so need an operator's decision.
//!
//! What the exam consists of is decided from the base alone, so a candidate cannot argue with it.

mod package;
mod programs;
mod recipes;
mod shell;
#[cfg(test)]
mod tests;
mod trace;

use std::sync::OnceLock;

use serde_json::Value;

use self::trace::{Place, Trace};
use crate::model::{Check, Code, Contract, Digest, Glob, Oid, POLICY_FILE, Policy, Protected, Result, parse};

pub struct Exam<'a> {
    pub policy: &'a Policy,
    pub contract: &'a Contract,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    /// The base's tip.
    Before,
    /// The tree that would land.
    After,
}

/// An entry of a tree.
#[derive(Debug, Clone, PartialEq)]
pub struct File {
    pub mode: u32,
    pub id: Oid,
    /// `None` for a folder, a submodule or a blob over 1 MiB.
    pub bytes: Option<Vec<u8>>,
}

impl File {
    /// Whether the mode is that of neither a link, a folder nor a submodule.
    pub fn is_plain(mode: u32) -> bool {
        mode & 0o170000 == 0o100000
    }

    fn is_link(&self) -> bool {
        self.mode == 0o120000
    }

    fn text(&self) -> Option<String> {
        self.bytes.as_deref().map(|bytes| String::from_utf8_lossy(bytes).into_owned())
    }

    fn json(&self) -> Option<Value> {
        parse::json(self.bytes.as_deref().filter(|_| !self.is_link())?, "package.json", Code::BadPolicy).ok()
    }
}

/// Gives `None` for an absent path, and does not follow symbolic links.
type Read<'a> = &'a dyn Fn(Side, &str) -> Result<Option<File>>;

/// The files and folders that coding agents take instructions or settings from, at any depth.
const STEERING: &[&str] = &[
    "AGENTS.md",
    "AGENTS.override.md",
    "AGENT.md",
    "CLAUDE.md",
    "CLAUDE.local.md",
    "GEMINI.md",
    ".agents",
    ".aider.conf.yml",
    ".claude",
    ".clinerules",
    ".codex",
    ".cursor",
    ".cursorrules",
    ".gemini",
    ".geminiignore",
    ".github/agents",
    ".github/copilot-instructions.md",
    ".github/instructions",
    ".mcp.json",
    ".opencode",
    ".roo",
    ".vscode/mcp.json",
    ".windsurf",
    ".windsurfrules",
    "opencode.json",
    "opencode.jsonc",
];

fn is_steering(path: &str) -> bool {
    // Some file systems ignore case.
    let fold = |path: &str| format!("/{}/", path.to_lowercase());
    static NAMES: OnceLock<Vec<String>> = OnceLock::new();
    let path = fold(path);
    NAMES.get_or_init(|| STEERING.iter().copied().map(fold).collect()).iter().any(|name| path.contains(name))
}

/// The protected content among `changed`, each with the digest of what it would become.
pub fn touched(exam: &Exam, changed: &[String], read: Read) -> Result<Protected> {
    let mut protected = Protected::new();
    if changed.is_empty() {
        return Ok(protected);
    }
    let traces = [of_checks(exam, changed, read)?, of_the_rest(exam, changed, read)?];
    for path in changed {
        let declared = path.eq_ignore_ascii_case(POLICY_FILE)
            || Glob::any(&exam.policy.protect, path)
            || is_steering(path)
            || traces.iter().any(|trace| Glob::any(&trace.documents, path));
        if declared || traces.iter().any(|trace| trace.protects(path)) {
            protected.insert(path.clone(), digest(read(Side::After, path)?.as_ref()));
            continue;
        }
        for keys in traces.iter().filter_map(|trace| trace.manifests.get(path)) {
            let (before, after) = (read(Side::Before, path)?, read(Side::After, path)?);
            for key in keys {
                let new = digest_of_key(after.as_ref(), key);
                if new != digest_of_key(before.as_ref(), key) {
                    protected.insert(format!("{path}#{key}"), new);
                }
            }
        }
    }
    // The criteria were matched with the requirements as they were frozen, and may miss newer ones.
    for source in exam.contract.sources.iter().filter(|source| !source.background) {
        let now = read(Side::After, source.path.as_str())?;
        let is_frozen =
            now.as_ref().and_then(|file| file.bytes.as_ref()).map(Digest::of_bytes).as_ref() == Some(&source.digest);
        if !is_frozen && !protected.contains_key(source.path.as_str()) {
            protected.insert(format!("{} (changed on the base since admission)", source.path), digest(now.as_ref()));
        }
    }
    Ok(protected)
}

/// The paths among `changed` that one check executes, but for its tests.
pub fn executed_by<'a>(
    check: &Check,
    tests: &'a [Glob],
    changed: &'a [String],
    read: Read<'a>,
) -> Result<Vec<&'a String>> {
    let mut trace = Trace::new(tests, changed, read);
    follow(&mut trace, check)?;
    Ok(changed.iter().filter(|path| trace.protects(path)).collect())
}

fn follow(trace: &mut Trace<'_>, check: &Check) -> Result<()> {
    let mut place = Place::root();
    place.enter(check.dir.as_ref().map_or(".", |dir| dir.as_str()));
    place.variables.extend(check.matrix.iter().map(|(name, values)| (name.to_string(), values.clone())));
    trace.shell(&check.run, &place)
}

/// A script among the tests is free to change if only checks execute it.
fn of_checks<'a>(exam: &Exam<'a>, changed: &'a [String], read: Read<'a>) -> Result<Trace<'a>> {
    let mut trace = Trace::new(&exam.policy.tests, changed, read);
    for check in exam.policy.checks.values().chain(exam.contract.checks.values()) {
        follow(&mut trace, check)?;
    }
    Ok(trace)
}

fn of_the_rest<'a>(exam: &Exam<'a>, changed: &'a [String], read: Read<'a>) -> Result<Trace<'a>> {
    let Exam { policy, contract } = exam;
    let mut trace = Trace::new(&[], changed, read);
    contract.sources.iter().try_for_each(|source| trace.document(source.path.as_str()))?;
    for name in STEERING {
        // Its name protects it. Only a link, or a folder on the way, can lead elsewhere.
        if name.contains('/') || read(Side::Before, name)?.is_some_and(|file| file.is_link()) {
            trace.document(name)?;
        }
    }
    let environment = [&policy.environment.prepare, &policy.environment.reset, &policy.environment.teardown];
    let workers = policy.workers.values().map(|worker| &worker.run);
    let channels = policy.channels.values().flat_map(|c| [&c.publish, &c.confirm, &c.tag, &c.build]);
    for command in environment.into_iter().chain(workers).chain(channels).flatten() {
        trace.shell(command, &Place::root())?;
    }
    Ok(trace)
}

fn digest(file: Option<&File>) -> Digest {
    Digest::of(&file.map(|file| (file.mode, file.id)))
}

/// A file that is there but is not JSON counts as a whole.
fn digest_of_key(file: Option<&File>, key: &str) -> Digest {
    let Some(json) = file.map_or(Some(Value::Null), File::json) else { return digest(file) };
    let mut value = json[key].clone();
    value.sort_all_objects();
    Digest::of(&(key, value))
}
