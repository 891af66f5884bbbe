//! Replays every chain of a repository, on all cores. Each thread holds one task at a time.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Mutex;
use std::thread;

use super::super::state::State;
use super::Broken;
use crate::facts::Objects;
use crate::git::Repo;
use crate::model::{Branch, Code, ControlStep, Error, Event, Note, Oid, Proposal, Result, Step, Task, TaskId, Uid};
use crate::store::archive;
use crate::store::chain::{self, Lines};

pub(super) struct Chains<'a> {
    pub facts: &'a Objects,
    pub state: &'a State,
    pub authority: Oid,
    /// The tip of a branch that still exists.
    pub tip: &'a (dyn Fn(&Repo, &Branch) -> Option<Oid> + Sync),
    /// The bases whose history must bear out their tasks. Anyone may rewrite or delete another.
    pub guarded: &'a [Branch],
}

/// A task whose whole chain follows the rules.
pub(super) struct Sound {
    pub task: Task,
    /// The last landing that it declared, and the tip of the default branch that judged that.
    pub declared: Option<(Proposal, Oid)>,
    /// Its base was the default branch at every event, whatever that is called now.
    pub on_default: bool,
}

pub(super) struct Replayed<T> {
    pub tasks: usize,
    pub transitions: u64,
    pub unsigned: Vec<TaskId>,
    pub broken: Vec<Broken>,
    pub control: Said,
    pub found: Vec<T>,
}

/// What the control chain says.
#[derive(Default)]
pub(super) struct Said {
    /// A repository gets a new id when it moves to another server.
    ids: BTreeSet<Uid>,
    pub hold: Option<Note>,
    pub explained: Explained,
}

/// Each commit's explanation, with the tip of the default branch that judged it.
pub(super) type Explained = BTreeMap<Oid, (Note, Oid)>;

impl Chains<'_> {
    /// Collects what `look` finds in each sound task.
    pub fn replay<T: Send>(&self, look: impl Fn(&Objects, Sound) -> Result<Option<T>> + Sync) -> Result<Replayed<T>> {
        let mut broken = Vec::new();
        let control = self.control().unwrap_or_else(|error| {
            broken.push(Broken::new(self.state.control(), error));
            Said::default()
        });
        let heads = self.heads(&mut broken)?;
        let (tasks, ids) = (heads.len(), control.ids.clone());
        let all =
            Mutex::new(Replayed { tasks, transitions: 0, unsigned: Vec::new(), broken, control, found: Vec::new() });
        let queue = Mutex::new(heads.into_iter());
        let Self { state, authority, tip, guarded, .. } = *self;
        let work = |repo| {
            let facts = Objects::new(repo);
            let mut reader = Reader {
                chains: Chains { facts: &facts, state, authority, tip, guarded },
                ids: &ids,
                seen: <_>::default(),
            };
            while let Some((id, Head { at, archived })) = { queue.lock().expect("no thread panics").next() } {
                let outcome = reader
                    .task(&id, at)
                    .and_then(|(sound, signed)| Ok((sound.task.record.sequence + 1, signed, look(&facts, sound)?)));
                let mut all = all.lock().expect("no thread panics");
                match outcome {
                    Ok((transitions, signed, found)) => {
                        all.transitions += transitions;
                        all.unsigned.extend((!signed).then_some(id));
                        all.found.extend(found);
                    }
                    Err(error) if archived => {
                        let message = format!("task {id}: {}", error.message);
                        all.broken.push(Broken::new(state.archive(), Error { message, ..error }));
                    }
                    Err(error) => all.broken.push(Broken::new(state.task(&id), error)),
                }
            }
        };
        thread::scope(|scope| {
            for _ in 0..thread::available_parallelism().map_or(1, usize::from).min(tasks) {
                let repo = self.facts.repo.fork();
                scope.spawn(|| work(repo));
            }
        });
        let mut all = all.into_inner().expect("no thread panics");
        all.unsigned.sort();
        all.broken.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(all)
    }

    fn control(&self) -> Result<Said> {
        let (mut said, mut lines) = (Said::default(), Lines::default());
        let Some(head) = self.facts.repo.read_ref(&self.state.control())? else { return Ok(said) };
        chain::replay_control(self.facts, None, head, |previous, control| {
            let event = &control.event;
            said.ids.extend(control.repository.clone());
            said.hold = control.hold.clone();
            if let ControlStep::Explained { commit, .. } = &event.step {
                said.explained
                    .extend(control.explained.get(commit).map(|note| (*commit, (note.clone(), event.authority))));
            }
            lines.require_control_policy(self.facts, previous, control, self.authority)
        })?;
        Ok(said)
    }

    /// The last transition of every task, archived or not.
    fn heads(&self, broken: &mut Vec<Broken>) -> Result<BTreeMap<TaskId, Head>> {
        let repo = &self.facts.repo;
        // Tasks first: one that is archived meanwhile is then found in both places, and not in neither.
        let unarchived = self.state.unarchived(repo)?;
        let archived = repo.read_ref(&self.state.archive())?.map(|head| archive::replay(self.facts, None, head, None));
        let archived = archived.transpose().map(Option::unwrap_or_default).unwrap_or_else(|error| {
            broken.push(Broken::new(self.state.archive(), error));
            BTreeMap::new()
        });
        let mut heads: BTreeMap<_, _> =
            archived.into_iter().map(|(id, at)| (id, Head { at, archived: true })).collect();
        for (id, head) in unarchived {
            let error = match head {
                Some(at) if heads.entry(id.clone()).or_insert(Head { at, archived: false }).at == at => continue,
                Some(_) => Code::TaskExists.error(format!("the archive has another task with the id {id}")),
                None => Code::Git.error("the ref cannot be read"),
            };
            broken.push(Broken::new(self.state.task(&id), error));
        }
        Ok(heads)
    }
}

/// A task's last transition.
struct Head {
    at: Oid,
    archived: bool,
}

/// One thread's view.
struct Reader<'a> {
    chains: Chains<'a>,
    ids: &'a BTreeSet<Uid>,
    seen: (Lines, HashMap<Branch, Option<Oid>>),
}

impl Reader<'_> {
    /// The task, and whether all its transitions are signed.
    fn task(&mut self, id: &TaskId, head: Oid) -> Result<(Sound, bool)> {
        let Chains { facts, authority, tip, guarded, .. } = self.chains;
        let (lines, tips) = &mut self.seen;
        let (mut signed, mut declared, mut on_default) = (true, None, true);
        let task = chain::replay(facts, id, None, head, |previous, task| {
            let (event, base) = (&task.record.event, &task.contract.base);
            if event.repository.as_ref().is_some_and(|named| !self.ids.contains(named)) {
                return Err(Code::ForeignRecord.error("the event was made for another repository"));
            }
            signed &= event.actor.signer.is_some();
            declared = landing_in(event).map(|proposal| (proposal, event.authority)).or(declared);
            let tip = *tips.entry(base.clone()).or_insert_with(|| tip(&facts.repo, base));
            on_default &= event.policy == event.authority;
            lines.require_policies(facts, previous, event, tip.filter(|_| guarded.contains(base)), authority)
        })?;
        Ok((Sound { task, declared, on_default }, signed))
    }
}

fn landing_in(event: &Event) -> Option<Proposal> {
    event.steps.iter().rev().find_map(|step| match step {
        Step::Declared(intent) => intent.effect.landing().copied(),
        _ => None,
    })
}
