use super::session::{Session, Trust};
use super::values::free_text;
use crate::cli::{Exit, Ui};
use crate::executor::Options;
use crate::model::{Result, TaskId};

/// End a task, and keep its work
#[derive(clap::Args)]
pub struct Args {
    #[arg(help = super::ID_HELP)]
    id: Option<TaskId>,
    /// Why, for the record
    #[arg(short = 'm', long = "message", value_name = "WHY", allow_hyphen_values = true, value_parser = free_text)]
    why: Option<String>,
}

impl Args {
    pub fn execute(self, ui: &Ui) -> Result<Exit> {
        let (session, id) = Session::on_task(ui, self.id, Trust::default())?;
        let stored = session.execute(Options::default(), |executor| {
            executor.abandon(&session.store, &id, &self.why.unwrap_or_default())
        })?;
        let record = &stored.task.record;
        if let Some(work) = record.work.filter(|work| Some(*work) != record.start) {
            ui.note(format!("its commits are kept for good; to get them: git branch NAME {work}"));
        }
        if let Some(path) = session.store.worktree_path(&stored.task).filter(|path| path.join(".git").exists()) {
            ui.note(format!("its worktree is left as it is: {}", path.display()));
        }
        session.print(&stored)
    }
}
