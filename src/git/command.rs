//! The gateway through which git is spawned.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader, IsTerminal, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Output, Stdio};
use std::sync::OnceLock;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};

use super::Repo;
use crate::model::{AtPath, Code, Error, Result};
use crate::process::Lock;

/// What `git rev-parse --local-env-vars` prints. A child that inherits these from a hook would
/// work on the hook's repository, wherever it stands.
pub const LOCAL_ENV_VARS: &[&str] = &[
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_CONFIG",
    "GIT_CONFIG_PARAMETERS",
    "GIT_CONFIG_COUNT",
    "GIT_OBJECT_DIRECTORY",
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_GRAFT_FILE",
    "GIT_INDEX_FILE",
    "GIT_NO_REPLACE_OBJECTS",
    "GIT_REPLACE_REF_BASE",
    "GIT_PREFIX",
    "GIT_INTERNAL_SUPER_PREFIX",
    "GIT_SHALLOW_FILE",
    "GIT_COMMON_DIR",
];

static PATIENCE: OnceLock<Duration> = OnceLock::new();

/// From now on, this process ends a fetch that takes longer.
pub fn limit_patience(patience: Duration) {
    _ = PATIENCE.set(patience);
}

/// The settings that the user gave through the environment still count for it.
pub(super) fn outside_any_repository(program: &str) -> Command {
    let mut command = Command::new(program);
    for name in LOCAL_ENV_VARS.iter().filter(|name| !name.starts_with("GIT_CONFIG_")) {
        command.env_remove(name);
    }
    command
}

/// What `git --version` prints.
pub fn version() -> Result<String> {
    Git::anywhere().args(["version"]).line()
}

/// The lock file that git says it could not create.
pub(super) fn lock_named_in(said: &str) -> Option<&Path> {
    said.split('\'').find(|part| part.ends_with(".lock") && said.contains("File exists")).map(Path::new)
}

pub(super) fn locked(file: &Path) -> Error {
    Code::RefLocked
        .error(format!("{} is in git's way", file.display()))
        .fact("another git is still writing, or one died and left the file")
        .next(format!("when no git is running: rm {}", shlex::try_quote(&file.to_string_lossy()).unwrap_or_default()))
}

pub(super) struct Git {
    command: Command,
    /// How many arguments come before the caller's.
    preamble: usize,
    input: Option<Vec<u8>>,
    attended: bool,
    patience: Option<Duration>,
}

impl Repo {
    pub(super) fn git<S: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = S>) -> Git {
        let mut git = Git::anywhere().env("GIT_DIR", &self.common_dir);
        git.command.current_dir(self.home());
        if let Some(scratch) = &self.scratch {
            git = git.env("GIT_OBJECT_DIRECTORY", scratch.path());
        }
        git.args(args)
    }
}

impl Git {
    fn anywhere() -> Self {
        let mut command = outside_any_repository("git");
        command.args(["--no-replace-objects", "-c", "core.fsync=committed,reference"]);
        command.env("LC_ALL", "C").env("GIT_OPTIONAL_LOCKS", "0").stdin(Stdio::null());
        Self { preamble: command.get_args().len(), command, input: None, attended: false, patience: None }
    }

    /// Naming the `.git` file keeps git from finding a repository further up if it is gone.
    pub fn in_worktree(path: &Path) -> Self {
        let mut git = Self::anywhere().env("GIT_DIR", path.join(".git")).env("GIT_WORK_TREE", path);
        git.command.current_dir(path);
        git
    }

    pub fn args<S: AsRef<OsStr>>(mut self, args: impl IntoIterator<Item = S>) -> Self {
        self.command.args(args);
        self
    }

    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn input(mut self, bytes: Vec<u8>) -> Self {
        self.command.stdin(Stdio::piped());
        self.input = Some(bytes);
        self
    }

    /// Git inherits the lock, so whoever takes it after our death waits for git too.
    pub fn holding(mut self, lock: Option<&Lock>) -> Result<Self> {
        if let Some(lock) = lock {
            self.command.stdin(lock.as_stdin()?);
        }
        Ok(self)
    }

