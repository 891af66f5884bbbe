//! The real rules under faults, in memory. `docs/guarantees.md` says what is real and what is a model.
//!
//! It is a binary of its own, so that a long run can be optimised without the other tests.

mod executor;
mod objects;
mod people;
#[path = "../it/faults/promises.rs"]
mod promises;
#[path = "../it/faults/seeds.rs"]
mod seeds;
mod server;
mod world;

use std::collections::BTreeMap;
use std::sync::{LazyLock, Mutex};

use promises::Promise;
use world::{Id, Who, World};

const TASKS: [Id; 2] = ["a", "b"];
const STEPS: usize = 60;

/// A single history is played in order to be read.
fn tracing() -> bool {
    static ONE: LazyLock<bool> = LazyLock::new(|| seeds::number("PROGRESSION_SEED").is_some());
    *ONE
}

#[test]
fn the_promises_hold_at_every_step_and_every_task_ends_once_faults_stop() {
    let total = Mutex::new(BTreeMap::<_, u64>::new());
    seeds::play_each(40, |seed| {
        let mut world = World::new(seed);
        for _ in 0..STEPS {
            world.step();
            world.look();
        }
        world.calm_down();
        world.count("histories");
        let mut total = total.lock().unwrap();
        world.tally.iter().for_each(|(&what, count)| *total.entry(what).or_default() += count);
    });
    let total = total.into_inner().unwrap();
    println!("{total:#?}");
    for what in ["landings", "kills", "replies lost", "pushes half applied", "tricks that the rules refused"] {
        assert!(tracing() || total.contains_key(what), "these histories have no {what}");
    }
}

impl World {
    fn step(&mut self) {
        let id = self.random.choice(TASKS).unwrap();
        let who = self.busy_with(id).filter(|_| self.random.bool()).or(self.random.choice(Who::SIGNERS)).unwrap();
        if !self.mishap(5) {
            self.fetch(who);
        }
        match self.random.u32(..100) {
            _ if !self.sights[who as usize].tasks.contains_key(id) => self.admit(who, id),
            0..4 => self.operate(id),
            4..13 => self.cheat(Who::Mallory, id),
            13 => self.cheat(Who::Eve, id),
            14 | 15 => self.force(),
            16..22 if self.executors.remove(&(who, id)).is_some() => self.count("kills"),
            22..26 if !self.delayed.is_empty() => {
                let push = self.delayed.swap_remove(self.random.usize(..self.delayed.len()));
                self.receive(&push);
            }
            26..30 => self.server.refs.hold_on_all = None,
            _ => _ = self.advance(who, id) || self.respond(who, id),
        }
    }

    fn busy_with(&self, id: Id) -> Option<Who> {
        Who::SIGNERS.into_iter().find(|&who| self.executors.contains_key(&(who, id)))
    }

    fn calm_down(&mut self) {
        (self.faulty, self.server.refs.hold_on_all) = (false, None);
        for id in TASKS {
            self.work_off(id);
            if self.waive_if_nobody_may_review(id) {
                self.work_off(id);
            }
            let stuck = || format!("{id} never ends: {:#?}", self.draft(Who::Carol, id).task);
            Promise::KillItAnywhere.holds(self.has_ended(id), stuck);
        }
    }

    /// Everyone runs their executor and does what the task names.
    fn work_off(&mut self, id: Id) {
        for who in Who::SIGNERS.repeat(20) {
            for _ in 0..20 {
                self.fetch(who);
                if self.has_ended(id) {
                    return;
                } else if !(self.advance(who, id) || self.respond(who, id)) {
                    break;
                }
                self.look();
            }
        }
    }

    fn has_ended(&self, id: Id) -> bool {
        self.server.refs.tasks.get(id).is_none_or(|&head| self.server.objects.stored(head).record.phase.has_ended())
    }
}
