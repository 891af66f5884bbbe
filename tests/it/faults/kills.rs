//! `kill -9` at random moments. It needs no fault points, so it works on a release build.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Mutex;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use rustix::process::{Pid, Signal, kill_process};

use super::recovery::{LifeCycle, Plan};
use super::seeds;
use crate::support::{Background, Ran, Shell, World, wait_until};

#[test]
fn a_task_lands_once_with_all_its_work_however_it_is_killed() {
    let wanted = seeds::number("PROGRESSION_KILLS").unwrap_or(10) as usize;
    let total = Mutex::new(BTreeMap::<String, usize>::new());
    let next_kill = Mutex::new(0..wanted);
    let play = |parity: usize| {
        let mut killer = Killer { next_kill: &next_kill, durations: BTreeMap::new(), made: Vec::new() };
        for n in (parity..).step_by(2).take_while(|_| !next_kill.lock().unwrap().is_empty()) {
            let plan = Plan { workers: parity == 1, share: n % 3 == 2, squash: n % 5 > 2 };
            let world = World::new();
            let mut cycle = LifeCycle::new(&world, "repo", plan);
            cycle.play(&mut |at, line| killer.run(at, line, plan, &world.path("origin.git")));
            let answers = cycle.answered.iter().map(|(code, &count)| (format!("answers to {code}"), count));
            let kills = killer.made.drain(..).map(|kind| (kind.to_owned(), 1));
            for (what, count) in answers.chain(kills).chain([("life cycles".to_owned(), 1)]) {
                *total.lock().unwrap().entry(what).or_default() += count;
            }
        }
    };
    thread::scope(|scope| (0..2).for_each(|parity| _ = scope.spawn(move || play(parity))));
    println!("{:#?}", total.lock().unwrap());
}

struct Killer<'a> {
    /// The numbers of the kills that are still to be made. The odd ones take the descendants too.
    next_kill: &'a Mutex<std::ops::Range<usize>>,
    /// The longest that each command has recently taken, shared or not.
    durations: BTreeMap<(String, bool), Duration>,
    made: Vec<&'static str>,
}

impl Killer<'_> {
    fn run(&mut self, at: &Shell, line: &str, plan: Plan, server: &Path) -> Option<Ran> {
        let binary = env::var_os("PROGRESSION_BINARY").unwrap_or(env!("CARGO_BIN_EXE_git-progression").into());
        let verb = line.split(' ').nth(1).unwrap_or_default().to_owned();
        let longest = self.durations.entry((verb, plan.share)).or_default();
        let (began, delay) = (Instant::now(), longest.mul_f64(fastrand::f64()));
        let mut command = Background::spawn(at.command(binary, line));
        let armed = !longest.is_zero() && fastrand::u8(..4) > 0;
        while armed && command.is_running() {
            if began.elapsed() < delay {
                thread::sleep(Duration::from_micros(200));
                continue;
            }
            // This thread has no other child.
            let (mut numbers, root) = (self.next_kill.lock().unwrap(), children(Path::new("/proc/thread-self"))[0]);
            // A process that has ended is not killed, and does not count.
            if !numbers.is_empty() && freeze(root) {
                let whole = numbers.next().unwrap() % 2 == 1;
                let victims = if whole { family(root, server) } else { vec![root] };
                victims.into_iter().rev().for_each(|id| _ = kill_process(id, Signal::KILL));
                self.made.push(if whole { "kills with all descendants" } else { "kills of the process alone" });
                drop(numbers);
                assert!(command.finish().was_killed());
                return None;
            }
            break;
        }
        let ran = command.finish();
        *longest = began.elapsed().max(longest.mul_f64(0.9));
        if ran.stdout().contains("when no git is running") {
            wait_until("the gits of killed commands have ended", || !is_git_running_in(&at.dir));
        }
        Some(ran)
    }
}

fn is_git_running_in(repo: &Path) -> bool {
    let world = repo.parent().unwrap();
    fs::read_dir("/proc").unwrap().flatten().any(|process| {
        fs::read_link(process.path().join("cwd")).is_ok_and(|dir| dir.starts_with(world))
            && fs::read_to_string(process.path().join("comm")).is_ok_and(|name| name == "git\n")
    })
}

/// Stops a process, so that it neither starts nor reaps children. False if it has ended.
fn freeze(id: Pid) -> bool {
    _ = kill_process(id, Signal::STOP);
    loop {
        let stat = fs::read_to_string(format!("/proc/{}/stat", id.as_raw_pid())).unwrap_or_default();
        match stat.rsplit_once(") ").and_then(|(_, rest)| rest.chars().next()) {
            Some('T') => return true,
            None | Some('Z' | 'X') => return false,
            _ => thread::yield_now(),
        }
    }
}

/// A stopped process and its descendants, all stopped, so that no id can pass to another process.
/// The server is on this machine only for the test, and does not die with its client.
fn family(id: Pid, server: &Path) -> Vec<Pid> {
    let threads = fs::read_dir(format!("/proc/{}/task", id.as_raw_pid())).into_iter().flatten().flatten();
    let serves = |id: Pid| fs::read_link(format!("/proc/{}/cwd", id.as_raw_pid())).is_ok_and(|dir| dir == server);
    let children = threads.flat_map(|thread| children(&thread.path())).filter(|&child| !serves(child) && freeze(child));
    [id].into_iter().chain(children.flat_map(|child| family(child, server))).collect()
}

fn children(thread: &Path) -> Vec<Pid> {
    let list = fs::read_to_string(thread.join("children")).unwrap_or_default();
    list.split_whitespace().filter_map(|id| Pid::from_raw(id.parse().ok()?)).collect()
}
