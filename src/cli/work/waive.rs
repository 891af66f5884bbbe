use super::session::{Session, Trust};
use super::values::free_text;
use crate::cli::{Exit, Ui};
use crate::model::{Name, Result, Step, TaskId, Waived};

/// Let this candidate past a check or its review; the record shows that for ever
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("waived").required(true).multiple(true))]
pub struct Args {
    #[arg(help = super::ID_HELP)]
    id: Option<TaskId>,
    /// The check to waive
    #[arg(long, group = "waived", value_name = "NAME")]
    check: Vec<Name>,
    /// Waive the review
    #[arg(long, group = "waived")]
    review: bool,
    /// Why, for the record
    #[arg(short = 'm', long = "message", value_name = "WHY", allow_hyphen_values = true, value_parser = free_text)]
    why: String,
}

impl Args {
    pub fn execute(self, ui: &Ui) -> Result<Exit> {
        let (session, id) = Session::on_task(ui, self.id, Trust::default())?;
        let waived = self.check.into_iter().map(Waived::Check).chain(self.review.then_some(Waived::Review));
        let steps: Vec<_> = waived.map(|waived| Step::Waived { waived, why: self.why.clone() }).collect();
        session.print(&session.record(&id, &|draft| draft.push_all(steps.clone()))?)
    }
}
