//! `doctor`: looks for what would get in the way, and names the cure. It changes nothing.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::Serialize;
use serde_json::json;

use super::text::{BAD, COMMAND, DIM, GOOD, NOTICE, PLAIN, Text, count};
use super::view::Observed;
use super::{Exit, Ui};
use crate::model::parse::words;
use crate::model::{Code, Error, POLICY_FILE, Policy, Result, Role, text};
use crate::process::disk;
use crate::rules::Facts;
use crate::store::{Store, TASK_REFS};
use crate::{effects, enforce, git};

/// The oldest git that the tests are run on.
const OLDEST_GIT: (u32, u32) = (2, 39);

/// Look for problems in the set-up, and name each cure
#[derive(clap::Args)]
pub struct Args {}

words! {
    Health {
        Ok "ok",
        Warning "warning",
        Problem "problem",
    }
}

#[derive(Serialize)]
struct Finding {
    state: Health,
    message: String,
    cure: Option<String>,
}

fn ok(message: impl Into<String>) -> Finding {
    Finding { state: Health::Ok, message: message.into(), cure: None }
}

fn warning(message: impl Into<String>, cure: impl Into<String>) -> Finding {
    Finding { state: Health::Warning, message: message.into(), cure: Some(cure.into()) }
}

fn problem(message: impl Into<String>, cure: impl Into<String>) -> Finding {
    Finding { state: Health::Problem, ..warning(message, cure) }
}

impl From<Error> for Finding {
    fn from(error: Error) -> Self {
        let message = [vec![error.message], error.facts].concat().join("\n");
        Self { state: Health::Problem, message, cure: error.next }
    }
}

type Findings = Result<Vec<Finding>>;

impl Args {
    pub fn execute(self, ui: &Ui) -> Result<Exit> {
        let store = &ui.open_store()?;
        let policy = store.authority().and_then(|authority| store.facts.policy(authority));
        // What is wrong with the policy is said once, and what depends on it is left out.
        let with_policy = |look: fn(&Store, &Policy) -> Findings| {
            policy.as_ref().map_or(Ok(Vec::new()), |policy| look(store, policy))
        };
        let subjects = [
            ("git", git_version()),
            ("identity", store.repo().identity().map(|who| vec![ok(format!("{} <{}>", who.name, who.email))])),
            ("policy", policy.clone().and_then(|policy| committed_policy(store, &policy))),
            ("signing", with_policy(signing)),
            ("workers", with_policy(workers)),
            ("remote", with_policy(remote)),
            ("hook", with_policy(hook)),
            ("locks", Ok(locks(store))),
            ("leftovers", leftovers(store)),
        ];

        let (mut checks, mut said, mut sick) = (Vec::new(), Text::default(), BTreeSet::new());
        for (name, findings) in subjects {
            for Finding { state, message, cure } in findings.unwrap_or_else(|error| vec![error.into()]) {
                let style = match state {
                    Health::Ok => GOOD,
                    Health::Warning => NOTICE,
                    Health::Problem => BAD,
                };
                said.line(Text::styled(style, format!("{state:<8}")).and(DIM, format!("{name:<10}")).hanging(
                    PLAIN,
                    &message,
                    ui.width(),
                ));
                cure.iter().for_each(|cure| {
                    said.line(Text::styled(DIM, format!("{:8}{:<10}", "", "cure:")).and(COMMAND, cure))
                });
                sick.extend((state == Health::Problem).then_some(name));
                checks.push(json!({ "name": name, "state": state, "message": message, "cure": cure }));
            }
        }
        let unhealthy = Code::Unhealthy.error(format!("there is a problem with: {}", text::list(&sick)));
        let verdict = if sick.is_empty() {
            Ok(())
        } else {
            Err(unhealthy.next("apply the cures, and run `git progression doctor` again"))
        };
        Ok(ui.conclude(json!({ "checks": checks }), said, verdict))
    }
}

fn git_version() -> Findings {
    let cure = format!("install git {}.{} or newer", OLDEST_GIT.0, OLDEST_GIT.1);
    let version = git::version().map_err(|error| error.next(&cure))?;
    let mut numbers = version.split([' ', '.']).filter_map(|word| word.parse::<u32>().ok());
    let is_new_enough = numbers.next().zip(numbers.next()) >= Some(OLDEST_GIT);
    Ok(vec![if is_new_enough { ok(version) } else { problem(format!("{version} is too old"), cure) }])
}

fn committed_policy(store: &Store, policy: &Policy) -> Findings {
    let (branch, authority) = (store.default_branch()?, store.authority()?);
    let mut findings = vec![match store.facts.policy_id(authority)? {
        Some(_) => ok(format!("{POLICY_FILE} on {branch} has {}", count(policy.checks.len(), "check"))),
        None => ok(format!("{branch} has no {POLICY_FILE}, so each task names its own checks")),
    }];
    let on_disk = store.repo().main_worktree().map(|root| disk::read_capped(root.join(POLICY_FILE))).transpose()?;
    match on_disk.flatten().map(|bytes| Policy::parse(&bytes)) {
        Some(Err(error)) => findings.push(error.next(format!("correct {POLICY_FILE} before you commit it")).into()),
        Some(Ok(edited)) if edited != *policy => {
            let cure = format!("commit it to {branch}{}", if policy.share { ", and push" } else { "" });
            findings.push(warning(format!("the {POLICY_FILE} in the main worktree is not the one in force"), cure));
        }
        _ => {}
    }
    Ok(findings)
}

