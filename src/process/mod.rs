//! Child processes and their supervision, kernel locks, signals, and files that must survive a crash.

mod capture;
pub mod clock;
pub mod disk;
pub mod fault;
pub mod interrupt;
mod job;
mod lock;
mod log;
#[cfg_attr(target_os = "linux", path = "os/linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "os/portable.rs")]
mod os;
mod receipt;
mod supervisor;
#[cfg(test)]
mod tests;
pub mod threads;
mod watch;

use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};

pub use capture::capture;
pub use interrupt::poll;
pub use job::{Job, JobState, Launch};
pub use lock::Lock;
pub use receipt::{Exit, Status};
pub use supervisor::{SUPERVISE, supervise, supervised_under};

use crate::model::Uid;

/// A new id. The hasher's keys come from the kernel, so racers that start together still differ.
pub fn random() -> Uid {
    RandomState::new().hash_one(()).into()
}

/// Whether a shell that stands in `cwd` would find an executable file for `name`.
pub fn find_program(name: &str, cwd: &Path) -> bool {
    let runs = |path: PathBuf| path.is_file() && access(&path, Access::EXEC_OK).is_ok();
    if name.contains('/') {
        return runs(cwd.join(name));
    }
    let folders = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&folders).any(|folder| runs(cwd.join(folder).join(name)))
}
