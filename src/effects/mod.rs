//! Effects: everything that changes the world, each with `perform` and `read_back`.
//!
//! An effect runs only under its durable intent, in the clone that the intent names, by the holder
//! of the task's executor lock.

pub mod base;
pub mod brief;
mod channel;
pub mod check;
pub mod checkout;
pub mod cleanup;
mod dispatch;
mod environment;
mod gate;
pub mod land;
pub mod ports;
pub mod pull;
mod removal;
mod shell;
pub mod worktree;

use std::path::PathBuf;

pub use dispatch::{author as worker_identity, missing_program, worker_for};
pub use shell::{CLONE_VARIABLE, Site};

use crate::model::{Cause, Effect, Error, Intent, Outcome, Result, Task};
use crate::process::{Job, JobState, Lock};
use crate::rules::Judge;
use crate::store::Store;

/// What an effect has to work with.
pub struct Scene<'a> {
    pub store: &'a Store,
    pub judge: Judge<'a>,
    pub task: &'a Task,
    /// The folder for its logs and receipts.
    pub dir: PathBuf,
    pub lock: Option<&'a Lock>,
    /// Tells the user what is going on.
    pub say: &'a dyn Fn(&str),
}

/// What the world says of a pending intent.
#[derive(Debug)]
pub enum ReadBack {
    Applied(Outcome),
    /// It is safe to perform, or to drop.
    NotApplied,
    Running(Job),
    /// It may have happened. It is held for a person.
    Unknown(Cause),
}

/// Why an effect ends early: an error leaves its intent pending, and a fault settles it.
#[derive(Debug)]
pub enum Halt {
    Error(Error),
    Fault(Cause),
}

pub type Attempt<T> = std::result::Result<T, Halt>;

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl Halt {
    /// For work that has no intent, and so no exception to raise.
    pub fn into_error(self) -> Error {
        match self {
            Self::Error(error) => error,
            Self::Fault(cause) => crate::model::Code::Io.error(cause.message()),
        }
    }
}

impl From<Cause> for Halt {
    fn from(cause: Cause) -> Self {
        Self::Fault(cause)
    }
}

pub fn perform(scene: &Scene<'_>, intent: &Intent) -> Result<Outcome> {
    let attempt = match &intent.effect {
        Effect::Worktree { head } => worktree::make(scene, *head).map(|_| Outcome::Applied).map_err(Halt::from),
        Effect::Prepare => environment::prepare_worktree(scene),
        Effect::Dispatch { role, .. } => dispatch::perform(scene, &intent.id, role),
        Effect::Gate { proposal, checks, environment } => gate::perform(scene, proposal, checks, environment),
        Effect::Land { proposal } => land::perform(scene, intent, proposal),
        Effect::PullRequest { head } => pull::open(scene, *head),
        Effect::Merge { proposal } => pull::merge(scene, proposal),
        Effect::Probe { channel } => channel::probe(scene, channel),
        Effect::Publish { channel } => channel::publish(scene, channel),
        Effect::Teardown => environment::tear_down_worktree(scene),
        Effect::Cleanup { head } => cleanup::perform(scene, *head),
    };
    match attempt {
        Ok(outcome) => Ok(outcome),
        Err(Halt::Fault(cause)) => Ok(Outcome::Failed(cause)),
        Err(Halt::Error(error)) => Err(error),
    }
}

pub fn read_back(scene: &Scene<'_>, intent: &Intent) -> Result<ReadBack> {
    let reading = match (running_job(&scene.dir)?, &intent.effect) {
        (Some(job), _) => Ok(ReadBack::Running(job)),
        (None, Effect::Worktree { .. }) => Ok(worktree::read_back(scene)),
        (None, Effect::Prepare) => environment::read_back(scene, "prepare"),
        (None, Effect::Teardown) => environment::read_back(scene, "teardown"),
        (None, Effect::Dispatch { role, .. }) => dispatch::read_back(scene, &intent.id, role),
        (None, Effect::Gate { .. }) => gate::read_back(scene),
        (None, Effect::Land { proposal }) => land::read_back(scene, proposal),
        (None, Effect::Publish { channel }) => channel::read_back(scene, channel),
        (None, Effect::Merge { proposal }) => pull::read_back_merge(scene, proposal),
        // Each of these looks at the world first, and does only what is still to do.
        (None, Effect::PullRequest { .. } | Effect::Probe { .. } | Effect::Cleanup { .. }) => Ok(ReadBack::NotApplied),
    };
    match reading {
        Ok(reading) => Ok(reading),
        Err(Halt::Fault(cause)) => Ok(ReadBack::Applied(Outcome::Failed(cause))),
        Err(Halt::Error(error)) => Err(error),
    }
}

/// A job in or below `dir` that is still running.
pub fn running_job(dir: &std::path::Path) -> Result<Option<Job>> {
    for job in Job::all_under(dir) {
        if matches!(job.state()?, JobState::Running) {
            return Ok(Some(job));
        }
    }
    Ok(None)
}
