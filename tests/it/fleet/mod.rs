//! Many tasks at once: queues, the train, environments, agents and runners.

mod agents;
mod environments;
#[cfg(feature = "servers")]
mod nomad;
mod queues;
mod runners;
mod train;

use std::collections::BTreeSet;

use crate::support::{Shell, Task, World};

/// An implementer that adds a file of the task's own.
const EDIT: &str = "echo done >src/$PROGRESSION_TASK.txt";

/// Waits until a mark has been left so many times. It looks seldom, since dozens of scripts wait at once.
const UNTIL: &str = "until_count() { until [ $(count $1) -ge $2 ]; do [ -d $WORLD/marks ]; sleep 0.4; done; }";

/// A policy with no review. Its check runs `gate`, fails if `src` has the word "bug", and notes each tree that passes.
fn policy(world: &World, implement: &str, gate: &str) -> String {
    let check = "if grep -rq bug src; then exit 1; fi; git rev-parse HEAD^{tree} >>$WORLD/green";
    let gate = world.script("gate", &format!("{UNTIL}\n{gate}\n{check}"));
    let implement = world.script("implement", &format!("{UNTIL}\n{implement}"));
    format!("review = 'none'\n[checks]\ntest = '{gate}'\n[workers]\nimplement = {{ run = '{implement}' }}\n")
}

/// Alice's clone and a remote with the hook, which logs every move of its branches.
fn shared(world: &World, policy: &str) -> (Shell, Shell) {
    let alice = world.project(&format!("share = true\n{policy}"));
    let origin = world.remote_for(&alice);
    origin.git("config core.logAllRefUpdates true");
    origin.ok("hook install --trust-emails");
    (alice, origin)
}

/// Flags of `admit` may follow each id.
#[track_caller]
fn queue(repo: &Shell, ids: impl IntoIterator<Item = impl std::fmt::Display>) {
    for id in ids {
        repo.ok(&format!("admit {id} -m Work --queue"));
    }
}

/// `t000`, `t001` and so on, which sort as they count.
fn numbered(count: usize) -> impl Iterator<Item = String> {
    (0..count).map(|n| format!("t{n:03}"))
}

#[track_caller]
fn all_tasks(repo: &Shell) -> Vec<Task> {
    repo.ok("list --all --json").json()["tasks"].as_array().unwrap().iter().cloned().map(Task).collect()
}

/// `main` has moved `landings` times, by one commit each time, and only ever to a tree that the check saw pass.
#[track_caller]
fn assert_every_tip_was_green(world: &World, repo: &Shell, landings: usize) {
    let (line, green) = (repo.git("log --first-parent --format=%T main"), world.shell().read("green"));
    let (first, tips) = (line.lines().last().unwrap(), repo.git("log --walk-reflogs --format=%T main"));
    let tips: Vec<_> = tips.lines().filter(|tree| *tree != first).collect();
    assert_eq!(tips, line.lines().take(landings).collect::<Vec<_>>());
    assert_eq!(line.lines().count(), landings + 1);
    let green: BTreeSet<_> = green.lines().collect();
    assert_eq!(tips.into_iter().find(|tree| !green.contains(tree)), None, "this tree landed untested");
}
