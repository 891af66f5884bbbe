use super::session::{Session, Trust};
use crate::cli::{Exit, Ui};
use crate::executor::Options;
use crate::model::{Result, TaskId};

/// Move a task to a fresh worktree in this clone, and print its path
#[derive(clap::Args)]
pub struct Args {
    #[arg(help = super::ID_HELP)]
    id: Option<TaskId>,
}

impl Args {
    pub fn execute(self, ui: &Ui) -> Result<Exit> {
        let (session, id) = Session::on_task(ui, self.id, Trust::default())?;
        let stored = session.execute(Options::default(), |executor| executor.hand_off(&session.store, &id))?;
        ui.note(format!(
            "{id} is now yours, in generation {}; the old worktree is left as it is",
            stored.task.record.generation
        ));
        if stored.task.record.hold.is_some() || stored.task.exception().is_some() {
            ui.note(format!("it is stopped; once it may go on, this makes its worktree: git progression run {id}"));
        }
        session.print_path(&stored)
    }
}
