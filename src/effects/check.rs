//! Runs one cell of a check and reads its result.

use std::path::PathBuf;

use super::shell::{self, Site};
use super::{Attempt, Scene, worktree};
use crate::model::census::Census;
use crate::model::{AtPath, Cell, CheckResult, Ending, Result};
use crate::process::{Job, Status};

/// A JUnit report can be large, but not without bound.
const MOST_REPORT_BYTES: u64 = 64 << 20;

/// A cell that has been started.
pub(super) struct Running<'a> {
    cell: &'a Cell<'a>,
    job: Job,
    report: Option<PathBuf>,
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
    let report = check.junit.as_ref().map(|junit| folder.join(junit.as_str())).filter(|report| {
        let parent = report.parent().and_then(|parent| parent.canonicalize().ok());
        if parent.is_some_and(|parent| parent.starts_with(&root)) {
            _ = std::fs::remove_file(report);
        }
        !report.exists()
    });
    let mut command = scene.shell(site, "check", &check.run)?;
    command
        .current_dir(&folder)
        .env("PWD", &folder)
        .envs(cell.variables.iter().map(|(name, value)| (name.as_str(), value)));
    Ok(Running { cell, job: scene.start(cell.name.as_str(), command, check.timeout())?, report })
}

impl Running<'_> {
    pub(super) fn finish(self) -> Attempt<Finished> {
        let exit = shell::finish(&self.job)?;
        let readable = |path: &PathBuf| {
            path.symlink_metadata().is_ok_and(|found| found.is_file() && found.len() <= MOST_REPORT_BYTES)
        };
        let census = self.report.filter(readable).and_then(|path| Census::parse(&std::fs::read(path).ok()?).ok());
        let ending = match (&exit.status, &census) {
            (Status::TimedOut, _) => Ending::TimedOut,
            _ if !exit.success() => Ending::Failed,
            (_, Some(census)) if census.failed() > 0 => Ending::Failed,
            _ if self.cell.check.junit.is_some() && census.as_ref().is_none_or(|census| census.ran() == 0) => {
                Ending::NoTests
            }
            _ => Ending::Passed,
        };
        let result = CheckResult {
            check: self.cell.label(),
            definition: self.cell.digest(),
            ending,
            exit: exit.code(),
            millis: exit.millis,
            job: self.job.dir.file_name().unwrap_or_default().to_string_lossy().parse()?,
            log: exit.log,
            missing_tests: Default::default(),
        };
        Ok(Finished { result, census, job: self.job })
    }

    pub(super) fn stop(&self) {
        _ = self.job.stop();
    }
}

/// Runs cells in the task's worktree as it is. The results are advice.
pub fn in_worktree(scene: &Scene<'_>, cells: &[Cell<'_>]) -> Attempt<Vec<Finished>> {
    let site = worktree::site(scene)?;
    cells.iter().map(|cell| start(scene, &site, cell)?.finish()).collect()
}
