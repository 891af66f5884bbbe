use super::session::{Session, Trust};
use super::values::digest;
use crate::cli::{Exit, Ui};
use crate::effects::pull;
use crate::executor::Options;
use crate::model::{Digest, Result, Step, Task, TaskId};

/// Acknowledge the feedback on a task's pull request, which `brief --role release` prints
#[derive(clap::Args)]
pub struct Args {
    #[arg(help = super::ID_HELP)]
    id: Option<TaskId>,
    /// The digest of the feedback that you read
    #[arg(long, value_parser = digest)]
    digest: String,
}

impl Args {
    pub fn execute(self, ui: &Ui) -> Result<Exit> {
        let (session, id) = Session::on_task(ui, self.id, Trust::default())?;
        let (store, task) = (&session.store, session.store.load(&id)?.task);
        // The brief shows the feedback as it is now, which the record may not have seen.
        let now = session
            .execute(Options::default(), |executor| executor.with_scene(store, &task, "", None, pull::observe)?)?;
        let stored = session.record(&id, &|draft| {
            if let Some(now) = &now {
                draft.push(Step::Observed(now.clone()))?;
            }
            match feedback(draft.task()) {
                // All of it has been deleted, and the observation says so.
                None if feedback(&task).is_some() => Ok(()),
                current => draft.push(Step::Acknowledged(Digest::meant_by(&self.digest, current))),
            }
        })?;
        session.print(&stored)
    }
}

fn feedback(task: &Task) -> Option<Digest> {
    task.record.pull_request.as_ref()?.seen.as_ref()?.feedback.clone()
}
