//! Bounds the workers and gates of all runs in one repository.

use crate::model::Result;
use crate::process::{self, Lock};
use crate::store::Store;

/// Waits for one of `jobs` kernel locks.
pub fn take(store: &Store, jobs: usize) -> Result<Lock> {
    let folder = store.repo().state_dir().join("slots");
    process::poll(|| {
        (0..jobs).find_map(|number| Lock::try_take(folder.join(number.to_string())).transpose()).transpose()
    })
}
