use super::session::{Session, Trust};
use crate::cli::{Exit, Ui};
use crate::executor::upkeep;
use crate::model::Result;

/// Archive old tasks and pack the repository, as other commands do now and then in the background
#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn execute(self, ui: &Ui) -> Result<Exit> {
        // It outlives the command that started it, and nothing that it starts may wait for an answer at the terminal.
        _ = rustix::process::setsid();
        upkeep::perform(&Session::open_anywhere(ui, Trust::default())?.store).map(|()| Exit::Done)
    }
}
