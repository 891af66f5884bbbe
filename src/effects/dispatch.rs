//! Sends a worker, at most once for each intent, and reads what came of it.

use std::path::Path;
use std::process::Command;

use super::checkout::{self, Checkout};
use super::shell::Site;
use super::{Attempt, Halt, ReadBack, Scene, brief, running_job, worktree};
use crate::git::Identity;
use crate::model::agent::{self, Ending};
use crate::model::{
    ARTIFACTS, Agent, Cause, Code, Correction, Error, Fault, Oid, Outcome, Person, Policy, Report, Result, Role, Uid,
    Usd, Work, WorkReport, WorkStatus, Worker, text,
};
use crate::process::{Exit, Job, JobState, Launch, Status, disk, fault, find_program};
use crate::store::Store;

/// The worker of a role. Git config `progression.implementer` takes the place of the policy's implementer.
pub fn worker_for(store: &Store, policy: &Policy, role: &Role) -> Option<Worker> {
    let shared = policy.worker(role);
    let personal = store.repo().config("progression.implementer").filter(|_| *role == Role::Implement);
    personal.map(|text| Worker { timeout: shared.and_then(|worker| worker.timeout), ..text.into() }).or(shared.cloned())
}

fn job(scene: &Scene<'_>) -> Job {
    Job::at(scene.dir.join("worker"))
}

pub fn author(dispatch: &Uid) -> Identity {
    Identity { name: "Implement worker".to_owned(), email: Person::of_dispatch(dispatch).email }
}

pub fn perform(scene: &Scene<'_>, dispatch: &Uid, role: &Role) -> Attempt<Outcome> {
    let Some(worker) = worker_for(scene.store, &scene.judge.policy, role) else { return Ok(Outcome::NotApplied) };
    let (checkout, site) = match scene.task.candidate().filter(|_| *role != Role::Implement) {
        Some(head) => {
            let base = scene.store.repo().fork_point(scene.judge.seat.tip, head)?;
            Checkout::of(scene, head, base).map(|(checkout, site)| (Some(checkout), site))?
        }
        None => (None, implementer_site(scene)?),
    };
    let (job, brief) = (job(scene), scene.dir.join("brief.md"));
    disk::write_atomic(&brief, brief::write(scene.store, &scene.judge, scene.task, role)?)?;
    let mut command = command(scene, &site, role, &worker)?;
    command.env("PROGRESSION_BRIEF", &brief).env("PROGRESSION_REPORT", scene.dir.join("report.json"));
    if *role == Role::Implement {
        let author = author(dispatch);
        command.env("GIT_AUTHOR_NAME", author.name).env("GIT_AUTHOR_EMAIL", author.email);
    }
    (scene.say)(&format!("the {role} worker is at work"));
    job.start(Launch {
        command,
        stdin: Some(brief),
        timeout: worker.timeout(),
        durable: true,
        split_output: worker.agent.is_some(),
    })?;
    fault::point("worker-started");
    job.wait()?;
    fault::point("worker-ended");
    if let Some(checkout) = checkout {
        checkout.release(scene, &site, None)?;
    }
    Ok(match read_back(scene, dispatch, role)? {
        ReadBack::Applied(outcome) => outcome,
        ReadBack::NotApplied => Outcome::NotApplied,
        ReadBack::Running(_) => {
            Outcome::Failed(Fault::WorkerLost.with(["its supervisor is gone, and it is still running"]))
        }
        ReadBack::Unknown(cause) => Outcome::Failed(cause),
    })
}

fn implementer_site(scene: &Scene<'_>) -> Attempt<Site> {
    // A worktree has one writer, and an earlier one may have outlived its supervisor.
    if running_job(&scene.store.artifacts(scene.task))?.is_some() {
        return Err(Fault::WorkerLost.with(["an earlier worker or check is still running in the worktree"]).into());
    }
    let worktree = worktree::ensure(scene)?;
    let record = &scene.task.record;
    // What has changed since the last worker ended is a person's work, and makes them a contributor.
    if let Ok(left) = std::fs::read_to_string(left_note(scene))
        && left != worktree::fingerprint(scene)?.as_str()
    {
        commit(scene, &scene.store.repo().identity()?, "Work between two dispatches")?;
    }
    disk::remove_all(left_note(scene))?;
    if let Some(work) = record.work {
        worktree.catch_up(work)?;
    }
    if let Some(Correction::Conflict { tip, .. }) = record.correction {
        worktree.begin_merge(tip)?;
    }
    Ok(worktree::site(scene)?)
}

