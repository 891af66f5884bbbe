//! The parts of a [`super::TaskView`].

use std::collections::BTreeSet;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use crate::model::{
    Action, Answer, Branch, Cause, Contract, Correction, Digest, Evidence, Exception, Finding, Intent, Name, Note, Oid,
    Phase, Proof, Publication, Result, Role, Task, TaskId, Uid, Verdict, Waived, Waiver, pull, text,
};
use crate::process::{Job, JobState, Lock};
use crate::rules::{CellState, CriterionState, Judge, Progress};
use crate::store::Store;

/// How much of a red check's log is shown.
const TAIL_LINES: usize = 20;

#[derive(Serialize, JsonSchema)]
pub struct BaseView {
    pub branch: Branch,
    /// Where work started.
    pub commit: Oid,
}

#[derive(Serialize, JsonSchema)]
pub struct NoteView {
    pub by: String,
    #[schemars(with = "String")]
    pub at: Timestamp,
    pub text: String,
}

impl NoteView {
    pub(super) fn of(note: &Note) -> Self {
        Self { by: note.by.to_string(), at: note.at, text: note.text.clone() }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct CorrectionView {
    pub summary: String,
    pub details: Vec<String>,
}

impl CorrectionView {
    pub(super) fn of(correction: &Correction) -> Self {
        Self { summary: correction.summary(), details: correction.details() }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct CheckView {
    pub name: Name,
    /// The name, with the values of its matrix.
    pub label: String,
    pub run: String,
    /// How it ended on the tree that would land, or else `advice`, `stale`, `not-run` or `waived`.
    pub state: &'static str,
    pub red: bool,
    pub exit: Option<i32>,
    pub millis: Option<u64>,
    /// Who ran it.
    pub by: Option<String>,
    /// The path of its log, if it ran in this clone.
    pub log: Option<String>,
    /// The end of that log, if it is red.
    pub output: Option<String>,
}

impl CheckView {
    pub(super) fn all(store: &Store, judge: &Judge<'_>, task: &Task) -> Result<Vec<Self>> {
        let proposal = judge.fixed_proposal(task)?.or(task.record.proposal);
        let landing = judge.of_landing(task)?;
        let view = |(cell, state): (crate::model::Cell<'_>, CellState<'_>)| {
            let evidence = match state {
                CellState::Green(evidence) | CellState::Red(evidence) | CellState::Advice(evidence) => Some(evidence),
                CellState::Stale | CellState::NotRun | CellState::Waived => None,
            };
            let red = matches!(state, CellState::Red(_));
            let job_of = |ran: &Evidence| Job::at(store.intent_dir(task, &ran.gate).join(ran.result.job.as_str()));
            let job = evidence.map(job_of).filter(|job| job.log().exists());
            Self {
                name: cell.name.clone(),
                label: cell.label(),
                run: cell.check.run.clone(),
                state: state.word(),
                red,
                exit: evidence.and_then(|evidence| evidence.result.exit),
                millis: evidence.map(|evidence| evidence.result.millis),
                by: evidence.map(|evidence| evidence.by.to_string()),
                log: job.as_ref().map(|job| job.log().display().to_string()),
                output: job.filter(|_| red).map(|job| job.tail(TAIL_LINES)),
            }
        };
        Ok(landing.cell_states(task, proposal.as_ref())?.into_iter().map(view).collect())
    }
}

#[derive(Serialize, JsonSchema)]
pub struct CriterionView {
    pub id: Name,
    pub text: String,
    pub stage: Option<Name>,
    pub state: Progress,
    /// It is not met, and all that it depends on is.
    pub ready: bool,
    /// The red checks among those that prove it.
    pub failing_checks: Vec<String>,
}

impl CriterionView {
    pub(super) fn of(state: &CriterionState<'_>, checks: &[CheckView]) -> Self {
        let criterion = state.criterion;
        let proves =
            |check: &CheckView| matches!(&criterion.proof, Proof::Checks(names) if names.contains(&check.name));
        let failing = checks.iter().filter(|check| check.red && proves(check));
        Self {
            id: criterion.id.clone(),
            text: criterion.text.clone(),
            stage: criterion.stage.clone(),
            state: state.progress,
            ready: state.ready,
            failing_checks: failing.map(|check| check.label.clone()).collect(),
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct VerdictView {
    pub role: Role,
    pub by: String,
    pub verdict: Answer,
    /// The candidate that was read.
    pub head: Oid,
    /// It approves this candidate under this contract, and its giver may do so.
    pub counts: bool,
    pub findings: Vec<Finding>,
}

impl VerdictView {
    /// The answer, or `stale` for an approval that no longer counts.
    pub fn state(&self) -> &'static str {
        if self.verdict == Answer::Approve && !self.counts { "stale" } else { self.verdict.word() }
    }

    pub(super) fn all(judge: &Judge<'_>, task: &Task) -> Vec<Self> {
        let view = |(role, verdict): (&Role, &Verdict)| Self {
            role: role.clone(),
            by: verdict.by.to_string(),
            verdict: verdict.report.verdict,
            head: verdict.report.head,
            counts: judge.approval(task, role).is_some(),
            findings: verdict.report.findings.clone(),
        };
        task.record.verdicts.iter().map(view).collect()
    }
}

#[derive(Serialize, JsonSchema)]
pub struct WaiverView {
    /// The check that was waived. Without one, it was the review.
    pub check: Option<Name>,
    pub candidate: Oid,
    #[serde(flatten)]
    pub note: NoteView,
}

impl WaiverView {
    pub fn what(&self) -> String {
        let what = self.check.as_ref().map_or_else(|| "the review".to_owned(), |name| format!("check {name}"));
        format!("{what} of {}", self.candidate.short())
    }

    pub(super) fn of(waiver: &Waiver) -> Self {
        let check = if let Waived::Check(name) = &waiver.waived { Some(name.clone()) } else { None };
        Self { check, candidate: waiver.candidate, note: NoteView::of(&waiver.note) }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct DependencyView {
    /// It was abandoned or has failed, with nothing landed.
    pub lost: bool,
    pub id: TaskId,
    /// Null if this clone cannot read it.
    pub phase: Option<Phase>,
    pub met: bool,
}

impl DependencyView {
    pub fn state(&self) -> &'static str {
        if self.met { "met" } else { self.phase.map_or("not known here", Phase::word) }
    }

    pub(super) fn of(store: &Store, judge: &Judge<'_>, id: &TaskId) -> Self {
        let other = store.find(id).ok().flatten().map(|stored| stored.task);
        let met = other.as_ref().is_some_and(|other| judge.is_delivered(other, judge.seat.tip) == Ok(true));
        Self {
            id: id.clone(),
            lost: other.as_ref().is_some_and(Task::will_never_deliver),
            phase: other.map(|other| other.record.phase),
            met,
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct PullView {
    pub number: u64,
    pub url: String,
    pub head: Oid,
    /// How the forge last showed it.
    pub summary: Option<String>,
    /// The digest of the feedback that needs an acknowledgement.
    pub feedback: Option<Digest>,
    pub acknowledged: bool,
}

impl PullView {
    pub(super) fn of(pull: &pull::PullRequest) -> Self {
        let feedback = pull.seen.as_ref().and_then(|seen| seen.feedback.clone());
        Self {
            number: pull.number,
            url: pull.url.clone(),
            head: pull.head,
            summary: pull.seen.as_ref().map(pull::Observation::summary),
            acknowledged: feedback.is_some() && feedback == pull.acknowledged,
            feedback,
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct ChannelView {
    pub name: Name,
    /// Null until the channel has been asked.
    pub state: Option<Publication>,
}

impl ChannelView {
    pub fn word(&self) -> &'static str {
        self.state.map_or("waiting", Publication::word)
    }

    pub(super) fn all(task: &Task) -> Vec<Self> {
        let view = |name: &Name| Self { name: name.clone(), state: task.record.channels.get(name).copied() };
        task.contract.publish.iter().map(view).collect()
    }
}

#[derive(Serialize, JsonSchema)]
pub struct ConfirmationView {
    pub name: Name,
    pub given: Option<NoteView>,
}

impl ConfirmationView {
    pub(super) fn all(task: &Task) -> Vec<Self> {
        let view =
            |name: &Name| Self { name: name.clone(), given: task.record.confirmations.get(name).map(NoteView::of) };
        task.contract.confirmations().into_iter().map(view).collect()
    }
}

#[derive(Serialize, JsonSchema)]
pub struct PendingView {
    pub id: Uid,
    pub effect: &'static str,
    pub summary: String,
    /// The only clone that performs it.
    pub clone: Uid,
}

impl PendingView {
    pub(super) fn of(intent: &Intent) -> Self {
        let Intent { id, clone, effect, .. } = intent;
        Self { id: id.clone(), effect: effect.name(), summary: effect.to_string(), clone: clone.clone() }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct ExceptionView {
    pub code: &'static str,
    /// What an answer must quote.
    pub digest: Digest,
    pub message: String,
    pub facts: Vec<String>,
    /// The permitted answers, the likeliest first.
    pub actions: &'static [Action],
}

impl ExceptionView {
    pub(super) fn of(store: &Store, judge: &Judge<'_>, task: &Task, exception: &Exception) -> Result<Self> {
        let cause = &exception.cause;
        let here = |text: &String| text.replace(crate::model::ARTIFACTS, &store.artifacts(task).to_string_lossy());
        Ok(Self {
            code: cause.code(),
            digest: judge.digest(task, exception)?,
            message: here(&cause.message()),
            facts: if let Cause::Revision(new) = cause {
                differences(&task.contract, new)
            } else {
                cause.facts().iter().map(here).collect()
            },
            actions: cause.actions(),
        })
    }
}

/// What a revision would change, key by key, for the operator who must approve it.
fn differences(old: &Contract, new: &Contract) -> Vec<String> {
    let (old, new) = (json!(old), json!(new));
    let keys: BTreeSet<_> = [&old, &new].into_iter().filter_map(Value::as_object).flat_map(|all| all.keys()).collect();
    let changed = keys.into_iter().filter(|key| old[key] != new[key]);
    changed.map(|key| format!("{key}: {} becomes {}", in_words(&old[key]), in_words(&new[key]))).collect()
}

/// Text is quoted only where it could be misread.
fn in_words(value: &Value) -> String {
    match value {
        Value::Null => "(not set)".to_owned(),
        Value::String(word) if !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_./*".contains(c)) => {
            word.clone()
        }
        Value::Array(items) => format!("[{}]", text::list(items.iter().map(in_words))),
        Value::Object(terms) => {
            let set = terms.iter().filter(|(_, value)| !value.is_null());
            format!("({})", text::list(set.map(|(key, value)| format!("{key} {}", in_words(value)))))
        }
        other => other.to_string(),
    }
}

/// What this machine shows now. None of it is evidence.
#[derive(Serialize, JsonSchema)]
pub struct Observed {
    /// An executor, a worker or a check of this task is alive here.
    pub running: bool,
    /// The logs of its commands that are running.
    pub logs: Vec<String>,
    /// Where cleanup has put the files that it would not delete.
    pub salvage: Option<String>,
    /// When this clone last fetched all tasks, if they are shared.
    #[schemars(with = "Option<String>")]
    pub synced_at: Option<Timestamp>,
}

impl Observed {
    pub fn of(store: &Store, task: &Task, synced_at: Option<Timestamp>) -> Self {
        let running = jobs(store, task).into_iter().filter(|job| job.state() == Ok(JobState::Running));
        let logs: Vec<_> = running.map(|job| job.log().display().to_string()).collect();
        let salvage = Some(store.salvage_dir(task.id())).filter(|folder| folder.exists());
        Self {
            running: !logs.is_empty() || Lock::is_held(store.executor_lock(task)),
            logs,
            salvage: salvage.map(|folder| folder.display().to_string()),
            synced_at,
        }
    }
}

/// The commands that the pending intent has started in this clone.
fn jobs(store: &Store, task: &Task) -> Vec<Job> {
    task.intent.iter().flat_map(|intent| Job::all_under(store.intent_dir(task, &intent.id))).collect()
}
