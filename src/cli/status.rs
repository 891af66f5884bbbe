//! `status`: one task, and what it waits for.

use super::view::TaskView;
use super::{Exit, Ui, look};
use crate::model::{Result, TaskId};

/// Show a task, its evidence and what it waits for
#[derive(clap::Args)]
pub struct Args {
    #[arg(help = super::ID_HELP)]
    id: Option<TaskId>,
}

impl Args {
    pub fn execute(self, ui: &Ui) -> Result<Exit> {
        let (store, stored) = look::task(ui, self.id)?;
        let view = TaskView::of(&store, &stored)?;
        ui.answer(&view, view.in_full(ui.width()));
        Ok(Exit::Done)
    }
}
