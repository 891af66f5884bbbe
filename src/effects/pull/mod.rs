//! Landing by pull request. The forge is asked what happened, and git is asked whether that is so.

mod feedback;
mod landing;
mod merge;
mod open;

pub(super) use feedback::{acknowledged, feedback_brief};
pub(super) use merge::{merge, read_back_merge};
pub(super) use open::open;

use super::Scene;
use crate::forge::{Access, Address, Credentials, Forge, KIND_KEY, Pull, PullState, Reading, URL_KEY};
use crate::model::pull::{Observation, PullRequest, State};
use crate::model::{Code, Oid, Result, Task};
use crate::store::Store;

/// The forge that the remote is on.
pub(super) fn connect(store: &Store) -> Result<Box<dyn Forge>> {
    store.require_remote()?;
    let (repo, url) = (store.repo(), store.remote_url().unwrap_or_default());
    let address = Address::parse(&url, repo.config(KIND_KEY).as_deref(), repo.config(URL_KEY).as_deref())?;
    let mut access = Access::default();
    if address.needs_credentials(&access) {
        let stored = repo.credentials(&address.to_string());
        access.credentials = stored.map(|(username, password)| Credentials { username, password });
    }
    address.connect(&access)
}

fn recorded(task: &Task) -> Result<&PullRequest> {
    let id = task.id();
    let none =
        || Code::WrongPhase.error(format!("{id} has no pull request")).next(format!("git progression status {id}"));
    task.record.pull_request.as_ref().ok_or_else(none)
}

/// The pull request as the forge shows it now. `None` while the forge has yet to see a push.
pub fn observe(scene: &Scene<'_>) -> Result<Option<Observation>> {
    recorded(scene.task)?;
    read(scene, &*connect(scene.store)?)
}

fn read(scene: &Scene<'_>, forge: &dyn Forge) -> Result<Option<Observation>> {
    let (policy, known) = (&scene.judge.policy, recorded(scene.task)?);
    let mut reading = Reading::take(forge, known.number, &policy.pull_request)?;
    let (head, state) = (reading.pull.head, state_of(scene, &reading.pull)?);
    // The fetch also brings a stranger's head, which an operator may take as the candidate.
    if state == State::Open && head != known.head && fetch_branch(scene)? != Some(head) {
        return Ok(None);
    }
    for person in &scene.task.record.contributors {
        let signer = person.signer.as_ref().and_then(|name| policy.signers.get(name));
        let emails = signer.iter().flat_map(|signer| &signer.emails).chain([&person.email]);
        reading.contributors.emails.extend(emails.map(|email| email.to_lowercase()));
    }
    Ok(Some(reading.observe(&policy.pull_request, state)))
}

fn state_of(scene: &Scene<'_>, pull: &Pull) -> Result<State> {
    let task = scene.task;
    let ours = !pull.is_from_fork()
        && pull.base_branch == task.contract.base.as_str()
        && pull.head_branch == task.shared_branch().as_str();
    match pull.state {
        _ if !ours => Ok(State::Redirected),
        PullState::Merged(commit) => landing::read_back(scene, commit),
        // Someone may have merged it with git, which a forge learns late or never.
        _ if let Some(commit) = landing::arrival(scene, pull.head)? => landing::read_back(scene, commit),
        PullState::Closed => Ok(State::Closed),
        PullState::Open | PullState::Queued => Ok(State::Open),
    }
}

/// Where the task's branch is on the remote.
fn fetch_branch(scene: &Scene<'_>) -> Result<Option<Oid>> {
    let (store, branch) = (scene.store, scene.task.shared_branch());
    store.fetch_branches(std::slice::from_ref(&branch))?;
    store.repo().read_ref_surely(&store.tracking_ref(&branch))
}
