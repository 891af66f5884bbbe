//! `list`: the tasks, those that need someone first.

use std::borrow::Cow;

use anstyle::Style;
use jiff::Timestamp;
use serde::{Serialize, Serializer};
use serde_json::json;
use unicode_width::UnicodeWidthStr;

use super::text::{BAD, BOLD, DIM, GOOD, NOTICE, PLAIN, Text, clip};
use super::ui::error_json;
use super::view::{TaskView, Wait};
use super::{Exit, Ui, look};
use crate::model::{Caveat, Oid, Phase, Result, TaskId, TaskResult, text};
use crate::store::{Listing, Store, Summary};

/// Asking the rules what a task needs means reading all of it. Later rows say what the index knows.
const MOST_ASKED: usize = 50;

/// List the open tasks, those that need someone first
#[derive(clap::Args)]
pub struct Args {
    /// Include the tasks that have ended
    #[arg(short, long)]
    all: bool,
}

impl Args {
    pub fn execute(self, ui: &Ui) -> Result<Exit> {
        let store = look::open(ui)?;
        let Listing { mut tasks, unreadable } = store.list(self.all)?;
        tasks.retain(|task| self.all || !task.phase.has_ended());
        if ui.json {
            let unreadable = unreadable.iter().map(|(id, error)| json!({ "id": id, "error": error_json(error) }));
            ui.print_json(&Json { tasks: &tasks, unreadable: unreadable.collect() });
            return Ok(Exit::Done);
        }
        if tasks.is_empty() {
            ui.note(if self.all { "There are no tasks." } else { "There are no open tasks." });
            ui.note(Text::next("git progression admit ID -m OBJECTIVE"));
        } else {
            table(ui, &store, &tasks)?;
        }
        for (id, error) in &unreadable {
            ui.warn(format!("task {id} cannot be read: {error}"));
        }
        Ok(Exit::Done)
    }
}

fn table(ui: &Ui, store: &Store, tasks: &[Summary]) -> Result<()> {
    let mut rows: Vec<_> = tasks.iter().map(|task| Row { task, view: None }).collect();
    rows.sort_by_key(Row::rank);
    for row in rows.iter_mut().filter(|row| !row.task.phase.has_ended()).take(MOST_ASKED) {
        row.view = store.at(row.task.head).and_then(|stored| TaskView::of(store, &stored)).ok().map(Box::new);
    }
    rows.sort_by_key(Row::rank);

    let widest = |least: usize, most: usize, of: &dyn Fn(&Row<'_>) -> usize| {
        rows.iter().map(of).fold(least, usize::max).min(most)
    };
    let columns = Columns {
        id: widest(2, 24, &|row| row.task.id.as_str().len()),
        state: widest(5, 20, &|row| row.state().1.len()),
        owner: widest(5, 10, &|row| row.owner().width()),
        all: ui.width(),
    };
    let heading = columns.line(DIM, "ID", [(DIM, "PHASE"), (DIM, "STATE"), (DIM, "OWNER"), (DIM, "OBJECTIVE")]);
    let line = |row: &Row<'_>| {
        let (task, (style, state)) = (row.task, row.state());
        let cells = [(PLAIN, task.phase.word()), (style, &state), (DIM, row.owner()), (PLAIN, &task.objective)];
        columns.line(BOLD, task.id.as_str(), cells)
    };
    ui.results([heading].into_iter().chain(rows.iter().map(line)));

    if let Some(hold) = store.control()?.and_then(|(_, control)| control.hold) {
        ui.warn(format!("{} holds all tasks: {}", hold.by, hold.text));
    }
    if let Some(first) = rows.first().filter(|row| !row.task.phase.has_ended()) {
        ui.note(Text::next(&format!("git progression status {}", first.task.id)));
    }
    Ok(())
}

struct Row<'a> {
    task: &'a Summary,
    view: Option<Box<TaskView>>,
}

