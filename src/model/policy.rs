//! The repository's rules: `.progression.toml`.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::parse::{self, Short, words};
use super::{Check, Checks, Code, Digest, Glob, Name, Power, RepoPath, Result, Role, Span, Usd, pull};

pub const POLICY_FILE: &str = ".progression.toml";
/// Where task state lives in every clone, and by default on the remote.
pub const REF_PREFIX: &str = "refs/progression";

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Policy {
    /// Push task state and landings to the remote.
    pub share: bool,
    /// Where task state lives on the remote, for hosts that take only branches.
    pub ref_prefix: String,
    pub land: Land,
    /// The least review that a task may ask for. Default: one, which a task may lower.
    pub review: Option<Review>,
    /// How many corrections a task may have before it needs a decision.
    pub corrections: u32,
    /// The same, for conflicts with the base.
    pub conflicts: u32,
    /// What the agents of one task may cost, in US dollars.
    pub budget: Option<Usd>,
    /// A change to these needs an operator's decision.
    pub protect: Vec<Glob>,
    /// What a counterfactual leaves in place.
    pub tests: Vec<Glob>,
    #[serde(deserialize_with = "parse::short_values")]
    #[schemars(with = "IndexMap<Name, Short<Check>>")]
    pub checks: Checks,
    /// By role. A role with no worker waits for a person.
    #[serde(deserialize_with = "parse::short_values")]
    #[schemars(with = "IndexMap<Role, Short<Worker>>")]
    pub workers: IndexMap<Role, Worker>,
    pub environment: Environment,
    pub signers: BTreeMap<Name, Signer>,
    pub specialists: BTreeMap<Name, Specialist>,
    pub pull_request: pull::Settings,
    pub channels: BTreeMap<Name, Channel>,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            share: false,
            ref_prefix: REF_PREFIX.to_owned(),
            land: Land::Merge,
            review: None,
            corrections: 5,
            conflicts: 10,
            budget: None,
            protect: Vec::new(),
            tests: Glob::builtin(&[
                "**/tests/**",
                "**/test/**",
                "**/__tests__/**",
                "**/spec/**",
                "**/testdata/**",
                "**/test_*",
                "**/*_test.*",
                "**/*.test.*",
                "**/*.spec.*",
                "**/*_spec.*",
                "**/tests.rs",
                "**/conftest.py",
            ]),
            checks: Checks::new(),
            workers: IndexMap::new(),
            environment: Environment::default(),
            signers: BTreeMap::new(),
            specialists: BTreeMap::new(),
            pull_request: pull::Settings::default(),
            channels: BTreeMap::new(),
        }
    }
}

impl Policy {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let mut policy: Self = parse::toml(bytes, POLICY_FILE, Code::BadPolicy)?;
        policy.ref_prefix.truncate(policy.ref_prefix.trim_end_matches('/').len());
        let mut problems = Check::problems(&policy.checks, POLICY_FILE)?;
        problems.extend(policy.problems());
        match problems.split_first() {
            None => Ok(policy),
            Some((first, rest)) => Err(Code::BadPolicy.error(format!("{POLICY_FILE}: {first}")).facts(rest)),
        }
    }

    fn problems(&self) -> Vec<String> {
        let mut problems = Vec::new();
        let prefix = gix_validate::reference::name(self.ref_prefix.as_str().into());
        if prefix.is_err() || !self.ref_prefix.starts_with("refs/") || self.ref_prefix == "refs/heads" {
            problems.push("ref-prefix must be a ref name such as refs/heads/progression".to_owned());
        }
        for (role, worker) in &self.workers {
            if worker.run.is_some() == worker.agent.is_some() {
                problems.push(format!("worker {role} needs one of `run` and `agent`"));
            }
        }
        for (name, channel) in &self.channels {
            if channel.release && channel.tag.is_none() {
                problems.push(format!("channel {name} has `release`, which needs `tag`"));
            }
            if !channel.release && (channel.build.is_some() || !channel.assets.is_empty()) {
                problems.push(format!("channel {name} has `build` or `assets`, which need `release = true`"));
            }
            let commands = [&channel.publish, &channel.confirm].into_iter().flatten().count();
            if commands != if channel.tag.is_some() { 0 } else { 2 } {
                problems.push(format!("channel {name} needs `publish` and `confirm`, or else `tag`"));
            }
        }
        for (name, specialist) in &self.specialists {
            if specialist.reviewers.is_empty() && self.worker(&Role::Specialist(name.clone())).is_none() {
                problems.push(format!("specialist {name} has no reviewers"));
            }
        }
        let mut seen = BTreeSet::new();
        for (name, key) in self.signers.iter().flat_map(|(name, s)| s.keys.iter().map(move |key| (name, key))) {
            match ssh_key::PublicKey::from_openssh(key.trim()) {
                Err(cause) => problems.push(format!("signer {name} has a key that is not an SSH public key: {cause}")),
                Ok(key) if !seen.insert(key.key_data().clone()) => {
                    problems.push(format!("signer {name} has a key that is listed twice"));
                }
                Ok(_) => {}
            }
        }
        problems
    }

    /// The reviewer and the tester of a split review fall back on the `verify` worker.
    pub fn worker(&self, role: &Role) -> Option<&Worker> {
        let general = || self.workers.get(&Role::Verify).filter(|_| matches!(role, Role::Review | Role::Test));
        self.workers.get(role).or_else(general)
    }

    pub fn is_signed(&self) -> bool {
        !self.signers.is_empty()
    }
}

