use serde_json::json;

use super::session::{Session, Trust};
use crate::cli::ui::error_json;
use crate::cli::{Exit, Ui, task_id};
use crate::effects::check::{self, Finished};
use crate::executor::Options;
use crate::model::{Code, Ending, Name, Result, TaskId, text};
use crate::process::{self, Job};
use crate::rules::Facts;

/// Run the checks in the worktree as it is, as advice
#[derive(clap::Args)]
pub struct Args {
    #[arg(help = super::ID_HELP)]
    id: Option<TaskId>,
    /// Run only this check
    #[arg(long, value_name = "NAME")]
    only: Vec<Name>,
    #[command(flatten)]
    trust: Trust,
}

impl Args {
    pub fn execute(self, ui: &Ui) -> Result<Exit> {
        let session = Session::open_anywhere(ui, self.trust)?;
        let store = &session.store;
        let stored = store.load(&task_id(store, self.id)?)?;
        let (task, id) = (&stored.task, stored.task.id());
        if task.record.phase.has_ended() {
            return Err(Code::WrongPhase.error(format!("{id} has ended")));
        }
        store.require_verified(&stored)?;
        // An onlooker falls back on an earlier policy, whose checks may not be the ones that will count.
        store.facts.policy(store.tip(&task.contract.base)?)?;
        // A worker has no signing key, and needs none for this.
        let judge = store.onlooker(task)?;
        let mut cells = judge.cells(task);
        if let Some(unknown) = self.only.iter().find(|name| !cells.iter().any(|cell| cell.name == *name)) {
            let known = format!("its checks are: {}", text::list(cells.iter().map(|cell| cell.label())));
            return Err(Code::UnknownName
                .error(format!("{id} has no check named {unknown}"))
                .fact(known)
                .next(format!("git progression check {id}")));
        }
        cells.retain(|cell| self.only.is_empty() || self.only.contains(cell.name));
        let finished = session.execute(Options::default(), |executor| {
            executor.require_trust(store, &judge, task)?;
            let folder = format!("check-{}", process::random());
            executor
                .with_judge(store, store.onlooker(task)?, task, &folder, None, |scene| {
                    check::in_worktree(scene, &cells)
                })?
                .map_err(crate::effects::Halt::into_error)
        });
        ui.finish(id);
        let finished = finished?;
        let red = finished.iter().map(|finished| &finished.result).filter(|result| result.ending != Ending::Passed);
        let red: Vec<_> = red.map(|result| &result.check).collect();
        let passed = red.is_empty();
        let error = (!passed).then(|| {
            let error = Code::CheckFailed.error(format!("{id} does not pass: {}", text::list(&red)));
            ("error", error_json(&error.next(format!("correct it, then: git progression check {id}"))))
        });
        let of = |Finished { result, job, .. }: &Finished| json!({"name": result.check, "state": result.ending, "exit": result.exit, "log": job.log().to_string_lossy()});
        let checks: Vec<_> = finished.iter().map(of).collect();
        let lines = finished.iter().flat_map(describe);
        let text =
            if finished.is_empty() { format!("{id} has no checks") } else { lines.collect::<Vec<_>>().join("\n") };
        let more = [("passed", json!(passed)), ("checks", json!(checks))].into_iter().chain(error);
        ui.answer_about(store, &stored, more, text)?;
        Ok(if passed { Exit::Done } else { Exit::Failed })
    }
}

/// The end of a check's output, and where the rest is.
pub fn output(job: &Job) -> Vec<String> {
    let tail = job.tail(20);
    let place = job.log().exists().then(|| format!("log: {}", job.log().display()));
    tail.lines().map(|line| format!("| {line}")).chain(place).collect()
}

fn describe(Finished { result, job, .. }: &Finished) -> Vec<String> {
    let output = if result.ending == Ending::Passed { Vec::new() } else { output(job) };
    let heading = format!("check {} {}", result.check, result.ending.phrase());
    [heading].into_iter().chain(output.iter().map(|line| format!("  {line}"))).collect()
}
