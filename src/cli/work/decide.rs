use super::session::{Session, Trust};
use super::values::{digest, free_text};
use crate::cli::{Exit, Ui};
use crate::model::{Action, Digest, Result, Step, TaskId};

/// Answer an exception with one of its actions
#[derive(clap::Args)]
#[command(allow_missing_positional = true)]
pub struct Args {
    #[arg(help = super::ID_HELP)]
    id: Option<TaskId>,
    /// approve, reject, extend, retry, republish or abandon, as `status` lists them
    action: Action,
    /// The exception's digest, from `status`
    #[arg(long, value_parser = digest)]
    digest: String,
    /// Why, for the record
    #[arg(short = 'm', long = "message", value_name = "WHY", allow_hyphen_values = true, value_parser = free_text)]
    why: String,
}

/// Try again after a retryable exception
#[derive(clap::Args)]
pub struct ResumeArgs {
    #[arg(help = super::ID_HELP)]
    id: Option<TaskId>,
    /// The exception's digest, from `status`
    #[arg(long, value_parser = digest)]
    digest: String,
    /// Why, for the record
    #[arg(short = 'm', long = "message", value_name = "WHY", allow_hyphen_values = true, value_parser = free_text)]
    why: Option<String>,
}

impl ResumeArgs {
    pub fn execute(self, ui: &Ui) -> Result<Exit> {
        Args { id: self.id, action: Action::Retry, digest: self.digest, why: self.why.unwrap_or_default() }.execute(ui)
    }
}

impl Args {
    pub fn execute(self, ui: &Ui) -> Result<Exit> {
        let (session, id) = Session::on_task(ui, self.id, Trust::default())?;
        let stored = session.record(&id, &|draft| {
            let task = draft.task();
            let current = task.exception().map(|exception| draft.judge.digest(task, exception)).transpose()?;
            draft.push(Step::Decided {
                action: self.action,
                digest: Digest::meant_by(&self.digest, current),
                why: self.why.clone(),
            })
        })?;
        session.print(&stored)
    }
}
