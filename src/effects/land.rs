//! Builds the commit that would land, and moves the base to it from the tip that was tested.

use super::base::{self, Mover};
use super::{Attempt, Halt, ReadBack, Scene};
use crate::git::Update;
use crate::model::{Code, Error, Intent, Land, Oid, Outcome, Proposal, Result, Step, Task, text};
use crate::rules::{Facts, Judge, Landing, Merged};
use crate::store::{Alongside, Scope, Store};

/// Puts the candidate on `tip` as exactly one first-parent commit.
pub fn propose(store: &Store, judge: &Judge<'_>, task: &Task, tip: Oid) -> Result<Landing> {
    let candidate =
        task.candidate().ok_or_else(|| Code::WrongPhase.error(format!("{} has no candidate", task.id())))?;
    let squash = judge.policy.land == Land::Squash;
    let parents = if squash { vec![tip] } else { vec![tip, candidate] };
    if let Some(gated) = task.record.proposal.filter(|gated| gated.candidate == candidate)
        && store.facts.commit(gated.commit)?.parents == parents
        && (squash || gated.commit != candidate)
    {
        return Ok(Landing::Clean(gated));
    }
    let tree = match store.facts.merge(tip, candidate)? {
        Merged::Clean { tree } => tree,
        Merged::Conflict { paths } => return Ok(Landing::Conflict { tip, paths }),
    };
    if !squash && store.facts.commit(candidate)?.parents == [tip] {
        return Ok(Landing::Clean(Proposal { candidate, tip, commit: candidate, tree }));
    }
    let mut message = format!("{}\n\nTask: {}\n", text::one_line(&task.contract.objective, 200), task.id());
    let mut authors = Vec::new();
    if squash {
        for commit in store.repo().commits_between(&[tip], candidate)?.into_iter().rev() {
            let commit = store.repo().commit(commit)?;
            for author in [commit.author].into_iter().chain(crate::facts::co_authors(&commit.message)) {
                authors.extend((!authors.contains(&author)).then_some(author));
            }
        }
        let trailer = |who: &crate::git::Identity| {
            format!("Co-authored-by: {} <{}>\n", text::one_line(&who.name, 200), text::one_line(&who.email, 200))
        };
        message.extend(authors.iter().skip(1).map(trailer));
    }
    let is_signer = judge.seat.actor.signer.is_some();
    // With a pull request, this commit is only gated, and the forge makes the one that lands.
    let commit = if !is_signer && judge.policy.land != Land::PullRequest && store.repo().config_flag("commit.gpgsign") {
        store.repo().write_signed_commit(tree, &parents, authors.first(), &message)?
    } else {
        store.write_commit(tree, &parents, authors.first(), &message, is_signer)?
    };
    // Git has written the merged trees, and synced none of their folders.
    store.repo().sync_with_next_swap(&[tip, candidate], commit)?;
    // In a train, another thread's swap may be the first to name it.
    store.repo().sync_objects()?;
    Ok(Landing::Clean(Proposal { candidate, tip, commit, tree }))
}

/// The base and the task's ref move in one transaction, so a hold, a revision or an abandonment
/// either comes first or finds the task landed.
pub(super) fn perform(scene: &Scene<'_>, intent: &Intent, proposal: &Proposal) -> Attempt<Outcome> {
    let (store, base) = (scene.store, &scene.task.contract.base);
    let fence = |while_locked: Option<&dyn Fn() -> Result<()>>| {
        let mut draft = store.draft(&store.load(scene.task.id())?)?;
        if draft.task().intent.as_ref() != Some(intent) || draft.push(Step::Fenced).is_err() {
            return Ok(false);
        }
        let refs = vec![Update { name: base.full(), old: Some(proposal.tip), new: Some(proposal.commit) }];
        Ok(store.append(&draft, Alongside { refs, while_locked, lock: scene.lock })?.is_some())
    };
    (scene.say)(&format!("landing on {base}"));
    let fenced = match store.remote()? {
        Some(_) => fence(None)?,
        None => Mover::new(store, base)?.advance(proposal.tip, proposal.commit, |carry| fence(Some(carry)))?,
    };
    // A server can die between the two refs, so even a won swap is read back.
    let tip = if fenced { store.tip(base)? } else { store.tip_surely(base)? };
    Ok(if arrived(scene, proposal, tip)? { Outcome::Applied } else { Outcome::NotApplied })
}

pub(super) fn read_back(scene: &Scene<'_>, proposal: &Proposal) -> Attempt<ReadBack> {
    let (store, task) = (scene.store, scene.task);
    store.refresh(Scope::Task(task.id()))?;
    if store.remote()?.is_none() {
        Mover::new(store, &task.contract.base)?;
    }
    let landed = arrived(scene, proposal, store.tip_surely(&task.contract.base)?)?;
    Ok(if landed { ReadBack::Applied(Outcome::Applied) } else { ReadBack::NotApplied })
}

fn arrived(scene: &Scene<'_>, proposal: &Proposal, tip: Oid) -> Result<bool> {
    let landed = scene.store.facts.contains(tip, proposal.commit)?;
    if landed && scene.store.remote()?.is_some() {
        follow(scene);
    }
    Ok(landed)
}

/// Brings the local base up to the remote's, or says why not. The landing stands either way.
pub fn follow(scene: &Scene<'_>) -> Option<Error> {
    let base = &scene.task.contract.base;
    let followed = base::follow(scene.store, base).map_err(Halt::into_error);
    match &followed {
        Ok(true) => {}
        Ok(false) => (scene.say)(&format!("your {base} stays behind: it has commits of its own")),
        Err(error) => (scene.say)(&format!("your {base} stays behind: {}", error.message)),
    }
    followed.err()
}
