//! Drives many tasks side by side. What stops one never stops the others.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::plan::Stop;
use super::{Executor, Goal};
use crate::model::{Code, Phase, Result, TaskId};
use crate::process::{Lock, disk, interrupt};
use crate::rules::Waiting;
use crate::store::{Draft, Scope, Store, Stored};

pub enum Selection {
    /// With `dispatch`, they are handed to workers first.
    These { ids: Vec<TaskId>, dispatch: bool },
    /// This clone's tasks, and with the option `claim` those that nobody owns.
    All,
}

struct Turn {
    id: TaskId,
    not_before: Instant,
    /// How often it has been put off, which sets how long it is put off next.
    delays: u32,
}

#[derive(Default)]
struct Board {
    ready: VecDeque<Turn>,
    /// By the task that they wait for.
    parked: HashMap<TaskId, Vec<TaskId>>,
    active: usize,
    results: BTreeMap<TaskId, Result<Stored>>,
}

struct Batch<'a> {
    executor: &'a Executor<'a>,
    dispatch: bool,
    /// Each task is fetched when its turn comes, unless it just has been.
    fresh: bool,
    board: Mutex<Board>,
    changed: Condvar,
}

impl Executor<'_> {
    /// Advances the tasks as far as they can go. `fresh` says that they have just been fetched.
    pub fn run(&self, store: &Store, selection: &Selection, fresh: bool) -> Result<Vec<(TaskId, Result<Stored>)>> {
        let dispatch = matches!(selection, Selection::These { dispatch: true, .. });
        let batch = Batch { executor: self, dispatch, fresh, board: Mutex::default(), changed: Condvar::new() };
        let mut seen = HashMap::new();
        loop {
            let ids = match selection {
                Selection::These { ids, .. } if seen.is_empty() => {
                    ids.iter().filter(|id| seen.insert((*id).clone(), None).is_none()).cloned().collect()
                }
                Selection::These { .. } => Vec::new(),
                Selection::All => self.select(store, &batch.board().results, &mut seen)?,
            };
            if ids.is_empty() || interrupt::requested() {
                break;
            }
            batch.work_through(store, ids);
        }
        let mut results = std::mem::take(&mut batch.board().results);
        if matches!(selection, Selection::All) {
            // What other clones took, or what we never took, is not ours to report.
            let clone = store.clone_id()?;
            let concerns_us = |Stored { task, .. }: &Stored| {
                task.is_owned_by(&clone)
                    || task.record.event.clone == clone
                    || (task.record.owner.is_none() && task.record.admission.clone == clone)
            };
            results.retain(|_, result| result.as_ref().map_or(true, concerns_us));
        }
        Ok(results.into_iter().collect())
    }

    /// The tasks that are new, that someone else has changed, or whose dependencies may have landed.
    fn select(
        &self,
        store: &Store,
        results: &BTreeMap<TaskId, Result<Stored>>,
        seen: &mut HashMap<TaskId, Option<usize>>,
    ) -> Result<Vec<TaskId>> {
        if interrupt::requested() {
            return Ok(Vec::new());
        }
        for trouble in store.fetch(Scope::All)? {
            trouble.task.as_ref().ok_or(trouble.error.clone())?;
        }
        let (mut tasks, clone) = (store.list(false)?.tasks, store.clone_id()?);
        let ended: std::collections::HashSet<_> = tasks
            .iter()
            .filter(|task| task.landed.is_some() || task.phase.has_ended())
            .map(|task| task.id.clone())
            .collect();
        tasks.retain(|task| {
            let ours = task.clone.as_ref() == Some(&clone) || (self.options.claim && task.owner.is_none());
            let met = (task.phase == Phase::Queued).then(|| task.after.iter().filter(|id| ended.contains(*id)).count());
            let changed = results
                .get(&task.id)
                .is_some_and(|result| result.as_ref().is_ok_and(|stored| stored.head != task.head));
            let before = seen.insert(task.id.clone(), met);
            ours && !task.phase.has_ended() && (changed || before.is_none_or(|before| met > before))
        });
        tasks.sort_by_key(|task| task.admitted_at);
        Ok(tasks.into_iter().map(|task| task.id).collect())
    }
}