impl Row<'_> {
    fn waits_for(&self) -> Option<Wait> {
        self.view.as_ref().map(|view| view.need.waits_for)
    }

    /// Exceptions, holds, answers that someone owes, work in hand, the queue, and what has ended.
    fn rank(&self) -> u8 {
        match (self.task.phase, self.waits_for()) {
            (Phase::Done | Phase::Abandoned, _) => 6,
            _ if self.task.exception.is_some() => 0,
            _ if self.task.held => 1,
            (Phase::Queued, _) => 5,
            (_, Some(Wait::Running | Wait::OtherClone | Wait::Forge)) => 4,
            (Phase::Implement, _) => 3,
            _ => 2,
        }
    }

    fn state(&self) -> (Style, Cow<'_, str>) {
        let task = self.task;
        if task.phase.has_ended() {
            return match (task.phase, task.landed, task.result) {
                (Phase::Abandoned, Some(_), _) => (BAD, "landed, not accepted".into()),
                (_, _, Some(TaskResult::Fail)) => (BAD, "fail".into()),
                _ if !task.caveats.is_empty() => (NOTICE, text::list(&task.caveats).into()),
                (_, Some(_), _) => (GOOD, "landed".into()),
                (_, None, result) => (GOOD, text::list(result).into()),
            };
        } else if let Some(code) = &task.exception {
            return (BAD, code.into());
        }
        let (style, words) = match self.waits_for() {
            _ if task.held => (NOTICE, "held"),
            Some(Wait::Hold) => (NOTICE, "held"),
            Some(Wait::Verdicts) => (NOTICE, "needs review"),
            Some(Wait::Attestation) => (NOTICE, "needs a verifier"),
            Some(Wait::Acknowledgement) => (NOTICE, "has feedback"),
            Some(Wait::Confirmations) => (NOTICE, "needs confirmation"),
            Some(Wait::Run) => (NOTICE, "needs run"),
            Some(Wait::Submit)
                if task.corrections > 0 || self.view.as_ref().is_some_and(|view| view.correction.is_some()) =>
            {
                (NOTICE, "returned")
            }
            Some(Wait::Submit) => (PLAIN, "in progress"),
            Some(Wait::Running) => (GOOD, "running"),
            Some(Wait::Claim) => (PLAIN, "ready"),
            Some(Wait::Dependencies) => return (DIM, format!("after {}", text::list(&task.after)).into()),
            Some(Wait::OtherClone) => (DIM, "in another clone"),
            Some(Wait::Forge) => (DIM, "on the forge"),
            Some(Wait::Nothing | Wait::Exception) | None => (DIM, task.pending.as_deref().unwrap_or_default()),
        };
        (style, words.into())
    }

    fn owner(&self) -> &str {
        self.task.owner.as_deref().and_then(|owner| owner.split('@').next()).unwrap_or_default()
    }
}

struct Columns {
    id: usize,
    state: usize,
    owner: usize,
    all: usize,
}

impl Columns {
    /// An id is never cut, since it is there to be copied. A long one takes room from the rest.
    fn line(&self, style: Style, id: &str, cells: [(Style, &str); 4]) -> Text {
        let mut used = id.len();
        let mut start = used.max(self.id) + 2;
        let mut line = Text::styled(style, id);
        for ((style, words), width) in
            cells.into_iter().zip([Phase::Implement.word().len(), self.state, self.owner, self.all])
        {
            let room = width.min(self.all.saturating_sub(start));
            if room > 0 && !words.is_empty() {
                let words = clip(words, room);
                line = line.and(style, format_args!("{:1$}{words}", "", start - used));
                used = start + words.width();
            }
            start += width + 2;
        }
        line
    }
}

#[derive(Serialize)]
struct Json<'a> {
    #[serde(serialize_with = "one_by_one")]
    tasks: &'a [Summary],
    unreadable: Vec<serde_json::Value>,
}

/// The short form of a task. A key that the full form has too has the same shape here.
#[derive(Serialize)]
struct Entry<'a> {
    id: &'a TaskId,
    objective: &'a str,
    phase: Phase,
    owner: &'a Option<String>,
    candidate: Option<Oid>,
    landed: Option<Oid>,
    result: Option<TaskResult>,
    caveats: &'a std::collections::BTreeSet<Caveat>,
    corrections: u32,
    pending: Option<serde_json::Value>,
    exception: Option<serde_json::Value>,
    held: bool,
    updated_at: Timestamp,
}

fn one_by_one<S: Serializer>(tasks: &[Summary], to: S) -> Result<S::Ok, S::Error> {
    to.collect_seq(tasks.iter().map(|task| Entry {
        id: &task.id,
        objective: &task.objective,
        phase: task.phase,
        owner: &task.owner,
        candidate: task.candidate,
        landed: task.landed,
        result: task.result,
        caveats: &task.caveats,
        corrections: task.corrections,
        pending: task.pending.as_ref().map(|effect| json!({ "effect": effect })),
        exception: task.exception.as_ref().map(|code| json!({ "code": code })),
        held: task.held,
        updated_at: task.updated_at,
    }))
}
