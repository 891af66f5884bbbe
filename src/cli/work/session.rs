//! What the commands that change tasks have in common.

use crate::cli::{Exit, Ui, task_id};
use crate::executor::{self, Executor, Observer, Options, Selection, Steps, Stop};
use crate::model::{Code, Phase, Result, Step, TaskId, TaskResult};
use crate::process::interrupt;
use crate::rules::Waiting;
use crate::store::{Draft, Store, Stored};

#[derive(clap::Args, Default)]
pub struct Trust {
    /// Agree to run the commands in contracts that other clones wrote
    #[arg(long)]
    pub accept_commands: bool,
}

pub struct Session<'a> {
    pub ui: &'a Ui,
    pub store: Store,
    trust: Trust,
}

impl Observer for User<'_> {
    fn progress(&self, id: &TaskId, text: &str) {
        self.ui.progress(id, text);
    }

    fn finish(&self, id: &TaskId) {
        self.ui.finish(id);
    }

    fn accepts(&self, id: &TaskId, commands: &[String]) -> bool {
        let question = || {
            format!(
                "The contract of {id} was written in another clone, and runs:\n  {}\nRun that here?",
                commands.join("\n  ")
            )
        };
        self.accepts || self.ui.confirm(question())
    }
}

struct User<'a> {
    ui: &'a Ui,
    accepts: bool,
}

/// As many workers and gates at once as there are cores.
pub fn default_jobs() -> usize {
    std::thread::available_parallelism().map_or(2, |cores| cores.get().clamp(2, 8))
}

impl<'a> Session<'a> {
    /// For a command that a worker may run too.
    pub fn open_anywhere(ui: &'a Ui, trust: Trust) -> Result<Self> {
        Ok(Self { ui, store: ui.open_store()?, trust })
    }

    pub fn open(ui: &'a Ui, trust: Trust) -> Result<Self> {
        let session = Self::open_anywhere(ui, trust)?;
        executor::require_outside_workers(&session.store)?;
        session.store.repo().identity()?;
        Ok(session)
    }

    /// Opens the repository and fetches the task that was named, or that the caller stands in.
    pub fn on_task(ui: &'a Ui, named: Option<TaskId>, trust: Trust) -> Result<(Self, TaskId)> {
        let session = Self::open(ui, trust)?;
        let id = task_id(&session.store, named)?;
        executor::refresh(&session.store, &id)?;
        Ok((session, id))
    }

    pub fn execute<T>(&self, options: Options, act: impl FnOnce(&Executor<'_>) -> Result<T>) -> Result<T> {
        let done = act(&Executor::new(options, &User { ui: self.ui, accepts: self.trust.accept_commands }))?;
        // The command has done its work, whether or not this starts.
        _ = executor::upkeep::start_if_due(&self.store);
        Ok(done)
    }

    /// Records a person's steps. A contributor who is at a terminal is asked to confirm them.
    pub fn record(&self, id: &TaskId, steps: Steps<'_>) -> Result<Stored> {
        self.execute(Options::default(), |executor| match executor.record(&self.store, id, steps) {
            Err(refusal) if refusal.code == Code::NeedsTerminal => {
                if !self.ui.confirm(format!("You contributed to {id}, so the record will say self-approved. Go on?")) {
                    return Err(refusal);
                }
                executor.record(&self.store, id, &|draft: &mut Draft<'_>| {
                    draft.confirm();
                    steps(draft)
                })
            }
            recorded => recorded,
        })
    }

    pub fn record_and_print(&self, id: &TaskId, step: &Step) -> Result<Exit> {
        self.print(&self.record(id, &|draft| draft.push(step.clone()))?)
    }

    pub fn print(&self, stored: &Stored) -> Result<Exit> {
        self.ui.print_task(&self.store, stored).map(|()| Exit::Done)
    }

    /// Prints only the worktree's path, so that a shell can `cd` to it.
    pub fn print_path(&self, stored: &Stored) -> Result<Exit> {
        let task = &stored.task;
        if self.ui.json {
            self.print(stored)?;
        } else if let Some(path) = self.store.worktree_path(task).filter(|path| path.exists()) {
            self.ui.verbatim(&[path.as_os_str().as_encoded_bytes(), b"\n"].concat());
        }
        if let Some(exception) = task.exception() {
            self.ui.warn(format!(
                "{} is stopped: {}\nnext: git progression status {}",
                task.id(),
                exception
                    .cause
                    .message()
                    .replace(crate::model::ARTIFACTS, &self.store.artifacts(task).to_string_lossy()),
                task.id()
            ));
        }
        Ok(Exit::Done)
    }

    /// The options of `--run`.
    pub fn run_options() -> Options {
        Options { jobs: Some(default_jobs()), ..Options::default() }
    }

    /// Ends a command that was given `--run` as `run` would.
    pub fn end_as_run(&self, executor: &Executor<'_>, id: &TaskId, driven: Result<(Stored, Stop)>) -> Result<Exit> {
        let goes_on = match &driven {
            Ok((_, stop)) => matches!(stop, Stop::Waiting(Waiting::Forge(_)) | Stop::Paused),
            Err(error) => matches!(error.code, Code::NotYet | Code::RateLimited),
        };
        if goes_on {
            return self.report(&executor.run(
                &self.store,
                &Selection::These { ids: vec![id.clone()], dispatch: false },
                true,
            )?);
        }
        self.report(&[(id.clone(), driven.map(|(stored, _)| stored))])
    }

    pub fn report(&self, results: &[(TaskId, Result<Stored>)]) -> Result<Exit> {
        interrupt::check().map_err(|stopped| stopped.next("git progression run, to go on"))?;
        if let [(_, Err(error))] = results {
            return Err(error.clone());
        }
        self.ui.print_tasks(&self.store, results)?;
        let repo = self.store.repo();
        if repo.current_worktree().is_some_and(|here| !here.join(".git").exists()) {
            self.ui.note(format!(
                "The worktree that you stand in has been cleaned up. To go back: cd {}",
                repo.home().display()
            ));
        }
        let exit = |result: &Result<Stored>| match result.as_ref().map(|stored| &stored.task.record) {
            Ok(record) if record.phase == Phase::Done && record.result != Some(TaskResult::Fail) => Exit::Done,
            Ok(record) if !record.phase.has_ended() => Exit::Waiting,
            _ => Exit::Failed,
        };
        Ok(results.iter().map(|(_, result)| exit(result)).max().unwrap_or(Exit::Done))
    }
}
