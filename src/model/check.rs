//! Checks, and the evidence that running one leaves.

use std::collections::BTreeSet;
use std::time::Duration;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::parse::{self, words};
use super::{Digest, Name, Oid, Person, RepoPath, Result, Span, Uid, text};

pub type Checks = IndexMap<Name, Check>;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Check {
    /// The command, for `sh -c`. Exit 0 is a pass.
    pub run: String,
    /// How long it may take. Default: 30m.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Span>,
    /// Its working folder, from the repository's root.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dir: Option<RepoPath>,
    /// The JUnit report that it writes, from its working folder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub junit: Option<RepoPath>,
    /// Environment variables and their values. The check must pass for every combination.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub matrix: IndexMap<Name, Vec<String>>,
    /// It must also fail once every change outside the `tests` paths is undone.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub counterfactual: bool,
    /// It may run side by side with the neighbouring checks that say so too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub parallel: bool,
}

impl From<String> for Check {
    fn from(run: String) -> Self {
        Self { run, ..Self::default() }
    }
}

impl Check {
    pub fn timeout(&self) -> Duration {
        self.timeout.unwrap_or(Span::TIMEOUT).0
    }

    /// Whether its result depends on the base's tip as well as on the tree.
    pub fn compares_with_base(&self) -> bool {
        self.counterfactual || self.junit.is_some()
    }

    /// What makes these checks unusable. An error if there are too many to look at.
    pub fn problems(checks: &Checks, what: &str) -> Result<Vec<String>> {
        let cells = |check: &Check| check.matrix.values().map(Vec::len).fold(1, usize::saturating_mul);
        parse::at_most(
            checks.values().map(|check| cells(check).max(1)).fold(0, usize::saturating_add),
            "checks",
            what,
        )?;
        let mut problems = Vec::new();
        for (name, check) in checks {
            if check.run.trim().is_empty() || check.run.contains('\0') {
                problems.push(format!("check {name} has no command"));
            }
            if check.junit.as_ref().is_some_and(|junit| junit.as_str().contains('*')) {
                problems.push(format!("check {name} has a `*` in `junit`, which names one file and takes no glob"));
            }
            for (variable, values) in &check.matrix {
                if values.is_empty() {
                    problems.push(format!("check {name} has no values for {variable} in its matrix"));
                } else if values.iter().any(|value| value.contains('\0')) {
                    problems.push(format!("check {name} has a NUL character in a value of {variable}"));
                }
            }
        }
        Ok(problems)
    }

    /// One cell for each combination in the matrix, and just one without a matrix.
    pub fn cells<'a>(&'a self, name: &'a Name) -> impl Iterator<Item = Cell<'a>> {
        let mut combinations = vec![Vec::new()];
        for (variable, values) in &self.matrix {
            let with = |known: &Vec<_>, value: &'a String| [known.as_slice(), &[(variable, value.as_str())]].concat();
            combinations =
                combinations.iter().flat_map(|known| values.iter().map(|value| with(known, value))).collect();
        }
        combinations.into_iter().map(move |variables| Cell { name, check: self, variables })
    }
}

/// One run of a check.
#[derive(Debug, Clone)]
pub struct Cell<'a> {
    pub name: &'a Name,
    pub check: &'a Check,
    pub variables: Vec<(&'a Name, &'a str)>,
}

impl Cell<'_> {
    /// `test`, or `test[os=linux, python=3.12]`.
    pub fn label(&self) -> String {
        if self.variables.is_empty() {
            return self.name.to_string();
        }
        let values = self.variables.iter().map(|(variable, value)| format!("{variable}={value}"));
        format!("{}[{}]", self.name, text::list(values))
    }

    pub fn digest(&self) -> Digest {
        Digest::of(&(self.name, self.check, &self.variables))
    }
}

words! {
    /// How a check ended. Everything but `passed` is red.
    Ending {
        Passed "passed",
        Failed "failed",
        TimedOut "timed-out",
        ChangedFiles "changed-files",
        NoTests "no-tests",
        ProvesNothing "proves-nothing",
    }
}

impl Ending {
    /// Completes "check NAME ...".
    pub fn phrase(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::TimedOut => "timed out",
            Self::ChangedFiles => "changed tracked files, so its result does not count",
            Self::NoTests => "left no JUnit report with a test that ran",
            Self::ProvesNothing => "proves nothing: it does not end in a failure when the change is undone",
        }
    }
}

/// What one cell gave in a gate.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CheckResult {
    /// The cell's label.
    pub check: String,
    pub definition: Digest,
    pub ending: Ending,
    pub exit: Option<i32>,
    pub millis: u64,
    /// The log stays in the artifact folder, at this path from the intent's folder.
    pub job: RepoPath,
    pub log: Digest,
    /// With `junit`: the tests that ran on the base and are now gone or skipped.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub missing_tests: BTreeSet<String>,
}

/// A result with everything that it holds for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Evidence {
    pub result: CheckResult,
    pub tree: Oid,
    /// The tree of the base's tip, which matters to a check that compares with it.
    pub base_tree: Oid,
    pub environment: Digest,
    pub gate: Uid,
    pub by: Person,
}

impl Evidence {
    pub fn is_green(&self) -> bool {
        self.result.ending == Ending::Passed
    }
}