fn signing(store: &Store, policy: &Policy) -> Findings {
    if !policy.is_signed() {
        return Ok(vec![ok("the policy has no signers, so a person is their git email")]);
    }
    let actor = store.actor(store.authority()?)?;
    let roles = actor.signer.iter().filter_map(|name| policy.signers.get(name)).flat_map(|signer| &signer.roles);
    Ok(vec![ok(format!("you sign as {actor}, with the roles: {}", text::list(roles)))])
}

fn workers(store: &Store, policy: &Policy) -> Findings {
    let roles: BTreeSet<_> = policy.workers.keys().chain([&Role::Implement]).collect();
    let look = |role: &Role| {
        let worker = effects::worker_for(store, policy, role)?;
        Some(match effects::missing_program(store, &worker, &store.repo().home()) {
            Some(program) => problem(
                format!("the {role} worker needs {program}"),
                format!("install {program}, or put it on the PATH"),
            ),
            None => ok(format!("{role}: {}", worker.run.unwrap_or_else(|| text::list(worker.agent)))),
        })
    };
    let findings: Vec<_> = roles.into_iter().filter_map(look).collect();
    Ok(if findings.is_empty() { vec![ok("none, so people do the work")] } else { findings })
}

fn remote(store: &Store, policy: &Policy) -> Findings {
    if is_server(store) {
        return Ok(Vec::new());
    } else if !policy.share && store.remote()?.is_none() {
        return Ok(vec![ok("tasks are not shared, so nothing is pushed")]);
    }
    let name = store.require_remote()?.name;
    store
        .repo()
        .list_remote(&name, &["HEAD"])
        .map_err(|error| error.next(format!("check the address and your access: git ls-remote {name}")))?;
    Ok(vec![ok(format!("{name} answers, and tasks are shared through it"))])
}

fn is_server(store: &Store) -> bool {
    store.repo().main_worktree().is_none() && !store.remote().is_ok_and(|remote| remote.is_some())
}

fn hook(store: &Store, policy: &Policy) -> Findings {
    // A clone cannot see the server's files, but `hook install` leaves an id in the shared state.
    let founded = store.control()?.is_some_and(|(_, control)| control.repository.is_some());
    Ok(vec![match enforce::installed(store.repo()) {
        Some(script) => ok(format!("{} judges each push", script.display())),
        None if !policy.share => ok("none is needed while tasks are not shared"),
        None if is_server(store) => {
            warning("it is not active, so a push can pass by the gates", "git progression hook install")
        }
        None if founded => ok("the server has had it installed"),
        None => warning(
            "as of the last sync the server has none, so a push can pass by the gates",
            "run `git progression hook install` there, or `git progression audit` in CI",
        ),
    }])
}

/// Nothing proves that a lock file is stale, so it is named and left.
fn locks(store: &Store) -> Vec<Finding> {
    let git_dir = store.repo().common_dir();
    let mut folders = vec![git_dir.join("refs"), git_dir.join("reftable")];
    let mut files: Vec<_> = disk::children(git_dir).collect();
    while let Some(folder) = folders.pop() {
        disk::children(folder).for_each(|path| if path.is_dir() { folders.push(path) } else { files.push(path) });
    }
    files.retain(|path| path.extension().is_some_and(|ending| ending == "lock"));
    let named = |path: &PathBuf| {
        problem(format!("{} blocks git from writing", path.display()), "if no git is running, delete that file")
    };
    if files.is_empty() { vec![ok("no lock file is in the way")] } else { files.iter().map(named).collect() }
}

fn leftovers(store: &Store) -> Findings {
    let listing = store.list(false)?;
    let unreadable = |(id, error): (String, Error)| {
        let cure = error.next.clone().unwrap_or_else(|| format!("git log --first-parent {TASK_REFS}{id}"));
        problem(format!("task {id} cannot be read: {error}"), cure)
    };
    let mut findings: Vec<_> = listing.unreadable.into_iter().map(unreadable).collect();

    let mut folders: BTreeSet<_> = disk::children(store.worktrees_dir()).collect();
    let here = store.known_clone_id();
    let begun = listing.tasks.iter().filter(|task| task.owner.is_some() && !task.phase.has_ended());
    for summary in begun.filter(|task| task.clone == here) {
        let task = store.at(summary.head)?.task;
        store.worktree_path(&task).map(|path| folders.remove(&path));
        if let Some(intent) = task.intent.as_ref().filter(|_| !Observed::of(store, &task, None).running) {
            let message = format!("{} set out to {}, and nothing is running", summary.id, intent.effect);
            findings.push(warning(message, format!("git progression run {}", summary.id)));
        }
    }
    findings.extend(effects::cleanup::all_salvaged(store).iter().map(|kept| {
        warning(
            format!("cleanup kept files in {}", kept.display()),
            "take what you need, then: git progression gc --salvage",
        )
    }));
    folders.retain(|folder| !folder.ends_with("_gate") && !folder.ends_with("_salvage"));
    // Other repositories may keep their worktrees in the same folder.
    folders.retain(|folder| !folder.join(".git").is_dir() && !store.repo().worktree(folder, None).is_foreign());
    for folder in folders {
        let verb = if folder.join(".git").exists() { "git worktree remove" } else { "rmdir" };
        let cure = format!("{verb} {}", shlex::try_quote(&folder.to_string_lossy()).unwrap_or_default());
        findings.push(warning(format!("{} belongs to no open task", folder.display()), cure));
    }
    Ok(if findings.is_empty() { vec![ok("none")] } else { findings })
}
