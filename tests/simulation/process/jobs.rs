//! Supervised commands, which go on when the process that started them is killed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Exit, JobState, Launch, Status, Topic, disk, give_way, interrupt};
use crate::history;
use crate::model::{Digest, Result, Uid};
use crate::world::with;

#[derive(Default)]
pub struct Jobs(BTreeMap<PathBuf, Supervised>);

struct Supervised {
    stage: Stage,
    stopped: bool,
}

enum Stage {
    /// The supervisor lives, and has not written the start receipt.
    Launched(Box<Command>),
    /// The command has done what it does, and there is no exit receipt.
    Started(Ran),
    Over(JobState),
}

/// What came of a command.
pub struct Ran {
    pub status: Status,
    pub output: String,
    /// Where it works, and for which intent, if it is a worker.
    pub worker: Option<(PathBuf, Uid)>,
}

impl Jobs {
    pub fn running(&self) -> Vec<Job> {
        let running = self.0.iter().filter(|(_, job)| !matches!(job.stage, Stage::Over(_)));
        running.map(|(dir, _)| Job::at(dir.clone())).collect()
    }

    pub fn has_worker_in(&self, dir: &Path) -> bool {
        self.0.values().any(|job| matches!(&job.stage, Stage::Started(Ran { worker: Some((at, _)), .. }) if at == dir))
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Job {
    pub dir: PathBuf,
}

impl Job {
    pub fn at(dir: PathBuf) -> Self {
        Self { dir }
    }

    pub fn all_under(dir: impl AsRef<Path>) -> Vec<Self> {
        let dir = dir.as_ref();
        with(|state| {
            let from = state.jobs.0.range(dir.to_owned()..).map(|(job, _)| job);
            from.take_while(|job| job.starts_with(dir)).cloned().map(Self::at).collect()
        })
    }

    pub fn start(&self, launch: Launch) -> Result<()> {
        disk::private_dir(&self.dir)?;
        if self.state()? == JobState::NotStarted {
            let job = Supervised { stage: Stage::Launched(Box::new(launch.command)), stopped: false };
            with(|state| state.jobs.0.insert(self.dir.clone(), job));
        }
        Ok(())
    }

    pub fn state(&self) -> Result<JobState> {
        Ok(with(|state| match state.jobs.0.get(&self.dir).map(|job| &job.stage) {
            None => JobState::NotStarted,
            Some(Stage::Over(ended)) => ended.clone(),
            Some(_) => JobState::Running,
        }))
    }

    pub fn wait(&self) -> Result<JobState> {
        while self.state()? == JobState::Running {
            if interrupt::requested() {
                self.stop()?;
            }
            self.advance();
            // Commands take long, and that is when a train gathers.
            if self.state()? == JobState::Running {
                give_way();
            }
        }
        self.state()
    }

    pub fn stop(&self) -> Result<()> {
        with(|state| state.jobs.0.get_mut(&self.dir).map(|job| job.stopped = true));
        Ok(())
    }

    pub fn log(&self) -> PathBuf {
        self.dir.join("log")
    }

    pub fn stdout(&self) -> PathBuf {
        self.log()
    }

    pub fn tail(&self, _lines: usize) -> String {
        std::fs::read_to_string(self.log()).unwrap_or_default()
    }

    /// Takes it one stage further.
    pub fn advance(&self) {
        self.change(|stage, stopped| match stage {
            Stage::Launched(_) if stopped => {
                Stage::Started(Ran { status: Status::Stopped, output: String::new(), worker: None })
            }
            Stage::Launched(command) => Stage::Started(history::execute(&command)),
            Stage::Started(Ran { status, output, worker }) => with(|state| {
                // `gc` may have taken the folder of a task that has ended.
                _ = std::fs::write(self.log(), &output);
                state.diary.stopped.extend(worker.filter(|_| stopped).map(|(_, dispatch)| dispatch));
                let status = if stopped { Status::Stopped } else { status };
                let exit = Exit { status, millis: 0, log: Digest::of_bytes(output), strays: state.mishap(30) };
                Stage::Over(JobState::Exited(exit))
            }),
            over => over,
        });
    }

    /// Kills the supervisor and the command.
    pub fn lose(&self) {
        self.change(|stage, _| match stage {
            Stage::Launched(_) => Stage::Over(JobState::NotStarted),
            Stage::Started(_) => Stage::Over(JobState::Lost),
            over => over,
        });
    }

    fn change(&self, next: impl FnOnce(Stage, bool) -> Stage) {
        let Supervised { stage, stopped } = with(|state| state.jobs.0.remove(&self.dir)).unwrap();
        let job = Supervised { stage: next(stage, stopped), stopped };
        with(|state| {
            state.jobs.0.insert(self.dir.clone(), job);
            state.scheduler.wake(Topic::Locks);
        });
    }
}
