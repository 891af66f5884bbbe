//! A contract as people write it, in a file or with flags, and how it becomes a frozen one.

mod order;
mod problems;
mod requirements;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

pub use self::problems::{has_review, problems};
use super::parse::{self, Short};
use super::{
    Branch, Check, Checks, Code, Contract, Criterion, Glob, Mode, Name, Oid, Proof, RepoPath, Result, Review, TaskId,
    Usd,
};

/// What `admit --template` prints.
pub const TEMPLATE: &str = include_str!("template.toml");

/// Reads a file of the base. `None` if it is not there.
type Read<'a> = &'a dyn Fn(&RepoPath) -> Result<Option<Vec<u8>>>;

/// One task, for `git progression admit --from`.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct ContractFile {
    /// The task's id, if the command line gives none.
    pub id: Option<TaskId>,
    /// What the task is to achieve.
    pub objective: Option<String>,
    /// Background for the briefs.
    pub context: Option<String>,
    /// Default: implement.
    pub mode: Option<Mode>,
    /// The branch to land on.
    pub base: Option<String>,
    /// Work starts here and not at the base's tip.
    #[serde(alias = "base_commit")]
    pub base_commit: Option<String>,
    /// The paths that may change. Default: all.
    pub allow: Vec<Glob>,
    /// The paths that must not change.
    pub forbid: Vec<Glob>,
    /// Rules in prose, for the briefs.
    pub prohibitions: Vec<String>,
    /// All that the candidate's last commit may change. Default: whatever is allowed.
    pub completion: Vec<Glob>,
    /// Commands that must pass, named `check-1` and so on.
    pub check: Vec<String>,
    /// Commands that must pass, and fail once the change is undone, named `counterfactual-1` and so on.
    pub counterfactual: Vec<String>,
    /// Checks with names and settings of their own.
    #[serde(deserialize_with = "parse::short_values")]
    #[schemars(with = "IndexMap<Name, Short<Check>>")]
    pub checks: Checks,
    /// Criteria for the verifier, numbered from 1.
    pub accept: Vec<String>,
    /// Criteria with ids, proofs and an order.
    #[serde(deserialize_with = "short_items")]
    #[schemars(with = "Vec<Short<CriterionEntry>>")]
    pub criteria: Vec<CriterionEntry>,
    /// The criteria's stages, in order.
    pub stages: Vec<Name>,
    /// Requirement documents in the base. Some criterion must cover each line that starts `REQ-...:`.
    #[serde(deserialize_with = "short_items")]
    #[schemars(with = "Vec<Short<SourceEntry>>")]
    pub sources: Vec<SourceEntry>,
    /// Admission is refused while there is one.
    #[serde(alias = "open_questions")]
    pub open_questions: Vec<String>,
    /// Default: the policy's.
    pub review: Option<Review>,
    /// Such as `complex` or `security`.
    #[serde(alias = "risks")]
    pub risk: Vec<Name>,
    /// Tasks that must land before this one starts.
    pub after: Vec<TaskId>,
    /// External confirmations that acceptance waits for.
    pub confirm: Vec<Name>,
    /// The policy's channels to publish to.
    pub publish: Vec<Name>,
    /// What the task's agents may cost, in US dollars.
    pub budget: Option<Usd>,
    /// Notes for other tools. No rule reads them.
    pub metadata: BTreeMap<String, String>,
}

/// Something that must be true. The verifier proves it, unless it has `checks` or `confirm`.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CriterionEntry {
    /// Default: the next free number.
    #[serde(default, deserialize_with = "parse::criterion_id")]
    pub id: Option<Name>,
    pub text: String,
    /// The checks that prove it, the policy's or the contract's.
    #[serde(default)]
    pub checks: Vec<Name>,
    /// The external confirmation that proves it.
    pub confirm: Option<Name>,
    /// Criteria that must be met first.
    #[serde(default)]
    pub after: Vec<Name>,
    /// One of `stages`.
    pub stage: Option<Name>,
    /// The requirements that it covers, such as `REQ-12`.
    #[serde(default)]
    pub covers: Vec<String>,
}

impl From<String> for CriterionEntry {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

/// A requirement document.
#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SourceEntry {
    /// From the repository's root.
    pub path: String,
    /// It need not mark any requirement.
    #[serde(default)]
    pub background: bool,
}

impl From<String> for SourceEntry {
    fn from(path: String) -> Self {
        Self { path, background: false }
    }
}

fn short_items<'de, D: Deserializer<'de>, T: Deserialize<'de> + From<String>>(from: D) -> Result<Vec<T>, D::Error> {
    Ok(Vec::<Short<T>>::deserialize(from)?.into_iter().map(|item| item.0).collect())
}

impl ContractFile {
    /// Reads TOML or JSON. `what` names the file.
    pub fn parse(bytes: &[u8], what: &str) -> Result<Self> {
        // No TOML document starts with a brace.
        if parse::text(bytes, what, Code::BadContract)?.trim_start().starts_with('{') {
            // Broken JSON is reported first: it may be why an agent-workflow task was not recognised.
            parse::json::<serde::de::IgnoredAny>(bytes, what, Code::BadContract)?;
            parse::json(bytes, what, Code::BadContract)
        } else {
            parse::toml(bytes, what, Code::BadContract)
        }
    }

