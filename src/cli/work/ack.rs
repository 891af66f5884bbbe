use super::session::{Session, Trust};
use crate::cli::{Exit, Ui};
use crate::model::{Digest, Result, Step, TaskId};

/// Acknowledge the feedback on a task's pull request, which `brief --role release` prints
#[derive(clap::Args)]
pub struct Args {
    id: Option<TaskId>,
    /// The digest of the feedback that you read
    #[arg(long)]
    digest: String,
}

impl Args {
    pub fn execute(self, ui: &Ui) -> Result<Exit> {
        let (session, id) = Session::on_task(ui, self.id, Trust::default())?;
        let stored = session.record(&id, &|draft| {
            let current =
                draft.task().record.pull_request.as_ref().and_then(|pull| pull.seen.as_ref()?.feedback.clone());
            draft.push(Step::Acknowledged(Digest::meant_by(&self.digest, current)))
        })?;
        session.print(&stored)
    }
}
