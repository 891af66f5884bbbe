//! `log`: a task's history, and the output of what it is running.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::PathBuf;
use std::time::Duration;

use serde_json::json;

use super::text::{BOLD, DIM, PLAIN, Text};
use super::view::{Observed, TaskView, Transition};
use super::{Exit, Ui, look};
use crate::model::{AtPath, Code, Result, Step, TaskId};
use crate::process::{Job, disk, interrupt};
use crate::store::{Store, Stored};

const PAUSE: Duration = Duration::from_millis(100);
/// Output with no line break is shown in pieces of this many bytes.
const LONGEST_LINE: usize = 64 << 10;

/// Show a task's history, or follow what it is running
#[derive(clap::Args)]
pub struct Args {
    #[arg(help = super::ID_HELP)]
    id: Option<TaskId>,
    /// Go on with the output of its workers and checks, until none is running
    #[arg(short, long)]
    follow: bool,
}

impl Args {
    pub fn execute(self, ui: &Ui) -> Result<Exit> {
        if self.follow && ui.json {
            return Err(Code::Usage.error("--follow streams text, so it cannot be used with --json"));
        }
        let (store, stored) = look::task(ui, self.id)?;
        let transitions = Transition::all(&store, None, stored.head)?;
        if ui.json {
            let mut task = json!(TaskView::of(&store, &stored)?);
            task["transitions"] = json!(transitions);
            ui.print_json(&task);
        } else {
            print(ui, &transitions);
        }
        if self.follow {
            follow(ui, &store, stored)?;
        }
        Ok(Exit::Done)
    }
}

fn print(ui: &Ui, transitions: &[Transition]) {
    ui.results(transitions.iter().map(|transition| {
        let mut text = Text::styled(DIM, transition.time()).and(BOLD, format!("  {}", transition.actor));
        for step in &transition.steps {
            text.line(Text::from("  ").hanging(PLAIN, &step.summary(), ui.width()));
        }
        text
    }));
}

fn follow(ui: &Ui, store: &Store, mut stored: Stored) -> Result<()> {
    let mut intents: Vec<_> = stored.task.intent.iter().map(|intent| intent.id.clone()).collect();
    let mut tails = BTreeMap::new();
    while ui.is_read() {
        // Asked first, so that whatever was written before the end is still read below.
        let running = Observed::of(store, &stored.task, None).running;
        let now = store.load(stored.task.id())?;
        let news = Transition::all(store, Some(stored.head), now.head)?;
        intents.extend(news.iter().flat_map(|transition| &transition.steps).filter_map(|step| match step {
            Step::Declared(intent) => Some(intent.id.clone()),
            _ => None,
        }));
        for job in intents.iter().flat_map(|intent| Job::all_under(store.intent_dir(&now.task, intent))) {
            if !tails.contains_key(&job.dir) {
                tails.extend(Tail::open(job.log())?.map(|tail| (job.dir, tail)));
            }
        }
        let ended = !running && news.is_empty();
        tails.values_mut().try_for_each(|tail| tail.print(ui, ended))?;
        print(ui, &news);
        if ended {
            ui.note(format!("Nothing of {} is running in this clone.", now.task.id()));
            break;
        }
        stored = now;
        interrupt::sleep(PAUSE)?;
    }
    Ok(())
}

/// A log that is still being written.
struct Tail {
    path: PathBuf,
    reader: BufReader<File>,
    /// A line that has not ended yet.
    line: Vec<u8>,
}

impl Tail {
    fn open(path: PathBuf) -> Result<Option<Self>> {
        let file = disk::if_present(File::open(&path)).at(&path)?;
        Ok(file.map(|file| Self { path, reader: BufReader::new(file), line: Vec::new() }))
    }

    fn print(&mut self, ui: &Ui, ended: bool) -> Result<()> {
        loop {
            let room = LONGEST_LINE - self.line.len();
            self.reader.by_ref().take(room as u64).read_until(b'\n', &mut self.line).at(&self.path)?;
            let whole = self.line.ends_with(b"\n") || self.line.len() == LONGEST_LINE;
            if self.line.is_empty() || !(whole || ended) {
                return Ok(());
            }
            let words = anstream::adapter::strip_str(&String::from_utf8_lossy(&self.line)).to_string();
            ui.result(Text::styled(DIM, "  | ").and(PLAIN, words.trim_end()));
            self.line.clear();
        }
    }
}
