use crate::cli::{Exit, Ui};
use crate::effects::brief;
use crate::model::{Result, Role, TaskId};
use crate::rules::Facts;

/// Print the text that a worker is given, or with no task a guide for agents
#[derive(clap::Args)]
pub struct Args {
    #[arg(help = super::ID_HELP)]
    id: Option<TaskId>,
    /// implement, verify, review, test, release or specialist:NAME [default: whose turn it is]
    #[arg(long)]
    role: Option<Role>,
}

impl Args {
    pub fn execute(self, ui: &Ui) -> Result<Exit> {
        let store = ui.open_store();
        let Some(id) = self.id.or_else(|| store.as_ref().ok()?.task_here()) else {
            ui.answer(&serde_json::json!({"brief": brief::GUIDE}), brief::GUIDE.trim_end().to_owned());
            return Ok(Exit::Done);
        };
        let store = store?;
        let stored = store.load(&id)?;
        let task = &stored.task;
        if let Err(broken) = store.tip(&task.contract.base).and_then(|tip| store.facts.policy(tip)) {
            ui.warn(format!("this follows the policy that last judged {id}: {}", broken.message));
        }
        let judge = store.onlooker(task)?;
        let due = || judge.missing_roles(task).into_iter().next().filter(|_| task.record.phase.is_judging());
        let role = self.role.or_else(due).unwrap_or(Role::Implement);
        let text = brief::write(&store, &judge, task, &role)?;
        let more = [("role", role.to_string().into()), ("brief", text.clone().into())];
        ui.answer_about(&store, &stored, more, text.trim_end().to_owned())?;
        Ok(Exit::Done)
    }
}
