//! A task as it is shown. The JSON, the text and the board are all made from one [`TaskView`].

mod history;
mod need;
mod parts;
mod render;

use std::collections::BTreeSet;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

pub use history::Transition;
pub use need::{Need, Wait};
pub use parts::*;

use super::text::{BAD, BOLD, PLAIN, Text};
use super::ui::error_json;
use super::{Ui, look};
use crate::model::{Branch, Caveat, Glob, Mode, Oid, Phase, Result, Role, TaskId, TaskResult, Usd};
use crate::store::{Store, Stored};

/// One task. Everything but `observed` comes from git objects.
#[derive(Serialize, JsonSchema)]
#[schemars(title = "Task")]
pub struct TaskView {
    pub id: TaskId,
    pub objective: String,
    pub phase: Phase,
    pub mode: Mode,
    /// The commit of the task's last transition.
    pub transition: Oid,
    #[schemars(with = "String")]
    pub updated_at: Timestamp,
    pub base: BaseView,
    pub branch: Option<Branch>,
    /// The path of its worktree, while this clone has one.
    pub worktree: Option<String>,
    pub owner: Option<String>,
    pub generation: u32,
    /// Empty allows everything.
    pub allow: Vec<Glob>,
    pub forbid: Vec<Glob>,
    pub candidate: Option<Oid>,
    pub contributors: Vec<String>,
    pub landed: Option<Oid>,
    /// Whether the landing has been accepted.
    pub accepted: bool,
    /// How a `test-only` or `review-only` task ended.
    pub result: Option<TaskResult>,
    /// The ways in which it has less than full evidence.
    pub caveats: BTreeSet<Caveat>,
    pub corrections: u32,
    pub conflicts: u32,
    pub attempt: u32,
    /// What its agents have cost, in US dollars.
    pub cost: Usd,
    /// Why it is back with its implementer.
    pub correction: Option<CorrectionView>,
    pub criteria: Vec<CriterionView>,
    pub checks: Vec<CheckView>,
    pub verdicts: Vec<VerdictView>,
    /// The roles that have yet to approve the candidate.
    pub missing_verdicts: Vec<Role>,
    pub waivers: Vec<WaiverView>,
    pub dependencies: Vec<DependencyView>,
    pub pull_request: Option<PullView>,
    pub channels: Vec<ChannelView>,
    pub confirmations: Vec<ConfirmationView>,
    /// The effect that has been declared and has not been settled.
    pub pending: Option<PendingView>,
    pub hold: Option<NoteView>,
    /// The hold on all tasks.
    pub hold_all: Option<NoteView>,
    pub exception: Option<ExceptionView>,
    pub observed: Observed,
    #[serde(flatten)]
    pub need: Need,
}

impl TaskView {
    pub fn of(store: &Store, stored: &Stored) -> Result<Self> {
        let task = &stored.task;
        let (contract, record) = (&task.contract, &task.record);
        let judge = store.onlooker(task)?;
        let landing = judge.of_landing(task)?;
        let is_open = !record.phase.has_ended();
        let checks = CheckView::all(store, &judge, task)?;
        let control = store.control()?.filter(|_| is_open);
        let worktree = store.worktree_path(task).filter(|path| path.join(".git").exists());
        let mut view = Self {
            id: record.id.clone(),
            objective: contract.objective.clone(),
            phase: record.phase,
            mode: contract.mode,
            transition: stored.head,
            updated_at: record.event.at,
            base: BaseView { branch: contract.base.clone(), commit: record.start.unwrap_or(record.event.policy) },
            branch: record.owner.as_ref().map(|owner| owner.branch.clone()),
            worktree: worktree.map(|path| path.display().to_string()),
            owner: record.owner.as_ref().map(|owner| owner.person.to_string()),
            generation: record.generation,
            allow: contract.allow.clone(),
            forbid: contract.forbid.clone(),
            candidate: task.candidate(),
            contributors: record.contributors.iter().map(ToString::to_string).collect(),
            landed: record.landed.map(|landed| landed.commit),
            accepted: record.landed.is_some_and(|landed| landed.accepted),
            result: record.result,
            caveats: record.caveats.clone(),
            corrections: record.corrections,
            conflicts: record.conflicts,
            attempt: record.attempt,
            cost: record.cost,
            correction: record.correction.as_ref().map(CorrectionView::of),
            criteria: judge.criteria(task)?.iter().map(|state| CriterionView::of(state, &checks)).collect(),
            checks,
            verdicts: VerdictView::all(&landing, task),
            missing_verdicts: if is_open { landing.missing_roles(task) } else { Vec::new() },
            waivers: record.waivers.iter().map(WaiverView::of).collect(),
            dependencies: contract.after.iter().map(|id| DependencyView::of(store, &judge, id)).collect(),
            pull_request: record.pull_request.as_ref().map(PullView::of),
            channels: ChannelView::all(task),
            confirmations: ConfirmationView::all(task),
            pending: task.intent.as_ref().map(PendingView::of),
            hold: record.hold.as_ref().map(NoteView::of),
            hold_all: control.and_then(|(_, control)| control.hold).as_ref().map(NoteView::of),
            exception: task
                .exception()
                .map(|exception| ExceptionView::of(store, &judge, task, exception))
                .transpose()?,
            observed: Observed::of(store, task, look::heard_at(store)),
            need: Need::default(),
        };
        view.need = Need::of(store, &view, &judge, task)?;
        Ok(view)
    }
}

impl Ui {
    /// The result of a command on one task: how it stands now, and the next command.
    pub fn print_task(&self, store: &Store, stored: &Stored) -> Result<()> {
        self.finish(stored.task.id());
        let view = TaskView::of(store, stored)?;
        self.answer(&view, view.in_short(self.width()));
        Ok(())
    }

    /// A result that is the task with more keys in JSON, and `text` for people.
    pub fn answer_about(
        &self,
        store: &Store,
        stored: &Stored,
        more: impl IntoIterator<Item = (&'static str, serde_json::Value)>,
        text: String,
    ) -> Result<()> {
        if self.json {
            let mut task = json!(TaskView::of(store, stored)?);
            more.into_iter().for_each(|(key, value)| task[key] = value);
            self.print_json(&task);
        } else {
            self.result(text);
        }
        Ok(())
    }

    /// The result of a command on many tasks. One that failed is `{"id", "error"}` in the JSON.
    pub fn print_tasks(&self, store: &Store, tasks: &[(TaskId, Result<Stored>)]) -> Result<()> {
        let view = |stored: &Result<Stored>| TaskView::of(store, stored.as_ref().map_err(Clone::clone)?);
        let views: Vec<_> = tasks.iter().map(|(id, stored)| (id, view(stored))).collect();
        views.iter().for_each(|(id, _)| self.finish(id));
        if self.json {
            let entry = |(id, view): &(_, Result<TaskView>)| match view {
                Ok(view) => json!(view),
                Err(error) => json!({ "id": id, "error": error_json(error) }),
            };
            self.print_json(&json!({ "tasks": views.iter().map(entry).collect::<Vec<_>>() }));
            return Ok(());
        }
        for (id, view) in &views {
            match view {
                Ok(view) if views.len() == 1 => self.result(view.in_short(self.width())),
                Ok(view) => self.result(view.in_one_line()),
                Err(error) => {
                    self.result(Text::styled(BOLD, id).and(PLAIN, ": ").and(BAD, format!("failed [{}]", error.code)));
                    self.error(error);
                }
            }
        }
        Ok(())
    }
}
