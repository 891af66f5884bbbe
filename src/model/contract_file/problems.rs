//! What makes a contract inadmissible under a policy. The client and the server both ask.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{Check, Contract, Criterion, Mode, Name, Policy, Proof, Result, Review, parse, text};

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
    let risk_brings_review = |risk: &Name| risk.as_str() == "complex" || policy.specialists.contains_key(risk);
    let has_review =
        contract.review.or(policy.review) != Some(Review::None) || contract.risks.iter().any(risk_brings_review);
    if !has_checks && !has_review {
        problems.push("the task has neither a check nor a review".to_owned());
    }
    if contract.mode != Mode::Implement && !(contract.publish.is_empty() && contract.confirmations().is_empty()) {
        problems.push(format!("a {} task cannot publish or wait for a confirmation", contract.mode));
    }
    Ok(problems)
}

fn criteria(contract: &Contract, policy: &Policy, problems: &mut Vec<String>) {
    let stages: BTreeMap<_, _> = contract.stages.iter().zip(0..).collect();
    if stages.len() < contract.stages.len() {
        problems.push("a stage is listed twice".to_owned());
    }
    let position = |criterion: &Criterion| criterion.stage.as_ref().and_then(|stage| stages.get(stage));
    let mut by_id = BTreeMap::new();
    for criterion in &contract.criteria {
        if by_id.insert(&criterion.id, criterion).is_some() {
            problems.push(format!("two criteria have the id {}", criterion.id));
        }
    }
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
        if let Some(stage) = criterion.stage.as_ref().filter(|stage| !stages.contains_key(stage)) {
            report(format!("names an unknown stage, {stage}"));
        }
        for id in &criterion.after {
            match by_id.get(id) {
                None => report(format!("depends on an unknown criterion, {id}")),
                Some(other) if position(criterion).zip(position(other)).is_some_and(|(own, other)| own < other) => {
                    report(format!("depends on {id}, which is in a later stage"));
                }
                Some(_) => {}
            }
        }
    }
    let stuck = never_ready(&by_id);
    if !stuck.is_empty() {
        problems.push(format!("these criteria are in a cycle, or wait for one: {}", text::list(stuck)));
    }
}

/// Takes away each criterion that waits for no other, until only cycles hold the rest.
fn never_ready<'a>(criteria: &BTreeMap<&'a Name, &'a Criterion>) -> Vec<&'a Name> {
    let mut waits = BTreeMap::new();
    let mut dependants: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (&id, criterion) in criteria {
        let needs: BTreeSet<_> = criterion.after.iter().filter(|other| criteria.contains_key(other)).collect();
        needs.iter().for_each(|&other| dependants.entry(other).or_default().push(id));
        waits.insert(id, needs);
    }
    let mut ready: Vec<_> = waits.iter().filter(|(_, needs)| needs.is_empty()).map(|(&id, _)| id).collect();
    while let Some(done) = ready.pop() {
        waits.remove(done);
        for id in dependants.remove(done).unwrap_or_default() {
            if waits.get_mut(id).is_some_and(|needs| needs.remove(done) && needs.is_empty()) {
                ready.push(id);
            }
        }
    }
    waits.into_keys().collect()
}
