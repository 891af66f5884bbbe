//! Which histories to play.

use std::env;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};

pub fn number(variable: &str) -> Option<u64> {
    env::var(variable).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{variable} must be a number")))
}

/// The seed of the one history that is to be played, and read.
pub fn only_one() -> Option<u64> {
    number("PROGRESSION_SEED")
}

/// Plays the seeds below `PROGRESSION_HISTORIES`, or below `usual`, or else just `PROGRESSION_SEED`.
pub fn play_each(usual: u64, play: impl Fn(u64) + Sync) {
    let all = 0..number("PROGRESSION_HISTORIES").unwrap_or(usual);
    let seeds = only_one().map_or(all, |seed| seed..seed + 1);
    let next = AtomicU64::new(seeds.start);
    let work = || {
        for seed in std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|&s| s < seeds.end) {
            if catch_unwind(AssertUnwindSafe(|| play(seed))).is_err() {
                next.store(seeds.end, Ordering::Relaxed);
                panic!("play it again with PROGRESSION_SEED={seed}");
            }
        }
    };
    std::thread::scope(|scope| {
        (0..std::thread::available_parallelism().unwrap().get()).for_each(|_| _ = scope.spawn(work))
    });
}
