use super::session::{Session, Trust};
use crate::cli::{Exit, Ui};
use crate::executor::{self, Options};
use crate::model::{Result, TaskId};
use crate::store::Scope;

/// Take a queued task, or the next ready one, and print its worktree's path
#[derive(clap::Args)]
pub struct Args {
    /// The task. Default: the oldest that is ready
    id: Option<TaskId>,
}

impl Args {
    pub fn execute(self, ui: &Ui) -> Result<Exit> {
        let session = Session::open(ui, Trust::default())?;
        let store = &session.store;
        let stored = session.execute(Options::default(), |executor| match &self.id {
            Some(id) => executor::refresh(store, id).and_then(|()| executor.claim(store, id)),
            None => store.refresh(Scope::All).and_then(|()| executor.claim_next(store)),
        })?;
        ui.note(format!(
            "claimed {}: {}",
            stored.task.id(),
            crate::model::text::one_line(&stored.task.contract.objective, 200)
        ));
        session.print_path(&stored)
    }
}
