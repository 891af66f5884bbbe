//! Everything outside the product in one history. One thread runs at a time, so a seed decides it all.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::git::{Network, Objects, Repository};
use crate::history::Work;
use crate::model::Person;
use crate::process::{Jobs, Scheduler};
use crate::promises::Diary;

/// Each has one repository. Alice implements, Bob runs workers and Carol operates. Mallory, who may
/// implement and verify, also writes transitions without our client, as does Eve, who has no key.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Who {
    Alice,
    Bob,
    Carol,
    Mallory,
    Eve,
    Server,
}

impl Who {
    pub const SIGNERS: [Self; 4] = [Self::Alice, Self::Bob, Self::Carol, Self::Mallory];

    pub fn name(self) -> &'static str {
        ["alice", "bob", "carol", "mallory", "eve", "server"][self as usize]
    }

    pub fn email(self) -> String {
        format!("{}@example.com", self.name())
    }

    pub fn person(self) -> Person {
        Person { email: self.email(), signer: Self::SIGNERS.contains(&self).then(|| self.name().parse().unwrap()) }
    }
}

pub struct World {
    /// The product's own files are real ones, in this folder.
    pub root: PathBuf,
    state: Mutex<State>,
}

#[derive(Default)]
pub struct State {
    pub random: fastrand::Rng,
    pub faulty: bool,
    pub scheduler: Scheduler,
    pub jobs: Jobs,
    /// All repositories share them. What a clone knows is in its refs.
    pub objects: Objects,
    /// By [`Who`].
    pub repositories: [Repository; 6],
    pub network: Network,
    pub diary: Diary,
    /// What people and workers have made, and the server does not keep yet.
    pub work: Vec<Work>,
    /// By task.
    pub publications: BTreeMap<String, Publication>,
    pub log: Log,
}

#[derive(Default)]
pub struct Publication {
    pub tries: u32,
    /// How often the operator has asked for another.
    pub asked_again: u32,
    pub has_arrived: bool,
}

#[derive(Debug, Default, PartialEq)]
pub struct Log {
    /// How often each thing has happened.
    pub tally: BTreeMap<&'static str, u64>,
    /// What has happened, for the message of a failure.
    pub transcript: Vec<String>,
}

thread_local! {
    static CURRENT: RefCell<Option<Arc<World>>> = const { RefCell::new(None) };
}

impl World {
    pub fn new(root: PathBuf, seed: u64) -> Arc<Self> {
        let state = State { random: fastrand::Rng::with_seed(seed), ..State::default() };
        Arc::new(Self { root, state: Mutex::new(state) })
    }

    /// Makes it the world of this thread.
    pub fn enter(self: &Arc<Self>) {
        CURRENT.set(Some(self.clone()));
    }

    pub fn current() -> Arc<Self> {
        CURRENT.with_borrow(|world| world.clone().expect("this thread is in a history"))
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Acts on the state of this thread's world. No thread may give up its turn meanwhile.
pub fn with<T>(act: impl FnOnce(&mut State) -> T) -> T {
    act(&mut World::current().state())
}

impl State {
    /// True one time in `n`, while there are faults.
    pub fn mishap(&mut self, n: u32) -> bool {
        self.faulty && self.random.u32(..n) == 0
    }

    pub fn count(&mut self, what: &'static str) {
        *self.log.tally.entry(what).or_default() += 1;
    }

    pub fn note(&mut self, line: String) {
        self.log.transcript.push(line);
    }

    /// Counts a fault, and notes whom it befell.
    pub fn befall(&mut self, what: &'static str, whom: impl std::fmt::Display) {
        self.count(what);
        self.note(format!("{what}: {whom}"));
    }
}
