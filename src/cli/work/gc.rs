use std::time::Duration;

use super::session::{Session, Trust};
use crate::cli::{Exit, Ui};
use crate::executor::Options;
use crate::model::Result;

/// Archive old tasks, and remove idle gate checkouts and finished tasks' logs
#[derive(clap::Args)]
pub struct Args {
    /// Archive the tasks that ended at least this long ago
    #[arg(long, value_name = "AGE", default_value = "7d", value_parser = humantime::parse_duration)]
    older_than: Duration,
    /// Also delete salvaged files, and checkouts that were set aside
    #[arg(long)]
    salvage: bool,
}

impl Args {
    pub fn execute(self, ui: &Ui) -> Result<Exit> {
        let session = Session::open(ui, Trust::default())?;
        let done = session
            .execute(Options::default(), |executor| executor.collect(&session.store, self.older_than, self.salvage))?;
        let mut lines = vec![
            format!("tasks archived: {}", done.archived),
            format!("log folders removed: {}", done.logs),
            format!("gate checkouts removed: {}", done.checkouts),
        ];
        lines.extend((done.salvaged > 0).then(|| match self.salvage {
            true => format!("salvage folders removed: {}", done.salvaged),
            false => format!("salvage folders kept: {} (--salvage deletes them)", done.salvaged),
        }));
        ui.answer(&done, lines.join("\n"));
        Ok(Exit::Done)
    }
}
