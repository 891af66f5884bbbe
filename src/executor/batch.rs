//! Drives many tasks side by side. What stops one never stops the others.
//!
//! One thread chooses the tasks and keeps the books. Each turn of a task has a thread of its own.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::time::Duration;

use super::Executor;
use super::dependencies::{self, Unmet};
use super::plan::Stop;
use super::turn::{Ending, Turn};
use crate::effects::{missing_program, worker_for};
use crate::model::{Code, Phase, Result, Role, Step, Task, TaskId};
use crate::process::clock::Instant;
use crate::process::interrupt;
use crate::process::threads::{self, Monitor};
use crate::rules::Waiting;
use crate::store::{Scope, Store, Stored, Summary};

/// How old a survey may be when a task is started on its word.
const TRUSTED_FOR: Duration = Duration::from_secs(1);
/// How often a run that has room to spare looks for new tasks.
const IDLE_SURVEY: Duration = Duration::from_secs(10);
/// How soon it notices a signal, or a turn that has fallen due.
const TICK: Duration = Duration::from_millis(25);

pub enum Selection {
    /// With `dispatch`, they are handed to workers first.
    These { ids: Vec<TaskId>, dispatch: bool },
    /// This clone's tasks, and with the option `claim` those that nobody owns.
    All,
}

struct Batch<'a> {
    executor: &'a Executor<'a>,
    store: &'a Store,
    selection: &'a Selection,
    fresh: bool,
    /// What the last survey found worth a turn, in order.
    ready: VecDeque<Turn>,
    /// `None` once something has happened that calls for another.
    surveyed: Option<Instant>,
    running: HashSet<TaskId>,
    /// These go on by themselves after a delay, and take no room meanwhile.
    put_off: Vec<Turn>,
    /// Each of these stopped at a dependency.
    parked: HashMap<TaskId, TaskId>,
    /// An agent has turned out not to be logged in, so each further claim would only end in an exception.
    logged_out: bool,
    results: BTreeMap<TaskId, Result<Stored>>,
}

impl Executor<'_> {
    /// Advances the tasks as far as they can go. `fresh` says that they have just been fetched.
    pub fn run(&self, store: &Store, selection: &Selection, fresh: bool) -> Result<Vec<(TaskId, Result<Stored>)>> {
        let mut batch = Batch {
            executor: self,
            store,
            selection,
            fresh,
            ready: VecDeque::new(),
            surveyed: None,
            running: HashSet::new(),
            put_off: Vec::new(),
            parked: HashMap::new(),
            logged_out: false,
            results: BTreeMap::new(),
        };
        let worked = batch.work();
        for turn in &batch.put_off {
            if let Err(error) = turn.call_off(self, store) {
                self.observer.progress(&turn.id, &format!("could not be given up: {}", error.message));
            }
        }
        worked.and_then(|()| batch.report())
    }
}