words! {
    /// How a candidate reaches the base.
    Land {
        Merge "merge",
        Squash "squash",
        PullRequest "pull-request",
    }
}

words! {
    /// How many independent verdicts a candidate needs, from least to most.
    Review {
        None "none",
        One "one",
        Split "split",
    }
}

words! {
    /// A coding agent that we know how to call.
    Agent {
        Claude "claude",
        Codex "codex",
        Gemini "gemini",
    }
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Worker {
    /// A command, for `sh -c`.
    pub run: Option<String>,
    /// A preset, in place of `run`.
    pub agent: Option<Agent>,
    /// The preset's model.
    pub model: Option<String>,
    /// More arguments for the preset's program.
    pub args: Vec<String>,
    /// How long it may take. Default: 1h.
    pub timeout: Option<Span>,
}

impl From<String> for Worker {
    /// A preset's name, or else a command.
    fn from(text: String) -> Self {
        let agent = text.parse().ok();
        Self { agent, run: agent.is_none().then_some(text), ..Self::default() }
    }
}

impl Worker {
    pub fn timeout(&self) -> Duration {
        self.timeout.map_or(Duration::from_secs(60 * 60), |span| span.0)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Environment {
    /// Ignored files to copy from the main worktree.
    pub copy: Vec<RepoPath>,
    /// Runs in a new worktree, and before each gate.
    pub prepare: Option<String>,
    /// Rebuildable paths: kept between gates, deleted at cleanup.
    pub cache: Vec<Glob>,
    /// Runs before a gate checkout is used again.
    pub reset: Option<String>,
    /// Runs before a worktree or gate checkout is removed.
    pub teardown: Option<String>,
    /// How long each of these commands may take. Default: 30m.
    pub timeout: Option<Span>,
}

impl Environment {
    pub fn digest(&self) -> Digest {
        Digest::of(&(&self.copy, &self.prepare, &self.cache, &self.reset, &self.teardown))
    }

    pub fn timeout(&self) -> Duration {
        self.timeout.unwrap_or(Span::TIMEOUT).0
    }
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Signer {
    /// SSH public keys, as in a `.pub` file.
    pub keys: Vec<String>,
    /// The emails that this person's commits carry.
    pub emails: Vec<String>,
    pub roles: Vec<Power>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Specialist {
    /// A change to these needs the specialist, whether or not the risk was declared.
    pub paths: Vec<Glob>,
    /// Emails or signers' names.
    pub reviewers: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Channel {
    /// Publishes the landed commit. Runs once.
    pub publish: Option<String>,
    /// Exits 0 if it is published, 1 if not, and anything else if it cannot tell.
    pub confirm: Option<String>,
    /// In place of those: a command that prints the name of a git tag to push.
    pub tag: Option<String>,
    /// With `tag`: make a release on the forge too.
    pub release: bool,
    /// With `release`: a command that builds the assets.
    pub build: Option<String>,
    /// With `release`: the files to attach.
    pub assets: Vec<Glob>,
    /// How long each command may take. Default: 30m.
    pub timeout: Option<Span>,
}
