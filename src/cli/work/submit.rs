use super::session::{Session, Trust};
use crate::cli::{Exit, Ui};
use crate::effects::{Scene, worktree};
use crate::executor::{Goal, Options, Stop};
use crate::model::{Code, Correction, Effect, Error, Oid, Result, Step, Task, TaskId};
use crate::process::Job;
use crate::rules::Waiting;
use crate::store::{Draft, Store, Stored};

/// Record the worktree's HEAD as the candidate, and run the gate
#[derive(clap::Args)]
pub struct Args {
    #[arg(help = super::ID_HELP)]
    id: Option<TaskId>,
    /// Run the gate again, even on a tree that it has judged
    #[arg(long)]
    rerun: bool,
    /// Go on as `run` does
    #[arg(long)]
    run: bool,
    #[command(flatten)]
    trust: Trust,
}

impl Args {
    pub fn execute(self, ui: &Ui) -> Result<Exit> {
        let (session, id) = Session::on_task(ui, self.id, self.trust)?;
        let store = &session.store;
        let task = store.load(&id)?.task;
        store.judge(&task.contract.base)?.require_submittable(&task)?;
        let (options, goal) =
            if self.run { (Session::run_options(), Goal::Finish) } else { (Options::default(), Goal::Gate) };
        session.execute(options, |executor| {
            let candidate = executor.with_scene(store, &task, "", None, clean_head)??;
            let submit = |draft: &mut Draft<'_>| {
                // Submitting the candidate again only goes on with its gate.
                let known = draft.task().candidate() == Some(candidate) && draft.task().record.phase.is_judging();
                if known && !self.rerun { Ok(()) } else { draft.push(Step::Submitted { candidate, rerun: self.rerun }) }
            };
            let driven = executor.advance(store, &id, goal, Some(&submit));
            if self.run {
                return session.end_as_run(executor, &id, driven);
            }
            let (stored, stop) = driven?;
            require_gated(store, &stored, &stop).and_then(|()| session.print(&stored))
        })
    }
}

/// The HEAD of the task's worktree, or of the checkout of its adopted branch if the caller stands in that.
fn clean_head(scene: &Scene<'_>) -> Result<Oid> {
    let (repo, task) = (scene.store.repo(), scene.task);
    let busy = task.intent.as_ref().is_some_and(|intent| matches!(intent.effect, Effect::Dispatch { .. }));
    if busy && crate::effects::running_job(&scene.store.artifacts(task))?.is_some() {
        return Err(Code::Pending
            .error(format!("a worker is at work on {}", task.id()))
            .next(format!("git progression status {}", task.id())));
    }
    let adopted = task.record.adopted.as_ref().map(|adopted| repo.checkouts_of(&adopted.branch)).transpose()?;
    let here = repo.current_worktree().filter(|here| adopted.is_some_and(|checkouts| checkouts.contains(here)));
    let worktree = here.map_or_else(|| worktree::ensure(scene), |here| Ok(repo.worktree(here, None)))?;
    let dirty = worktree::uncommitted(scene, &worktree)?;
    if dirty.is_empty() {
        return worktree.head();
    }
    Err(Code::DirtyWorktree
        .error(format!("{} has uncommitted changes", worktree.path.display()))
        .facts(dirty.iter().take(20).map(|path| path.display()))
        .next("commit or remove them, then submit again"))
}

/// Fails with what kept the candidate from passing its gate.
pub fn require_gated(store: &Store, Stored { task, .. }: &Stored, stop: &Stop) -> Result<()> {
    let id = task.id();
    let status = format!("git progression status {id}");
    match (&task.record.correction, task.exception()) {
        (Some(correction), exception) => {
            let error = returned(store, task, correction).facts(exception.map(|exception| exception.cause.message()));
            let open = exception.is_none() && task.record.result.is_none();
            Err(error.next(if open {
                format!("correct it, commit, then: git progression submit {id}")
            } else {
                status
            }))
        }
        (None, Some(exception)) => Err(Code::Excepted
            .error(format!("{id} is stopped by the exception {}", exception.cause.code()))
            .fact(exception.cause.message())
            .next(status)),
        _ if *stop == Stop::Waiting(Waiting::Hold) => {
            Err(Code::Held.error(format!("a hold keeps the gate of {id} from running")).next(status))
        }
        _ => Ok(()),
    }
}

fn returned(store: &Store, task: &Task, correction: &Correction) -> Error {
    let message = format!("{} did not pass: {}", task.id(), correction.summary());
    match correction {
        Correction::Checks { red } => Code::CheckFailed.error(message).facts(red.iter().flat_map(|evidence| {
            let job = Job::at(store.intent_dir(task, &evidence.gate).join(evidence.result.job.as_str()));
            let criteria = task
                .contract
                .proved_by(&evidence.result.check)
                .map(|criterion| format!("criterion {} fails: {}", criterion.id, criterion.text));
            let heading = (red.len() > 1).then(|| format!("{}:", evidence.result.check));
            heading.into_iter().chain(super::check::output(&job)).chain(criteria).collect::<Vec<_>>()
        })),
        Correction::Conflict { .. } => Code::Conflict
            .error(message)
            .facts(correction.details())
            .fact(format!("merge {} into the task's branch", task.contract.base)),
        _ => Code::OutOfScope.error(message).facts(correction.details()),
    }
}