    /// Git and ssh may ask for a password, if there is someone to ask.
    pub fn may_prompt(mut self) -> Self {
        self.attended = std::io::stdin().is_terminal();
        self
    }

    /// For a git that others wait for. See [`limit_patience`].
    pub fn impatient(mut self) -> Self {
        self.patience = PATIENCE.get().copied();
        self
    }

    /// For a git that reads files' contents, which in a partial clone it has to fetch.
    pub fn may_fetch(self, repo: &Repo) -> Self {
        if repo.partial { self.may_prompt() } else { self }
    }

    /// In a process group of its own, git finishes and removes its lock files if ours is killed. But if
    /// anything in that group reads the terminal, the kernel stops it for good.
    fn spawn(&mut self) -> Result<Child> {
        tracing::debug!("spawn git {}", self.describe());
        if !self.attended {
            self.command.process_group(0).env("GIT_TERMINAL_PROMPT", "0").env("SSH_ASKPASS_REQUIRE", "force");
        }
        self.command.spawn().at("git")
    }

    fn describe(&self) -> String {
        let args: Vec<_> = self.command.get_args().skip(self.preamble).map(OsStr::to_string_lossy).collect();
        args.join(" ")
    }

    pub fn output(&mut self) -> Result<Output> {
        self.command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = self.spawn()?;
        let feed = child.stdin.take().zip(self.input.take());
        std::thread::scope(|scope| {
            if let Some((mut stdin, input)) = feed {
                // If git stops reading, its exit status says why.
                scope.spawn(move || stdin.write_all(&input));
            }
            let (_running, ended) = mpsc::channel::<()>();
            if let Some(patience) = self.patience {
                let group = Pid::from_child(&child);
                let is_late = move || ended.recv_timeout(patience) == Err(RecvTimeoutError::Timeout);
                scope.spawn(move || is_late().then(|| kill_process_group(group, Signal::TERM)));
            }
            child.wait_with_output().at("git")
        })
    }

    /// For a command that talks as it works. If we die, writing to our pipe would kill it half way.
    pub fn run_unheard(mut self) -> Result<()> {
        self.command.stdout(Stdio::null()).stderr(Stdio::null());
        self.spawn()?.wait().at("git").map(drop)
    }

    /// Its stdout, if it succeeds.
    pub fn run(mut self) -> Result<Vec<u8>> {
        let output = self.output()?;
        if output.status.success() { Ok(output.stdout) } else { Err(self.failure(&output.stderr)) }
    }

    pub fn line(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.run()?).trim_end().to_owned())
    }

    pub fn failure(&self, stderr: &[u8]) -> Error {
        let described = self.describe();
        let verb = described.split(' ').find(|word| !word.starts_with('-') && !word.contains('=')).unwrap_or_default();
        let said = String::from_utf8_lossy(stderr);
        let error = lock_named_in(&said).map_or_else(|| Code::Git.error(format!("git {verb} failed")), locked);
        error.facts(said.lines().map(str::trim_end).filter(|line| !line.is_empty()))
    }

    pub fn pipe(mut self, stderr: Stdio) -> Result<Pipe> {
        self.command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(stderr);
        let mut child = self.spawn()?;
        let answers = BufReader::new(child.stdout.take().expect("stdout is piped"));
        Ok(Pipe { child, answers })
    }
}

/// A long-lived git that answers in lines.
pub(super) struct Pipe {
    child: Child,
    answers: BufReader<ChildStdout>,
}

impl Pipe {
    /// The last of `count` lines that it answers, or `None` if it has ended.
    pub fn ask(&mut self, request: &str, count: usize) -> Option<String> {
        self.child.stdin.as_mut()?.write_all(request.as_bytes()).ok()?;
        (&mut self.answers).lines().nth(count - 1)?.ok()
    }
}

impl Drop for Pipe {
    fn drop(&mut self) {
        // Waiting closes its stdin, at which git drops an open transaction and ends.
        _ = self.child.wait();
    }
}

/// The fields of output that git wrote with `-z`.
pub(super) fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0).filter(|field| !field.is_empty())
}
