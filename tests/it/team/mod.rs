//! Task state that is shared through a remote with no hook.

mod adoption;
mod archive;
mod clones;
mod crashes;
mod cut_off;
mod handoff;
mod holds;
mod life_cycle;
mod races;
mod remotes;
mod starting;
mod trust;

use crate::support::{Shell, World};

/// The one check is red while `src` has the word "bug".
const CHECKS: &str = "[checks]\ntest = '! grep -rn bug src'\n";
const REVIEWED: &str = "share = true\n";
const UNREVIEWED: &str = "share = true\nreview = 'none'\n";

/// A bare remote, and Alice in the repository that was pushed to it.
struct Team<'a> {
    world: &'a World,
    origin: Shell,
    alice: Shell,
}

impl<'a> Team<'a> {
    fn new(world: &'a World, settings: &str) -> Self {
        Self::with_policy(world, &format!("{settings}{CHECKS}"))
    }

    fn with_policy(world: &'a World, policy: &str) -> Self {
        let alice = world.project(policy);
        Self { world, origin: world.remote_for(&alice), alice }
    }

    /// The person, in a new clone of their own.
    fn join(&self, person: &str) -> Shell {
        self.world.clone_of(&self.origin, person, "").by(person)
    }

    /// How many commits the first-parent line of the remote's default branch has.
    fn mainline(&self) -> usize {
        self.origin.git("rev-list --first-parent HEAD").lines().count()
    }

    /// The task is done on the remote as in its owner's clone, and neither has its branch.
    #[track_caller]
    fn assert_finished(&self, owner: &Shell, id: &str) {
        let task = owner.task(id).is("done").has("/pending", ());
        self.origin.git(&format!("merge-base --is-ancestor {} {}", task.text("/landed"), task.text("/base/branch")));
        assert_eq!(self.origin.rev(&task_ref(id)), owner.rev(&task_ref(id)));
        for repo in [&self.origin, owner] {
            assert_eq!(repo.git(&format!("for-each-ref refs/heads/task/{id}")), "");
        }
        assert!(!owner.has(&format!("{}.progression/{id}/.git", owner.dir.display())));
    }
}

fn task_ref(id: &str) -> String {
    format!("refs/progression/tasks/{id}")
}

/// Admits a task and commits `src/ID.txt` in its worktree.
#[track_caller]
fn implemented(repo: &Shell, id: &str, flags: &str) -> Shell {
    let work = repo.admit(id, flags);
    work.commit(&format!("src/{id}.txt"), "done\n");
    work
}

/// Takes a task that needs no review from admission to done.
#[track_caller]
fn land(repo: &Shell, id: &str) {
    implemented(repo, id, "");
    repo.ok(&format!("submit {id} --run"));
}

/// The ids that `list --all` gives.
#[track_caller]
fn listed(repo: &Shell) -> Vec<String> {
    let listing = repo.ok("list --all --json").json();
    let tasks = listing["tasks"].as_array().unwrap().iter();
    let mut ids: Vec<_> = tasks.map(|task| task["id"].as_str().unwrap().to_owned()).collect();
    ids.sort();
    ids
}

/// The same shell, where `script` runs before every git. It has git's arguments, and `git` is the real one.
fn with_git(world: &World, shell: &Shell, script: &str) -> Shell {
    let prelude = include_str!("../support/prelude.sh");
    world.shell().executable("bin/git", &format!("{prelude}\nPATH=${{PATH#*:}}\n{script}\nexec git \"$@\""));
    let path = shell.sh("printf %s \"$PATH\"").stdout();
    shell.env("PATH", format!("{}:{path}", world.path("bin").display()))
}
