//! The process between an executor and a command. It outlives the executor, so the command's
//! timeout, log and exit receipt do not depend on anyone waiting for them.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::time::{Duration, Instant};

use super::log::Log;
use super::receipt::{Exit, Start, Status};
use super::watch::{Output, Watch};
use super::{Job, Launch, Lock, interrupt, os};
use crate::model::{AtPath, Code, Result};

/// The first argument that makes this binary a supervisor.
pub const SUPERVISE: &str = "supervise";

/// The supervisor's `main`. It takes the arguments that follow [`SUPERVISE`], and the job's lock as stdin.
pub fn supervise(args: impl Iterator<Item = OsString>) -> ExitCode {
    let usage = || Code::Usage.error(format!("`{SUPERVISE}` is started by `git progression` itself"));
    let Err(error) = parse(args).ok_or_else(usage).and_then(|(job, launch)| run(&job, launch)) else {
        return ExitCode::SUCCESS;
    };
    // The executor that would read this may be gone.
    let _ = writeln!(io::stderr(), "{}", error.message);
    ExitCode::from(if error.code == Code::Usage { 2 } else { 1 })
}

/// Whether we descend from the supervisor of a job under `folder`. Clearing the environment does
/// not hide that. Always false where there is no `/proc`.
pub fn supervised_under(folder: &Path) -> bool {
    let Ok(folder) = folder.canonicalize() else { return false };
    os::ancestors()
        .any(|line| matches!(&line[..], [_, verb, dir, ..] if verb == SUPERVISE && Path::new(dir).starts_with(&folder)))
}

/// The command line that [`parse`] reads. Variables pass by inheritance, so that their values
/// are neither on the disk nor in a list of processes.
pub(super) fn command(dir: &Path, launch: &Launch) -> io::Result<Command> {
    let mut supervisor = Command::new(std::env::current_exe()?);
    supervisor.arg(SUPERVISE).arg(dir.canonicalize()?);
    supervisor.arg(u64::try_from(launch.timeout.as_millis()).unwrap_or(u64::MAX).to_string());
    supervisor.args([launch.durable, launch.split_output].map(|flag| flag.to_string()));
    supervisor
        .args([launch.stdin.as_deref(), launch.command.get_current_dir()].map(|path| path.unwrap_or(Path::new(""))));
    supervisor.arg(launch.command.get_program()).args(launch.command.get_args());
    for (name, value) in launch.command.get_envs() {
        match value {
            Some(value) => supervisor.env(name, value),
            None => supervisor.env_remove(name),
        };
    }
    Ok(supervisor)
}

fn parse(mut args: impl Iterator<Item = OsString>) -> Option<(Job, Launch)> {
    let path = |word: OsString| (!word.is_empty()).then(|| PathBuf::from(word));
    let job = Job::at(path(args.next()?)?);
    let timeout = Duration::from_millis(args.next()?.to_str()?.parse().ok()?);
    let durable = args.next()?.to_str()?.parse().ok()?;
    let split_output = args.next()?.to_str()?.parse().ok()?;
    let (stdin, cwd) = (path(args.next()?), path(args.next()?));
    let mut command = Command::new(args.next()?);
    command.args(args);
    if let Some(cwd) = cwd {
        command.current_dir(cwd);
    }
    Some((job, Launch { command, stdin, timeout, durable, split_output }))
}

fn run(job: &Job, launch: Launch) -> Result<()> {
    let Launch { mut command, stdin, timeout, durable, split_output } = launch;
    // From here on, what kills the executor's group misses us, and the command has no terminal to
    // prompt at. A signal that comes sooner finds the job not started.
    rustix::process::setsid().map_err(io::Error::from).at(&job.dir)?;
    interrupt::install();
    os::adopt_orphans();
    let _supervised = Lock::take(job.supervisor_lock())?;
    // A plain `dup` stays open in the command, which so keeps the job running if we are killed.
    let _running = rustix::io::dup(io::stdin()).map_err(io::Error::from).at(&job.dir)?;
    // A file, unlike a pipe, blocks no one however large it is and whether or not it is read.
    command.stdin(stdin.map_or(Ok(Stdio::null()), |path| File::open(&path).map(Stdio::from).at(&path))?);
    if !(Start { timeout }).win(&job.dir, durable)? {
        return Ok(());
    }

    let stdout = split_output.then(|| Log::create(job.stdout())).transpose()?;
    let mut output = Output { log: Log::create(job.log())?, stdout };
    let began = Instant::now();
    let signalled = std::cell::OnceCell::new();
    let reason_to_end = || {
        if job.is_stopped() {
            Some(Status::Stopped)
        } else if interrupt::requested() {
            // A signal to every process reaches the executor too, which then asks for a stop. One
            // to us alone is no stop, or the command that sent it would be started for ever.
            let unasked = signalled.get_or_init(Instant::now).elapsed() > Duration::from_millis(500);
            unasked.then_some(Status::Signal(signal_hook::consts::SIGTERM))
        } else {
            (began.elapsed() >= timeout).then_some(Status::TimedOut)
        }
    };
    let program = command.get_program().to_owned();
    let (status, strays) = if job.is_stopped() {
        (Status::Stopped, false)
    } else {
        match Watch::spawn(command, &mut output) {
            Ok(mut watch) => (watch.wait(reason_to_end), !watch.end_all()),
            Err(cause) => (Status::NotFound(format!("{}: {cause}", program.display())), false),
        }
    };
    let millis = began.elapsed().as_millis() as u64;
    output.stdout.map(Log::finish).transpose()?;
    Exit { status, millis, log: output.log.finish()?, strays }.write(&job.dir, durable)
}
