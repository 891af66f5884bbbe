//! `board`: all tasks as one HTML page, with no script and nothing to fetch.

use std::path::{Path, PathBuf};

use askama::Template;
use serde_json::json;

use super::text::count;
use super::view::{TaskView, Transition, Wait};
use super::{Exit, Ui, look, wrong_path};
use crate::model::text::printable;
use crate::model::{AtPath, Code, Error, Phase, Result};
use crate::store::{Listing, Store, Summary};

/// A browser labours over more than a few thousand tasks.
const MOST_CARDS: usize = 1000;

/// Write all tasks as one HTML page
///
/// The page holds what the task refs hold, and no logs. Of each phase it shows up to 1,000 tasks: those with an
/// exception, and then the newest.
#[derive(clap::Args)]
pub struct Args {
    /// Where to write it, or `-` for stdout
    #[arg(value_hint = clap::ValueHint::FilePath)]
    file: PathBuf,
}

#[derive(Template)]
#[template(path = "board.html")]
struct Board {
    repository: String,
    made: String,
    /// The phases that have a task.
    columns: Vec<Column>,
    unreadable: Vec<(String, Error)>,
}

struct Column {
    phase: Phase,
    count: usize,
    cards: Vec<Card>,
}

struct Card {
    task: TaskView,
    history: Vec<Transition>,
}

impl Card {
    fn of(store: &Store, summary: &Summary) -> Result<Self> {
        Ok(Self {
            task: TaskView::of(store, &store.at(summary.head)?)?,
            history: Transition::all(store, None, summary.head)?,
        })
    }

    /// The class that colours it.
    fn tone(&self) -> &'static str {
        match self.task.need.waits_for {
            _ if self.task.has_failed() => "bad",
            Wait::Nothing if self.task.phase == Phase::Done && self.task.caveats.is_empty() => "good",
            Wait::Hold | Wait::Verdicts | Wait::Attestation | Wait::Acknowledgement | Wait::Confirmations => "notice",
            _ => "plain",
        }
    }
}

impl Args {
    pub fn execute(self, ui: &Ui) -> Result<Exit> {
        let store = look::open(ui)?;
        let Listing { mut tasks, mut unreadable } = store.list(true)?;
        tasks.sort_by_key(|task| (task.phase, task.exception.is_none(), std::cmp::Reverse(task.updated_at)));
        let mut columns = Vec::new();
        for alike in tasks.chunk_by(|a, b| a.phase == b.phase) {
            let read =
                |task| Card::of(&store, task).map_err(|error| unreadable.push((task.id.to_string(), error))).ok();
            columns.push(Column {
                phase: alike[0].phase,
                count: alike.len(),
                cards: alike.iter().take(MOST_CARDS).filter_map(read).collect(),
            });
        }
        let board = Board {
            repository: store.repo().home().file_name().unwrap_or_default().to_string_lossy().into_owned(),
            made: jiff::Timestamp::now().strftime("%F %R UTC").to_string(),
            columns,
            unreadable,
        };
        let page = board.render().map_err(|cause| Code::Io.error(format!("the page could not be made: {cause}")))?;
        if self.file == Path::new("-") {
            ui.answer(&json!({ "page": page, "count": tasks.len() }), &page);
            return Ok(Exit::Done);
        }
        std::fs::write(&self.file, printable(&page).as_bytes()).at(&self.file).map_err(wrong_path)?;
        ui.answer(
            &json!({ "path": self.file.to_string_lossy(), "count": tasks.len() }),
            format!("Wrote {} with {}.", self.file.display(), count(tasks.len(), "task")),
        );
        Ok(Exit::Done)
    }
}
