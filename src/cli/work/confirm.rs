use super::session::{Session, Trust};
use super::values::free_text;
use crate::cli::{Exit, Ui};
use crate::model::{Name, Result, Step, TaskId};

/// Record an external confirmation that a landed task waits for
#[derive(clap::Args)]
#[command(allow_missing_positional = true)]
pub struct Args {
    #[arg(help = super::ID_HELP)]
    id: Option<TaskId>,
    /// The confirmation, as the contract names it
    name: Name,
    /// What shows it
    #[arg(short = 'm', long = "message", value_name = "EVIDENCE", allow_hyphen_values = true, value_parser = free_text)]
    evidence: String,
}

impl Args {
    pub fn execute(self, ui: &Ui) -> Result<Exit> {
        let (session, id) = Session::on_task(ui, self.id, Trust::default())?;
        session.record_and_print(&id, &Step::Confirmed { name: self.name, evidence: self.evidence })
    }
}
