//! Runs the commands of a policy or a contract, each as a supervised job.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use super::{Attempt, Scene};
use crate::git::LOCAL_ENV_VARS;
use crate::model::{Code, Fault, Oid, Result};
use crate::process::{Exit, Job, JobState, Launch, Status, disk, interrupt};

/// Holds the clone's id in everything that we run, so that we know when we are called from there.
pub const CLONE_VARIABLE: &str = "PROGRESSION_CLONE";

/// What gives a command the user's signing key. With signers, commands do not get these.
const KEY_VARIABLES: [&str; 4] = ["SSH_AUTH_SOCK", "SSH_AGENT_PID", "GIT_SSH", "GIT_SSH_COMMAND"];

/// A worktree or checkout in which commands run, and the change that they are about.
#[derive(Debug, Clone)]
pub struct Site {
    pub path: PathBuf,
    pub port: u16,
    pub base: Oid,
    pub head: Oid,
}

impl Scene<'_> {
    pub(super) fn shell(&self, site: &Site, role: &str, script: &str) -> Result<Command> {
        self.command(site, role, ["sh", "-c", script])
    }

    pub(super) fn command<S: AsRef<OsStr>>(
        &self,
        site: &Site,
        role: &str,
        words: impl IntoIterator<Item = S>,
    ) -> Result<Command> {
        let repo = self.store.repo();
        let runner = repo.config("progression.runner").map(|runner| format!("{runner} \"$@\""));
        let wrapper =
            runner.iter().flat_map(|runner| ["sh", "-c", runner, "runner"]).map(|word| OsStr::new(word).to_owned());
        let mut words = wrapper.chain(words.into_iter().map(|word| word.as_ref().to_owned()));
        let mut command = Command::new(words.next().unwrap_or_default());
        command.args(words).current_dir(&site.path).env("PWD", &site.path);
        // If we run inside a worker of another repository, its files are not ours to pass on.
        for name in LOCAL_ENV_VARS.iter().chain(&["PROGRESSION_BRIEF", "PROGRESSION_REPORT"]) {
            command.env_remove(name);
        }
        if self.judge.policy.is_signed() && !repo.config_flag("progression.passKeys") {
            for name in KEY_VARIABLES {
                command.env_remove(name);
            }
            let settings = [("user.signingkey", ""), ("commit.gpgsign", "false"), ("tag.gpgsign", "false")];
            command.env("GIT_CONFIG_COUNT", settings.len().to_string());
            for (n, (key, value)) in settings.into_iter().enumerate() {
                command.env(format!("GIT_CONFIG_KEY_{n}"), key).env(format!("GIT_CONFIG_VALUE_{n}"), value);
            }
        }
        command
            .env(CLONE_VARIABLE, self.store.clone_id()?.as_str())
            .env("PROGRESSION_TASK", self.task.id().as_str())
            .env("PROGRESSION_ROLE", role)
            .env("PROGRESSION_BASE", site.base.to_string())
            .env("PROGRESSION_HEAD", site.head.to_string())
            .env("PROGRESSION_DISPATCH", self.dir.file_name().unwrap_or_default())
            .env("PROGRESSION_PORT", site.port.to_string());
        Ok(command)
    }

    /// Starts a command that may be run again, in a job folder of its own.
    pub(super) fn start(&self, name: &str, command: Command, timeout: Duration) -> Result<Job> {
        interrupt::check()?;
        disk::private_dir(&self.dir)?;
        let number = std::fs::read_dir(&self.dir).map_or(0, Iterator::count) + 1;
        let free = (number..).map(|number| self.dir.join(format!("{number:03}-{name}"))).find(|dir| !dir.exists());
        let job = Job::at(free.unwrap_or_default());
        job.start(Launch { command, stdin: None, timeout, durable: false, split_output: false })?;
        Ok(job)
    }
}

/// Waits for a job that may be run again. If it was stopped, so is the effect.
pub(super) fn finish(job: &Job) -> Attempt<Exit> {
    match job.wait()? {
        JobState::Exited(exit) if exit.status != Status::Stopped => Ok(exit),
        JobState::Lost => {
            Err(Fault::Environment.with([format!("the command in {} lost its supervisor", name_of(&job.dir))]).into())
        }
        _ => Err(Code::Interrupted.error("the command was stopped").into()),
    }
}

/// Names a job without this machine's paths, which do not belong in a record.
pub(super) fn name_of(dir: &Path) -> String {
    let parts: Vec<_> = dir.iter().rev().take(2).map(OsStr::to_string_lossy).collect();
    parts.into_iter().rev().collect::<Vec<_>>().join("/")
}
