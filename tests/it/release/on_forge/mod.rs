//! The binary, against a real Gitea and against the real `gh` with a stand-in for GitHub.

mod feedback;
mod gitea;
mod merging;
mod opening;
mod queue;
mod releases;

use git_progression::forge::Pull;
use git_progression::model::Oid;

use super::{POLICY, spared, submit_fix};
use crate::forge::github::{Fault, GitHub, WEB_URL};
use crate::forge::{AUTHOR, Host, OWNER, READER, REVIEWER, Review};
use crate::support::{Shell, Task, World, kill_sweep};

/// Checks, and no review.
fn by_pull_request(more: &str) -> String {
    format!("share = true\nland = 'pull-request'\n{POLICY}{more}")
}

fn with_review(more: &str) -> String {
    by_pull_request(more).replace("'none'", "'one'")
}

/// Alice, in a project that she has pushed to `url`.
fn project(world: &World, policy: &str, url: &str, env: Vec<(String, String)>) -> Shell {
    let alice = env.into_iter().fold(world.project(policy), |shell, (name, value)| shell.env(&name, value));
    alice.git(&format!("remote add origin {url}"));
    alice.git("push -qu origin main");
    alice.git("remote set-head origin main");
    alice
}

/// Alice is `AUTHOR` there.
fn on_github(world: &World, policy: &str) -> (GitHub, Shell) {
    let hub = GitHub::start();
    let alice = project(world, policy, &hub.git_url(AUTHOR), hub.env(AUTHOR));
    alice.git("config progression.forge github");
    alice.git(&format!("config progression.forgeUrl {WEB_URL}"));
    (hub, alice)
}

/// Runs `fix` until it waits.
#[track_caller]
fn waits(repo: &Shell) -> Task {
    Task(repo.run("run fix --once --json").exits(3).json()["tasks"][0].clone())
}

/// Bob, in a clone of his own.
fn stranger(world: &World, host: &dyn Host) -> Shell {
    world.shell().git(&format!("clone -q {} stranger", host.git_url(REVIEWER)));
    world.shell().cd("stranger").by("bob")
}

/// Commits a file on top of the remote's branch, and pushes it.
#[track_caller]
fn push_to(clone: &Shell, branch: &str, path: &str, text: &str) -> String {
    clone.git("fetch -q");
    clone.git(&format!("switch -q --detach origin/{branch}"));
    let commit = clone.commit(path, text);
    clone.git(&format!("push -q origin HEAD:{branch}"));
    commit
}

#[track_caller]
fn remote_tip(repo: &Shell, branch: &str) -> String {
    repo.git(&format!("ls-remote origin refs/heads/{branch}")).split('\t').next().unwrap().to_owned()
}

fn oid(hex: &str) -> Oid {
    hex.parse().unwrap()
}

fn approve(host: &dyn Host, head: &str) {
    host.review(REVIEWER, 1, oid(head), Review::Approve, "", &[]);
}

fn pull(host: &dyn Host, number: u64) -> Pull {
    host.forge(OWNER).pull(number).unwrap()
}

fn has_caveat(task: &Task, caveat: &str) -> bool {
    task["caveats"].as_array().unwrap().contains(&caveat.into())
}

/// How many requests had this method, and a path with this end.
fn requests(hub: &GitHub, method: &str, end: &str) -> usize {
    hub.state().log.iter().filter(|line| line.starts_with(method) && line.ends_with(end)).count()
}
