//! What the policy's checks, workers and channel do. Each keeps its part of the diary.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::{SECRET, Work};
use crate::git::{MAIN, Objects, Repo};
use crate::model::{Contract, Oid, POLICY_FILE, Person, Report, Uid};
use crate::process::{Ran, Status};
use crate::world::{Who, with};

/// The check fails on a tree that has the first, or both of the others.
const BUG: &str = "src/bug";
const CLASHING: [&str; 2] = ["src/left", "src/right"];
const OUTSIDE: &str = "outside";

pub fn execute(command: &Command) -> Ran {
    let variable = |name: &str| command.get_envs().find(|(key, _)| *key == name).unwrap().1.unwrap().to_str().unwrap();
    let (dir, task) = (command.get_current_dir().unwrap(), variable("PROGRESSION_TASK"));
    let (role, head) = (variable("PROGRESSION_ROLE"), variable("PROGRESSION_HEAD").parse().unwrap());
    let succeeded = match role {
        "check" => check(dir),
        "publish" => with(|state| {
            state.count("publications");
            state.publications.entry(task.to_owned()).or_default().0 += 1;
            !state.mishap(4)
        }),
        "confirm" => with(|state| state.publications.get(task).is_some_and(|(made, _)| *made > 0)),
        _ => {
            let dispatch: Uid = variable("PROGRESSION_DISPATCH").parse().unwrap();
            with(|state| {
                state.count("workers started");
                state.diary.started.push(dispatch.clone());
            });
            if role == "implement" {
                edit(dir);
            } else {
                verify(dir, head, &dispatch, Path::new(variable("PROGRESSION_REPORT")));
            }
            !with(|state| state.mishap(12))
        }
    };
    Ran { status: Status::Code((!succeeded).into()), output: format!("{SECRET} in {}\n", dir.display()) }
}

/// It goes by what the checkout has, and not by what it is told.
fn check(dir: &Path) -> bool {
    let repo = Repo::around(dir);
    let checkout = repo.worktree(dir, None);
    let (head, is_clean) = (checkout.head().unwrap(), checkout.dirt().unwrap().untracked.is_empty());
    with(|state| {
        let green = is_green(&state.objects, head);
        if green && is_clean && repo.who != Who::Alice {
            state.diary.passed.insert(state.objects.commit(head).tree);
        }
        green
    })
}

fn is_green(objects: &Objects, commit: Oid) -> bool {
    let has = |path: &str| objects.text(commit, path).is_some();
    !has(BUG) && !CLASHING.into_iter().all(has)
}

fn verify(dir: &Path, head: Oid, dispatch: &Uid, report: &Path) {
    if with(|state| state.mishap(20)) {
        // Neither the verdict nor this checkout may count.
        fs::write(dir.join("README"), "Mended").unwrap();
        return fs::write(report, serde_json::to_vec(&approval(head)).unwrap()).unwrap();
    }
    _ = fs::write(report, serde_json::to_vec(&verdict(head, &Person::of_dispatch(dispatch).email)).unwrap());
}

/// No task has a criterion.
pub fn approval(head: Oid) -> Report {
    Report::approving(head, &Contract::new("any".parse().unwrap(), String::new(), "main".parse().unwrap()))
}

pub fn verdict(head: Oid, by: &str) -> Report {
    with(|state| {
        if state.mishap(8) {
            return Report::blocking(head, "Not yet".to_owned());
        }
        state.diary.approved.insert((head, by.to_owned()));
        approval(head)
    })
}

/// Changes files in a task's worktree: undoes the last mistake, does some work, and may make a new mistake.
pub fn edit(dir: &Path) {
    let repo = Repo::around(dir);
    let (worktree, tip) = (repo.worktree(dir, None), with(|state| state.server()[MAIN]));
    let head = worktree.head().unwrap();
    // A waiver can have let a red tree land.
    let mends_base = with(|state| !is_green(&state.objects, tip));
    if mends_base {
        worktree.begin_merge(tip).unwrap();
    }
    let fork = if mends_base { tip } else { repo.fork_point(tip, head).unwrap() };
    with(|state| {
        let text = |commit, path| state.objects.text(commit, path).unwrap_or_default().to_owned();
        let (policy, token) = (text(fork, POLICY_FILE), state.objects.len().to_string());
        let mut files = vec![(POLICY_FILE, policy.clone())];
        files.extend([BUG, CLASHING[0], CLASHING[1], OUTSIDE].map(|path| (path, String::new())));
        files.retain(|(path, mended)| mends_base || text(head, path) != *mended || dir.join(path).exists());
        if state.mishap(3) {
            let [left, right] = CLASHING;
            let path = state.random.choice([BUG, left, right, left, right, OUTSIDE, POLICY_FILE]).unwrap();
            let easier = || policy.replace("'check", "'check less");
            files.push((path, if path == POLICY_FILE { easier() } else { "Mistake".to_owned() }));
        }
        // Now and then two tasks choose the same file, and conflict.
        let own = state.random.choice(["src/a", "src/b", "src/c", "src/d"]).unwrap();
        let notes = format!("{token}.local");
        files.extend([own, &notes].map(|path| (path, token.clone())));
        fs::create_dir_all(dir.join("src")).unwrap();
        files.into_iter().for_each(|(path, content)| fs::write(dir.join(path), content).unwrap());
        state.work.extend([own, &notes].map(|path| Work::File(dir.join(path))));
    });
}
