//! How the executor's threads start and wait for each other. A simulation schedules them itself.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
pub use std::thread::scope;
use std::time::Duration;

/// A value that threads share, and whose changes they can wait for.
#[derive(Default)]
pub struct Monitor<T> {
    value: Mutex<T>,
    changed: Condvar,
}

impl<T> Monitor<T> {
    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.value.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn notify(&self) {
        self.changed.notify_all();
    }

    /// Lets go of the value until someone notifies, or for `at_most`.
    pub fn wait<'a>(&'a self, locked: MutexGuard<'a, T>, at_most: Duration) -> MutexGuard<'a, T> {
        self.changed.wait_timeout(locked, at_most).unwrap_or_else(PoisonError::into_inner).0
    }
}
