//! What one honest person does, through the calls that the command line makes.

use std::time::Duration;

use super::commands::{edit, verdict};
use super::{Id, Work};
use crate::effects::worktree;
use crate::executor::{self, Admission, Executor, Goal, Observer, Options, Selection, Start};
use crate::git::Repo;
use crate::model::{
    Action, Cause, Code, Contract, ControlStep, Correction, Fault, Glob, POLICY_FILE, Report, Result, Role, Step, Task,
    TaskId, Waived,
};
use crate::rules::Waiting;
use crate::store::{Draft, Scope, Store};
use crate::world::{Who, with};

/// No task fails through contention. And nobody in a history damages a file or gets a bad transition
/// onto the server, so each of the others is a false alarm.
const NEVER: [Code; 9] = [
    Code::Contention,
    Code::Io,
    Code::Git,
    Code::BadRecord,
    Code::BadSignature,
    Code::ForeignRecord,
    Code::Rewound,
    Code::Vanished,
    Code::UntrustedCommands,
];

pub struct Session {
    who: Who,
    store: Store,
}

struct Unheard;

impl Observer for Unheard {
    fn progress(&self, _: &TaskId, _: &str) {}

    fn finish(&self, _: &TaskId) {}

    fn accepts(&self, _: &TaskId, _: &[String]) -> bool {
        false
    }
}

fn executor(claim: bool) -> Executor<'static> {
    Executor::new(Options { jobs: Some(2), once: false, claim }, &Unheard)
}

fn choose<T, const N: usize>(all: [T; N]) -> T {
    with(|state| state.random.choice(all)).unwrap()
}

fn why() -> String {
    "Because".to_owned()
}

impl Session {
    pub fn run(who: Who, line: &str, act: impl FnOnce(&Self) -> Result<()>) {
        let faulty = with(|state| state.faulty);
        if let Err(error) = act(&Self { who, store: Store::new(Repo::of(who)) }) {
            let is_excused = faulty || ![Code::Remote, Code::RemoteRefused].contains(&error.code);
            assert!(is_excused && !NEVER.contains(&error.code), "{}: {line} fails with {error:#?}", who.name());
            with(|state| state.note(format!("{}: {line}: {} [{}]", who.name(), error.message, error.code.name())));
        }
    }

    fn fetch(&self, id: Id) -> Result<Task> {
        let id = id.parse()?;
        executor::refresh(&self.store, &id)?;
        Ok(self.store.load(&id)?.task)
    }

    fn record(&self, task: &Task, step: Step) -> Result<()> {
        executor(false).record(&self.store, task.id(), &|draft| draft.push(step.clone())).map(drop)
    }

    /// Records the step, and then perhaps goes on as `--run` does.
    fn advance(&self, task: &Task, step: Step) -> Result<()> {
        let first = |draft: &mut Draft<'_>| draft.push(step.clone());
        executor(false)
            .advance(&self.store, task.id(), choose([Goal::Gate, Goal::Gate, Goal::Finish]), Some(&first))
            .map(drop)
    }

    /// Bob's tasks go to workers.
    pub fn admit(&self, id: Id, other: Option<Id>) -> Result<()> {
        let mut contract = Contract::new(id.parse()?, "Work".to_owned(), "main".parse()?);
        contract.allow = Glob::builtin(&["src", POLICY_FILE]);
        match with(|state| state.random.u32(..8)) {
            0 => contract.after.extend(other.map(str::parse).transpose()?),
            1 => _ = contract.publish.insert("shelf".parse()?),
            _ => {}
        }
        self.store.refresh(Scope::Task(&contract.id))?;
        assert_eq!(executor::dependency_problems(&self.store, &contract)?, [""; 0]);
        let (start, goal) = match self.who {
            _ if with(|state| state.mishap(4)) => (Start::Queue, Goal::Worktree),
            Who::Bob => (Start::Now, choose([Goal::Worktree, Goal::Finish])),
            _ => (Start::Now, Goal::Worktree),
        };
        executor(false).admit(&self.store, &Admission { contract, start, delegated: self.who == Who::Bob }, goal)?;
        Ok(())
    }

    /// `run` on these tasks, or else `run --claim`.
    pub fn run_all(&self, ids: Option<&[Id]>) -> Result<()> {
        let named = ids.map(|ids| ids.iter().map(|id| id.parse().unwrap()).collect());
        let selection = named.map_or(Selection::All, |ids| Selection::These { ids, dispatch: false });
        let results = executor(ids.is_none()).run(&self.store, &selection, false)?;
        let errors = results.into_iter().filter_map(|(_, result)| result.err());
        errors.max_by_key(|error| NEVER.contains(&error.code)).map_or(Ok(()), Err)
    }

