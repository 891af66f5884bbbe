//! What makes a contract inadmissible under a policy. The client and the server both ask.

use std::collections::BTreeSet;

use super::order;
use crate::model::{Check, Contract, Mode, Name, Policy, Proof, Result, Review, parse, text};

pub const WHAT: &str = "the contract";

/// Every problem at once. An error only if the contract is past a limit.
pub fn problems(contract: &Contract, policy: &Policy) -> Result<Vec<String>> {
    parse::at_most(contract.criteria.len(), "criteria", WHAT)?;
    parse::at_most(contract.sources.len(), "sources", WHAT)?;
    parse::at_most(contract.stages.len(), "stages", WHAT)?;
    let mut problems = Check::problems(&contract.checks, WHAT)?;
    if serde_json::to_vec(contract).is_ok_and(|json| json.len() > parse::MOST_BYTES) {
        return Err(parse::too_large(WHAT));
    }
    if contract.objective.trim().is_empty() {
        problems.push("the objective is empty".to_owned());
    }
    for name in contract.checks.keys().filter(|name| policy.checks.contains_key(*name)) {
        problems.push(format!("the policy already has a check named {name}"));
    }
    criteria(contract, policy, &mut problems);
    for name in &contract.publish {
        match policy.channels.get(name) {
            None => problems.push(format!("the policy has no channel named {name}")),
            Some(channel) if channel.tag.is_some() && !policy.share => {
                problems.push(format!("channel {name} pushes a tag, which needs `share = true` in the policy"));
            }
            Some(_) => {}
        }
    }
    if contract.after.contains(&contract.id) {
        problems.push(format!("{} depends on itself", contract.id));
    }
    if let (Some(asked), Some(least)) = (contract.review, policy.review)
        && asked < least
    {
        problems.push(format!("the policy sets review to {least}, and a task cannot lower it to {asked}"));
    }
    let has_checks = !(contract.checks.is_empty() && policy.checks.is_empty());
    let has_review = has_review(contract, policy);
    if !has_checks && !has_review {
        problems.push("the task has neither a check nor a review".to_owned());
    }
    for criterion in contract.verifier_criteria().filter(|criterion| !has_review && !criterion.covers.is_empty()) {
        let (id, covered) = (&criterion.id, text::list(&criterion.covers));
        problems
            .push(format!("nothing would prove {covered}: criterion {id} has no check, and the task has no review"));
    }
    if contract.mode != Mode::Implement && contract.checks.values().any(|check| check.counterfactual) {
        problems.push(format!("a {} task has no change for a counterfactual to undo", contract.mode));
    }
    if contract.mode != Mode::Implement && !(contract.publish.is_empty() && contract.confirmations().is_empty()) {
        problems.push(format!("a {} task cannot publish or wait for a confirmation", contract.mode));
    }
    Ok(problems)
}

/// Whether someone must give a verdict, whichever paths change.
pub fn has_review(contract: &Contract, policy: &Policy) -> bool {
    let brings_review = |risk: &Name| risk.as_str() == "complex" || policy.specialists.contains_key(risk);
    contract.review.or(policy.review) != Some(Review::None) || contract.risks.iter().any(brings_review)
}

fn criteria(contract: &Contract, policy: &Policy, problems: &mut Vec<String>) {
    let stages: BTreeSet<_> = contract.stages.iter().collect();
    if stages.len() < contract.stages.len() {
        problems.push("a stage is listed twice".to_owned());
    }
    let mut ids = BTreeSet::new();
    for criterion in contract.criteria.iter().filter(|criterion| !ids.insert(&criterion.id)) {
        problems.push(format!("two criteria have the id {}", criterion.id));
    }
    let turns = order::turns(contract);
    for criterion in &contract.criteria {
        let mut report = |problem: String| problems.push(format!("criterion {} {problem}", criterion.id));
        if criterion.text.trim().is_empty() {
            report("has no text".to_owned());
        }
        if let Proof::Checks(names) = &criterion.proof {
            if names.is_empty() {
                report("is proved by an empty list of checks".to_owned());
            }
            let known = |name: &Name| contract.checks.contains_key(name) || policy.checks.contains_key(name);
            names.iter().filter(|name| !known(name)).for_each(|name| report(format!("names an unknown check, {name}")));
        }
        if let Some(stage) = criterion.stage.as_ref().filter(|stage| !stages.contains(stage)) {
            report(format!("names an unknown stage, {stage}"));
        }
        let stage = order::stage_of(contract, criterion.stage.as_ref());
        for id in &criterion.after {
            if !ids.contains(id) {
                report(format!("depends on an unknown criterion, {id}"));
            } else if stage.zip(turns.get(id)).is_some_and(|(own, other)| own < other.stage) {
                report(format!("depends on {id}, which cannot be met before a later stage"));
            }
        }
    }
    let stuck: Vec<_> = ids.into_iter().filter(|id| !turns.contains_key(id)).collect();
    if !stuck.is_empty() {
        problems.push(format!("these criteria are in a cycle, or wait for one: {}", text::list(stuck)));
    }
}
