//! One supervised command, as any process sees it: a folder of locks, receipts and output.
//!
//! No process id is ever recorded, so none can be mistaken for another process's.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::receipt::{Exit, Start};
use super::{Lock, disk, interrupt, log, supervisor};
use crate::model::{AtPath, Code, Result};

/// How long past its timeout we wait for a command whose supervisor was killed.
const ORPHAN_SLACK: Duration = Duration::from_secs(5);

/// A command that runs at most once in its folder, and may outlive whoever started it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Job {
    pub dir: PathBuf,
}

#[derive(Debug)]
pub struct Launch {
    /// Gives the program, its arguments, its folder, and variables that are set or removed by name.
    pub command: Command,
    pub stdin: Option<PathBuf>,
    pub timeout: Duration,
    /// Flush the receipts to the disk, for a command that must not run again after a loss of power.
    pub durable: bool,
    /// Keep a copy of stdout alone, for parsing.
    pub split_output: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum JobState {
    NotStarted,
    Running,
    Exited(Exit),
    /// It was started, and nothing says how it ended.
    Lost,
}

impl Job {
    pub fn at(dir: PathBuf) -> Self {
        Self { dir }
    }

    /// Every job in or below `dir`, in the order of their paths.
    pub fn all_under(dir: impl AsRef<Path>) -> Vec<Self> {
        let entries = fs::read_dir(&dir).into_iter().flatten().flatten();
        let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        let mut jobs: Vec<_> = folders.flat_map(|folder| Self::all_under(folder.path())).collect();
        jobs.extend(Some(Self::at(dir.as_ref().to_owned())).filter(|job| job.lock().exists()));
        jobs.sort_by(|a, b| a.dir.cmp(&b.dir));
        jobs
    }

    /// Starts the command, unless it has been started before.
    pub fn start(&self, launch: Launch) -> Result<()> {
        disk::private_dir(&self.dir)?;
        if Start::exists(&self.dir)? {
            return Ok(());
        }
        // The lock passes to the supervisor with no gap in which the job would seem not to run.
        let Some(lock) = Lock::try_take(self.lock())? else { return Ok(()) };
        let mut command = supervisor::command(&self.dir, &launch).at(&self.dir)?;
        command.stdin(lock.as_stdin()?).stdout(Stdio::null()).stderr(Stdio::piped());
        let child = command.spawn().at(command.get_program())?;
        tracing::debug!("spawn {:?} in {}", launch.command.get_program(), self.dir.display());
        our_supervisors().insert(self.dir.clone(), child);
        Ok(())
    }

    pub fn state(&self) -> Result<JobState> {
        // The order matters. The start receipt is made under the lock and the exit receipt before
        // its release, so a job that starts or ends between these reads is never taken for lost.
        let started = Start::exists(&self.dir)?;
        let held = Lock::probe(&self.lock())?;
        Ok(match Exit::read(&self.dir)? {
            Some(exit) => JobState::Exited(exit),
            None if held => JobState::Running,
            None if started => JobState::Lost,
            None => JobState::NotStarted,
        })
    }

    /// Waits until the job is not running. A signal stops the job, and its receipt is still awaited.
    pub fn wait(&self) -> Result<JobState> {
        let state = interrupt::poll_through_signals(|| {
            let beyond_reach = self.is_beyond_reach();
            match self.state()? {
                JobState::Running if beyond_reach => Ok(Some(JobState::Lost)),
                JobState::Running if interrupt::requested() => self.stop().map(|()| None),
                JobState::Running => Ok(None),
                ended => Ok(Some(ended)),
            }
        })?;
        self.reap().map(|()| state)
    }

    /// Whether the command should have been ended by now, and has no supervisor left to end it.
    fn is_beyond_reach(&self) -> bool {
        Start::exists(&self.dir).is_ok_and(|started| started)
            && !Lock::is_held(self.supervisor_lock())
            && (self.is_stopped() || Start::is_overdue(&self.dir, ORPHAN_SLACK))
    }

    /// Collects the supervisor if it is our child, and passes on its complaint, such as a full disk.
    fn reap(&self) -> Result<()> {
        let Some(child) = our_supervisors().remove(&self.dir) else { return Ok(()) };
        let output = child.wait_with_output().at(&self.dir)?;
        match output.status.code() {
            Some(1..) => Err(Code::Io.error(String::from_utf8_lossy(&output.stderr).trim())),
            _ => Ok(()),
        }
    }

    /// Asks the supervisor to end the command, or not to start it.
    pub fn stop(&self) -> Result<()> {
        disk::if_present(fs::write(self.stop_file(), "")).map(drop).at(self.stop_file())
    }

    /// Stdout and stderr together.
    pub fn log(&self) -> PathBuf {
        self.dir.join("log")
    }

    /// Stdout alone, if the launch asked for it.
    pub fn stdout(&self) -> PathBuf {
        self.dir.join("stdout")
    }

    /// The last lines of the log, safe to print. Empty if there is no log to read.
    pub fn tail(&self, lines: usize) -> String {
        log::tail(&self.log(), lines).unwrap_or_default()
    }

    pub(super) fn is_stopped(&self) -> bool {
        self.stop_file().exists()
    }

    fn stop_file(&self) -> PathBuf {
        self.dir.join("stop")
    }

    /// Held by the supervisor and by the command.
    fn lock(&self) -> PathBuf {
        self.dir.join("running")
    }

    /// Held by the supervisor alone.
    pub(super) fn supervisor_lock(&self) -> PathBuf {
        self.dir.join("supervised")
    }
}

/// The supervisors that this process has started and not yet collected, by their job's folder.
fn our_supervisors() -> MutexGuard<'static, BTreeMap<PathBuf, Child>> {
    static CHILDREN: Mutex<BTreeMap<PathBuf, Child>> = Mutex::new(BTreeMap::new());
    CHILDREN.lock().unwrap_or_else(PoisonError::into_inner)
}
