//! One task's objective, scope, criteria and extra checks, as frozen at admission.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::parse::words;
use super::{Branch, Checks, Digest, Glob, Name, Oid, RepoPath, Review, SCHEMA, TaskId, Usd};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Contract {
    pub schema: u32,
    pub id: TaskId,
    pub objective: String,
    pub context: String,
    pub mode: Mode,
    pub base: Branch,
    /// Work starts here and not at the base's tip.
    pub base_commit: Option<Oid>,
    /// Empty allows everything.
    pub allow: Vec<Glob>,
    pub forbid: Vec<Glob>,
    /// Rules in prose, for the briefs.
    pub prohibitions: Vec<String>,
    /// If not empty, all that the candidate's last commit may change.
    pub completion: Vec<Glob>,
    pub checks: Checks,
    pub criteria: Vec<Criterion>,
    /// The criteria's stages, in order.
    pub stages: Vec<Name>,
    pub sources: Vec<Source>,
    /// `None` follows the policy.
    pub review: Option<Review>,
    pub risks: BTreeSet<Name>,
    pub after: BTreeSet<TaskId>,
    pub confirm: BTreeSet<Name>,
    pub publish: BTreeSet<Name>,
    pub budget: Option<Usd>,
    /// What an import keeps so that an export can give it back. No rule reads it.
    pub metadata: BTreeMap<String, String>,
}

impl Contract {
    pub fn new(id: TaskId, objective: String, base: Branch) -> Self {
        Self {
            schema: SCHEMA,
            id,
            objective,
            context: String::new(),
            mode: Mode::Implement,
            base,
            base_commit: None,
            allow: Vec::new(),
            forbid: Vec::new(),
            prohibitions: Vec::new(),
            completion: Vec::new(),
            checks: Checks::new(),
            criteria: Vec::new(),
            stages: Vec::new(),
            sources: Vec::new(),
            review: None,
            risks: BTreeSet::new(),
            after: BTreeSet::new(),
            confirm: BTreeSet::new(),
            publish: BTreeSet::new(),
            budget: None,
            metadata: BTreeMap::new(),
        }
    }

    /// The criteria that a verdict must answer.
    pub fn verifier_criteria(&self) -> impl Iterator<Item = &Criterion> {
        self.criteria.iter().filter(|criterion| criterion.proof == Proof::Verifier)
    }

    /// The criteria that a check proves, by the label of one of its cells.
    pub fn proved_by(&self, label: &str) -> impl Iterator<Item = &Criterion> {
        let is_it = move |name: &Name| label.split('[').next() == Some(name.as_str());
        self.criteria
            .iter()
            .filter(move |criterion| matches!(&criterion.proof, Proof::Checks(names) if names.iter().any(is_it)))
    }

    /// Every external confirmation that acceptance waits for.
    pub fn confirmations(&self) -> BTreeSet<&Name> {
        let proofs = self.criteria.iter().filter_map(|criterion| match &criterion.proof {
            Proof::Confirmation(name) => Some(name),
            _ => None,
        });
        self.confirm.iter().chain(proofs).collect()
    }
}

words! {
    /// The last two change nothing but their results, and end in a pass or a fail.
    Mode {
        Implement "implement",
        TestOnly "test-only",
        ReviewOnly "review-only",
    }
}

/// All that a `test-only` or `review-only` task may write.
pub const RESULTS_FOLDER: &str = "docs/agent-results";
/// An imported task's own file, which its last commit deletes.
pub const ACTIVE_TASK_FILE: &str = "docs/agent-tasks/ACTIVE_TASK.json";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Criterion {
    pub id: Name,
    pub text: String,
    pub proof: Proof,
    /// Criteria that must be met first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<Name>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stage: Option<Name>,
    /// The requirements in the sources that it covers, such as `REQ-12`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub covers: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Proof {
    Verifier,
    Checks(Vec<Name>),
    Confirmation(Name),
}

/// A requirement document in the base, frozen by digest.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Source {
    pub path: RepoPath,
    pub digest: Digest,
    /// It need not mark any requirement.
    pub background: bool,
}
