//! The clones, the server, and the network between them.

use std::collections::BTreeMap;

use git_progression::model::{Event, Intent, Oid, Outcome, POLICY_FILE, Person, Result, Step, Task, Uid};
use git_progression::rules::{self, Judge, Seat};

use crate::objects::Objects;
use crate::promises::{Diary, Oracle};
use crate::server::{Push, Refs, Server};

pub type Id = &'static str;

/// Each has one clone. Alice implements, Bob runs workers and Carol operates. Mallory, who may
/// implement and verify, also writes transitions without our client, as does Eve, who has no key.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Who {
    Alice,
    Bob,
    Carol,
    Mallory,
    Eve,
}

impl Who {
    pub const SIGNERS: [Self; 4] = [Self::Alice, Self::Bob, Self::Carol, Self::Mallory];

    pub fn person(self) -> Person {
        let name = ["alice", "bob", "carol", "mallory", "eve"][self as usize];
        Person { email: format!("{name}@example.com"), signer: (self != Self::Eve).then(|| name.parse().unwrap()) }
    }

    pub fn clone_id(self) -> Uid {
        Uid::from(self as u64)
    }
}

/// What an executor knows only while it lives.
pub enum Memory {
    Declared(Intent),
    Performed(Intent, Outcome),
}

pub struct World {
    pub random: fastrand::Rng,
    pub faulty: bool,
    pub server: Server,
    pub diary: Diary,
    pub oracle: Oracle,
    /// By [`Who`].
    pub sights: [Refs; 5],
    pub executors: BTreeMap<(Who, Id), Memory>,
    /// By dispatch: a start receipt, with the exit receipt if there is one.
    pub receipts: BTreeMap<Uid, Option<Outcome>>,
    /// Pushes that are still on their way.
    pub delayed: Vec<Push>,
    /// How often each thing has happened.
    pub tally: BTreeMap<&'static str, u64>,
}

/// A transition while its steps are being chosen.
pub struct Draft {
    pub who: Who,
    pub id: Id,
    pub old: Option<Oid>,
    pub event: Event,
    pub task: Option<Task>,
}

impl Draft {
    pub fn task(&self) -> &Task {
        self.task.as_ref().unwrap()
    }
}

impl World {
    pub fn new(seed: u64) -> Self {
        let (mut random, mut objects) = (fastrand::Rng::with_seed(seed), Objects::default());
        let base = objects.write([(POLICY_FILE, random.usize(..2))].into(), Vec::new(), "");
        let refs = Refs { base, tasks: BTreeMap::new(), hold_on_all: None };
        let (sights, oracle) = (std::array::from_fn(|_| refs.clone()), Oracle::new(base));
        let (diary, executors, receipts, delayed, tally) = Default::default();
        let server = Server { objects, refs };
        Self { random, faulty: true, server, diary, oracle, sights, executors, receipts, delayed, tally }
    }

    pub fn count(&mut self, what: &'static str) {
        *self.tally.entry(what).or_default() += 1;
    }

    /// True one time in `n`, while there are faults.
    pub fn mishap(&mut self, n: u32) -> bool {
        self.faulty && self.random.u32(..n) == 0
    }

    pub fn look(&mut self) {
        self.diary.all_held = self.server.refs.hold_on_all.is_some();
        self.oracle.look(&self.server, &self.diary);
        self.diary.believed.clear();
    }

    pub fn fetch(&mut self, who: Who) {
        self.sights[who as usize] = self.server.refs.clone();
    }

    pub fn judge(&self, draft: &Draft) -> Judge<'_> {
        Judge::new(&self.server.objects, Seat::from(&draft.event)).unwrap()
    }

    /// Starts from what the clone last saw.
    pub fn draft(&self, who: Who, id: Id) -> Draft {
        let sight = &self.sights[who as usize];
        let (old, policy, at) = (sight.tasks.get(id).copied(), sight.base, jiff::Timestamp::UNIX_EPOCH);
        let (actor, clone, steps) = (who.person(), who.clone_id(), Vec::new());
        let event = Event { actor, clone, at, policy, authority: policy, repository: None, confirmed: false, steps };
        Draft { who, id, old, event, task: old.map(|old| Task::clone(self.server.objects.stored(old))) }
    }

    /// Adds a step, or refuses it and leaves the draft as it was.
    pub fn add(&self, draft: &mut Draft, step: Step) -> Result<()> {
        let (objects, hold) = (&self.server.objects, self.sights[draft.who as usize].hold_on_all.as_ref());
        draft.event.steps.push(step);
        let task = rules::refuse_under_hold_on_all(&draft.event, hold)
            .and_then(|()| rules::apply(draft.old.map(|old| &**objects.stored(old)), &draft.event, objects));
        draft.task = Some(task.inspect_err(|_| _ = draft.event.steps.pop())?);
        Ok(())
    }

    /// Pushes one step, if the rules take it.
    pub fn record(&mut self, mut draft: Draft, step: Step) -> bool {
        self.add(&mut draft, step).is_ok() && self.push(draft, None)
    }

    /// Whether the client comes to believe that its transition happened.
    pub fn push(&mut self, draft: Draft, base: Option<(Oid, Oid)>) -> bool {
        let Draft { who, id, old, task, .. } = draft;
        let new = self.server.objects.write_transition(old, task.unwrap(), &who.person().email);
        let push = Push { id, old, new, base };
        let told = if self.mishap(20) {
            self.count("pushes delayed or lost");
            self.delayed.push(push);
            false
        } else {
            self.receive(&push)
        };
        // An error proves nothing, so the remote is read back.
        if told {
            self.sights[who as usize].tasks.insert(id, new);
        } else {
            self.fetch(who);
        }
        let won = self.sights[who as usize].tasks.get(id) == Some(&new);
        self.diary.believed.extend(won.then_some(new));
        won
    }

    /// Whether the server replies that it took the push.
    pub fn receive(&mut self, push: &Push) -> bool {
        let admitted = self.server.admits(push);
        if crate::tracing() {
            let event = &self.server.objects.stored(push.new).record.event;
            println!("{} by {}, admitted {admitted}: {}", push.id, event.actor, event.summary());
        }
        if !admitted {
            self.count("pushes refused");
            return false;
        }
        self.count("pushes admitted");
        let half = push.base.is_some() && self.mishap(3);
        let task_first = self.random.bool();
        if !half || task_first {
            self.server.refs.tasks.insert(push.id, push.new);
        }
        if let Some((_, new)) = push.base.filter(|_| !half || !task_first) {
            self.count("landings");
            self.server.refs.base = new;
        }
        let lost = half || self.mishap(15);
        if lost {
            self.count(if half { "pushes half applied" } else { "replies lost" });
        }
        !lost
    }
}
