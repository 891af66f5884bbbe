//! Kernel locks. One says that some process is alive, and never that something did not happen.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use fs4::{FileExt, TryLockError};

use super::{disk, poll};
use crate::model::{AtPath, Result};

/// An exclusive lock, held until this value and every child that inherited it are gone.
///
/// It is released only by closing: unlocking would take it from those children too.
#[derive(Debug)]
pub struct Lock {
    file: File,
    path: PathBuf,
}

impl Lock {
    /// Takes the lock, or gives None if someone has it.
    pub fn try_take(path: impl AsRef<Path>) -> Result<Option<Self>> {
        let path = path.as_ref();
        let folder = disk::folder_of(path);
        fs::create_dir_all(folder).at(folder)?;
        let file = File::options().read(true).write(true).create(true).truncate(false).open(path).at(path)?;
        // Someone who only looks holds a shared lock for an instant. That is no reason to give up.
        let taken = poll(|| match granted(FileExt::try_lock(&file)).at(path)? {
            true => Ok(Some(true)),
            false => Ok(Self::probe(path)?.then_some(false)),
        })?;
        Ok(taken.then(|| Self { file, path: path.to_owned() }))
    }

    /// Waits for the lock.
    pub fn take(path: impl AsRef<Path>) -> Result<Self> {
        poll(|| Self::try_take(&path))
    }

    /// Whether someone has the lock. When that cannot be told, the safe answer is yes.
    pub fn is_held(path: impl AsRef<Path>) -> bool {
        Self::probe(path.as_ref()).unwrap_or(true)
    }

    pub(super) fn probe(path: &Path) -> Result<bool> {
        let Some(file) = disk::if_present(File::open(path)).at(path)? else { return Ok(false) };
        Ok(!granted(FileExt::try_lock_shared(&file)).at(path)?)
    }

    /// An empty stdin through which a child holds the lock for as long as it lives.
    pub fn as_stdin(&self) -> Result<Stdio> {
        self.file.try_clone().map(Stdio::from).at(&self.path)
    }
}

fn granted(attempt: Result<(), TryLockError>) -> io::Result<bool> {
    match attempt {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(cause)) => Err(cause),
    }
}
