//! One task's life cycle, in which any command may be cut short. It goes on with `run`, and with
//! the commands that the program names, and no others.

use std::collections::BTreeMap;

use serde_json::Value;

use super::promises::{Diary, Oracle, Promise, Witness};
use super::witness::{self, NOTES, Repository};
use crate::support::{Ran, Shell, World};

/// Each keeps a kernel lock while it lives, so that a second one at the same time is noticed.
const WORKER: &str = r#"started
if command -v flock >/dev/null; then exec 9>$WORLD/at-work; flock -n 9 || mark doubled; fi
"#;
/// Its first attempt needs a correction.
const IMPLEMENT: &str = "echo $PROGRESSION_DISPATCH >>src/fix.txt; echo $PROGRESSION_DISPATCH >>$WORLD/written
if [ $(count implement) = 1 ]; then echo bug >src/mistake; else rm -f src/mistake; fi";

#[derive(Debug, Clone, Copy)]
pub struct Plan {
    pub workers: bool,
    pub share: bool,
    pub squash: bool,
}

pub struct LifeCycle<'a> {
    world: &'a World,
    plan: Plan,
    repo: Shell,
    remote: Shell,
    diary: Diary,
    /// How often each exception or error was answered with the command that it named.
    pub answered: BTreeMap<String, usize>,
    transcript: Vec<String>,
}

/// Runs a command line of the program. `None` if it was cut short.
pub type Runner<'a> = &'a mut dyn FnMut(&Shell, &str) -> Option<Ran>;

impl Drop for LifeCycle<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let last = &self.transcript[self.transcript.len().saturating_sub(12)..];
            println!("{:?}{}", self.plan, last.concat());
        }
    }
}

impl<'a> LifeCycle<'a> {
    /// `path` is where the repository is made.
    pub fn new(world: &'a World, path: &str, plan: Plan) -> Self {
        let check = world.script("check", &format!("{NOTES}if grep -rq bug src; then exit 1; fi; passed"));
        let workers = world.workers(&format!("{NOTES}{WORKER}{IMPLEMENT}"), &format!("{NOTES}{WORKER}approve"));
        let (land, workers) = (if plan.squash { "squash" } else { "merge" }, if plan.workers { &workers } else { "" });
        let policy = format!("share = {}\nland = '{land}'\nchecks.test = '{check}'\n{workers}", plan.share);
        let repo = world.init(path, "").seed(&policy);
        let (remote, (diary, answered, transcript)) = (world.remote_for(&repo), Default::default());
        Self { world, plan, repo, remote, diary, answered, transcript }
    }

    pub fn play(&mut self, run: Runner<'_>) {
        let judged = Repository::new(if self.plan.share { &self.remote } else { &self.repo }.clone());
        let (mut oracle, remote_before) = (Oracle::new(judged.base()), self.remote.refs());
        let mut next = Some(self.admission());
        let mut turns = 0..200;
        while let Some(line) = next {
            let at = if line.starts_with("review") { self.repo.by("bob") } else { self.repo.clone() };
            let ran = run(&at, &format!("--json {line}"));
            self.transcript.push(ran.as_ref().map_or_else(|| format!("\ncut short: {line}\n"), Ran::to_string));
            Promise::KillItAnywhere.holds(ran.is_none() || turns.next().is_some(), || "the task never ends".into());
            next = ran.map_or(Some("run fix".to_owned()), |ran| self.after(&ran.json()));
        }

        witness::copy_notes(self.world, &mut self.diary);
        let pushed = !self.plan.share && self.remote.refs() != remote_before;
        self.diary.leaks.extend(pushed.then(|| "the remote's refs have moved".to_owned()));
        oracle.look(&judged, &self.diary);
        Promise::NoFalseDone.holds(oracle.landed.contains_key("fix"), || "it ended, and has not landed".into());
        self.check_workers_and_work(&judged.at);
    }

    fn admission(&self) -> String {
        format!("admit fix -m Fix --allow src{}", if self.plan.workers { " --run" } else { "" })
    }

    /// The next command line, given what the last one printed.
    fn after(&mut self, printed: &Value) -> Option<String> {
        let task = printed.pointer("/tasks/0").unwrap_or(printed);
        let error = [&printed["error"], &task["error"]].into_iter().find(|error| error.is_object());
        let code = error.unwrap_or(&task["exception"])["code"].as_str();
        if code == Some("unknown-task") {
            return Some(self.admission());
        }
        code.inspect(|&code| *self.answered.entry(code.to_owned()).or_default() += 1);
        if error.is_none() && task["phase"] == "done" {
            return None;
        } else if task["waits_for"] == "submit" {
            self.work(task["worktree"].as_str().unwrap());
        } else if task["waits_for"] == "verdicts" {
            self.diary
                .approved
                .insert((task["candidate"].as_str().unwrap().parse().unwrap(), "bob@example.com".to_owned()));
        }
        let named = error.unwrap_or(task)["next"].as_str().unwrap_or_default();
        if let Some((_, files)) = named.split_once(": rm ") {
            // A git that was still running has removed its own.
            self.repo.sh(&format!("rm -f {files}")).exits(0);
            return Some("run fix".to_owned());
        }
        let command = named.strip_prefix("git progression ");
        Promise::KillItAnywhere.holds(command.is_some(), || format!("no command is named in {printed:#}"));
        command.map(str::to_owned)
    }

    /// By hand, once: a commit, and a file that git ignores.
    fn work(&self, worktree: &str) {
        let work = self.repo.cd(worktree);
        if !self.world.shell().has("written") {
            self.world.shell().write("written", "by hand\n");
            work.write("notes.local", "notes\n");
            work.commit("src/fix.txt", "by hand\n");
        }
    }

    fn check_workers_and_work(&self, judged: &Shell) {
        let started = self.diary.started.len();
        let resumed = self.answered.iter().filter(|(code, _)| code.starts_with("worker-")).map(|(_, count)| count);
        let allowed = if self.plan.workers { 3 + resumed.sum::<usize>() } else { 0 };
        Promise::KillItAnywhere.holds(started <= allowed, || format!("{started} workers started"));
        Promise::KillItAnywhere.holds(self.world.count("doubled") == 0, || "two workers ran at once".into());
        let landed = judged.git("show main:src/fix.txt");
        for line in witness::lines(self.world, "written") {
            Promise::NoWorkLost.holds(landed.contains(&line), || format!("the line `{line}` has not landed"));
        }
        let notes = self.repo.sh("cat ../*.progression/_salvage/fix*/notes.local").stdout();
        Promise::NoWorkLost.holds(self.plan.workers || notes.contains("notes"), || "the ignored file is gone".into());
        assert_eq!(self.repo.git("status --porcelain"), "");
        assert_eq!(self.repo.git("for-each-ref refs/heads/task"), "");
        self.repo.git("fsck --strict");
    }
}
