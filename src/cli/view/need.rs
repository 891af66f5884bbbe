//! What a task waits for, in words, and the command that moves it on.

use schemars::JsonSchema;
use serde::Serialize;

use super::{ExceptionView, TaskView};
use crate::effects::worker_for;
use crate::model::parse::words;
use crate::model::{Action, Correction, Effect, Phase, Record, Result, Role, Task, text};
use crate::rules::{Judge, Next, Waiting};
use crate::store::Store;

words! {
    #[derive(Default)]
    Wait {
        #[default]
        Nothing "nothing",
        Run "run",
        Running "running",
        Exception "exception",
        Hold "hold",
        Dependencies "dependencies",
        Claim "claim",
        Submit "submit",
        Verdicts "verdicts",
        Attestation "attestation",
        OtherClone "other-clone",
        Forge "forge",
        Acknowledgement "acknowledgement",
        Confirmations "confirmations",
    }
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Need {
    pub waits_for: Wait,
    /// The same, for people.
    pub summary: String,
    /// The command to run next. Null once the task has ended.
    pub next: Option<String>,
}

impl Need {
    fn new(waits_for: Wait, summary: impl Into<String>, command: String) -> Self {
        Self { waits_for, summary: summary.into(), next: Some(format!("git progression {command}")) }
    }

    pub(super) fn of(store: &Store, view: &TaskView, judge: &Judge<'_>, task: &Task) -> Result<Self> {
        let id = task.id();
        let run = format!("run {id}");
        if view.phase.has_ended() {
            return Ok(Self { summary: ending(view), ..Self::default() });
        } else if let Some(exception) = &view.exception {
            return Ok(Self::answer(task, exception));
        } else if view.hold.is_none() && view.hold_all.is_some() {
            return Ok(Self::new(Wait::Hold, "an operator holds all tasks", "hold --all --lift".to_owned()));
        }
        Ok(match judge.waiting(task)? {
            Waiting::Hold => Self::new(Wait::Hold, "an operator holds it", format!("hold {id} --lift")),
            Waiting::Run if view.observed.running => {
                Self::new(Wait::Running, "it is running", format!("log {id} --follow"))
            }
            Waiting::Run if view.pending.is_some() => Self::new(Wait::Run, "its last run stopped midway", run),
            Waiting::Run if lacks_implementer(store, judge, task)? => {
                let summary =
                    "no implement worker is set: add one under [workers], or make the change, commit and submit";
                Self::new(Wait::Submit, summary, format!("submit {id}"))
            }
            Waiting::Run | Waiting::Nothing | Waiting::Exception => Self::new(Wait::Run, "it is ready to go on", run),
            Waiting::Claim => Self::start(store, view, task)?,
            Waiting::Submit => Self::new(Wait::Submit, work(task), format!("submit {id}")),
            Waiting::Verdicts(roles) => Self::verdicts(judge, task, &roles),
            Waiting::Attestation => {
                Self::new(Wait::Attestation, "it waits for a verifier who did not write it to run its checks", run)
            }
            Waiting::OtherClone => {
                let owner = view.owner.as_deref().filter(|_| view.pending.is_none());
                let place = owner.map_or_else(|| "another clone".to_owned(), |owner| format!("the clone of {owner}"));
                Self::new(Wait::OtherClone, format!("it goes on in {place}"), "sync".to_owned())
            }
            Waiting::Forge(what) => Self::new(Wait::Forge, format!("it waits for {what}"), run),
            Waiting::Acknowledgement(digest) => {
                let summary = "its pull request has feedback that someone must read";
                Self::new(Wait::Acknowledgement, summary, format!("ack {id} --digest {}", digest.short()))
            }
            Waiting::Confirmations(names) => {
                let first = text::list(names.first());
                let summary = format!("it waits for someone to confirm {}", text::list(&names));
                Self::new(Wait::Confirmations, summary, format!("confirm {id} {first} -m EVIDENCE"))
            }
        })
    }

    fn answer(task: &Task, exception: &ExceptionView) -> Self {
        let (id, digest) = (task.id(), exception.digest.short());
        let command = match exception.actions.first() {
            _ if task.exception().is_some_and(|raised| raised.cause.run_retries()) => format!("run {id}"),
            Some(Action::Retry) | None => format!("resume {id} --digest {digest}"),
            Some(action) => format!("decide {id} {action} --digest {digest} -m WHY"),
        };
        Self::new(Wait::Exception, format!("{} [{}]", exception.message, exception.code), command)
    }

    fn start(store: &Store, view: &TaskView, task: &Task) -> Result<Self> {
        let id = task.id();
        let unmet: Vec<_> = view.dependencies.iter().filter(|other| !other.met).collect();
        Ok(if let Some(lost) = unmet.iter().find(|other| other.lost) {
            let summary = format!("it depends on {}, which was abandoned or has failed", lost.id);
            Self::new(Wait::Dependencies, summary, format!("abandon {id}"))
        } else if let Some(past) = unmet.iter().find(|other| other.phase >= Some(Phase::Accept))
            && let Task { record: Record { landed: Some(landed), .. }, contract, .. } = store.load(&past.id)?.task
        {
            let (commit, base) = (landed.commit.short(), &task.contract.base);
            let summary = format!(
                "it depends on {}, which landed on {} as {commit}, and {base} lacks that commit",
                past.id, contract.base
            );
            Self::new(Wait::Dependencies, summary, format!("status {}", past.id))
        } else if let Some(first) = unmet.first() {
            let summary = format!("it waits for {} to land", text::list(unmet.iter().map(|other| &other.id)));
            Self::new(Wait::Dependencies, summary, format!("status {}", first.id))
        } else {
            Self::new(Wait::Claim, "it waits for someone to claim it", format!("claim {id}"))
        })
    }

    fn verdicts(judge: &Judge<'_>, task: &Task, roles: &[Role]) -> Self {
        let what =
            if roles == [Role::Verify] { "a review".to_owned() } else { format!("verdicts ({})", text::list(roles)) };
        let who =
            if judge.contributed(task, &judge.seat.actor) { "someone else" } else { "someone who did not write it" };
        let head = task.candidate().filter(|_| task.record.candidates > 1);
        let pin = head.map(|head| format!(" --head {}", head.short())).unwrap_or_default();
        Self::new(
            Wait::Verdicts,
            format!("it waits for {what} by {who}"),
            format!("review {} --approve{pin}", task.id()),
        )
    }
}

fn lacks_implementer(store: &Store, judge: &Judge<'_>, task: &Task) -> Result<bool> {
    let due = matches!(judge.next(task)?, Next::Perform(Effect::Dispatch { role: Role::Implement, .. }));
    Ok(due && !judge.needs_no_implementer(task) && worker_for(store, &judge.policy, &Role::Implement).is_none())
}

fn work(task: &Task) -> String {
    match &task.record.correction {
        Some(Correction::Conflict { tip, .. }) => {
            format!("merge the base (git merge {}), commit and submit", tip.short())
        }
        Some(_) => "correct it in its worktree, commit and submit again".to_owned(),
        None => "make the change in its worktree, commit and submit".to_owned(),
    }
}

fn ending(view: &TaskView) -> String {
    match (view.landed, view.result) {
        (Some(commit), _) if view.accepted => format!("landed on {} as {}", view.base.branch, commit.short()),
        (Some(commit), _) => format!("landed, not accepted: {} is on {}", commit.short(), view.base.branch),
        (None, Some(result)) => format!("its result is {result}"),
        (None, None) => "nothing landed".to_owned(),
    }
}