impl Batch<'_> {
    fn board(&self) -> MutexGuard<'_, Board> {
        self.board.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn work_through(&self, store: &Store, ids: Vec<TaskId>) {
        let helpers = self.executor.options.jobs.unwrap_or(1).min(ids.len()).saturating_sub(1);
        self.board().ready.extend(ids.into_iter().map(|id| Turn { id, not_before: Instant::now(), delays: 0 }));
        std::thread::scope(|scope| {
            for store in std::iter::repeat_with(|| store.fork()).take(helpers) {
                scope.spawn(move || self.work(&store));
            }
            self.work(store);
        });
    }

    fn work(&self, store: &Store) {
        while let Some(turn) = self.next_turn() {
            let outcome = self.take_turn(store, &turn);
            let mut board = self.board();
            board.active -= 1;
            self.file(store, &mut board, turn, outcome);
            self.changed.notify_all();
        }
    }

    fn next_turn(&self) -> Option<Turn> {
        let mut board = self.board();
        while !interrupt::requested() && (board.active > 0 || !board.ready.is_empty()) {
            if let Some(due) = board.ready.iter().position(|turn| turn.not_before <= Instant::now()) {
                board.active += 1;
                return board.ready.remove(due);
            }
            board =
                self.changed.wait_timeout(board, Duration::from_millis(25)).unwrap_or_else(PoisonError::into_inner).0;
        }
        None
    }

    /// `None` while another process is at work on the task.
    fn take_turn(&self, store: &Store, turn: &Turn) -> Result<Option<(Stored, Stop)>> {
        let (executor, id) = (self.executor, &turn.id);
        if !self.fresh || turn.delays > 0 {
            super::refresh(store, id)?;
        }
        let task = store.load(id)?.task;
        if task.record.phase.has_ended() {
            return Ok(Some((store.load(id)?, Stop::Reached)));
        }
        // A runner leaves alone what another has claimed since we listed the tasks.
        if executor.options.claim && task.record.owner.is_some() && !task.is_owned_by(&store.clone_id()?) {
            return Ok(Some((store.load(id)?, Stop::Waiting(Waiting::OtherClone))));
        }
        disk::private_dir(store.artifacts(&task))?;
        let Some(lock) = Lock::try_take(store.executor_lock(&task))? else { return Ok(None) };
        let delegate = |draft: &mut Draft<'_>| executor.delegate(store, &task, &lock, draft);
        let driven = executor.drive(store, id, Goal::Finish, &lock).run(self.dispatch.then_some(&delegate));
        let goes_on = matches!(&driven, Ok((_, stop)) if self.is_worth_waiting(stop));
        if executor.options.claim && !goes_on && store.remote()?.is_some() {
            let stored = executor.give_up(store, id, &lock)?;
            return driven.map(|(_, stop)| Some((stored, stop)));
        }
        driven.map(Some)
    }

    fn is_worth_waiting(&self, stop: &Stop) -> bool {
        matches!(stop, Stop::Waiting(Waiting::Forge(_))) && !self.executor.options.once
    }

    fn file(&self, store: &Store, board: &mut Board, turn: Turn, outcome: Result<Option<(Stored, Stop)>>) {
        let id = turn.id.clone();
        let mut put_off = |first: Duration, most: Duration, why: &str| {
            if turn.delays == 0 {
                self.executor.observer.progress(&id, &format!("waiting for {why}"));
            }
            let delay = first.mul_f64(1.5f64.powi(turn.delays.min(40) as i32)).min(most);
            board.ready.push_back(Turn { id: id.clone(), not_before: Instant::now() + delay, delays: turn.delays + 1 });
        };
        let result = match outcome {
            Ok(None) => {
                return put_off(
                    Duration::from_millis(10),
                    Duration::from_secs(1),
                    "another process that is at work on it",
                );
            }
            Ok(Some((stored, stop))) => {
                match &stop {
                    Stop::Waiting(Waiting::Forge(what)) if self.is_worth_waiting(&stop) => {
                        put_off(Duration::from_millis(500), Duration::from_secs(60), what)
                    }
                    Stop::After(other) => board.parked.entry(other.clone()).or_default().push(id.clone()),
                    _ => {}
                }
                Ok(stored)
            }
            Err(error) if matches!(error.code, Code::RateLimited | Code::NotYet) => {
                if !self.executor.options.once {
                    put_off(Duration::from_secs(1), Duration::from_secs(120), &format!("the forge: {}", error.message));
                }
                store.load(&id)
            }
            Err(error) => Err(error),
        };
        board.results.insert(id, result);
        // The task that one waits for may have ended while it was being parked.
        let Board { parked, results, ready, .. } = board;
        let settled = |id: &TaskId| {
            results.get(id).is_some_and(|result| {
                result
                    .as_ref()
                    .is_ok_and(|Stored { task, .. }| task.record.landed.is_some() || task.record.phase.has_ended())
            })
        };
        for (_, waiting) in parked.extract_if(|other, _| settled(other)) {
            let again = waiting.into_iter().filter(|id| *id != turn.id || turn.delays < 3);
            ready.extend(again.map(|id| Turn { id, not_before: Instant::now(), delays: turn.delays + 1 }));
        }
    }
}
