use super::session::{Session, Trust};
use crate::cli::{Exit, Ui};
use crate::executor::{Goal, Options};
use crate::model::{Result, TaskId};

/// Read back a task's pending intent, and start nothing
#[derive(clap::Args)]
pub struct Args {
    #[arg(help = super::ID_HELP)]
    id: Option<TaskId>,
}

impl Args {
    pub fn execute(self, ui: &Ui) -> Result<Exit> {
        let (session, id) = Session::on_task(ui, self.id, Trust::default())?;
        let (stored, _) = session
            .execute(Options::default(), |executor| executor.advance(&session.store, &id, Goal::Reconcile, None))?;
        session.print(&stored)
    }
}
