use super::session::{Session, Trust};
use super::terms::{self, Terms};
use crate::cli::{Exit, Ui};
use crate::effects::worker_for;
use crate::executor::{self, Admission, Goal, Options, Start};
use crate::model::contract_file::{ContractFile, TEMPLATE};
use crate::model::{Branch, Code, Contract, Oid, POLICY_FILE, Phase, Result, Role, Task, TaskId, text};
use crate::rules::Facts;
use crate::store::{Scope, Store};

/// Freeze a task's contract, make its worktree and print the path
#[derive(clap::Args)]
pub struct Args {
    /// The new task's id
    id: Option<TaskId>,
    /// Go on as `run` does, with the policy's workers
    #[arg(long)]
    run: bool,
    /// Only record it, for `claim` or `run` to take
    #[arg(long, conflicts_with = "adopt")]
    queue: bool,
    /// Take in the work on this branch as the candidate
    #[arg(long, value_name = "BRANCH")]
    adopt: Option<Branch>,
    /// List every problem with the contract, and change nothing
    #[arg(long, conflicts_with = "run")]
    dry_run: bool,
    /// Print a contract file to start from
    #[arg(long)]
    template: bool,
    #[command(flatten)]
    terms: Terms,
}

impl Args {
    pub fn execute(self, ui: &Ui) -> Result<Exit> {
        if self.template {
            ui.answer(&serde_json::json!({"template": TEMPLATE}), TEMPLATE.trim_end().to_owned());
            return Ok(Exit::Done);
        }
        let from_file = self.terms.from.is_some();
        let file = self.terms.read()?;
        let id = self.id.or(file.id.clone()).filter(|_| from_file || file.objective.is_some());
        let id = id.ok_or_else(|| {
            Code::Usage
                .error("a task needs an id and an objective")
                .next("git progression admit ID -m 'What it is to achieve'")
        })?;
        let session = if self.dry_run {
            Session::open_anywhere(ui, Trust::default())
        } else {
            Session::open(ui, Trust::default())
        }?;
        let store = &session.store;
        let adopt = self.adopt.map(|branch| Adoption::of(store, branch)).transpose()?;
        let contract = freeze(store, file, id, adopt.as_ref())?;
        terms::remark(ui, store, &contract)?;
        let start = match adopt {
            Some(adopted) => Start::Adopt { head: adopted.head(store, ui)?, branch: adopted.branch },
            None if self.queue => Start::Queue,
            None => Start::Now,
        };
        if self.dry_run {
            executor::require_free(store, &contract.id, &start)?;
            ui.answer(
                &serde_json::json!({"id": contract.id, "contract": contract}),
                format!("{} can be admitted", contract.id),
            );
            return Ok(Exit::Done);
        }
        warn_of_uncommitted_policy(&session, &contract.base)?;
        let admission = Admission { contract, start, delegated: self.run };
        if self.run {
            return session.execute(Session::run_options(), |executor| {
                session.end_as_run(executor, &admission.contract.id, executor.admit(store, &admission, Goal::Finish))
            });
        }
        let (stored, _) =
            session.execute(Options::default(), |executor| executor.admit(store, &admission, Goal::Worktree))?;
        ui.note(outlook(store, &stored.task)?);
        session.print_path(&stored)
    }
}

fn freeze(store: &Store, file: ContractFile, id: TaskId, adopt: Option<&Adoption>) -> Result<Contract> {
    store.require_sharing_as_meant()?;
    let named: Option<Branch> = file.base.as_deref().map(str::parse).transpose()?;
    // An adoption inherits from any task whose candidate it contains.
    let scope = if adopt.is_some() { Scope::All } else { Scope::Task(&id) };
    let branches: Vec<_> = named.iter().chain(adopt.map(|adopted| &adopted.branch)).cloned().collect();
    store.refresh_with(scope, &branches)?;
    let base = named.map_or_else(|| store.default_base(), Ok)?;
    let tip = store.tip(&base)?;
    let pinned = terms::base_commit(store, &file, &base, tip)?;
    let (contract, problems) = file.freeze(id, base, pinned, &terms::sources_at(store, pinned.unwrap_or(tip)))?;
    terms::require_sound(store, &contract, problems).map(|()| contract)
}

