//! `audit`: checks all history, or one commit.

use serde_json::json;

use super::text::{BAD, DIM, GOOD, NOTICE, PLAIN, Text, count};
use super::{Exit, Ui};
use crate::enforce::{self, Accounted, Audit, Class, Lost, Standing};
use crate::executor;
use crate::model::{Branch, ControlStep, Result, text};
use crate::store::{Scope, Store};

/// Check every task's history, and each commit of the base
///
/// It exits 1 if a task's history breaks the rules, if no task accounts for a commit, or if the base has lost a
/// landing.
#[derive(clap::Args)]
pub struct Args {
    /// The base to audit. Default: the default branch
    #[arg(long, value_name = "BRANCH")]
    branch: Option<Branch>,
    /// Account for the commits after this one. Default: since the policy first had signers
    #[arg(long, value_name = "COMMIT", group = "which")]
    since: Option<String>,
    /// Pass only if this commit was landed by a task, or is a candidate with complete evidence
    #[arg(long, value_name = "COMMIT", group = "which")]
    commit: Option<String>,
    /// As an operator, record why this commit is on the base with no task, or landed and is no longer there
    #[arg(long, value_name = "COMMIT", group = "which", requires = "message")]
    explain: Option<String>,
    /// The explanation
    #[arg(short, long, value_name = "WHY", requires = "explain", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    message: Option<String>,
}

impl Args {
    pub fn execute(self, ui: &Ui) -> Result<Exit> {
        let store = ui.open_store()?;
        if let Some((spec, why)) = self.explain.zip(self.message) {
            return explain(ui, &store, &spec, why);
        }
        if let Some(spec) = self.commit {
            let found = enforce::audit_commit(&store, self.branch.as_ref(), &spec)?;
            let standing = match found.standing {
                Standing::Landed => format!("is on {}", found.branch),
                Standing::Candidate => format!("has the evidence to land on {}", found.branch),
            };
            let notes =
                found.class.iter().map(Class::to_string).chain(found.task.iter().map(|id| format!("task {id}")));
            ui.answer(&found, format!("{} {standing} ({})", found.commit.short(), text::list(notes)));
            return Ok(Exit::Done);
        }
        let audit = enforce::audit(&store, self.branch.as_ref(), self.since.as_deref())?;
        if !audit.fresh {
            ui.warn(format!("{} could not be reached, so this is the state as last fetched", store.remote_name()));
        }
        Ok(ui.conclude(json!(audit), report(&audit), audit.require_passed()))
    }
}

fn explain(ui: &Ui, store: &Store, spec: &str, why: String) -> Result<Exit> {
    executor::require_outside_workers(store)?;
    store.refresh(Scope::All)?;
    let commit = store.repo().resolve(spec)?;
    let said = format!("Recorded why {} is there.", commit.short());
    let answer = json!({ "commit": commit, "why": why });
    store.update_control(&ControlStep::Explained { commit, why })?;
    ui.answer(&answer, said);
    Ok(Exit::Done)
}

fn report(audit: &Audit) -> Text {
    let mut said = Text::default();
    audit
        .commits
        .iter()
        .filter(|found| found.class != Class::Verified || !found.caveats.is_empty())
        .for_each(|found| said.line(commit(found)));
    for Lost { commit, task, note } in &audit.lost {
        let style = if note.is_some() { NOTICE } else { BAD };
        let notes = text::list([format!("task {task}")].into_iter().chain(note.clone()));
        let line = Text::styled(DIM, commit.short()).and(style, " landed, but no longer on the base");
        said.line(line.and(PLAIN, format!(": {notes}")));
    }
    for broken in &audit.broken {
        said.line(
            Text::styled(BAD, "broken ").and(PLAIN, format!("{}: {} [{}]", broken.name, broken.message, broken.code)),
        );
        broken.facts.iter().for_each(|fact| said.line(format!("  {fact}")));
    }
    let transitions = count(usize::try_from(audit.transitions).unwrap_or(usize::MAX), "transition");
    let (broken, unsigned) = (audit.broken.len(), audit.unsigned.len());
    said.line(format!(
        "Replayed {} and {transitions}: {broken} broken, {unsigned} unsigned.",
        count(audit.tasks, "task")
    ));
    match audit.since {
        Some(since) => {
            let classes = text::list(audit.counts.iter().map(|(class, number)| format!("{number} {class}")));
            let classes = if classes.is_empty() { classes } else { format!(": {classes}") };
            said.line(format!(
                "{} has {} since {}{classes}.",
                audit.branch,
                count(audit.commits.len(), "commit"),
                since.short()
            ));
        }
        None => {
            said.line(format!("No commit of {} was looked at, as its policy has never had signers.", audit.branch));
            said.line(Text::next("git progression audit --since COMMIT"));
        }
    }
    said
}

fn commit(found: &Accounted) -> Text {
    let style = match found.class {
        Class::Verified => GOOD,
        Class::Unexplained => BAD,
        _ => NOTICE,
    };
    let task = found.task.iter().map(|id| format!("task {id}"));
    let notes = text::list(task.chain(found.caveats.iter().map(ToString::to_string)).chain(found.note.clone()));
    let line = Text::styled(DIM, found.commit.short()).and(style, format!(" {}", found.class));
    if notes.is_empty() { line } else { line.and(PLAIN, format!(": {notes}")) }
}
