//! One history: chooses what happens next, and checks the promises after each step.

mod cheats;
mod commands;
mod people;
mod session;
mod setting;
mod witness;

use std::time::Duration;

pub use commands::execute;
pub use setting::SECRET;
use witness::Inspector;
pub use witness::{Work, are_all_held};

use crate::git::Network;
use crate::process::{Process, hand_turn_to};
use crate::promises::Promise;
use crate::world::{Log, Who, World, with};

pub type Id = &'static str;

const TASKS: [Id; 2] = ["a", "b"];
/// How many commands people start while there are faults.
const COMMANDS: usize = 16;
const MOST_AT_ONCE: usize = 3;
/// No history that comes to an end needs this many.
const MOST_STEPS: usize = 50_000;

pub struct History {
    // Fields drop in order: no process is left when the folder goes.
    /// Each with its command line.
    processes: Vec<(String, Process)>,
    inspector: Inspector,
    steps: usize,
    _folder: tempfile::TempDir,
}

impl Drop for History {
    fn drop(&mut self) {
        if std::thread::panicking() || crate::seeds::only_one().is_some() {
            println!("{}", with(|state| state.log.transcript.join("\n")));
        }
    }
}

impl History {
    pub fn play(seed: u64) -> Log {
        let folder = tempfile::tempdir().unwrap();
        World::new(folder.path().canonicalize().unwrap(), seed).enter();
        setting::arrange();
        let mut history = Self { processes: Vec::new(), inspector: Inspector::new(), steps: 0, _folder: folder };
        with(|state| state.faulty = true);
        let tasks = with(|state| if state.mishap(4) { &TASKS[..1] } else { &TASKS });
        for _ in 0..COMMANDS {
            history.start_something(tasks);
            let company = with(|state| state.random.choice([0, 0, 1, MOST_AT_ONCE - 1])).unwrap();
            while history.processes.len() > company || (with(|state| state.mishap(2)) && !history.is_still()) {
                history.step();
            }
        }
        history.calm_down();
        history.inspector.take_stock();
        drop(history);
        with(|state| {
            state.count("histories");
            std::mem::take(&mut state.log)
        })
    }

    fn start(&mut self, who: Who, line: String, command: impl FnOnce() + Send + 'static) {
        let line = format!("{}: {line}", who.name());
        with(|state| {
            state.count("commands");
            state.note(line.clone());
        });
        self.processes.push((line, Process::start(command)));
    }

    fn is_still(&self) -> bool {
        self.processes.is_empty() && with(|state| state.jobs.running().is_empty() && state.network.orphans().is_empty())
    }

    fn step(&mut self) {
        self.steps += 1;
        Promise::KillItAnywhere.holds(self.steps < MOST_STEPS, || "a command never ends".to_owned());
        if !self.strike() && !self.go_on() {
            Promise::KillItAnywhere.holds(self.is_still(), || "the commands wait for each other".to_owned());
        }
        self.processes.retain(|(_, process)| !process.has_ended());
        self.inspector.look();
    }

    /// Perhaps kills or interrupts something.
    fn strike(&mut self) -> bool {
        let (dice, process, job) = with(|state| {
            let dice = if state.faulty { state.random.u32(..100) } else { u32::MAX };
            (dice, state.random.choice(0..self.processes.len()), state.random.choice(state.jobs.running()))
        });
        match (dice, process, job) {
            (0..4, Some(victim), _) => {
                let (line, _killed) = self.processes.remove(victim);
                with(|state| state.befall("kills", line));
            }
            (4, Some(victim), _) => {
                self.processes[victim].1.interrupt();
                with(|state| state.befall("interrupts", &self.processes[victim].0));
            }
            (5..8, _, Some(job)) => {
                job.lose();
                with(|state| state.befall("jobs lost", job.dir.file_name().unwrap().display()));
            }
            _ => return false,
        }
        true
    }

    /// Lets a thread, a job or a push that nobody waits for go on, or else time. False if nothing can.
    fn go_on(&mut self) -> bool {
        let (thread, job, push, dice) = with(|state| {
            state.scheduler.now = state.scheduler.now + Duration::from_millis(1);
            let thread = state.random.choice(state.scheduler.runnable());
            let (job, push) = (state.random.choice(state.jobs.running()), state.random.choice(state.network.orphans()));
            // A push that holds nobody up can be long on its way.
            let is_late = push.is_some_and(|push| !state.network.has_lock(push)) && state.mishap(2);
            (thread, job, push, if is_late { u32::MAX } else { state.random.u32(..8) })
        });
        match (thread, job, push) {
            (_, Some(job), _) if dice == 0 || thread.is_none() => job.advance(),
            (_, _, Some(push)) if dice == 1 || thread.is_none() => Network::advance(push),
            (Some(thread), ..) => hand_turn_to(thread),
            _ => return with(|state| state.scheduler.skip_ahead()),
        }
        true
    }

    fn settle(&mut self) {
        while !self.is_still() {
            self.step();
        }
    }

    /// Faults stop, and people do what each task names.
    fn calm_down(&mut self) {
        with(|state| {
            state.faulty = false;
            state.note("faults stop".to_owned());
        });
        self.settle();
        let mut rounds = 0..30;
        while TASKS.into_iter().any(|id| self.is_open(id)) {
            let stuck = || format!("one of these never ends: {:#?}", TASKS.map(|id| self.inspector.task(id)));
            Promise::KillItAnywhere.holds(rounds.next().is_some(), stuck);
            for id in TASKS {
                self.follow(id);
                self.settle();
            }
        }
        self.inspector.audit();
    }
}
