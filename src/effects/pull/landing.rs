//! Reads back, with git, what a forge put on the base.

use crate::effects::{Scene, land};
use crate::model::pull::State;
use crate::model::{Code, Oid, Result};
use crate::rules::{Facts, Merged};

/// Requires that the base has `commit`, and lets the local base follow.
pub fn read_back(scene: &Scene<'_>, commit: Oid) -> Result<State> {
    let (store, base) = (scene.store, &scene.task.contract.base);
    if !store.facts.contains(store.tip(base)?, commit)? {
        store.fetch_branches(std::slice::from_ref(base))?;
    }
    if !store.facts.contains(store.tip_surely(base)?, commit)? {
        return Err(Code::Forge
            .error(format!(
                "the forge says that it merged {} as {}, but {base} does not have that",
                scene.task.id(),
                commit.short()
            ))
            .fact("the branch may have been rewound, or the forge may serve another repository than the remote")
            .next(format!("git progression run {}", scene.task.id())));
    }
    land::follow(scene);
    Ok(State::Merged { commit, replaced: replaced(scene, commit)? })
}

/// The commit on the base's first-parent line that brought `head`, if one has.
pub fn arrival(scene: &Scene<'_>, head: Oid) -> Result<Option<Oid>> {
    let facts = &scene.store.facts;
    // A branch that was reset to the base has brought nothing.
    if Some(head) != scene.task.candidate() {
        return Ok(None);
    }
    let (mut oldest, mut next) = (None, Some(scene.store.tip(&scene.task.contract.base)?));
    while let Some(commit) = next
        && facts.contains(commit, head)?
    {
        (oldest, next) = (Some(commit), facts.commit(commit)?.parents.first().copied());
    }
    Ok(oldest)
}

/// The tip that the base had before the landing that ends in `commit`.
///
/// No forge says which method someone chose. A merge or a squash adds one commit, and a rebase as many
/// as the candidate has. So this is the oldest commit within that reach on which the candidate
/// gives the landed tree, or else the parent, which the rules then find unexpected.
fn replaced(scene: &Scene<'_>, commit: Oid) -> Result<Oid> {
    let (facts, record) = (&scene.store.facts, &scene.task.record);
    let landed = facts.commit(commit)?;
    let root = || Code::Forge.error(format!("the forge names {} as a merge, and it has no parent", commit.short()));
    let parent = *landed.parents.first().ok_or_else(root)?;
    let earlier_tip = record.proposal.map(|gated| gated.tip).or(record.start);
    let Some((candidate, earlier_tip)) = scene.task.candidate().zip(earlier_tip) else { return Ok(parent) };
    if landed.parents.len() > 1 && commit != candidate {
        return Ok(parent);
    }
    let (mut found, mut at) = (parent, parent);
    for _ in 1..scene.store.repo().commits_between(&[earlier_tip], candidate)?.len() {
        let Some(&older) = facts.commit(at)?.parents.first() else { break };
        if facts.contains(earlier_tip, at)? || facts.policy_id(older)? != facts.policy_id(parent)? {
            break;
        }
        at = older;
        if facts.merge(at, candidate)? == (Merged::Clean { tree: landed.tree }) {
            found = at;
        }
    }
    Ok(found)
}
