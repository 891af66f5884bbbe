//! Kills the binary at each of its fault points in turn.

use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::{Ran, Shell, World};

/// Plays `scenario` in a new world for n = 1, 2, ..., with the binary killed at the nth fault point
/// that any of its commands passes, until it is not killed. The scenario recovers, with
/// [`Shell::run_again_if_killed`], and then asserts what must hold.
pub fn kill_sweep(scenario: impl Fn(&World)) {
    for n in 1.. {
        let mut world = World::new();
        let log = world.path("faults");
        world.env.push(("PROGRESSION_FAULT_LOG".to_owned(), log.display().to_string()));
        world.env.push(("PROGRESSION_FAULT_AT".to_owned(), n.to_string()));
        let outcome = catch_unwind(AssertUnwindSafe(|| scenario(&world)));
        let points = fs::read_to_string(log).unwrap_or_default();
        let fatal = points.lines().nth(n - 1);
        assert!(outcome.is_ok(), "failed with a kill at point {n}, {fatal:?}, of:\n{points}");
        if fatal.is_none() {
            assert!(n > 1, "no fault point was passed: a release build has none");
            return;
        }
    }
}

impl Shell {
    /// A sweep kills once, so the second run goes to its end.
    #[track_caller]
    pub fn run_again_if_killed(&self, args: &str) -> Ran {
        let ran = self.run(args);
        if ran.was_killed() { self.run(args) } else { ran }
    }
}
