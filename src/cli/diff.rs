//! `diff`: a task's change.

use serde_json::json;

use super::text::{BOLD, COMMAND, GOOD, PLAIN, Text};
use super::view::TaskView;
use super::{Exit, Ui, look};
use crate::model::{Oid, Phase, Result, Task, TaskId};
use crate::store::Store;

/// Show a task's change
///
/// That is its candidate, or what it landed. Until the task is submitted, it is the commits on its branch.
#[derive(clap::Args)]
pub struct Args {
    #[arg(help = super::ID_HELP)]
    id: Option<TaskId>,
    /// Show only the files, and how much each changes
    #[arg(long)]
    stat: bool,
}

impl Args {
    pub fn execute(self, ui: &Ui) -> Result<Exit> {
        let (store, stored) = look::task(ui, self.id)?;
        let (base, head, what) = range(&store, &stored.task)?;
        let patch = store.repo().diff(base, head, if self.stat { &["--stat"] } else { &["--patch"] })?;
        if ui.json {
            let mut task = json!(TaskView::of(&store, &stored)?);
            task["head"] = json!(head);
            task["diff"] = json!(String::from_utf8_lossy(&patch));
            ui.print_json(&task);
        } else if patch.is_empty() {
            ui.note(format!("{} has no committed change.", stored.task.id()));
        } else {
            ui.note(format!("{}: {what} {}", stored.task.id(), head.short()));
            if ui.has_colour() {
                ui.results(String::from_utf8_lossy(&patch).split_terminator('\n').map(coloured));
            } else {
                ui.verbatim(&patch);
            }
        }
        Ok(Exit::Done)
    }
}

/// The commits to compare, and what the second one is.
pub(super) fn range(store: &Store, task: &Task) -> Result<(Oid, Oid, &'static str)> {
    let record = &task.record;
    if let Some(landed) = record.landed {
        return Ok((landed.replaced, landed.commit, "landed as"));
    }
    let tip = store.onlooker(task)?.seat.tip;
    let ours =
        record.owner.as_ref().filter(|_| record.phase == Phase::Implement && store.worktree_path(task).is_some());
    let on_branch = ours.map(|owner| store.repo().read_ref(&owner.branch.full())).transpose()?.flatten();
    let head = on_branch.or(task.candidate()).or(record.work).unwrap_or(tip);
    Ok((tip, head, if Some(head) == task.candidate() { "candidate" } else { "not submitted, at" }))
}

fn coloured(line: &str) -> Text {
    let starts = |marks: &[&str]| marks.iter().any(|mark| line.starts_with(mark));
    let style = match line.bytes().next() {
        _ if starts(&["diff ", "+++ ", "--- "]) => BOLD,
        Some(b'+') => GOOD,
        Some(b'-') => anstyle::AnsiColor::Red.on_default(),
        Some(b'@') => COMMAND,
        _ => PLAIN,
    };
    Text::styled(style, line)
}
