//! What a supervisor leaves in a job's folder: that the command was started, and how it ended.

use std::fmt;
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::disk;
use crate::model::{AtPath, Digest, Result};

const START: &str = "start.json";
const EXIT: &str = "exit.json";

#[derive(Serialize, Deserialize)]
pub(super) struct Start {
    pub timeout: Duration,
}

impl Start {
    /// Creates the receipt. Only the one caller who gets true may run the command.
    pub fn win(&self, dir: &Path, durable: bool) -> Result<bool> {
        let path = dir.join(START);
        let mut file = match File::create_new(&path) {
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => return Ok(false),
            file => file.at(&path)?,
        };
        file.write_all(&json(self)).at(&path)?;
        if durable {
            // The job's folder is as new as the receipt, so its own entry needs flushing too.
            path.ancestors().take(3).try_for_each(disk::sync)?;
        }
        Ok(true)
    }

    pub fn exists(dir: &Path) -> Result<bool> {
        fs::exists(dir.join(START)).at(dir)
    }

    /// Whether the command was started longer ago than its timeout and `slack` together.
    pub fn is_overdue(dir: &Path, slack: Duration) -> bool {
        let path = dir.join(START);
        let start = fs::read(&path).ok().and_then(|bytes| serde_json::from_slice::<Self>(&bytes).ok());
        let allowed = start.map_or(slack, |start| start.timeout.saturating_add(slack));
        let written = fs::metadata(&path).and_then(|file| file.modified());
        written.is_ok_and(|at| at.elapsed().is_ok_and(|age| age > allowed))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exit {
    pub status: Status,
    pub millis: u64,
    /// The digest of the log.
    pub log: Digest,
    /// Descendants of the command may still be alive.
    pub strays: bool,
}

impl Exit {
    pub fn success(&self) -> bool {
        self.code() == Some(0)
    }

    pub fn code(&self) -> Option<i32> {
        if let Status::Code(code) = self.status { Some(code) } else { None }
    }

    pub(super) fn write(&self, dir: &Path, durable: bool) -> Result<()> {
        let write = if durable { disk::write_durable } else { disk::write_atomic };
        write(dir.join(EXIT), json(self))
    }

    /// A receipt that a loss of power tore is no receipt.
    pub(super) fn read(dir: &Path) -> Result<Option<Self>> {
        Ok(disk::read_capped(dir.join(EXIT))?.and_then(|bytes| serde_json::from_slice(&bytes).ok()))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Code(i32),
    Signal(i32),
    TimedOut,
    Stopped,
    /// The command could not be spawned, for this reason.
    NotFound(String),
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exited {code}"),
            Self::Signal(signal) => write!(f, "was killed by signal {signal}"),
            Self::TimedOut => f.write_str("timed out"),
            Self::Stopped => f.write_str("was stopped"),
            Self::NotFound(why) => write!(f, "could not be started: {why}"),
        }
    }
}

fn json(receipt: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(receipt).expect("receipts have string keys")
}
