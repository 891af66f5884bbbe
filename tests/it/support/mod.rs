//! The harness that lets a scenario read like a transcript.
//!
//! ```text
//! let world = World::new();
//! let alice = world.project("[checks]\ntest = 'true'");
//! let work = alice.admit("fix", "--allow src");
//! work.commit("src/fix.txt", "fixed");
//! work.ok("submit");
//! alice.refused("review fix --approve", "not-independent");
//! alice.by("bob").ok("review fix --approve --run");
//! alice.task("fix").is("done");
//! ```

mod ran;
mod shell;
mod sweep;
mod task;
mod world;

use std::thread;
use std::time::{Duration, Instant};

pub use ran::{Background, Ran};
pub use shell::Shell;
pub use sweep::kill_sweep;
pub use task::Task;
pub use world::World;

/// Waits for a condition. The bound only turns a hang into a failure; no test depends on it.
#[track_caller]
pub fn wait_until(what: &str, condition: impl FnMut() -> bool) {
    assert!(comes_true(condition), "gave up waiting until {what}");
}

fn comes_true(mut condition: impl FnMut() -> bool) -> bool {
    let began = Instant::now();
    while !condition() {
        if began.elapsed() > Duration::from_secs(120) {
            return false;
        }
        thread::sleep((began.elapsed() / 10).clamp(Duration::from_micros(500), Duration::from_millis(50)));
    }
    true
}

/// A path as one word, for `sh` and for the command lines that [`Shell`] takes.
pub fn quoted(path: impl AsRef<std::path::Path>) -> String {
    shlex::try_quote(path.as_ref().to_str().unwrap()).unwrap().into_owned()
}
