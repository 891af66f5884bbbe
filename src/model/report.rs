//! What workers and reviewers report.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::parse::{self, words};
use super::{Code, Contract, Digest, Name, Oid, Result};

/// A verifier's answer on one candidate.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Report {
    /// The full id of the commit that was read.
    pub head: Oid,
    pub verdict: Answer,
    #[serde(default)]
    pub criteria: Vec<Assessment>,
    #[serde(default)]
    pub findings: Vec<Finding>,
}

words! {
    Answer {
        Approve "approve",
        Block "block",
        Uncertain "uncertain",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Assessment {
    #[serde(deserialize_with = "parse::criterion_id")]
    pub id: Name,
    pub met: bool,
    /// What shows it.
    #[serde(default)]
    pub evidence: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Finding {
    pub severity: Severity,
    pub summary: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
}

words! {
    Severity {
        Blocking "blocking",
        Advisory "advisory",
    }
}

impl std::fmt::Display for Finding {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (&self.path, self.line) {
            (Some(path), Some(line)) => write!(f, "{path}:{line}: {}", self.summary),
            (Some(path), None) => write!(f, "{path}: {}", self.summary),
            (None, _) => f.write_str(&self.summary),
        }
    }
}

impl Report {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        parse::json(bytes, "the report", Code::BadReport)
    }

    /// Affirms every criterion that is the verifier's to prove.
    pub fn approving(head: Oid, contract: &Contract) -> Self {
        let met = |id: &Name| Assessment { id: id.clone(), met: true, evidence: String::new() };
        let criteria = contract.verifier_criteria().map(|criterion| met(&criterion.id)).collect();
        Self { head, verdict: Answer::Approve, criteria, findings: Vec::new() }
    }

    pub fn blocking(head: Oid, summary: String) -> Self {
        let findings = vec![Finding { severity: Severity::Blocking, summary, path: None, line: None }];
        Self { head, verdict: Answer::Block, criteria: Vec::new(), findings }
    }

    /// Refuses a report that does not answer this contract and candidate.
    pub fn validate(&self, contract: &Contract, candidate: Oid) -> Result<()> {
        parse::at_most(self.criteria.len(), "criteria", "the report")?;
        parse::at_most(self.findings.len(), "findings", "the report")?;
        if self.head != candidate {
            let message =
                format!("the verdict is on {}, but the candidate is {}", self.head.short(), candidate.short());
            return Err(Code::StaleHead.error(message).next(format!("git progression diff {}", contract.id)));
        }
        let refuse = |problem: String| Err(Code::BadReport.error(format!("the report {problem}")));
        let mut open: BTreeSet<_> = contract.criteria.iter().map(|criterion| &criterion.id).collect();
        if let Some(extra) = self.criteria.iter().find(|answer| !open.remove(&answer.id)) {
            return refuse(format!("answers criterion {} twice, or the contract has none of that id", extra.id));
        }
        let unanswered = contract.verifier_criteria().find(|criterion| open.contains(&criterion.id));
        match (self.verdict, unanswered) {
            (Answer::Approve, Some(criterion)) => {
                refuse(format!("approves without answering criterion {}", criterion.id))
            }
            (Answer::Block, _) if self.objections().is_empty() => {
                refuse("blocks without a blocking finding or an unmet criterion".to_owned())
            }
            _ => Ok(()),
        }
    }

    /// The unmet criteria and blocking findings. Advisories are not among them.
    ///
    /// Records keep these lines, so their wording is part of the stored format.
    pub fn objections(&self) -> Vec<String> {
        let unmet = self.criteria.iter().filter(|answer| !answer.met);
        let blocking = self.findings.iter().filter(|finding| finding.severity == Severity::Blocking);
        unmet
            .map(|answer| format!("criterion {} is not met: {}", answer.id, answer.evidence))
            .chain(blocking.map(Finding::to_string))
            .collect()
    }

    pub fn approves(&self) -> bool {
        self.verdict == Answer::Approve && self.objections().is_empty()
    }
}

/// What an implementer or a release worker may report.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WorkReport {
    pub status: WorkStatus,
    #[serde(default)]
    pub summary: String,
    /// A release worker's: the digest of the feedback that it read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<Digest>,
}

words! {
    WorkStatus {
        Done "done",
        Blocked "blocked",
        Disputed "disputed",
    }
}

impl WorkReport {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        parse::json(bytes, "the report", Code::BadReport)
    }
}
