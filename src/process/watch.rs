//! A running command and its descendants, as the supervisor sees them.
//!
//! Threads do the blocking reads and waits and only send news, so nothing that a child does, or
//! fails to do, can hold up the supervisor.

use std::io::{self, ErrorKind, PipeReader, Read};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use rustix::io::{Errno, retry_on_intr};
use rustix::process::{self, Pid, Signal, WaitId, WaitIdOptions, WaitOptions, WaitStatus};

use super::interrupt::TICK;
use super::log::Log;
use super::{Status, os};

/// How long processes get to act on a signal, and a pipe to run dry.
const GRACE: Duration = Duration::from_secs(2);

pub struct Output {
    pub log: Log,
    pub stdout: Option<Log>,
}

enum News {
    Stdout(Vec<u8>),
    Stderr(Vec<u8>),
    PipeClosed,
    Reaped(Pid, WaitStatus),
}

pub struct Watch<'a> {
    /// The command, and so the id of its process group.
    leader: Pid,
    status: Option<Status>,
    open_pipes: usize,
    output: &'a mut Output,
    news: Receiver<News>,
    /// Keeps the channel open after the threads end, so that waiting on it still pauses.
    _sender: SyncSender<News>,
}

impl<'a> Watch<'a> {
    pub fn spawn(mut command: Command, output: &'a mut Output) -> io::Result<Self> {
        // Bounded, so that a flood of output waits in the pipe and not in our memory.
        let (sender, news) = mpsc::sync_channel(16);
        let (stdout, stdout_end) = io::pipe()?;
        // One pipe for both, where that will do, keeps their lines in order.
        let (stderr, stderr_end) = match output.stdout {
            Some(_) => io::pipe().map(|(pipe, end)| (Some(pipe), end))?,
            None => (None, stdout_end.try_clone()?),
        };
        let leader = Pid::from_child(&command.stdout(stdout_end).stderr(stderr_end).process_group(0).spawn()?);
        let open_pipes = 1 + usize::from(stderr.is_some());
        relay(stdout, News::Stdout, sender.clone());
        if let Some(stderr) = stderr {
            relay(stderr, News::Stderr, sender.clone());
        }
        reap(sender.clone());
        Ok(Self { leader, status: None, open_pipes, output, news, _sender: sender })
    }

    /// Waits until the command exits or there is a reason to end it.
    pub fn wait(&mut self, reason_to_end: impl Fn() -> Option<Status>) -> Status {
        loop {
            self.listen();
            if let Some(status) = self.status.take().or_else(&reason_to_end) {
                return status;
            }
        }
    }

    /// Ends whatever is left, and takes the rest of the output. False if something may have survived.
    pub fn end_all(&mut self) -> bool {
        self.signal(Signal::TERM);
        // KILL is sent again and again, because a process may fork while we list them.
        let gone = self.within_grace(Self::is_alone) || self.within_grace(|watch| !watch.signal(Signal::KILL));
        self.within_grace(|watch| watch.open_pipes == 0) && gone
    }

    /// Signals every descendant within reach. False if there is none.
    fn signal(&self, signal: Signal) -> bool {
        if self.is_alone() {
            return false;
        }
        // A failure means that the process has just ended, or will be reported as a stray.
        let _ = process::kill_process_group(self.leader, signal);
        for descendant in os::descendants_outside(self.leader) {
            let _ = process::kill_process(descendant, signal);
        }
        true
    }

    fn is_alone(&self) -> bool {
        let look = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        matches!(process::waitid(WaitId::All, look), Err(Errno::CHILD))
            && process::test_kill_process_group(self.leader) == Err(Errno::SRCH)
    }

    fn within_grace(&mut self, done: impl Fn(&Self) -> bool) -> bool {
        let began = Instant::now();
        while !done(self) {
            if began.elapsed() > GRACE {
                return false;
            }
            self.listen();
        }
        true
    }

    /// Takes one piece of news, or lets a tick pass.
    fn listen(&mut self) {
        match self.news.recv_timeout(TICK) {
            Ok(News::Stdout(bytes)) => {
                self.output.log.push(&bytes);
                if let Some(stdout) = &mut self.output.stdout {
                    stdout.push(&bytes);
                }
            }
            Ok(News::Stderr(bytes)) => self.output.log.push(&bytes),
            Ok(News::PipeClosed) => self.open_pipes -= 1,
            Ok(News::Reaped(pid, how)) if pid == self.leader => {
                self.status = how.exit_status().map(Status::Code).or(how.terminating_signal().map(Status::Signal));
            }
            Ok(News::Reaped(..)) | Err(_) => {}
        }
    }
}

fn relay(mut pipe: PipeReader, news: fn(Vec<u8>) -> News, to: SyncSender<News>) {
    thread::spawn(move || {
        let mut buffer = vec![0; 64 << 10];
        loop {
            match pipe.read(&mut buffer) {
                Ok(count @ 1..) => to.send(news(buffer[..count].to_vec()))?,
                Err(cause) if cause.kind() == ErrorKind::Interrupted => {}
                _ => return to.send(News::PipeClosed),
            }
        }
    });
}

/// Collects every child as it ends, adopted ones too: a script that waits for its daemon to go
/// would otherwise wait for ever on a zombie.
fn reap(to: SyncSender<News>) {
    thread::spawn(move || {
        while let Ok(Some((pid, how))) = retry_on_intr(|| process::wait(WaitOptions::empty())) {
            if to.send(News::Reaped(pid, how)).is_err() {
                break;
            }
        }
    });
}
