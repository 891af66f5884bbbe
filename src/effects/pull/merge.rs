//! Asks the forge to merge. Until it has, the intent stays pending: that is what lets the merge past our hook.

use super::{connect, read, recorded, state_of};
use crate::effects::{Attempt, Halt, ReadBack, Scene};
use crate::forge::{Forge, Merge, PullState};
use crate::model::pull::State;
use crate::model::{AtPath, Code, Digest, Fault, Outcome, Proposal, Result, Span};
use crate::process::{disk, fault};
use crate::store::Scope;

/// How long a forge may put a merge off, unless git config `progression.mergeWait` says otherwise.
const MERGE_WAIT: Span = Span(std::time::Duration::from_secs(60 * 60));
/// In the intent's folder, once a merge queue has had the pull request.
const QUEUED: &str = "queued";

pub fn merge(scene: &Scene<'_>, proposal: &Proposal) -> Attempt<Outcome> {
    let (forge, known) = (connect(scene.store)?, recorded(scene.task)?);
    // A forge pins only the head. Reading the rest at the last moment keeps the gap small.
    let Some(now) = read(scene, &*forge)? else { return put_off(scene, proposal, "it has yet to show a push") };
    if known.seen != Some(now) || !is_still_wanted(scene, proposal)? {
        return Ok(Outcome::NotApplied);
    }
    (scene.say)(&format!("merging {}", known.url));
    let answer = forge.merge(known.number, proposal.candidate, scene.judge.policy.pull_request.merge);
    if answer == Ok(Merge::Queued) {
        note_queued(scene)?;
    }
    fault::point("merge-requested");
    // A forge can merge and then report a failure, or report a success that has not happened.
    if let Some(outcome) = outcome(scene, &*forge, proposal)? {
        return Ok(outcome);
    }
    match answer? {
        Merge::Refused(why) => Err(Fault::MergeRefused.with([why]).into()),
        Merge::NotYet(why) => put_off(scene, proposal, &why),
        Merge::Accepted | Merge::Queued | Merge::HeadMoved => {
            put_off(scene, proposal, "it has yet to show what it did")
        }
    }
}

/// To ask again is safe, since a forge merges a pull request only once.
pub fn read_back_merge(scene: &Scene<'_>, proposal: &Proposal) -> Attempt<ReadBack> {
    Ok(outcome(scene, &*connect(scene.store)?, proposal)?.map_or(ReadBack::NotApplied, ReadBack::Applied))
}

/// `None` if nothing has changed, and the forge is not working on it.
fn outcome(scene: &Scene<'_>, forge: &dyn Forge, proposal: &Proposal) -> Attempt<Option<Outcome>> {
    let pull = forge.pull(recorded(scene.task)?.number)?;
    let state = state_of(scene, &pull)?;
    if matches!(state, State::Merged { .. }) {
        Ok(Some(Outcome::Applied))
    } else if state != State::Open || pull.head != proposal.candidate || !is_still_wanted(scene, proposal)? {
        Ok(Some(Outcome::NotApplied))
    } else if pull.state == PullState::Queued {
        note_queued(scene)?;
        put_off(scene, proposal, "it is in the merge queue")
    } else if scene.dir.join(QUEUED).exists() {
        Err(Fault::MergeRefused.with(["the merge queue dropped the pull request"]).into())
    } else {
        Ok(None)
    }
}

/// Whether, on the remote, the intent stands, nothing is held and the base is at the tested tip.
fn is_still_wanted(scene: &Scene<'_>, proposal: &Proposal) -> Result<bool> {
    let (store, id) = (scene.store, scene.task.id());
    store.refresh(Scope::Task(id))?;
    let now = store.draft(&store.load(id)?)?;
    Ok(now.task().intent == scene.task.intent && now.hold_on_all.is_none() && now.judge.seat.tip == proposal.tip)
}

fn note_queued(scene: &Scene<'_>) -> Result<()> {
    disk::private_dir(&scene.dir)?;
    disk::write_atomic(scene.dir.join(QUEUED), "")
}

/// Has the executor come back later, until the forge has taken too long over this proposal.
fn put_off<T>(scene: &Scene<'_>, proposal: &Proposal, why: &str) -> Attempt<T> {
    let (store, task) = (scene.store, scene.task);
    let bound = store.repo().config("progression.mergeWait").map_or(Ok(MERGE_WAIT), |text| text.parse())?;
    // Each request has an intent of its own, so the clock is kept beside them.
    let key = Digest::of(&(proposal.candidate, proposal.tip, task.record.attempt));
    let clock = store.artifacts(task).join(format!("merge-{}", key.short()));
    if !clock.exists() {
        disk::write_atomic(&clock, "")?;
    }
    let waited = clock.metadata().and_then(|file| file.modified()).at(&clock)?.elapsed().unwrap_or_default();
    Err(if waited > bound.0 {
        Fault::MergeRefused.with([format!("it has not merged in {bound}"), why.to_owned()]).into()
    } else {
        let error = Code::NotYet.error(format!("the pull request is not merged yet: {why}"));
        Halt::Error(error.next(format!("git progression run {}", task.id())))
    })
}
