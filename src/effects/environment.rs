//! `[environment]`: makes a worktree or checkout ready to run, and tears it down.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use super::shell::{self, Site};
use super::{Attempt, ReadBack, Scene, worktree};
use crate::model::{ARTIFACTS, AtPath, Fault, Outcome, Result};
use crate::process::{Exit, Job, JobState, Status, disk};

pub fn prepare_worktree(scene: &Scene<'_>) -> Attempt<Outcome> {
    let site = worktree::site(scene)?;
    copy(scene, &site.path, false)?;
    ignore_ours(scene, &site.path)?;
    run(scene, &site, "prepare", &scene.judge.policy.environment.prepare)?;
    ignore_ours(scene, &site.path)?;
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
    let (repo, paths) = (scene.store.repo(), &scene.judge.policy.environment.copy);
    let Some(main) = repo.main_worktree().filter(|_| !paths.is_empty()) else { return Ok(()) };
    let tree = repo.commit(repo.worktree(into, None).head()?)?.tree;
    for path in paths {
        let (from, to) = (main.join(path.as_str()), into.join(path.as_str()));
        let skip = |why| (scene.say)(&format!("{path} is not copied: {why}"));
        if from.symlink_metadata().is_err() {
            skip("the main worktree does not have it");
        } else if repo.entry(tree, path.as_str())?.is_some() {
            skip("it is tracked, or has tracked files");
        } else if to.ancestors().skip(1).take_while(|folder| *folder != into).any(Path::is_symlink) {
            // The candidate chooses what is in `into`, and a symlink there could lead a secret anywhere.
            skip("its folder is a symlink");
        } else if replace || to.symlink_metadata().is_err() {
            disk::copy_all(&from, &to)?;
        }
    }
    Ok(())
}

/// Has this clone ignore the copies and caches that nothing else ignores, or `git add -A` would
/// commit a secret or a build.
fn ignore_ours(scene: &Scene<'_>, worktree: &Path) -> Result<()> {
    let (repo, environment) = (scene.store.repo(), &scene.judge.policy.environment);
    if environment.copy.is_empty() && environment.cache.is_empty() {
        return Ok(());
    }
    let untracked = repo.worktree(worktree, scene.lock).dirt()?.untracked;
    let copies = environment.copy.iter().filter(|path| untracked.iter().any(|file| file.starts_with(path.as_str())));
    let literal = |path: &str| {
        path.chars().flat_map(|c| "\\*?[ ".contains(c).then_some('\\').into_iter().chain([c])).collect::<String>()
    };
    let caches = environment
        .cache
        .iter()
        .filter(|glob| untracked.iter().any(|file| glob.matches(file.as_os_str().as_encoded_bytes())));
    for pattern in copies.map(|path| literal(path.as_str())).chain(caches.map(ToString::to_string)) {
        let exclude = repo.common_dir().join("info/exclude");
        std::fs::create_dir_all(repo.common_dir().join("info"))
            .and_then(|()| File::options().append(true).create(true).open(&exclude))
            .and_then(|mut file| file.write_all(format!("\n/{pattern}\n").as_bytes()))
            .at(&exclude)?;
        (scene.say)(&format!(
            "{pattern} belongs to the environment but was not ignored, so it has been added to .git/info/exclude"
        ));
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
        .with([format!("{name} {}", exit.status), format!("its log is {ARTIFACTS}/{}/log", shell::name_of(&job.dir))])
        .into())
}
