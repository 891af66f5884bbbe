//! What stands in for `src/process`: threads, time, locks and jobs that the history schedules.

mod jobs;
mod lock;
mod scheduler;
pub mod threads;

use std::path::Path;

pub use git_progression::process::{Exit, JobState, Launch, Status};
pub use jobs::{Job, Jobs, Ran};
pub use lock::Lock;
pub use scheduler::{Process, Scheduler, Topic, give_way, hand_turn_to, point, wait};

use crate::model::{Result, Uid};
use crate::world::with;

pub fn random() -> Uid {
    with(|state| state.random.u64(..)).into()
}

pub fn find_program(_name: &str, _cwd: &Path) -> bool {
    true
}

pub fn supervised_under(_folder: &Path) -> bool {
    false
}

/// Whatever the product polls for changes only when a lock or a job does.
pub fn poll<T>(mut attempt: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    loop {
        if let Some(found) = attempt()? {
            return Ok(found);
        }
        interrupt::check()?;
        wait(Topic::Locks, None);
    }
}

/// No kill comes in the middle of a write, and the power does not fail.
pub mod disk {
    use std::path::Path;

    pub use git_progression::process::disk::*;
    pub use write_atomic as write_durable;

    use crate::model::{AtPath, Result};

    pub fn write_atomic(path: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> Result<()> {
        std::fs::write(&path, bytes).at(path)
    }

    pub fn sync(_path: impl AsRef<Path>) -> Result<()> {
        Ok(())
    }
}

pub mod fault {
    pub fn point(_name: &str) {
        super::point();
    }
}

pub mod interrupt {
    use std::time::Duration;

    use super::clock::Instant;
    use crate::model::{Code, Result};

    pub fn install() {}

    pub fn requested() -> bool {
        super::scheduler::is_interrupted()
    }

    pub fn check() -> Result<()> {
        if requested() { Err(Code::Interrupted.error("interrupted")) } else { Ok(()) }
    }

    pub fn sleep(span: Duration) -> Result<()> {
        let began = Instant::now();
        while began.elapsed() < span {
            check()?;
            super::wait(super::Topic::Time, Some(span - began.elapsed()));
        }
        check()
    }
}

pub mod clock {
    use std::time::Duration;

    use jiff::Timestamp;

    #[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
    pub struct Instant(Duration);

    impl Instant {
        pub fn now() -> Self {
            crate::world::with(|state| state.scheduler.now)
        }

        pub fn elapsed(&self) -> Duration {
            Self::now().0 - self.0
        }
    }

    impl std::ops::Add<Duration> for Instant {
        type Output = Self;

        fn add(self, span: Duration) -> Self {
            Self(self.0 + span)
        }
    }

    pub fn now() -> Timestamp {
        Timestamp::UNIX_EPOCH + Duration::from_secs(Instant::now().0.as_secs())
    }
}
