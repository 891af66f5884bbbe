//! Which histories to play.

use std::env;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;

const MOST_FAILURES: usize = 5;

pub fn number(variable: &str) -> Option<u64> {
    env::var(variable).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{variable} must be a number")))
}

/// The seed of the one history that is to be played, and read.
pub fn only_one() -> Option<u64> {
    number("PROGRESSION_SEED")
}

/// Plays `PROGRESSION_HISTORIES` seeds, or `usual`, from `PROGRESSION_FIRST_SEED` or 0. Or else just `PROGRESSION_SEED`.
pub fn play_each(usual: u64, play: impl Fn(u64) + Sync) {
    let first = number("PROGRESSION_FIRST_SEED").unwrap_or(0);
    let all = first..first + number("PROGRESSION_HISTORIES").unwrap_or(usual);
    let (seeds, failed) = (Mutex::new(only_one().map_or(all, |seed| seed..seed + 1)), Mutex::new(Vec::new()));
    let next = || seeds.lock().unwrap().next().filter(|_| failed.lock().unwrap().len() < MOST_FAILURES);
    let work = || {
        for seed in std::iter::from_fn(next) {
            if catch_unwind(AssertUnwindSafe(|| play(seed))).is_err() {
                println!("that was PROGRESSION_SEED={seed}");
                failed.lock().unwrap().push(seed);
            }
        }
    };
    std::thread::scope(|scope| {
        (0..std::thread::available_parallelism().unwrap().get()).for_each(|_| _ = scope.spawn(work))
    });
    assert_eq!(failed.into_inner().unwrap(), [0; 0], "these seeds fail");
}
