use std::path::PathBuf;

use super::session::{Session, Trust};
use super::values::free_text;
use super::{submit, terms};
use crate::cli::{Exit, Ui};
use crate::executor::{Goal, Options};
use crate::model::{Code, Oid, Report, Result, Role, Step, Task, TaskId};
use crate::store::Draft;

/// Record an independent verdict on the candidate
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("verdict").required(true))]
pub struct Args {
    #[arg(help = super::ID_HELP)]
    id: Option<TaskId>,
    /// Approve it, and affirm every criterion
    #[arg(long, group = "verdict")]
    approve: bool,
    /// Return it to its implementer with this finding
    #[arg(long, group = "verdict", value_name = "TEXT", allow_hyphen_values = true, value_parser = free_text)]
    block: Option<String>,
    /// Read the verdict from a JSON report, or `-` for stdin
    #[arg(long, group = "verdict", value_name = "FILE")]
    report: Option<PathBuf>,
    /// The commit that you read; needed once the task has had a second candidate
    #[arg(long, value_name = "COMMIT")]
    head: Option<String>,
    /// verify, review, test or specialist:NAME [default: the first that is open to you]
    #[arg(long)]
    role: Option<Role>,
    /// Go on as `run` does
    #[arg(long)]
    run: bool,
    #[command(flatten)]
    trust: Trust,
}

impl Args {
    pub fn execute(self, ui: &Ui) -> Result<Exit> {
        let written = self.report.as_deref().map(|path| Report::parse(&terms::read_input(path)?)).transpose()?;
        if self.block.as_ref().is_some_and(|text| text.trim().is_empty()) {
            return Err(Code::Usage.error("--block needs the finding"));
        }
        let (session, id) = Session::on_task(ui, self.id, self.trust)?;
        let store = &session.store;
        let pinned = self.head.as_deref().map(|head| store.repo().resolve(head)).transpose()?;
        let task = store.load(&id)?.task;
        let judge = store.judge(&task.contract.base)?;
        let role = self.role.unwrap_or_else(|| judge.role_of_actor(&task));
        judge.require_reviewable(&task, &role)?;
        let report = match (written, self.block) {
            (Some(report), _) if pinned.is_some_and(|head| head != report.head) => {
                return Err(Code::StaleHead.error("--head and the report name different commits"));
            }
            (Some(report), _) => report,
            (None, Some(finding)) => Report::blocking(head(&task, pinned)?, finding),
            (None, None) => Report::approving(head(&task, pinned)?, &task.contract),
        };
        report.validate(&task.contract, task.candidate().unwrap_or(report.head))?;

        if report.approves() && judge.needs_attestation(&task)? {
            ui.note("only a contributor has run the gate, so it runs here first");
            let (stored, stop) =
                session.execute(Options::default(), |executor| executor.advance(store, &id, Goal::Gate, None))?;
            submit::require_gated(store, &stored, &stop)?;
        }
        let step = Step::Reviewed { role, report };
        if !self.run {
            return session.record_and_print(&id, &step);
        }
        let review = |draft: &mut Draft<'_>| draft.push(step.clone());
        session.execute(Session::run_options(), |executor| {
            session.end_as_run(executor, &id, executor.advance(store, &id, Goal::Finish, Some(&review)))
        })
    }
}

/// The commit that was read. With only one candidate ever, it can only be that one.
fn head(task: &Task, pinned: Option<Oid>) -> Result<Oid> {
    let id = task.id();
    pinned.or(task.candidate().filter(|_| task.record.candidates == 1)).ok_or_else(|| {
        let now = task.candidate().map(|candidate| candidate.short()).unwrap_or_default();
        Code::StaleHead
            .error(format!("{id} has had more than one candidate, so say which one you read"))
            .next(format!("read `git progression diff {id}`, then add --head {now}"))
    })
}
