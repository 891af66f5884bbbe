//! What the policy's checks, workers and channel do. Each keeps its part of the diary.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::{SECRET, Work};
use crate::git::{MAIN, Objects, Repo};
use crate::model::{Contract, Oid, POLICY_FILE, Person, Report, Uid};
use crate::process::{Ran, Status};
use crate::promises::Promise;
use crate::world::{Who, with};

/// The check fails on a tree that has the first, or both of the others.
const BUG: &str = "src/bug";
const CLASHING: [&str; 2] = ["src/left", "src/right"];
const OUTSIDE: &str = "outside";

pub fn execute(command: &Command) -> Ran {
    let variable = |name: &str| command.get_envs().find(|(key, _)| *key == name).unwrap().1.unwrap().to_str().unwrap();
    let (dir, task) = (command.get_current_dir().unwrap(), variable("PROGRESSION_TASK"));
    let (role, head) = (variable("PROGRESSION_ROLE"), variable("PROGRESSION_HEAD").parse().unwrap());
    let mut worker = None;
    let succeeded = match role {
        "check" => check(dir, command.get_args().last().unwrap().to_str().unwrap()),
        "publish" => with(|state| {
            state.count("publications");
            let (arrives, says_so) = (!state.mishap(4), !state.mishap(4));
            let publication = state.publications.entry(task.to_owned()).or_default();
            publication.tries += 1;
            publication.has_arrived |= arrives;
            says_so
        }),
        "confirm" => with(|state| state.publications.get(task).is_some_and(|publication| publication.has_arrived)),
        _ => {
            let dispatch: Uid = variable("PROGRESSION_DISPATCH").parse().unwrap();
            with(|state| {
                Promise::KillItAnywhere.holds(!state.jobs.has_worker_in(dir), || format!("{task} has two workers"));
                state.count("workers started");
                state.diary.started.push(dispatch.clone());
            });
            if role == "implement" {
                edit(dir);
            } else {
                verify(dir, head, &dispatch, Path::new(variable("PROGRESSION_REPORT")));
            }
            worker = Some((dir.to_owned(), dispatch));
            !with(|state| state.mishap(15))
        }
    };
    let status = if with(|state| state.mishap(50)) { Status::TimedOut } else { Status::Code((!succeeded).into()) };
    Ran { status, output: format!("{SECRET} in {}\n", dir.display()), worker }
}

/// It goes by what the checkout has, and not by what it is told.
fn check(dir: &Path, script: &str) -> bool {
    let repo = Repo::around(dir);
    let checkout = repo.worktree(dir, None);
    let (head, is_clean) = (checkout.head().unwrap(), checkout.dirt().unwrap().untracked.is_empty());
    with(|state| {
        let (base, objects) = (state.server()[MAIN], &state.objects);
        let mut line = std::iter::successors(Some(base), |&commit| objects.commit(commit).parents.first().copied());
        let ruled = line.any(|commit| objects.text(commit, POLICY_FILE).unwrap().contains(&format!("'{script}'")));
        Promise::FrozenExam.holds(ruled, || format!("the check `{script}` ran, and was never the base's"));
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
