//! One turn of a task in a batch: as far as it can go without waiting for the outside world.

use std::time::Duration;

use super::plan::Stop;
use super::{Executor, Goal};
use crate::model::{Cause, Code, Fault, Oid, Phase, Result, Span, Step, TaskId};
use crate::process::clock::Instant;
use crate::process::{Lock, disk};
use crate::rules::Waiting;
use crate::store::{Draft, Store, Stored};

/// How long to wait for a usage limit, unless git config `progression.usageWait` says otherwise.
const USAGE_WAIT: Duration = Duration::from_secs(6 * 60 * 60);

pub struct Turn {
    pub id: TaskId,
    /// Hand the task to a worker first.
    dispatch: bool,
    /// This clone's view of the task is new enough.
    fresh: bool,
    delay: Option<Delay>,
}

pub enum Ending {
    Stopped(Stored, Stop),
    /// It stopped because an agent is not logged in.
    LoggedOut(Stored),
    PutOff(Turn),
}

struct Delay {
    cause: Wait,
    since: Instant,
    until: Instant,
}

/// What passes with time.
#[derive(PartialEq)]
enum Wait {
    OtherProcess,
    Forge(String),
    /// Where the task stood, since a limit that it meets further on is another limit.
    UsageLimit(Phase, Option<Oid>),
}

impl Turn {
    pub fn first(id: TaskId, dispatch: bool, fresh: bool) -> Self {
        Self { id, dispatch, fresh, delay: None }
    }

    pub fn is_due(&self) -> bool {
        self.delay.as_ref().is_none_or(|delay| delay.until <= Instant::now())
    }

    pub fn is_paused(&self) -> bool {
        matches!(self.delay, Some(Delay { cause: Wait::UsageLimit(..), .. }))
    }

    pub fn take(self, executor: &Executor<'_>, store: &Store) -> Result<Ending> {
        if !self.fresh {
            super::refresh(store, &self.id)?;
        }
        let stored = store.load(&self.id)?;
        if stored.task.record.phase.has_ended() {
            return Ok(Ending::Stopped(stored, Stop::Reached));
        }
        disk::private_dir(store.artifacts(&stored.task))?;
        let Some(lock) = Lock::try_take(store.executor_lock(&stored.task))? else {
            return self.put_off(executor, store, Wait::OtherProcess);
        };
        let delegate = |draft: &mut Draft<'_>| executor.delegate(store, &stored.task, &lock, draft);
        let driven = match executor.drive(store, &self.id, Goal::Finish, &lock).run(self.dispatch.then_some(&delegate))
        {
            Err(error) if matches!(error.code, Code::RateLimited | Code::NotYet) => {
                Ok((store.load(&self.id)?, Stop::Waiting(Waiting::Forge(format!("the forge: {}", error.message)))))
            }
            driven => driven,
        };
        let driven = match driven {
            Ok((_, Stop::Waiting(Waiting::Forge(what)))) if !executor.options.once => {
                return self.put_off(executor, store, Wait::Forge(what));
            }
            Ok((Stored { task, .. }, Stop::Paused)) if !executor.options.once => {
                let cause = Wait::UsageLimit(task.record.phase, task.candidate());
                let waited = self.since(&cause).elapsed();
                if waited < usage_wait(store)? {
                    return self.put_off(executor, store, cause);
                }
                let cause = Fault::UsageLimit.with([format!("waited {} seconds", waited.as_secs())]);
                let raised = store.update(&self.id, |draft| draft.push(Step::Raised(cause.clone())));
                raised.map(|stored| (stored, Stop::Waiting(Waiting::Exception)))
            }
            driven => driven,
        };
        let given_up = self.give_up(executor, store, &lock);
        let (driven, stop) = driven?;
        let now = given_up?.unwrap_or(driven);
        let raised = now.task.exception().filter(|exception| exception.raised > stored.task.record.sequence);
        Ok(match raised.map(|exception| &exception.cause) {
            Some(Cause::Fault { fault: Fault::NotLoggedIn, .. }) => Ending::LoggedOut(now),
            _ => Ending::Stopped(now, stop),
        })
    }

    /// For a turn that was put off, and that the run ends without.
    pub fn call_off(&self, executor: &Executor<'_>, store: &Store) -> Result<()> {
        match Lock::try_take(store.executor_lock(&store.load(&self.id)?.task))? {
            Some(lock) => self.give_up(executor, store, &lock).map(drop),
            None => Ok(()),
        }
    }

    /// A runner keeps no task that it has stopped working on.
    fn give_up(&self, executor: &Executor<'_>, store: &Store, lock: &Lock) -> Result<Option<Stored>> {
        if !executor.options.claim || store.remote()?.is_none() {
            return Ok(None);
        }
        if store.load(&self.id)?.task.intent.is_some_and(|intent| Some(intent.clone) == store.known_clone_id()) {
            // A signal or an error has cut an effect short. If its intent stays, so does the task.
            _ = executor.drive(store, &self.id, Goal::Reconcile, lock).run(None);
        }
        executor.give_up(store, &self.id, lock).map(Some)
    }

    fn since(&self, cause: &Wait) -> Instant {
        self.delay.as_ref().filter(|delay| delay.cause == *cause).map_or_else(Instant::now, |delay| delay.since)
    }

    /// Each delay is half of the wait so far, within bounds that suit its cause.
    fn put_off(self, executor: &Executor<'_>, store: &Store, cause: Wait) -> Result<Ending> {
        let since = self.since(&cause);
        let between =
            |least, most| (since.elapsed() / 2).clamp(Duration::from_millis(least), Duration::from_secs(most));
        let (pause, what) = match &cause {
            Wait::OtherProcess => (between(10, 1), "another process that is at work on it"),
            Wait::Forge(what) => (between(500, 60), what.as_str()),
            Wait::UsageLimit(..) => {
                let left = usage_wait(store)?.saturating_sub(since.elapsed());
                (between(2000, 15 * 60).min(left), "the agent's usage limit to lift")
            }
        };
        executor.observer.progress(&self.id, &format!("waiting for {what}"));
        let fresh = cause == Wait::OtherProcess;
        Ok(Ending::PutOff(Self { fresh, delay: Some(Delay { cause, since, until: Instant::now() + pause }), ..self }))
    }
}

fn usage_wait(store: &Store) -> Result<Duration> {
    store.repo().config("progression.usageWait").map_or(Ok(USAGE_WAIT), |text| text.parse().map(|span: Span| span.0))
}