impl Batch<'_> {
    fn work(&mut self) -> Result<()> {
        let (executor, endings) = (self.executor, &Monitor::<Vec<_>>::default());
        threads::scope(|scope| {
            loop {
                while let Some(turn) = self.next_turn()? {
                    self.running.insert(turn.id.clone());
                    let store = self.store.fork();
                    scope.spawn(move || {
                        let ending = (turn.id.clone(), turn.take(executor, &store));
                        endings.lock().push(ending);
                        endings.notify();
                    });
                }
                if self.running.is_empty() && (self.put_off.is_empty() || interrupt::requested()) {
                    return Ok(());
                }
                let ended = endings.lock();
                let mut ended = if ended.is_empty() { endings.wait(ended, TICK) } else { ended };
                for (id, ending) in ended.drain(..) {
                    self.file(id, ending);
                }
            }
        })
    }

    /// The turn to start now, if there is room for one.
    fn next_turn(&mut self) -> Result<Option<Turn>> {
        let room = self.executor.options.jobs.unwrap_or(1).saturating_sub(self.running.len());
        if room == 0 || interrupt::requested() {
            return Ok(None);
        }
        if let Some(due) = self.put_off.iter().position(Turn::is_due) {
            return Ok(Some(self.put_off.remove(due)));
        }
        // A runner whose agent is at its limit must leave the queue to the others.
        if self.executor.options.claim && self.put_off.iter().filter(|turn| turn.is_paused()).count() >= room {
            return Ok(None);
        }
        let good_for = if self.ready.is_empty() { IDLE_SURVEY } else { TRUSTED_FOR };
        if self.surveyed.is_none_or(|at| at.elapsed() > good_for) {
            self.ready = match self.survey() {
                Ok(ready) => ready,
                Err(error) if self.running.is_empty() => return Err(error),
                // The end of a running turn brings another try.
                Err(_) => VecDeque::new(),
            };
            self.surveyed = Some(Instant::now());
        }
        Ok(self.ready.pop_front())
    }

    fn file(&mut self, id: TaskId, ending: Result<Ending>) {
        self.running.remove(&id);
        self.parked.remove(&id);
        let result = match ending {
            Ok(Ending::PutOff(turn)) => return self.put_off.push(turn),
            Ok(Ending::Stopped(stored, stop)) => {
                match stop {
                    Stop::After(dependency) => _ = self.parked.insert(id.clone(), dependency),
                    // Whoever took this one is likely to have taken the next as well.
                    Stop::Waiting(Waiting::OtherClone) => self.ready.clear(),
                    _ => {}
                }
                Ok(stored)
            }
            Ok(Ending::LoggedOut(stored)) => {
                self.logged_out = true;
                self.ready.clear();
                Ok(stored)
            }
            Err(error) => Err(error),
        };
        self.results.insert(id, result);
        self.surveyed.take_if(|_| self.ready.is_empty());
    }

    /// The tasks that have had no turn yet, and those for which something has changed since their last.
    fn survey(&mut self) -> Result<VecDeque<Turn>> {
        let mut turns = VecDeque::new();
        match self.selection {
            Selection::These { ids, dispatch } => {
                let due = ids.iter().filter(|id| !self.results.contains_key(id) || self.is_released(id));
                turns.extend(due.map(|id| Turn::first(id.clone(), *dispatch, self.fresh)));
            }
            Selection::All => {
                let tasks = self.open_tasks()?;
                let due = tasks.into_iter().filter(|task| self.is_news(task) || self.is_released(&task.id));
                turns.extend(due.map(|task| Turn::first(task.id, false, true)));
            }
        }
        let mut taken = self.running.clone();
        taken.extend(self.put_off.iter().map(|turn| turn.id.clone()));
        turns.retain(|turn| taken.insert(turn.id.clone()));
        Ok(turns)
    }

    /// Fetches all tasks, and gives those that are this run's: begun ones first, and then by age.
    fn open_tasks(&mut self) -> Result<Vec<Summary>> {
        let troubles = self.store.refresh_with(Scope::All, &[])?;
        let claim = self.executor.options.claim && !self.logged_out;
        if claim && self.results.is_empty() {
            require_fit_to_claim(self.store)?;
        }
        let (listing, clone) = (self.store.list(false)?, self.store.clone_id()?);
        let (mut ours, others): (Vec<_>, Vec<_>) = listing.tasks.into_iter().partition(|task| {
            !task.phase.has_ended() && (task.clone.as_ref() == Some(&clone) || (claim && task.owner.is_none()))
        });
        let refused = troubles.into_iter().filter_map(|trouble| Some((trouble.task?, trouble.error)));
        let unreadable = listing.unreadable.into_iter().filter_map(|(name, error)| Some((name.parse().ok()?, error)));
        for (id, error) in refused.chain(unreadable) {
            if others.iter().any(|task| task.id == id) {
                self.executor.observer.progress(&id, &error.message);
            } else {
                self.results.insert(id, Err(error));
            }
        }
        ours.sort_by_key(|task| (task.phase == Phase::Queued, task.admitted_at));
        Ok(ours)
    }

    fn is_news(&self, now: &Summary) -> bool {
        match self.results.get(&now.id) {
            None => true,
            Some(Ok(last)) if last.head != now.head => {
                // Two runners that can neither finish a task must not pass it back and forth.
                let ours = Some(&last.task.record.event.clone) == self.store.known_clone_id().as_ref();
                !(ours && was_given_up(&last.task) && self.store.at(now.head).is_ok_and(|now| was_given_up(&now.task)))
            }
            Some(_) => false,
        }
    }

    /// Whether the task was parked, and its dependency is no longer in its way.
    fn is_released(&self, id: &TaskId) -> bool {
        let (Some(dependency), Some(Ok(Stored { task, .. }))) = (self.parked.get(id), self.results.get(id)) else {
            return false;
        };
        let unmet = self
            .store
            .judge(&task.contract.base)
            .and_then(|judge| dependencies::unmet_dependency(self.store, &judge, task));
        !matches!(unmet, Ok(Some(Unmet::Open(open))) if open == *dependency)
    }

    /// Each task as it is now. Of all tasks, those that went to other clones are not ours to report.
    fn report(self) -> Result<Vec<(TaskId, Result<Stored>)>> {
        let clone = self.store.clone_id()?;
        let concerns_us = |Stored { task, .. }: &Stored| {
            matches!(self.selection, Selection::These { .. })
                || task.is_owned_by(&clone)
                || task.record.event.clone == clone
                || (task.record.owner.is_none() && task.record.admission.clone == clone)
        };
        let now = self.results.into_iter().map(|(id, result)| {
            let result = result.and_then(|_| self.store.load(&id));
            (id, result)
        });
        Ok(now.filter(|(_, result)| result.as_ref().map_or(true, concerns_us)).collect())
    }
}

/// A runner that lacks its key or its agents would otherwise fail on every task in the queue.
fn require_fit_to_claim(store: &Store) -> Result<()> {
    let policy = store.judge(store.default_branch()?)?.policy;
    let workers = policy.workers.keys().chain([&Role::Implement]).filter_map(|role| worker_for(store, &policy, role));
    let mut presets = workers.filter(|worker| worker.agent.is_some());
    match presets.find_map(|worker| missing_program(store, &worker, &store.repo().home())) {
        Some(agent) => Err(Code::NotReady
            .error(format!("{agent} is not installed, so this runner claims nothing"))
            .next("git progression doctor")),
        None => Ok(()),
    }
}

fn was_given_up(task: &Task) -> bool {
    matches!(task.record.event.steps.last(), Some(Step::GivenUp { .. }))
}
