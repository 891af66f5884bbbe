//! Kernel locks.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Topic, poll};
use crate::model::{AtPath, Result};
use crate::world::with;

/// A clone of it is a child that has inherited it.
#[derive(Debug, Clone)]
pub struct Lock {
    _held: Arc<Held>,
}

#[derive(Debug)]
struct Held(PathBuf);

impl Drop for Held {
    fn drop(&mut self) {
        with(|state| {
            state.scheduler.locks.remove(&self.0);
            state.scheduler.wake(Topic::Locks);
        });
    }
}

impl Lock {
    pub fn try_take(path: impl AsRef<Path>) -> Result<Option<Self>> {
        let path = path.as_ref();
        if let Some(folder) = path.parent().filter(|folder| !folder.exists()) {
            std::fs::create_dir_all(folder).at(folder)?;
        }
        let free = with(|state| state.scheduler.locks.insert(path.to_owned()));
        Ok(free.then(|| Self { _held: Arc::new(Held(path.to_owned())) }))
    }

    pub fn take(path: impl AsRef<Path>) -> Result<Self> {
        poll(|| Self::try_take(&path))
    }

    pub fn is_held(path: impl AsRef<Path>) -> bool {
        with(|state| state.scheduler.locks.contains(path.as_ref()))
    }
}
