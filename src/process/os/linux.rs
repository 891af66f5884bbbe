//! What only Linux offers: `/proc` and subreapers. `portable.rs` has the same functions.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::{fs, iter};

use rustix::process::{Pid, getpid, getppid, set_child_subreaper};

/// Makes our orphaned descendants our children, so that none gets out of sight.
pub fn adopt_orphans() {
    // A sandbox may refuse. The process group and the output pipe still find most of them.
    let _ = set_child_subreaper(Some(getpid()));
}

/// Our descendants that are not in the process group `group`.
pub fn descendants_outside(group: Pid) -> Vec<Pid> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = entries.filter_map(|entry| pid(entry.file_name().to_str()?));
    let mut children = HashMap::<Pid, Vec<Process>>::new();
    for process in pids.filter_map(Process::read) {
        children.entry(process.parent).or_default().push(process);
    }
    let (mut parents, mut outside) = (vec![getpid()], Vec::new());
    while let Some(parent) = parents.pop() {
        for child in children.remove(&parent).unwrap_or_default() {
            parents.push(child.pid);
            outside.extend((child.group != Some(group)).then_some(child.pid));
        }
    }
    outside
}

/// The command line of each ancestor, nearest first.
pub fn ancestors() -> impl Iterator<Item = Vec<OsString>> {
    iter::successors(getppid(), |&pid| Some(Process::read(pid)?.parent)).filter_map(|pid| {
        let line = fs::read(format!("/proc/{}/cmdline", pid.as_raw_pid())).ok()?;
        Some(line.split(|&b| b == 0).map(|word| OsStr::from_bytes(word).to_owned()).collect())
    })
}

/// Whether we were started with this signal ignored.
pub fn ignores(signal: i32) -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| u128::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    mask.is_some_and(|mask| mask & (1 << (signal - 1)) != 0)
}

struct Process {
    pid: Pid,
    parent: Pid,
    /// None if the group's leader is outside our namespace.
    group: Option<Pid>,
}

impl Process {
    /// None if the process is gone or has no parent.
    fn read(of: Pid) -> Option<Self> {
        let stat = fs::read(format!("/proc/{}/stat", of.as_raw_pid())).ok()?;
        // The name comes first, in parentheses, and may itself hold any byte.
        let after_name = str::from_utf8(stat.rsplit(|&b| b == b')').next()?).ok()?;
        let mut fields = after_name.split_whitespace().skip(1);
        Some(Self { pid: of, parent: pid(fields.next()?)?, group: pid(fields.next()?) })
    }
}

fn pid(text: &str) -> Option<Pid> {
    Pid::from_raw(text.parse().ok().filter(|&raw| raw > 0)?)
}
