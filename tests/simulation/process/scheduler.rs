//! Each thread of a simulated process is a real one, and runs only while it has the turn.
//!
//! A thread gives the turn back to the history at a [`point`] or when it must [`wait`]. A kill
//! unwinds it from there, which closes its locks and does nothing else that another process could see.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::clock::Instant;
use crate::world::{World, with};

/// No history that comes to an end has this many.
const MOST_POINTS: u32 = 100_000;

#[derive(Default)]
pub struct Scheduler {
    pub now: Instant,
    /// The kernel locks that someone holds.
    pub(super) locks: BTreeSet<PathBuf>,
    threads: BTreeMap<u32, Thread>,
    spawned: u32,
    points: u32,
    /// A thread has panicked, and has said why.
    failed: bool,
}

/// What a thread waits for a change in.
#[derive(Clone, Copy, PartialEq)]
pub enum Topic {
    Time,
    Locks,
    /// The other threads of its process.
    Threads,
}

struct Thread {
    me: Me,
    handle: Option<thread::Thread>,
    waits: Option<(Topic, Option<Instant>)>,
}

/// What a thread knows of itself.
#[derive(Clone)]
pub(super) struct Me {
    id: u32,
    has_turn: Arc<AtomicBool>,
    signals: Arc<Signals>,
    history: thread::Thread,
}

/// What all threads of a process share.
#[derive(Default)]
struct Signals {
    killed: AtomicBool,
    interrupted: AtomicBool,
}

/// What a kill unwinds with.
struct Killed;

thread_local! {
    /// `None` in the history's own thread.
    static ME: RefCell<Option<Me>> = const { RefCell::new(None) };
}

impl Scheduler {
    pub fn runnable(&self) -> Vec<u32> {
        let is_due = |(_, until): (_, Option<Instant>)| until.is_some_and(|until| until <= self.now);
        self.threads.values().filter(|thread| thread.waits.is_none_or(is_due)).map(|thread| thread.me.id).collect()
    }

    /// Moves the clock to when the next thread wakes by itself. False if none will.
    pub fn skip_ahead(&mut self) -> bool {
        let next = self.threads.values().filter_map(|thread| thread.waits?.1).min();
        next.inspect(|&next| self.now = self.now.max(next)).is_some()
    }

    pub fn wake(&mut self, topic: Topic) {
        self.threads.values_mut().for_each(|thread| _ = thread.waits.take_if(|(on, _)| *on == topic));
    }

    fn of_process<'a>(&'a mut self, signals: &'a Arc<Signals>) -> impl Iterator<Item = &'a mut Thread> {
        self.threads.values_mut().filter(|thread| Arc::ptr_eq(&thread.me.signals, signals))
    }

    fn wake_process(&mut self, signals: &Arc<Signals>) {
        self.of_process(signals).for_each(|thread| _ = thread.waits.take_if(|(on, _)| *on == Topic::Threads));
    }
}

impl Me {
    pub(super) fn current() -> Self {
        ME.with_borrow(Clone::clone).expect("only a process waits")
    }

    fn new(signals: Arc<Signals>, history: thread::Thread) -> Self {
        with(|state| {
            let scheduler = &mut state.scheduler;
            scheduler.spawned += 1;
            let me = Self { id: scheduler.spawned, has_turn: Arc::default(), signals, history };
            scheduler.threads.insert(me.id, Thread { me: me.clone(), handle: None, waits: None });
            me
        })
    }

    /// A new thread of the same process.
    pub(super) fn sibling(&self) -> Self {
        Self::new(self.signals.clone(), self.history.clone())
    }

    pub(super) fn is_alone(&self) -> bool {
        with(|state| state.scheduler.of_process(&self.signals).count() == 1)
    }

    pub(super) fn wake_siblings(&self) {
        with(|state| state.scheduler.wake_process(&self.signals));
    }

    /// What the real thread is to run.
    pub(super) fn life<'a>(&self, body: impl FnOnce() + Send + 'a) -> impl FnOnce() + Send + 'a {
        let (me, world, seed) = (self.clone(), World::current(), with(|state| state.random.u64(..)));
        move || {
            world.enter();
            ME.set(Some(me.clone()));
            fastrand::seed(seed);
            let ending = catch_unwind(AssertUnwindSafe(|| {
                me.await_turn();
                body();
            }));
            with(|state| {
                state.scheduler.failed |= ending.is_err_and(|why| !why.is::<Killed>());
                state.scheduler.threads.remove(&me.id);
                state.scheduler.wake_process(&me.signals);
            });
            me.give_turn_back();
        }
    }

    pub(super) fn runs_on(&self, handle: &thread::Thread) {
        with(|state| state.scheduler.threads.get_mut(&self.id).unwrap().handle = Some(handle.clone()));
    }

    fn await_turn(&self) {
        while !self.has_turn.load(SeqCst) {
            if self.signals.killed.load(SeqCst) {
                resume_unwind(Box::new(Killed));
            }
            thread::park();
        }
    }

    fn give_turn_back(&self) {
        self.has_turn.store(false, SeqCst);
        self.history.unpark();
    }
}

/// A command at work. Dropping it kills it.
pub struct Process {
    signals: Arc<Signals>,
    main: Option<JoinHandle<()>>,
}

impl Process {
    pub fn start(body: impl FnOnce() + Send + 'static) -> Self {
        let me = Me::new(Arc::default(), thread::current());
        let main = thread::spawn(me.life(body));
        me.runs_on(main.thread());
        Self { signals: me.signals, main: Some(main) }
    }

    pub fn has_ended(&self) -> bool {
        with(|state| state.scheduler.of_process(&self.signals).next().is_none())
    }

    /// As Ctrl-C does.
    pub fn interrupt(&self) {
        self.signals.interrupted.store(true, SeqCst);
        with(|state| state.scheduler.of_process(&self.signals).for_each(|thread| thread.waits = None));
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.signals.killed.store(true, SeqCst);
        with(|state| {
            state.scheduler.of_process(&self.signals).flat_map(|thread| &thread.handle).for_each(thread::Thread::unpark)
        });
        self.main.take().map(JoinHandle::join);
    }
}

/// Lets a thread run until it gives the turn back.
pub fn hand_turn_to(id: u32) {
    let (has_turn, handle) = with(|state| {
        let thread = state.scheduler.threads.get_mut(&id).unwrap();
        thread.waits = None;
        (thread.me.has_turn.clone(), thread.handle.clone().unwrap())
    });
    has_turn.store(true, SeqCst);
    handle.unpark();
    while has_turn.load(SeqCst) {
        thread::park();
    }
    assert!(!with(|state| state.scheduler.failed), "a process has panicked");
}

/// Lets anything else happen first, a kill too.
pub fn give_way() {
    if let Some(me) = ME.with_borrow(Clone::clone) {
        me.give_turn_back();
        me.await_turn();
    }
}

/// A moment at which something else may happen.
pub fn point() {
    let passed = with(|state| {
        state.scheduler.points += 1;
        state.scheduler.points
    });
    assert!(passed < MOST_POINTS, "a command never ends");
    if with(|state| state.mishap(8)) {
        give_way();
    }
}

/// It may return early.
pub fn wait(topic: Topic, at_most: Option<Duration>) {
    let (me, until) = (Me::current(), at_most.map(|span| Instant::now() + span));
    with(|state| state.scheduler.threads.get_mut(&me.id).unwrap().waits = Some((topic, until)));
    give_way();
}

pub(super) fn is_interrupted() -> bool {
    ME.with_borrow(|me| me.as_ref().is_some_and(|me| me.signals.interrupted.load(SeqCst)))
}
