//! The order of writes and syncs, as `strace` sees it.

use std::path::Path;

use crate::support::{Shell, World};

const TASK: &str = "refs/progression/tasks/fix";

/// The system calls of a process and its descendants, in order.
struct Trace(Vec<String>);

impl Trace {
    /// The first call from `start` on that has all these words.
    #[track_caller]
    fn find(&self, start: usize, words: &[&str]) -> usize {
        let found = self.0[start..].iter().position(|call| words.iter().all(|word| call.contains(word)));
        start + found.unwrap_or_else(|| panic!("no call with {words:?} after {}", self.0[start]))
    }

    #[track_caller]
    fn sync(&self, start: usize, path: &Path) -> usize {
        self.find(start, &["sync(", &format!("{}>", path.display())])
    }

    /// When the task's ref moved to this transition, and when that was durable.
    fn swap(&self, repo: &Shell, transition: &str) -> (usize, usize) {
        let lock = repo.dir.join(format!(".git/{TASK}.lock"));
        let written = self.find(0, &["write(", &format!("{TASK}.lock>"), transition]);
        let moved = self.find(written, &["rename", &format!("{TASK}.lock\"")]);
        assert!(self.sync(written, &lock) < moved, "the ref's file is renamed before it is synced");
        (moved, self.sync(moved, lock.parent().unwrap()))
    }

    /// When a loose object and its name were both durable. Git syncs a file before it names it.
    fn object(&self, repo: &Shell, id: &str) -> usize {
        let name = format!("{}/{}", &id[..2], &id[2..]);
        let names = |call: &String| call.contains(&name) && (call.contains(" link") || call.contains(" rename"));
        let named = self.0.iter().position(names).unwrap();
        let draft = Path::new(self.0[named].split('"').nth(1).unwrap()).file_name().unwrap().to_str().unwrap();
        let syncs = |call: &String| call.contains("sync(") && (call.contains(draft) || call.contains(&name));
        let content = self.0.iter().position(syncs).unwrap_or_else(|| panic!("{id} is never synced"));
        content.max(self.sync(named, &repo.dir.join(".git/objects").join(&id[..2])))
    }
}

#[test]
fn objects_are_durable_before_their_swap_and_intents_and_receipts_before_their_effect() {
    let world = World::new();
    // The base moves meanwhile, so that the landing needs a merge.
    let implement = "echo done >src/fix.txt; cd $WORLD/repo; git merge -q --ff-only later";
    let check = world.script("check", "");
    let alice = world.project(&format!("checks.test = '{check}'\n{}", world.workers(implement, "verdict approve")));
    alice.sh("git switch -qc later; echo more >>README; git commit -qam Later; git switch -q main").exits(0);
    let calls = "fsync,fdatasync,write,link,linkat,rename,renameat,renameat2,execve,unlink,unlinkat";
    let strace = format!("strace -f -y -s 200 -e trace={calls} -o $WORLD/trace");
    alice.sh(&format!("{strace} git-progression admit fix -m Fix --run")).exits(0);
    let trace = Trace(world.shell().read("trace").lines().map(str::to_owned).collect());

    let (mut known, mut effects) = ("later".to_owned(), Vec::new());
    for transition in alice.git(&format!("rev-list --first-parent --reverse {TASK}")).lines() {
        let (moved, durable) = trace.swap(&alice, transition);
        for line in alice.git(&format!("rev-list --objects {transition} --not later {known}")).lines() {
            assert!(trace.object(&alice, &line[..40]) < moved, "{line} is not durable when {transition} is swapped in");
        }
        known = transition.to_owned();

        let intent = alice.try_git(&format!("show {transition}:intent.json"));
        let Some(intent) = intent.succeeded().then(|| intent.json()) else { continue };
        let (effect, details) = intent["effect"].as_object().unwrap().iter().next().unwrap();
        let id = intent["id"].as_str().unwrap();
        // A landing's intent is still there in its fence, which moves together with the base.
        if effects.last() == Some(effect) {
            continue;
        }
        let began = match effect.as_str() {
            "worktree" => trace.find(0, &["write(", "refs/heads/task/fix.lock>"]),
            "gate" | "dispatch" => trace.find(0, &["execve(", "\"supervise\"", id]),
            "land" => trace.find(0, &["repo/src/fix.txt>", "write("]),
            _ => trace.find(0, &["unlink", "repo.progression/", "fix.txt"]),
        };
        assert!(durable < began, "the effect {effect} begins before its intent is durable");
        if effect == "dispatch" {
            let script = format!("scripts/{}\"", details["role"].as_str().unwrap());
            let started = trace.find(began, &["execve(", "[\"sh\"", &script]);
            for part in [format!("{id}/worker/start.json>"), format!("{id}/worker>"), format!("{id}>")] {
                assert!(trace.find(began, &["sync(", &part]) < started, "{part} is synced after the worker starts");
            }
        }
        effects.push(effect.clone());
    }
    assert_eq!(effects, ["worktree", "dispatch", "gate", "dispatch", "land", "cleanup"]);
}
