//! `[environment]`: makes a worktree or checkout ready to run, and tears it down.

use std::path::Path;

use super::shell::{self, Site};
use super::{Attempt, ReadBack, Scene, worktree};
use crate::model::{Fault, Outcome, Result};
use crate::process::{Exit, Job, JobState, Status, disk};

pub fn prepare_worktree(scene: &Scene<'_>) -> Attempt<Outcome> {
    let site = worktree::site(scene)?;
    copy(scene, &site.path, false)?;
    run(scene, &site, "prepare", &scene.judge.policy.environment.prepare)?;
    Ok(Outcome::Applied)
}

pub fn tear_down_worktree(scene: &Scene<'_>) -> Attempt<Outcome> {
    run(scene, &worktree::site(scene)?, "teardown", &scene.judge.policy.environment.teardown)?;
    Ok(Outcome::Applied)
}

/// A command that ended is not run again. One that was cut short is, so each must bear that.
pub fn read_back(scene: &Scene<'_>, name: &str) -> Attempt<ReadBack> {
    let Some(job) = Job::all_under(&scene.dir).pop() else { return Ok(ReadBack::NotApplied) };
    match job.state()? {
        JobState::Exited(exit) if exit.status != Status::Stopped => {
            require_success(name, &job, &exit).map(|()| ReadBack::Applied(Outcome::Applied))
        }
        _ => Ok(ReadBack::NotApplied),
    }
}

/// Copies the policy's `copy` paths from the main worktree. A tracked file is never replaced.
pub fn copy(scene: &Scene<'_>, into: &Path, replace: bool) -> Result<()> {
    let repo = scene.store.repo();
    let Some(main) = repo.main_worktree() else { return Ok(()) };
    for path in &scene.judge.policy.environment.copy {
        let (from, to) = (main.join(path.as_str()), into.join(path.as_str()));
        // The candidate chooses what is in `into`, and a symlink there could lead a secret anywhere.
        let detour = to.ancestors().skip(1).take_while(|folder| *folder != into).any(Path::is_symlink);
        let tracked = || {
            Ok::<_, crate::model::Error>(
                repo.entry(repo.commit(repo.worktree(into, None).head()?)?.tree, path.as_str())?.is_some(),
            )
        };
        if from.symlink_metadata().is_ok() && !detour && (to.symlink_metadata().is_err() || (replace && !tracked()?)) {
            disk::copy_all(&from, &to)?;
        }
    }
    Ok(())
}

/// Runs one of the environment's commands, if the policy has it.
pub fn run(scene: &Scene<'_>, site: &Site, name: &str, script: &Option<String>) -> Attempt<()> {
    let Some(script) = script else { return Ok(()) };
    (scene.say)(&format!("running {name}"));
    let job = scene.start(name, scene.shell(site, name, script)?, scene.judge.policy.environment.timeout())?;
    require_success(name, &job, &shell::finish(&job)?)
}

fn require_success(name: &str, job: &Job, exit: &Exit) -> Attempt<()> {
    if exit.success() {
        return Ok(());
    }
    Err(Fault::Environment
        .with([
            format!("{name} {}", exit.status),
            format!("its log is {}/log in the artifact folder", shell::name_of(&job.dir)),
        ])
        .into())
}
