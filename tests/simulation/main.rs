//! The real executor, effects, store, hook and `audit`, on a simulated git and simulated processes.
//!
//! The product's layers reach the world only through `crate::git` and `crate::process`. So this
//! binary compiles their source once more, above two layers of its own. `docs/guarantees.md` says
//! what a history has.

#[allow(dead_code, unused_imports, reason = "the command line uses the rest")]
#[path = "../../src"]
mod product {
    pub mod effects;
    pub mod enforce;
    pub mod executor;
    pub mod facts;
    pub mod store;
}

mod git;
mod history;
mod process;
#[path = "../it/faults/promises.rs"]
mod promises;
#[path = "../it/faults/seeds.rs"]
mod seeds;
mod world;

use std::collections::BTreeMap;
use std::sync::Mutex;

use git_progression::{forge, model, rules};
use history::History;
use product::{effects, enforce, executor, facts, store};

const USUAL: u64 = 200;
/// A simulation in which one of these never happens proves less than it seems to.
const EXPECTED: [&str; 9] = [
    "landings",
    "kills",
    "replies lost",
    "pushes half applied",
    "pushes that outlived their command",
    "pushes that the hook refused",
    "jobs lost",
    "gates behind another task",
    "publications",
];

#[test]
fn the_promises_hold_at_every_step_and_every_task_ends_once_faults_stop() {
    let total = Mutex::new(BTreeMap::<_, u64>::new());
    seeds::play_each(USUAL, |seed| {
        let tally = History::play(seed).tally;
        let mut total = total.lock().unwrap();
        tally.into_iter().for_each(|(what, count)| *total.entry(what).or_default() += count);
    });
    let total = total.into_inner().unwrap();
    println!("{total:#?}");
    for what in EXPECTED {
        assert!(total["histories"] < USUAL || total.contains_key(what), "these histories have no {what}");
    }
}

#[test]
fn a_seed_replays_its_history() {
    for seed in 0..5 {
        assert_eq!(History::play(seed), History::play(seed));
    }
}
