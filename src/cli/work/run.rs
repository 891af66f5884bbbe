use std::num::NonZeroUsize;

use super::session::{Session, Trust, default_jobs};
use crate::cli::{Exit, Ui, task_id};
use crate::executor::{Options, Selection};
use crate::model::{Result, TaskId};

/// Advance tasks as far as they can go: workers, gates, landing and cleanup
#[derive(clap::Args)]
pub struct Args {
    #[arg(value_name = "ID", help = super::ID_HELP)]
    ids: Vec<TaskId>,
    /// All of this clone's tasks
    #[arg(long, conflicts_with = "ids")]
    all: bool,
    /// The most workers and gates at once, across all runs here [default: the cores, from 2 to 8]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Do not wait for a forge or a usage limit
    #[arg(long)]
    once: bool,
    /// Hand the tasks to the implementing worker
    #[arg(long, conflicts_with = "all")]
    dispatch: bool,
    /// Take other clones' queued tasks too, and give up those that cannot be finished here
    #[arg(long)]
    claim: bool,
    #[command(flatten)]
    trust: Trust,
}

impl Args {
    pub fn execute(self, ui: &Ui) -> Result<Exit> {
        let session = Session::open(ui, self.trust)?;
        let store = &session.store;
        let selection = match self.ids {
            ids if !ids.is_empty() => Selection::These { ids, dispatch: self.dispatch },
            _ if self.all || self.claim => Selection::All,
            _ => Selection::These { ids: vec![task_id(store, None)?], dispatch: self.dispatch },
        };
        let options = Options {
            jobs: Some(self.jobs.map_or_else(default_jobs, NonZeroUsize::get)),
            once: self.once,
            claim: self.claim,
        };
        session.report(&session.execute(options, |executor| executor.run(store, &selection, false))?)
    }
}
