//! `export`: a task in another tool's format.

use super::{Exit, Ui, diff, look};
use crate::model::{Result, TaskId, workflow};

/// Print a task or its result in another tool's format
#[derive(clap::Args)]
pub struct Args {
    #[arg(help = super::ID_HELP)]
    id: Option<TaskId>,
    /// What to print
    #[arg(long, value_name = "NAME")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// The contract, as agent-workflow's ACTIVE_TASK.json
    AgentTask,
    /// The evidence, as agent-workflow's result file
    AgentResult,
}

impl Args {
    pub fn execute(self, ui: &Ui) -> Result<Exit> {
        let (store, stored) = look::task(ui, self.id)?;
        let task = &stored.task;
        let policy = store.onlooker(task)?.of_landing(task)?.policy;
        let file = match self.format {
            Format::AgentTask => workflow::export_task(task, &policy),
            Format::AgentResult => {
                let (base, head, _) = diff::range(&store, task)?;
                let names = store.repo().diff(base, head, &["--name-only", "--no-renames", "-z"])?;
                let changed: Vec<_> = String::from_utf8_lossy(&names).split_terminator('\0').map(Into::into).collect();
                workflow::export_result(task, &policy, &changed, jiff::Timestamp::now())?
            }
        };
        ui.verbatim(format!("{file:#}\n").as_bytes());
        Ok(Exit::Done)
    }
}
