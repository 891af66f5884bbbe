//! `hook agent-stop`: tells an agent that is about to stop what remains. A nudge, and never a gate.

use std::io::{self, IsTerminal, Read};
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::json;

use super::view::{TaskView, Wait};
use super::{Exit, Ui};
use crate::model::parse::MOST_BYTES;
use crate::model::{AtPath, Code, Result};
use crate::rules::Progress;
use crate::store::Store;

/// What the agent's host sends.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Stop {
    cwd: Option<PathBuf>,
    /// The agent has been told once already.
    stop_hook_active: bool,
}

pub fn execute(ui: &Ui) -> Result<Exit> {
    let stop = read()?;
    let reason = if stop.stop_hook_active { None } else { what_remains(stop.cwd.unwrap_or_else(|| ".".into()))? };
    match reason {
        Some(reason) => ui.print_json(&json!({ "decision": "block", "reason": reason })),
        None if ui.json => ui.print_json(&json!({})),
        None => {}
    }
    Ok(Exit::Done)
}

fn read() -> Result<Stop> {
    let mut input = Vec::new();
    if !io::stdin().is_terminal() {
        io::stdin().take(MOST_BYTES as u64).read_to_end(&mut input).at("stdin")?;
    }
    if input.trim_ascii().is_empty() {
        return Ok(Stop::default());
    }
    // Not a usage error: a host takes exit 2 for an order to keep the agent going.
    serde_json::from_slice(&input).map_err(|cause| Code::Io.error(format!("stdin is not a stop hook's JSON: {cause}")))
}

/// Nothing, unless the folder is in the worktree of a task that the agent itself can take further.
fn what_remains(folder: PathBuf) -> Result<Option<String>> {
    let Ok(store) = Store::open(&folder) else { return Ok(None) };
    let Some(id) = store.task_here() else { return Ok(None) };
    let stored = store.load(&id)?;
    let view = TaskView::of(&store, &stored)?;
    // A dispatched worker ends its part by stopping.
    let is_ours = matches!(view.need.waits_for, Wait::Submit | Wait::Run) && view.pending.is_none();
    let Some(next) = view.need.next.as_ref().filter(|_| is_ours) else { return Ok(None) };

    let mut lines =
        vec![format!("Task {id} is not finished: {}.", view.need.summary), format!("Objective: {}", view.objective)];
    if let Some(correction) = &view.correction {
        lines.push(format!("It was returned: {}", correction.summary));
        lines.extend(correction.details.iter().map(|detail| format!("- {detail}")));
    }
    let open = view.criteria.iter().filter(|criterion| criterion.state != Progress::Met);
    lines
        .extend(open.map(|criterion| format!("Criterion {} is {}: {}", criterion.id, criterion.state, criterion.text)));
    lines.push(format!("Next: {next}"));
    Ok(Some(lines.join("\n")))
}
