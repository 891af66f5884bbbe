use super::session::{Session, Trust};
use crate::cli::{Exit, Ui};
use crate::executor::upkeep;
use crate::model::Result;

/// Archive old tasks and pack the repository, as other commands do now and then in the background
#[derive(clap::Args)]
pub struct Args {
    /// Give up on a fetch after this long, because other commands wait for it
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = humantime::parse_duration)]
    patience: std::time::Duration,
}

impl Args {
    pub fn execute(self, ui: &Ui) -> Result<Exit> {
        // It outlives the command that started it, and nothing that it starts may wait for an answer at the terminal.
        _ = rustix::process::setsid();
        crate::git::limit_patience(self.patience);
        upkeep::perform(&Session::open_anywhere(ui, Trust::default())?.store).map(|()| Exit::Done)
    }
}