fn command(scene: &Scene<'_>, site: &Site, role: &Role, worker: &Worker) -> Attempt<Command> {
    if let Some(word) = missing_program(scene.store, worker, &site.path) {
        return Err(Fault::WorkerMissing.with([format!("{word} is not a program that can be run here")]).into());
    }
    let Some(agent) = worker.agent else {
        return Ok(scene.shell(site, &role.to_string(), worker.run.as_deref().unwrap_or_default())?);
    };
    let cells = scene.judge.cells(scene.task);
    let checks: Vec<_> = cells.iter().map(|cell| cell.check.run.as_str()).collect();
    let budget = scene.judge.budget(scene.task).map(|limit| limit.minus(scene.task.record.cost));
    let call = agent::call(worker, agent, role, &scene.dir, &checks, budget);
    // The answer is read as this agent's, whatever the policy says by then.
    disk::write_atomic(scene.dir.join("agent"), agent.word())?;
    call.files.iter().try_for_each(|(name, content)| disk::write_atomic(scene.dir.join(name), content))?;
    let mut command = scene.command(site, &role.to_string(), [&call.program].into_iter().chain(&call.args))?;
    call.unset.iter().for_each(|name| _ = command.env_remove(name));
    Ok(command)
}

/// The worker's program, if a shell in `dir` would not find it. Only a plain first word can be
/// looked up, and under a runner the program may live elsewhere.
pub fn missing_program(store: &Store, worker: &Worker, dir: &Path) -> Option<String> {
    let word = worker.agent.map(Agent::word).or_else(|| worker.run.as_deref()?.split_whitespace().next())?;
    let plain = word.chars().all(|c| c.is_alphanumeric() || "/._-+".contains(c));
    let builtin = || {
        let asked = Command::new("sh").args(["-c", "command -v \"$0\"", word]).output();
        !word.contains('/') && asked.is_ok_and(|said| said.status.success())
    };
    let found = !plain || store.repo().config("progression.runner").is_some() || find_program(word, dir) || builtin();
    (!found).then(|| word.to_owned())
}

/// Holds the fingerprint of what the last implementer left uncommitted.
fn left_note(scene: &Scene<'_>) -> std::path::PathBuf {
    scene.store.worktree_link(scene.task).with_extension("left")
}

pub fn read_back(scene: &Scene<'_>, dispatch: &Uid, role: &Role) -> Attempt<ReadBack> {
    let reading = read_job(scene, dispatch, role)?;
    if *role == Role::Implement && matches!(reading, ReadBack::Applied(_) | ReadBack::Unknown(_)) {
        let left = match &reading {
            ReadBack::Applied(Outcome::Worked { work: Work::Implemented { status: WorkStatus::Done, .. }, .. }) => {
                worktree::fingerprint_when_clean()
            }
            _ => worktree::fingerprint(scene)?,
        };
        disk::write_atomic(left_note(scene), left.as_str())?;
    }
    Ok(reading)
}

fn read_job(scene: &Scene<'_>, dispatch: &Uid, role: &Role) -> Attempt<ReadBack> {
    let job = job(scene);
    let lost = |why| Ok(ReadBack::Unknown(Fault::WorkerLost.with([why])));
    match job.state()? {
        // The folder is made before the intent is declared. Without it, no receipt can be trusted to be absent.
        JobState::NotStarted if !scene.dir.exists() => lost("its artifact folder is gone"),
        JobState::NotStarted => Ok(ReadBack::NotApplied),
        JobState::Running => Ok(ReadBack::Running(job)),
        JobState::Lost => lost("it started, and left no exit receipt"),
        JobState::Exited(Exit { status: Status::Stopped, .. }) => Ok(ReadBack::Applied(Outcome::NotApplied)),
        JobState::Exited(exit) => {
            let (ending, cost) = answer(scene, &job, role, &exit)?;
            let work = match work(scene, dispatch, role, &exit, ending) {
                Err(Halt::Fault(cause)) => Work::Failed(cause),
                other => other?,
            };
            Ok(ReadBack::Applied(Outcome::Worked { work, cost }))
        }
    }
}

/// A preset's structured answer. A plain command has only its report file.
fn answer(scene: &Scene<'_>, job: &Job, role: &Role, exit: &Exit) -> Result<(Ending, Usd)> {
    let agent = std::fs::read_to_string(scene.dir.join("agent")).ok().and_then(|name| name.parse::<Agent>().ok());
    let Some(agent) = agent else { return Ok((Ending::Answered(None), Usd::default())) };
    let [stdout, log] = [job.stdout(), job.log()].map(|path| std::fs::read(path).unwrap_or_default());
    let file = disk::read_capped(scene.dir.join(agent::ANSWER_FILE)).ok().flatten();
    // The log has both streams. What is not in stdout is the program's own complaint, and not the model's words.
    let spoken: std::collections::HashSet<_> = stdout.split(|&byte| byte == b'\n').collect();
    let stderr: Vec<_> = log.split(|&byte| byte == b'\n').filter(|line| !spoken.contains(line)).collect();
    let reading = agent::read(agent, role, exit.code(), &stdout, &stderr.join(&b'\n'), file.as_deref());
    Ok((reading.ending, reading.cost))
}

