//! Runs one cell of a check and reads its result.

use std::path::{Path, PathBuf};

use super::shell::{self, Site};
use super::{Attempt, Scene, worktree};
use crate::model::census::Census;
use crate::model::{AtPath, Cell, CheckResult, Digest, Ending, RepoPath, Result};
use crate::process::{Job, Status, disk};

/// A JUnit report can be large, but not without bound.
const MOST_REPORT_BYTES: u64 = 64 << 20;

/// A cell that has been started.
pub(super) struct Running<'a> {
    cell: &'a Cell<'a>,
    job: Job,
    folder: PathBuf,
    /// Whether something stayed at the report's path from before.
    stale: bool,
}

pub struct Finished {
    pub result: CheckResult,
    pub census: Option<Census>,
    pub job: Job,
}

impl Finished {
    /// Whether it ended by itself, red, and its report, if it left one, has a failed test.
    pub(super) fn shows_a_failure(&self) -> bool {
        self.result.ending == Ending::Failed && self.census.as_ref().is_none_or(|census| census.failed() > 0)
    }
}

pub(super) fn start<'a>(scene: &Scene<'_>, site: &Site, cell: &'a Cell<'a>) -> Result<Running<'a>> {
    (scene.say)(&format!("running check {}", cell.label()));
    let check = cell.check;
    let folder = check.dir.as_ref().map_or_else(|| site.path.clone(), |dir| site.path.join(dir.as_str()));
    let root = site.path.canonicalize().at(&site.path)?;
    // A report from an earlier run, or one that was committed, never counts. Where one cannot be removed, none does.
    let stale = check.junit.as_ref().map(|junit| folder.join(junit.as_str())).is_some_and(|report| {
        let parent = report.parent().and_then(|parent| parent.canonicalize().ok());
        if parent.is_some_and(|parent| parent.starts_with(&root)) {
            _ = std::fs::remove_file(&report);
        }
        report.exists()
    });
    let mut command = scene.shell(site, "check", &check.run)?;
    command
        .current_dir(&folder)
        .env("PWD", &folder)
        .envs(cell.variables.iter().map(|(name, value)| (name.as_str(), value)));
    Ok(Running { cell, job: scene.start(cell.name.as_str(), command, check.timeout())?, folder, stale })
}

impl Running<'_> {
    pub(super) fn finish(self) -> Attempt<Finished> {
        let exit = shell::finish(&self.job)?;
        let report = self.cell.check.junit.as_ref().map(|junit| self.report(junit));
        let (census, trouble) = match report.transpose() {
            Ok(census) => (census, None),
            Err(why) => (None, Some(why)),
        };
        let ending = match (&exit.status, &census) {
            (Status::TimedOut, _) => Ending::TimedOut,
            _ if !exit.success() => Ending::Failed,
            (_, Some(census)) if census.failed() > 0 => Ending::Failed,
            _ if self.cell.check.junit.is_some() && census.as_ref().is_none_or(|census| census.ran() == 0) => {
                Ending::NoTests
            }
            _ => Ending::Passed,
        };
        let why = match (&exit.status, &self.cell.check.dir) {
            (Status::NotFound(_), Some(dir)) if !self.folder.is_dir() => {
                Some(format!("its folder {dir} does not exist"))
            }
            (Status::NotFound(_) | Status::Signal(_), _) => Some(format!("it {}", exit.status)),
            _ if ending == Ending::NoTests => {
                let junit = self.cell.check.dir.iter().chain(&self.cell.check.junit).map(RepoPath::as_str);
                Some(format!(
                    "{}: {}",
                    junit.collect::<Vec<_>>().join("/"),
                    trouble.as_deref().unwrap_or("no test in it ran")
                ))
            }
            _ => None,
        };
        let result = CheckResult {
            check: self.cell.label(),
            definition: self.cell.digest(),
            ending,
            exit: exit.code(),
            millis: exit.millis,
            job: self.job.dir.file_name().unwrap_or_default().to_string_lossy().parse()?,
            log: why.map_or(Ok(exit.log), |why| self.add_to_log(&why))?,
            missing_tests: Default::default(),
        };
        Ok(Finished { result, census, job: self.job })
    }

    /// The tests in the report, or why it cannot be used.
    fn report(&self, junit: &RepoPath) -> Result<Census, String> {
        if self.stale {
            return Err("it was there before the check, and could not be removed".to_owned());
        }
        Census::parse(&read(&self.folder.join(junit.as_str()), MOST_REPORT_BYTES)?).map_err(|error| error.message)
    }

    /// Whoever is told that a check is red is shown the end of its log. Gives the log's new digest.
    fn add_to_log(&self, why: &str) -> Result<Digest> {
        let mut log = read(&self.job.log(), 2 * MOST_REPORT_BYTES).unwrap_or_default();
        log.extend(log.last().filter(|last| **last != b'\n').map(|_| b'\n'));
        log.extend(format!("git progression: {why}\n").bytes());
        disk::write_atomic(self.job.log(), &log).map(|()| Digest::of_bytes(log))
    }

    pub(super) fn stop(&self) {
        _ = self.job.stop();
    }
}

/// Reads a file that a check has written, and so may have made anything else.
fn read(path: &Path, most_bytes: u64) -> Result<Vec<u8>, String> {
    match path.symlink_metadata() {
        Err(_) => Err("the check did not write it".to_owned()),
        Ok(found) if !found.is_file() => Err("it is not a plain file".to_owned()),
        Ok(found) if found.len() > most_bytes => Err(format!("it is larger than {} MiB", most_bytes >> 20)),
        Ok(_) => std::fs::read(path).map_err(|cause| cause.to_string()),
    }
}

/// Runs cells in the task's worktree as it is. The results are advice.
pub fn in_worktree(scene: &Scene<'_>, cells: &[Cell<'_>]) -> Attempt<Vec<Finished>> {
    let site = worktree::site(scene)?;
    cells.iter().map(|cell| start(scene, &site, cell)?.finish()).collect()
}