    /// Does what the task says that it waits for. A `run` takes `along` other tasks, so that trains form.
    pub fn respond(&self, id: Id, along: &[Id]) -> Result<()> {
        let task = self.fetch(id)?;
        let judge = self.store.judge(&task.contract.base)?;
        let wrote = |who: Who| judge.contributed(&task, &who.person());
        match (judge.waiting(&task)?, self.who) {
            (Waiting::Nothing, _) => Ok(()),
            (Waiting::Claim, Who::Bob) => self.run_all(None),
            (Waiting::Claim, _) => executor(false).claim(&self.store, task.id()).map(drop),
            (Waiting::Submit, _) => self.submit(&task),
            (Waiting::Hold, _) => self.record(&task, Step::Lifted),
            (Waiting::Exception, _) => self.answer(id, &task),
            (Waiting::Verdicts(_) | Waiting::Attestation, Who::Carol) if wrote(Who::Bob) && wrote(Who::Carol) => {
                self.waive(&task, Waived::Review).and(self.waive(&task, Waived::Check("test".parse()?)))
            }
            (Waiting::Verdicts(_), who) if !wrote(who) => {
                let report = verdict(task.candidate().unwrap(), &who.email());
                self.advance(&task, Step::Reviewed { role: Role::Verify, report })
            }
            _ => self.run_all(Some(along)),
        }
    }

    fn submit(&self, task: &Task) -> Result<()> {
        let author = self.store.repo().identity()?;
        let candidate = executor(false).with_scene(&self.store, task, "", None, |scene| {
            let worktree = worktree::ensure(scene)?;
            if let Some(Correction::Conflict { tip, .. }) = task.record.correction {
                worktree.begin_merge(tip)?;
            }
            edit(&worktree.path);
            let candidate = worktree::commit_all(scene, &author, "Work");
            // People go on working after they have submitted.
            if with(|state| state.mishap(8)) {
                edit(&worktree.path);
                if choose([true, false]) {
                    worktree::commit_all(scene, &author, "More")?;
                }
            }
            candidate
        })??;
        self.advance(task, Step::Submitted { candidate, rerun: false })
    }

    fn answer(&self, id: Id, task: &Task) -> Result<()> {
        let exception = task.exception().unwrap();
        let action = match &exception.cause {
            Cause::Fault { fault: Fault::CleanupBlocked, .. } => {
                // Another run may remove the worktree meanwhile.
                _ = self.rescue(task);
                return self.run_all(Some(&[id]));
            }
            Cause::ProtectedPath(_) if choose([true, false]) => Action::Approve,
            Cause::ProtectedPath(_) | Cause::Revision(_) => Action::Reject,
            Cause::NotPublished(_) => Action::Republish,
            cause => cause.actions()[0],
        };
        with(|state| match action {
            Action::Approve => _ = state.diary.may_edit_policy.insert(id.to_owned()),
            Action::Republish => state.publications.entry(id.to_owned()).or_default().asked_again += 1,
            _ => {}
        });
        let digest = self.store.judge(&task.contract.base)?.digest(task, exception)?;
        self.record(task, Step::Decided { action, digest, why: why() })
    }

    /// Puts what a cleanup would lose on a branch of its own.
    fn rescue(&self, task: &Task) -> Result<()> {
        let repo = self.store.repo();
        let worktree = self.store.worktree_path(task).map(|path| repo.worktree(path, None));
        let Some(worktree) = worktree.filter(|worktree| worktree.registration().is_some()) else { return Ok(()) };
        worktree.commit_all(&repo.identity()?, "Rescued", |_| false)?;
        let head = worktree.head()?;
        with(|state| {
            state.count("cleanups that stopped to save work");
            state.repositories[self.who as usize].refs.insert(format!("refs/heads/rescued-{head}"), head);
            state.work.retain(|work| !matches!(work, Work::Commit(commit) if *commit == head));
        });
        worktree.move_to(task.record.work.unwrap())
    }

    fn waive(&self, task: &Task, waived: Waived) -> Result<()> {
        // The waiver is for the candidate that the task has when it is recorded.
        let waive = |draft: &mut Draft<'_>| {
            with(|state| {
                let diary = &mut state.diary;
                let kind = if waived == Waived::Review { &mut diary.review_waived } else { &mut diary.check_waived };
                kind.extend(draft.task().candidate());
            });
            draft.push(Step::Waived { waived: waived.clone(), why: why() })
        };
        executor(false).record(&self.store, task.id(), &waive).map(drop)
    }

    /// The operator steps in, unasked.
    pub fn step_in(&self, id: Id) -> Result<()> {
        let task = self.fetch(id)?;
        match (with(|state| state.random.u32(..8)), task.candidate()) {
            (0, _) => executor(false).abandon(&self.store, task.id(), &why()).map(drop),
            (1 | 2, _) => executor(false).hand_off(&self.store, task.id()).map(drop),
            (3, Some(_)) => self.waive(&task, choose([Waived::Review, Waived::Check("test".parse()?)])),
            (4, Some(head)) => {
                self.record(&task, Step::Reviewed { role: Role::Verify, report: Report::blocking(head, why()) })
            }
            _ => self.record(&task, Step::Held { why: why() }),
        }
    }

    pub fn hold_all(&self, held: bool) -> Result<()> {
        self.store.refresh(Scope::All)?;
        self.store.update_control(&if held { ControlStep::Held { why: why() } } else { ControlStep::Lifted }).map(drop)
    }

    pub fn gc(&self) -> Result<()> {
        let collected = executor(false).collect(&self.store, Duration::ZERO, false)?;
        with(|state| (0..collected.archived).for_each(|_| state.count("tasks archived")));
        Ok(())
    }
}
