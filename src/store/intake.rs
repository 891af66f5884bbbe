//! Believes fetched task state only as far as it checks.

use super::chain::{self, Lines};
use super::{ARCHIVE_REF, CONTROL_REF, Remote, Store, TASK_REFS, archive, task_ref};
use crate::git::Update;
use crate::model::{Code, Error, Oid, REF_PREFIX, Result, Step, Task, TaskId};
use crate::rules::Facts;

/// Where fetched refs wait until they have been checked.
pub(super) const FETCHED: &str = "refs/progression-fetched";
pub(super) const FETCHED_TASKS: &str = "refs/progression-fetched/tasks/";
/// The folders that have a ref for each task.
pub(super) const TASK_FOLDERS: &[&str] = &[TASK_REFS, FETCHED_TASKS];

/// A ref on which this clone and the remote disagree. Ours is left as it was.
#[derive(Debug, Clone)]
pub struct Trouble {
    /// `None` for the control chain and the archive.
    pub task: Option<TaskId>,
    pub error: Error,
    /// What would put our history back on the remote, where that loses nothing there.
    pub restore: Option<Update>,
}

/// What came of one fetch.
#[derive(Default)]
pub(super) struct Intake {
    pub troubles: Vec<Trouble>,
    /// The pushes that would share what was made before sharing began.
    pub unshared: Vec<Update>,
    /// An archive from before sharing began has been turned back into refs, and no task was taken.
    pub unfolded: bool,
    /// A task shows a landing that its base does not.
    half_landed: bool,
}

impl Intake {
    /// Moves our refs to the fetched ones that check. Each task comes with our head and the remote's.
    pub fn take<'t>(
        store: &Store,
        remote: &Remote,
        control: Option<Oid>,
        archive: Option<Oid>,
        tasks: impl Iterator<Item = (&'t TaskId, Option<Oid>, Option<Oid>)>,
    ) -> Result<Self> {
        let (lines, updates, intake) = Default::default();
        let mut taker = Taker { store, remote: &remote.name, lines, updates, intake };
        let fetched = |name: &str, old| {
            let new = store.repo().read_ref(&name.replacen(REF_PREFIX, FETCHED, 1))?;
            Ok::<_, Error>(Update { name: name.to_owned(), old, new })
        };
        let archive = fetched(ARCHIVE_REF, archive)?;
        if store.unfold_unshared_archive(&archive)? {
            return Ok(Self { unfolded: true, ..Self::default() });
        }
        taker.control(fetched(CONTROL_REF, control)?)?;
        let archive = taker.archive(archive)?;
        for (id, ours, theirs) in tasks {
            taker.task(id, ours, theirs, archive)?;
        }
        // Only a push of ours can have moved one of these since, and that has brought it up to date.
        if !taker.updates.is_empty() && !store.repo().swap(&taker.updates)? {
            taker.updates.chunks(1).try_for_each(|update| store.repo().swap(update).map(drop))?;
        }
        Ok(taker.intake)
    }

    /// A server lists its refs one by one, so a fetch can see half of someone's atomic push.
    pub fn may_be_torn(&self) -> bool {
        self.half_landed || !self.troubles.is_empty()
    }
}

struct Taker<'a> {
    store: &'a Store,
    remote: &'a str,
    lines: Lines,
    updates: Vec<Update>,
    intake: Intake,
}