fn work(scene: &Scene<'_>, dispatch: &Uid, role: &Role, exit: &Exit, ending: Ending) -> Attempt<Work> {
    let failed = |fault: Fault| {
        let facts =
            [format!("the {role} worker {}", exit.status), format!("its log is {ARTIFACTS}/{dispatch}/worker/log")];
        Err(fault.with(facts).into())
    };
    let structured = match (&exit.status, ending) {
        (Status::TimedOut, _) => return failed(Fault::WorkerTimeout),
        (Status::NotFound(_) | Status::Code(127), _) => return failed(Fault::WorkerMissing),
        (_, Ending::UsageLimit) => return Ok(Work::Paused),
        (_, Ending::NotLoggedIn) => return failed(Fault::NotLoggedIn),
        (_, Ending::OverBudget) if let Some(limit) = scene.judge.budget(scene.task) => {
            return Err(Cause::Budget { limit }.into());
        }
        (_, Ending::Failed(words)) => {
            // They come from a log, so they stay out of the record.
            (scene.say)(&words);
            return failed(Fault::WorkerFailed);
        }
        (Status::Code(0), Ending::Answered(structured)) => structured,
        _ => return failed(Fault::WorkerFailed),
    };
    let bad = |error: Error| {
        Halt::from(
            Fault::BadReport
                .with([error.message.replace(&*scene.dir.to_string_lossy(), "")].into_iter().chain(error.facts)),
        )
    };
    let report = structured
        .map_or_else(|| disk::read_capped(scene.dir.join("report.json")), |bytes| Ok(Some(bytes)))
        .map_err(bad)?;
    if *role == Role::Implement {
        return implemented(scene, dispatch, report.as_deref().map(WorkReport::parse).transpose().map_err(bad)?);
    }
    if checkout::changes_by(scene)?.is_none_or(|changes| !changes.is_empty()) {
        return Err(Fault::VerifierEdited
            .with([format!("the changes are in {ARTIFACTS}/{dispatch}/changes.patch")])
            .into());
    }
    let report = report.ok_or_else(|| Fault::BadReport.with([format!("the {role} worker wrote no report")]))?;
    if *role == Role::Release {
        return super::pull::acknowledged(scene, WorkReport::parse(&report).map_err(bad)?);
    }
    let report = Report::parse(&report).map_err(bad)?;
    report.validate(&scene.task.contract, scene.task.candidate().unwrap_or(report.head)).map_err(bad)?;
    Ok(Work::Verdict(report))
}

fn implemented(scene: &Scene<'_>, dispatch: &Uid, report: Option<WorkReport>) -> Attempt<Work> {
    let (status, summary) = report.map_or((WorkStatus::Done, String::new()), |report| (report.status, report.summary));
    let unresolved = worktree::ensure(scene)?.unresolved()?;
    if status == WorkStatus::Done && !unresolved.is_empty() {
        let facts = unresolved.iter().map(|path| format!("{} still has conflict markers", path.display()));
        return Err(Fault::WorkerFailed.with(facts).into());
    }
    let head = commit(scene, &author(dispatch), &text::one_line(&scene.task.contract.objective, 200))?;
    fault::point("worker-committed");
    Ok(Work::Implemented { head, status, summary: summary.chars().take(4000).collect() })
}

/// What only a person can cure is a fault. A stale lock or a full disk stays an error, after which
/// `run` goes on without sending the worker again.
fn commit(scene: &Scene<'_>, author: &Identity, message: &str) -> Attempt<Oid> {
    const DISK: [&str; 4] = ["No space left", "quota exceeded", "File too large", "Input/output error"];
    let error = match worktree::commit_all(scene, author, message) {
        Ok(head) => return Ok(head),
        Err(error) => error,
    };
    let said = error.facts.join("\n");
    let facts = match error.code {
        Code::DirtyWorktree => [error.message, error.next.unwrap_or_default()],
        Code::Git if !said.is_empty() && !DISK.iter().any(|words| said.contains(words)) => {
            // Git's words can name paths of this machine, so they stay out of the record.
            disk::write_atomic(scene.dir.join("commit.log"), said)?;
            let dispatch = scene.dir.file_name().unwrap_or_default().display();
            [
                "git cannot commit the files in the worktree: commit or remove them there".to_owned(),
                format!("git says why in {ARTIFACTS}/{dispatch}/commit.log"),
            ]
        }
        _ => return Err(error.into()),
    };
    Err(Fault::WorkerFailed.with(facts).into())
}
