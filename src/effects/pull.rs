//! Landing by pull request.

use super::{Attempt, Scene};
use crate::model::pull::Observation;
use crate::model::{Code, Error, Oid, Outcome, Proposal, Result, Task, Work, WorkReport};
use crate::rules::Judge;
use crate::store::Store;

fn unsupported() -> Error {
    Code::Forge.error("this build cannot land by pull request")
}

pub(super) fn open(_scene: &Scene<'_>, _head: Oid) -> Attempt<Outcome> {
    Err(unsupported().into())
}

pub(super) fn merge(_scene: &Scene<'_>, _proposal: &Proposal) -> Attempt<Outcome> {
    Err(unsupported().into())
}

pub(super) fn read_back_merge(_scene: &Scene<'_>, _proposal: &Proposal) -> Attempt<super::ReadBack> {
    Err(unsupported().into())
}

/// The pull request as the forge shows it now. `None` if there is nothing that can be recorded yet.
pub fn observe(_scene: &Scene<'_>) -> Result<Option<Observation>> {
    Err(unsupported())
}

pub(super) fn acknowledged(_scene: &Scene<'_>, _report: WorkReport) -> Attempt<Work> {
    Err(unsupported().into())
}

pub(super) fn feedback_brief(_store: &Store, _judge: &Judge<'_>, _task: &Task) -> Result<Vec<String>> {
    Err(unsupported())
}
