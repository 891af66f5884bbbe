//! A command that runs, and one that has run. Every failed assertion shows the whole output.

use std::fs::File;
use std::io::{Read, Seek};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Output, Stdio};

use assert_cmd::assert::Assert;
use itertools::Itertools;
use predicates::prelude::*;
use predicates::str::contains;
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::Value;

use super::{World, comes_true};

/// A command in a process group of its own, as a shell's job is. Dropping it kills the group.
pub struct Background {
    line: String,
    child: Child,
    /// Files and not pipes, so that no descendant can hold up the test.
    streams: [File; 2],
}

impl Background {
    pub fn spawn(mut command: Command) -> Self {
        let words: Vec<_> = command.get_args().map(|word| word.to_string_lossy()).collect();
        let line = format!("{} {}", command.get_program().display(), words.join(" "));
        let streams = [tempfile::tempfile().unwrap(), tempfile::tempfile().unwrap()];
        command.stdin(Stdio::null()).stdout(streams[0].try_clone().unwrap()).stderr(streams[1].try_clone().unwrap());
        let child = command.process_group(0).spawn().unwrap_or_else(|cause| panic!("{command:?}: {cause}"));
        Self { line, child, streams }
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// Waits until a script has left this mark. If the command ends first, fails with its output.
    #[track_caller]
    pub fn reaches(mut self, world: &World, mark: &str) -> Self {
        comes_true(|| world.count(mark) > 0 || !self.is_running());
        assert!(world.count(mark) > 0, "the mark {mark} was never left: {}", self.kill());
        self
    }

    /// Ctrl-C.
    #[track_caller]
    pub fn interrupt(mut self) -> Ran {
        self.signal(Signal::INT);
        self.finish()
    }

    #[track_caller]
    pub fn kill(mut self) -> Ran {
        self.signal(Signal::KILL);
        self.finish()
    }

    #[track_caller]
    pub fn finish(mut self) -> Ran {
        let ended = comes_true(|| !self.is_running());
        self.signal(Signal::KILL);
        let status = self.child.wait().unwrap();
        let [stdout, stderr] = self.streams.each_mut().map(|file| {
            let mut bytes = Vec::new();
            file.rewind().and_then(|()| file.read_to_end(&mut bytes)).unwrap();
            bytes
        });
        let ran = Ran { line: std::mem::take(&mut self.line), output: Output { status, stdout, stderr } };
        assert!(ended, "it hangs: {ran}");
        ran
    }

    /// Only while the child is ours: afterwards its id may be anyone's.
    fn signal(&mut self, signal: Signal) {
        if self.is_running() {
            let _ = kill_process_group(Pid::from_child(&self.child), signal);
        }
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
        let _ = self.child.wait();
    }
}

pub struct Ran {
    line: String,
    output: Output,
}

impl Ran {
    pub fn stdout(&self) -> String {
        String::from_utf8_lossy(&self.output.stdout).into_owned()
    }

    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&self.output.stderr).into_owned()
    }

    pub fn succeeded(&self) -> bool {
        self.output.status.success()
    }

    pub fn was_killed(&self) -> bool {
        self.output.status.signal() == Some(Signal::KILL.as_raw())
    }

    /// Stdout, which must be one JSON value.
    #[track_caller]
    pub fn json(&self) -> Value {
        let value = serde_json::from_slice(&self.output.stdout);
        assert!(value.is_ok(), "stdout is not JSON: {self}");
        value.unwrap()
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        Assert::new(self.output.clone()).append_context("command", self.line.clone()).code(code);
        self
    }

    /// Exit 1, and this code in the output of `--json`.
    #[track_caller]
    pub fn fails_with(self, code: &str) -> Self {
        assert!(self.json()["error"]["code"] == code, "expected the error {code}: {self}");
        self.exits(1)
    }

    /// The text is on stdout or stderr, wherever its lines were broken.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        self.prints(contains(unwrapped(text)))
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        self.prints(contains(unwrapped(text)).not())
    }

    #[track_caller]
    fn prints(self, expected: impl Predicate<str>) -> Self {
        assert!(expected.eval(&unwrapped(&(self.stdout() + &self.stderr()))), "expected {expected}: {self}");
        self
    }
}

/// Each run of spaces and line breaks becomes one space.
fn unwrapped(text: &str) -> String {
    text.replace('\n', " ").chars().dedup_by(|a, b| (*a, *b) == (' ', ' ')).collect()
}

impl std::fmt::Display for Ran {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "\n$ {}\n{}\n--- stdout\n{}--- stderr\n{}",
            self.line,
            self.output.status,
            self.stdout(),
            self.stderr()
        )
    }
}