/// The branch that `--adopt` names.
struct Adoption {
    branch: Branch,
    /// It was named as `origin/BRANCH`.
    on_remote: bool,
}

impl Adoption {
    fn of(store: &Store, named: Branch) -> Result<Self> {
        let theirs = named.as_str().strip_prefix(&format!("{}/", store.remote_name()));
        match theirs {
            Some(branch) if store.repo().read_ref(&named.full())?.is_none() => {
                Ok(Self { branch: branch.parse()?, on_remote: true })
            }
            _ => Ok(Self { branch: named, on_remote: false }),
        }
    }

    /// The local branch's, or else the remote's.
    fn head(&self, store: &Store, ui: &Ui) -> Result<Oid> {
        let branch = &self.branch;
        let own = store.repo().read_ref(&branch.full())?.filter(|_| !self.on_remote);
        let theirs = store.repo().read_ref(&store.tracking_ref(branch))?;
        if let Some((own, theirs)) = own.zip(theirs)
            && !store.repo().contains(own, theirs)?
        {
            let remote = store.remote_name();
            ui.warn(format!("your {branch} is adopted, and it lacks commits that {remote}/{branch} has"));
        }
        own.or(theirs).ok_or_else(|| {
            Code::UnknownBranch.error(format!("the branch {branch} is not in this repository")).next("git branch --all")
        })
    }
}

fn warn_of_uncommitted_policy(session: &Session<'_>, base: &Branch) -> Result<()> {
    let (store, repo) = (&session.store, session.store.repo());
    let Some(here) = repo.current_worktree() else { return Ok(()) };
    let text = |bytes: Option<Vec<u8>>| bytes.map(|bytes| String::from_utf8_lossy(&bytes).replace("\r\n", "\n"));
    let ruling = store.facts.file(store.facts.commit(store.tip(base)?)?.tree, POLICY_FILE)?.and_then(|file| file.bytes);
    let own = crate::process::disk::read_capped(here.join(POLICY_FILE)).unwrap_or_default();
    if own.is_some() && text(own) != text(ruling) {
        session.ui.warn(format!(
            "{POLICY_FILE} here has uncommitted or unlanded changes; the one at the tip of {base} applies"
        ));
    }
    Ok(())
}

/// Who must review the task, or what it is queued for.
fn outlook(store: &Store, task: &Task) -> Result<String> {
    let (id, judge) = (task.id(), store.judge(&task.contract.base)?);
    if task.record.phase == Phase::Queued {
        let after = (!task.contract.after.is_empty()).then(|| format!(", after {}", text::list(&task.contract.after)));
        return Ok(format!("queued {id}{}", after.unwrap_or_default()));
    }
    let who = |role: &Role| match (worker_for(store, &judge.policy, role), role) {
        (Some(_), _) => format!("the {role} worker"),
        (None, Role::Review) => "a reviewer who did not contribute".to_owned(),
        (None, Role::Test) => "a different tester".to_owned(),
        (None, Role::Specialist(risk)) => format!("a {risk} specialist"),
        (None, _) => "someone who did not contribute".to_owned(),
    };
    let checks = match judge.cells(task) {
        cells if cells.is_empty() => "it has no checks".to_owned(),
        cells => format!("checks: {}", text::one_line(&text::list(cells.iter().map(|cell| cell.label())), 200)),
    };
    Ok(match judge.required_roles(task) {
        roles if roles.is_empty() => format!("admitted {id}; {checks}; it lands with no review"),
        roles => {
            format!("admitted {id}; {checks}; review by {}", roles.iter().map(who).collect::<Vec<_>>().join(" and "))
        }
    })
}
