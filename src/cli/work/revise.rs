use super::session::{Session, Trust};
use super::terms::{self, Terms};
use crate::cli::{Exit, Ui};
use crate::executor;
use crate::model::{Cause, Code, Exception, Result, Step, TaskId};

/// Change a task's contract: tightening applies at once, and anything else needs a decision
#[derive(clap::Args)]
pub struct Args {
    #[arg(help = super::ID_HELP)]
    id: Option<TaskId>,
    #[command(flatten)]
    terms: Terms,
}

impl Args {
    pub fn execute(self, ui: &Ui) -> Result<Exit> {
        let replaces = self.terms.from.is_some();
        let file = self.terms.read()?;
        let (session, id) = Session::on_task(ui, self.id.or(file.id.clone()), Trust::default())?;
        let store = &session.store;
        let stored = session.record(&id, &|draft| {
            let (old, file) = (&draft.task().contract, file.clone());
            let tip = draft.judge.seat.tip;
            let pinned = terms::base_commit(store, &file, &old.base, tip)?.or(old.base_commit);
            if file.base.as_ref().is_some_and(|base| base != old.base.as_str())
                || file.id.as_ref().is_some_and(|named| *named != id)
            {
                return Err(Code::BadContract
                    .error("a revision cannot change a task's id or base")
                    .next("abandon the task and admit another"));
            }
            let read = terms::sources_at(store, pinned.unwrap_or(tip));
            let (mut new, problems) = if replaces { file.replace(old, &read) } else { file.lay_over(old) }?;
            new.base_commit = pinned;
            terms::require_sound(store, &new, problems)?;
            executor::accept_own_commands(store, &new, Some(old))?;
            draft.push(Step::Revised(Box::new(new)))
        })?;
        if matches!(stored.task.exception(), Some(Exception { cause: Cause::Revision(_), .. })) {
            ui.note("the contract stays as it was until an operator approves the revision");
        } else {
            terms::remark(ui, store, &stored.task.contract)?;
        }
        session.print(&stored)
    }
}
