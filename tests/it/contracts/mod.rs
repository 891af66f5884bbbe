//! Contracts, and the gates that an agent cannot talk its way round.

mod cheats;
mod decisions;
mod files;
mod modes;
mod proof;
mod revisions;
mod risk;
mod workflow;

use crate::support::{Shell, Task, World};

/// A policy whose one check is red while `src` has the word "bug".
const CHECKED: &str = "[checks]\ntest = '! grep -rn bug src'\n";
const EDIT: &str = "echo done >src/$PROGRESSION_TASK.txt";
const APPROVE: &str = "verdict approve";
const BLOCK: &str = r#"verdict block '"findings": [{"severity": "blocking", "summary": "Too rough"}]'"#;

/// Writes a contract file outside the repository, and returns the flag that reads it.
fn from(world: &World, text: &str) -> String {
    world.shell().write("task.toml", text);
    format!("--from {}", crate::support::quoted(world.path("task.toml")))
}

/// Admits the task `fix`, and submits a change that passes [`CHECKED`].
#[track_caller]
fn submitted(repo: &Shell, flags: &str) -> Shell {
    let work = repo.admit("fix", flags);
    work.commit("src/app.txt", "two\n");
    work.ok("submit");
    work
}

/// Each criterion's state, with `*` after those that are ready to work on.
fn states(task: &Task) -> String {
    let state = |c: &serde_json::Value| {
        format!("{}{}", c["state"].as_str().unwrap(), if c["ready"] == true { "*" } else { "" })
    };
    task["criteria"].as_array().unwrap().iter().map(state).collect::<Vec<_>>().join(" ")
}
