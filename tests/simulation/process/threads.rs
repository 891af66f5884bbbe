//! The threads of one process, which the scheduler knows of.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use super::scheduler::Me;
use super::{Topic, wait};

pub struct Scope<'scope, 'env>(&'scope thread::Scope<'scope, 'env>);

impl<'scope> Scope<'scope, '_> {
    pub fn spawn(&self, body: impl FnOnce() + Send + 'scope) {
        let new = Me::current().sibling();
        new.runs_on(self.0.spawn(new.life(body)).thread());
    }
}

pub fn scope<'env, T>(act: impl for<'scope> FnOnce(&Scope<'scope, 'env>) -> T) -> T {
    thread::scope(|scope| {
        let done = act(&Scope(scope));
        while !Me::current().is_alone() {
            wait(Topic::Threads, None);
        }
        done
    })
}

#[derive(Default)]
pub struct Monitor<T>(Mutex<T>);

impl<T> Monitor<T> {
    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn notify(&self) {
        Me::current().wake_siblings();
    }

    pub fn wait<'a>(&'a self, locked: MutexGuard<'a, T>, at_most: Duration) -> MutexGuard<'a, T> {
        drop(locked);
        wait(Topic::Threads, Some(at_most));
        self.lock()
    }
}