    /// The contract, and each problem that takes the file or its sources to see. [`problems`] finds the others.
    pub fn freeze(
        mut self,
        id: TaskId,
        base: Branch,
        base_commit: Option<Oid>,
        read: Read,
    ) -> Result<(Contract, Vec<String>)> {
        parse::at_most(self.sources.len(), "sources", problems::WHAT)?;
        parse::at_most(self.stages.len(), "stages", problems::WHAT)?;
        let sources = std::mem::take(&mut self.sources);
        let (mut contract, mut problems) =
            self.add_to(Contract { base_commit, ..Contract::new(id, String::new(), base) })?;
        requirements::add_sources(&mut contract, sources, read, &mut problems)?;
        order::sort_checks(&mut contract);
        Ok((contract, problems))
    }

    /// A revision that gives every term anew. If it keeps all the old checks, those that it adds run after them.
    pub fn replace(self, old: &Contract, read: Read) -> Result<(Contract, Vec<String>)> {
        let (mut new, problems) = self.freeze(old.id.clone(), old.base.clone(), old.base_commit, read)?;
        if new.checks.iter().filter(|(name, _)| old.checks.contains_key(*name)).eq(&old.checks) {
            new.checks.sort_by_cached_key(|name, _| !old.checks.contains_key(name));
        }
        Ok((new, problems))
    }

    /// A revision: lists are added to, and single values replaced. The id, the base and the sources stay.
    pub fn lay_over(mut self, contract: &Contract) -> Result<(Contract, Vec<String>)> {
        // Repeating a command or a criterion adds nothing.
        let has = |run: &String, counterfactual| {
            let plain = Check { counterfactual, ..Check::from(run.clone()) };
            contract.checks.values().any(|check| *check == plain)
        };
        self.check.retain(|run| !has(run, false));
        self.counterfactual.retain(|run| !has(run, true));
        self.accept.retain(|text| !contract.verifier_criteria().any(|criterion| criterion.text == *text));
        self.add_to(contract.clone())
    }

    fn add_to(self, mut contract: Contract) -> Result<(Contract, Vec<String>)> {
        parse::at_most(self.accept.len() + self.criteria.len(), "criteria", problems::WHAT)?;
        parse::at_most(self.check.len() + self.counterfactual.len() + self.checks.len(), "checks", problems::WHAT)?;
        let mut problems: Vec<_> = self.open_questions.iter().map(|text| format!("open question: {text}")).collect();

        contract.objective = self.objective.unwrap_or(contract.objective);
        contract.context = self.context.unwrap_or(contract.context);
        contract.mode = self.mode.unwrap_or(contract.mode);
        contract.review = self.review.or(contract.review);
        contract.budget = self.budget.or(contract.budget);
        add_new(&mut contract.allow, self.allow);
        add_new(&mut contract.forbid, self.forbid);
        add_new(&mut contract.prohibitions, self.prohibitions);
        add_new(&mut contract.completion, self.completion);
        add_new(&mut contract.stages, self.stages);
        contract.risks.extend(self.risk);
        contract.after.extend(self.after);
        contract.confirm.extend(self.confirm);
        contract.publish.extend(self.publish);
        contract.metadata.extend(self.metadata);

        contract.checks.extend(self.checks);
        for (prefix, commands, counterfactual) in
            [("check-", self.check, false), ("counterfactual-", self.counterfactual, true)]
        {
            let names = numbered(prefix, contract.checks.keys().cloned().collect());
            contract.checks.extend(names.zip(commands.into_iter().map(|run| Check { counterfactual, ..run.into() })));
        }
        let entries = self.accept.into_iter().map(CriterionEntry::from).chain(self.criteria).collect();
        add_criteria(&mut contract, entries, &mut problems);
        Ok((contract, problems))
    }
}

fn add_new<T: Ord + Clone>(list: &mut Vec<T>, more: Vec<T>) {
    let mut known: BTreeSet<_> = list.iter().cloned().collect();
    list.extend(more.into_iter().filter(|item| known.insert(item.clone())));
}

/// The names that end in 1, 2 and so on, but for those taken.
fn numbered(prefix: &str, taken: BTreeSet<Name>) -> impl Iterator<Item = Name> {
    (1..).filter_map(move |n: u32| format!("{prefix}{n}").parse().ok()).filter(move |name| !taken.contains(name))
}

fn add_criteria(contract: &mut Contract, entries: Vec<CriterionEntry>, problems: &mut Vec<String>) {
    let taken = contract.criteria.iter().map(|criterion| &criterion.id).chain(entries.iter().flat_map(|e| &e.id));
    let mut numbers = numbered("", taken.cloned().collect());
    for CriterionEntry { id, text, checks, confirm, after, stage, covers } in entries {
        let id = id.or_else(|| numbers.next()).expect("the numbers do not end");
        if confirm.is_some() && !checks.is_empty() {
            problems.push(format!("criterion {id} has both `checks` and `confirm`: make it two criteria"));
        }
        let proof = match confirm {
            Some(name) => Proof::Confirmation(name),
            None if checks.is_empty() => Proof::Verifier,
            None => Proof::Checks(checks),
        };
        contract.criteria.push(Criterion { id, text, proof, after, stage, covers });
    }
}