impl Taker<'_> {
    fn control(&mut self, update: Update) -> Result<()> {
        let (store, mut known) = (self.store, update.old);
        if let Some((_, control)) = store.control()?.filter(|_| update.old != update.new)
            && store.predates_sharing(control.event.authority)
        {
            if self.is_ahead(&update)? {
                self.intake.unshared.push(reversed(update));
                return Ok(());
            }
            // A private hold that has been lifted gives way to the team's chain.
            known = known.filter(|_| control.hold.is_some() || !control.explained.is_empty());
        }
        let authority = store.authority()?;
        let check = |lines: &mut Lines, head| {
            chain::replay_control(&store.facts, known, head, |previous, control| {
                lines.require_control_policy(&store.facts, previous, control, authority)
            })
        };
        if self.checks(None, &update, check)? && update.old != update.new {
            self.updates.push(update);
        }
        Ok(())
    }

    /// The archive that we go on with.
    fn archive(&mut self, update: Update) -> Result<Option<Oid>> {
        let (facts, ours, theirs) = (&self.store.facts, update.old, update.new);
        if ours == theirs
            || !self.checks(None, &update, |_, head| archive::replay(facts, ours, head, None).map(drop))?
        {
            return Ok(ours);
        }
        self.updates.push(update);
        Ok(theirs)
    }

    fn task(&mut self, id: &TaskId, ours: Option<Oid>, theirs: Option<Oid>, archive: Option<Oid>) -> Result<()> {
        let store = self.store;
        let archived = archive::head_of(store.repo(), archive, id)?;
        if let Some(archived) = archived {
            let ended = store.facts.task(archived).is_ok_and(|task| task.record.phase.has_ended());
            let other = theirs.filter(|&theirs| theirs != archived);
            if ended && other.is_some() && store.verify(id, other, archived, &mut self.lines).is_ok() {
                let rewound = Update { name: task_ref(id), old: Some(archived), new: theirs };
                return self.checks(Some(id), &rewound, |_, _| Ok(())).map(drop);
            } else if !ended || other.is_some() {
                let message = format!("the archive has a task {id} that is not the finished one on {}", self.remote);
                let error = Code::Rewound.error(message).next("git progression audit");
                self.intake.troubles.push(Trouble { task: Some(id.clone()), error, restore: None });
                return Ok(());
            }
        }
        let update = Update { name: task_ref(id), old: ours, new: theirs.or(archived) };
        let is_private = |head| {
            store.facts.task(head).is_ok_and(|own| store.predates_sharing(own.record.event.authority))
                || store.is_private_so_far(head) == Ok(true)
        };
        if ours.is_some_and(is_private) && self.is_ahead(&update)? {
            self.intake.unshared.push(reversed(update));
            return Ok(());
        }
        let mut half_landed = false;
        let check = |lines: &mut Lines, head| {
            store.verify(id, ours, head, lines).map(|task| half_landed = is_half_landed(store, &task))
        };
        if self.checks(Some(id), &update, check)? {
            self.updates.push(Update { new: theirs, ..update });
        }
        self.intake.half_landed |= half_landed;
        Ok(())
    }

    /// Whether we have all that the remote has, and more.
    fn is_ahead(&self, update: &Update) -> Result<bool> {
        match (update.old, update.new) {
            (Some(ours), Some(theirs)) => Ok(ours != theirs && self.store.repo().contains(ours, theirs)?),
            (ours, _) => Ok(ours.is_some()),
        }
    }

    /// Whether the remote's value is ours, or follows from it and passes `check`. If not, notes the trouble.
    fn checks(
        &mut self,
        task: Option<&TaskId>,
        update: &Update,
        check: impl FnOnce(&mut Lines, Oid) -> Result<()>,
    ) -> Result<bool> {
        let what = task.map_or_else(|| update.name.clone(), |id| format!("task {id}"));
        let (remote, restorable) = (self.remote, self.is_ahead(update)?);
        let error = match update.new {
            theirs if theirs == update.old => return Ok(true),
            None => Code::Vanished.error(format!("{what} has vanished from {remote}")),
            Some(_) if restorable => Code::Rewound.error(format!("{what} has been rewound on {remote}")),
            Some(theirs) => match check(&mut self.lines, theirs) {
                Ok(()) => return Ok(true),
                Err(error) if error.code == Code::Interrupted => return Err(error),
                Err(error) if error.code == Code::Rewound => Code::Rewound
                    .error(format!("{what} has another history on {remote} than here"))
                    .next(format!("to give up this clone's: git update-ref -d {}", update.name)),
                Err(error) => error.fact(format!("{what} was not taken from {remote}")),
            },
        };
        let error = if restorable { error.next("git progression sync --restore") } else { error };
        let restore = restorable.then(|| reversed(update.clone()));
        self.intake.troubles.push(Trouble { task: task.cloned(), error, restore });
        Ok(false)
    }
}

/// From the remote's value to ours.
fn reversed(update: Update) -> Update {
    Update { name: update.name, old: update.new, new: update.old }
}

fn is_half_landed(store: &Store, task: &Task) -> bool {
    let landing = task.intent.as_ref().and_then(|intent| intent.effect.landing());
    task.record.event.steps.contains(&Step::Fenced)
        && landing.is_some_and(|proposal| store.tip(&task.contract.base) == Ok(proposal.tip))
}
