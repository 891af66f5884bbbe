//! The landing train: each ready task is merged on top of those ahead of it, all gates run at once,
//! and the green prefix lands in order.

use std::sync::Arc;
use std::time::Duration;

use crate::effects::{base, land};
use crate::model::{Correction, Effect, Oid, Result, Step, Task, TaskId};
use crate::process::threads::Monitor;
use crate::process::{Lock, interrupt};
use crate::rules::{Facts, Judge, Landing, Next};
use crate::store::Store;

/// How often a waiting task looks at the base, which other processes move without telling us.
const LOOK: Duration = Duration::from_millis(250);
/// The same, for the first task while another process has the precedence.
const LOOK_AT_FRONT: Duration = Duration::from_millis(25);

#[derive(Default)]
pub struct Train {
    /// In the order in which they became ready, which is what keeps any from starving.
    cars: Monitor<Vec<Car>>,
}

struct Car {
    task: Task,
    coupled: Option<(Landing, Standing)>,
    /// It has lost the base to another process, or has had to wait for one.
    wants_precedence: bool,
    /// While a car has this lock, the other trains of this clone wait.
    precedence: Option<Arc<Lock>>,
}

/// What is known of a car in its place.
#[derive(Clone, Copy, PartialEq)]
enum Standing {
    Untested(Oid),
    Green(Oid),
    /// That may be the fault of an untested car ahead.
    Red,
    /// It needs a decision or a correction, whatever its checks say. Nothing runs on top of it.
    Stopped,
}

impl Standing {
    fn of(next: &Next) -> Self {
        match next {
            Next::Perform(Effect::Gate { proposal, .. }) => Self::Untested(proposal.commit),
            Next::Perform(Effect::Land { proposal }) => Self::Green(proposal.commit),
            Next::Record(Step::Returned(Correction::Checks { .. })) => Self::Red,
            _ => Self::Stopped,
        }
    }
}

#[derive(Default)]
pub struct Place {
    /// `None` while it cannot be told what the task will land on.
    pub landing: Option<Landing>,
    pub is_first: bool,
}

impl Train {
    /// Boards the task, if it has not boarded, and says where it stands.
    pub fn place(&self, store: &Store, task: &Task, has_lost: bool) -> Result<Place> {
        let mut cars = self.cars.lock();
        let position = cars.iter().position(|car| car.task.id() == task.id()).unwrap_or_else(|| {
            cars.push(Car { task: task.clone(), coupled: None, wants_precedence: false, precedence: None });
            cars.len() - 1
        });
        let car = &mut cars[position];
        car.coupled.take_if(|_| car.task.candidate() != task.candidate() || car.task.contract != task.contract);
        car.task = task.clone();
        car.wants_precedence |= has_lost;
        couple(store, &mut cars, task)
    }

    /// Notes what comes next for the task on `landing`.
    pub fn note(&self, id: &TaskId, landing: &Landing, next: &Next) {
        let mut cars = self.cars.lock();
        let coupled = cars.iter_mut().find(|car| car.task.id() == id).and_then(|car| car.coupled.as_mut());
        if let Some((_, standing)) = coupled.filter(|(known, _)| known == landing) {
            *standing = Standing::of(next);
        }
        // Only a car that will not land changes the places behind it.
        if cars.iter().any(|car| matches!(car.coupled, Some((_, Standing::Red | Standing::Stopped)))) {
            self.cars.notify();
        }
    }

    /// Waits until the task is first, or has another place than `seen`.
    pub fn wait(&self, store: &Store, task: &Task, seen: Option<&Landing>) -> Result<()> {
        let mut cars = self.cars.lock();
        loop {
            let place = couple(store, &mut cars, task)?;
            if place.is_first || place.landing.is_some_and(|landing| Some(&landing) != seen) {
                return Ok(());
            }
            interrupt::check()?;
            let at_front = cars.first().is_some_and(|car| car.task.id() == task.id());
            let pause = if at_front { LOOK_AT_FRONT } else { LOOK };
            cars = self.cars.wait(cars, pause);
        }
    }

    pub fn leave(&self, id: &TaskId) {
        if self.cars.lock().extract_if(.., |car| car.task.id() == id).count() > 0 {
            self.cars.notify();
        }
    }
}

/// Brings the cars up to `task` in line with the base's tip, merging again only those whose tip has changed.
fn couple(store: &Store, cars: &mut [Car], task: &Task) -> Result<Place> {
    let mut line: Vec<_> = cars.iter_mut().filter(|car| car.task.contract.base == task.contract.base).collect();
    if !may_go(store, &mut line)? {
        return Ok(Place::default());
    }
    let judge = store.judge(&task.contract.base)?;
    let (mut tip, mut is_green) = (judge.seat.tip, true);
    let policy = store.facts.policy_id(tip)?;
    // These have landed, and have yet to leave.
    let has_landed = |car: &&mut Car| matches!(car.coupled, Some((_, Standing::Green(commit))) if commit == tip);
    let ahead = line.iter().take_while(|car| car.task.id() != task.id()).count();
    let gone = line[..ahead].iter().rposition(has_landed).map_or(0, |last| last + 1);
    for (position, car) in line.into_iter().enumerate().skip(gone) {
        // A change to the policy ends the train.
        if store.facts.policy_id(tip)? != policy {
            return Ok(Place::default());
        }
        let coupled = car.couple(store, &judge, tip);
        if position == ahead {
            return Ok(Place { landing: Some(coupled?.0.clone()), is_first: position == gone });
        }
        // Another car's error is for its own turn to report.
        match coupled.map_or(Standing::Stopped, |(_, standing)| *standing) {
            Standing::Untested(commit) => (tip, is_green) = (commit, false),
            Standing::Green(commit) => (tip, is_green) = (commit, true),
            // Either this car or one ahead of it will drop out, and a gate on the wrong guess is wasted.
            Standing::Red if !is_green => return Ok(Place::default()),
            Standing::Red | Standing::Stopped => {}
        }
    }
    // It has left the train, and boards again.
    Ok(Place { landing: None, is_first: true })
}

impl Car {
    fn couple(&mut self, store: &Store, judge: &Judge<'_>, tip: Oid) -> Result<&(Landing, Standing)> {
        let coupled = match self.coupled.take().filter(|(landing, _)| landing.tip() == tip) {
            Some(known) => known,
            None => {
                let landing = land::propose(store, judge, &self.task, tip)?;
                let standing = Standing::of(&judge.next_for(&self.task, &landing)?);
                (landing, standing)
            }
        };
        Ok(self.coupled.insert(coupled))
    }
}

/// Trains of one clone race until one loses, and then take turns, so that none keeps undoing another's
/// gates. A turn lasts for the cars that are aboard when it begins.
fn may_go(store: &Store, line: &mut [&mut Car]) -> Result<bool> {
    let Some(first) = line.first_mut().filter(|first| first.precedence.is_none()) else { return Ok(true) };
    let path = base::notes_on(store, &first.task.contract.base).with_extension("turn");
    first.wants_precedence |= Lock::is_held(&path);
    if !first.wants_precedence {
        return Ok(true);
    }
    let precedence = Lock::try_take(&path)?.map(Arc::new);
    line.iter_mut().for_each(|car| car.precedence = precedence.clone());
    Ok(precedence.is_some())
}
