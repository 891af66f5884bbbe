use super::session::{Session, Trust};
use super::values::free_text;
use crate::cli::{Exit, Ui};
use crate::model::{ControlStep, Result, Step, TaskId, text};
use crate::store::Scope;

/// Pause one task or all, or let them go on
#[derive(clap::Args)]
pub struct Args {
    #[arg(help = super::ID_HELP)]
    id: Option<TaskId>,
    /// Every task, in every clone
    #[arg(long, conflicts_with = "id")]
    all: bool,
    /// Lift the hold
    #[arg(long)]
    lift: bool,
    /// Why, for the record
    #[arg(short = 'm', long = "message", value_name = "WHY", allow_hyphen_values = true, value_parser = free_text)]
    why: Option<String>,
}

impl Args {
    pub fn execute(self, ui: &Ui) -> Result<Exit> {
        let why = self.why.unwrap_or_default();
        if !self.all {
            let (session, id) = Session::on_task(ui, self.id, Trust::default())?;
            return session.record_and_print(&id, &if self.lift { Step::Lifted } else { Step::Held { why } });
        }
        let store = Session::open(ui, Trust::default())?.store;
        store.refresh(Scope::All)?;
        let control = store.update_control(&if self.lift { ControlStep::Lifted } else { ControlStep::Held { why } })?;
        if !self.lift {
            // A landing that began before the hold may still arrive.
            store.refresh(Scope::All)?;
        }
        let tasks = store.list(false)?.tasks;
        let landing =
            tasks.iter().filter(|task| !self.lift && matches!(task.pending.as_deref(), Some("land" | "merge")));
        let in_flight: Vec<_> = landing.map(|task| &task.id).collect();
        let text = match (self.lift, in_flight.is_empty()) {
            (true, _) => "the hold on all tasks is lifted".to_owned(),
            (false, true) => "all tasks are held".to_owned(),
            (false, false) => format!("all tasks are held; these landings are in flight: {}", text::list(&in_flight)),
        };
        ui.answer(&serde_json::json!({"hold": control.hold, "in_flight": in_flight}), text);
        Ok(Exit::Done)
    }
}
