//! The landing train: each ready task is merged on top of those ahead of it, all gates run at once,
//! and the green prefix lands in order.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::effects::land;
use crate::model::{Effect, Oid, Result, Task, TaskId};
use crate::process::interrupt;
use crate::rules::{Facts, Landing, Next};
use crate::store::Store;

#[derive(Default)]
pub struct Train {
    /// In the order in which they became ready, which is what keeps any from starving.
    cars: Mutex<Vec<Car>>,
    changed: Condvar,
}

struct Car {
    task: Task,
    landing: Option<Landing>,
    /// The commit on which those behind it build. `None` if it will not land from this place.
    carries: Option<Oid>,
}

pub struct Place {
    /// `None` behind a change to the policy, which ends the train.
    pub landing: Option<Landing>,
    pub is_first: bool,
}

impl Train {
    fn cars(&self) -> MutexGuard<'_, Vec<Car>> {
        self.cars.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Boards the task, if it has not boarded, and says where it stands.
    pub fn place(&self, store: &Store, task: &Task) -> Result<Place> {
        let mut cars = self.cars();
        match cars.iter_mut().find(|car| car.task.id() == task.id()) {
            Some(car) if car.task.candidate() == task.candidate() && car.task.contract == task.contract => {
                car.task = task.clone()
            }
            Some(car) => *car = Car { task: task.clone(), landing: None, carries: None },
            None => cars.push(Car { task: task.clone(), landing: None, carries: None }),
        }
        couple(store, &mut cars, task)
    }

    /// Waits until the task is first, or its place is no longer `seen`.
    pub fn wait(&self, store: &Store, task: &Task, seen: Option<&Landing>) -> Result<()> {
        let mut cars = self.cars();
        loop {
            let place = couple(store, &mut cars, task)?;
            if place.is_first || place.landing.as_ref() != seen {
                return Ok(());
            }
            interrupt::check()?;
            // Other processes move the base without telling us.
            cars =
                self.changed.wait_timeout(cars, Duration::from_millis(250)).unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    pub fn leave(&self, id: &TaskId) {
        if self.cars().extract_if(.., |car| car.task.id() == id).count() > 0 {
            self.changed.notify_all();
        }
    }
}

/// Brings the cars up to `task` in line with the base's tip, merging again only those whose tip has changed.
fn couple(store: &Store, cars: &mut [Car], task: &Task) -> Result<Place> {
    let judge = store.judge(&task.contract.base)?;
    let mut line: Vec<_> = cars.iter_mut().filter(|car| car.task.contract.base == task.contract.base).collect();
    // These have landed, and have yet to leave.
    let gone = line
        .iter()
        .rposition(|car| car.carries == Some(judge.seat.tip) && car.task.id() != task.id())
        .map_or(0, |last| last + 1);
    let mut tip = judge.seat.tip;
    for (position, car) in line.iter_mut().skip(gone).enumerate() {
        if store.facts.policy_id(tip)? != store.facts.policy_id(judge.seat.tip)? {
            return Ok(Place { landing: None, is_first: false });
        }
        let is_it = car.task.id() == task.id();
        if car.landing.as_ref().map(Landing::tip) != Some(tip) {
            (car.landing, car.carries) = (None, None);
            let judged = land::propose(store, &judge, &car.task, tip)
                .and_then(|landing| Ok((judge.next_for(&car.task, &landing)?, landing)));
            match judged {
                // Nothing runs on top of a task that needs a correction or a decision.
                Ok((next, landing)) => {
                    if let Next::Perform(Effect::Gate { proposal, .. } | Effect::Land { proposal }) = next {
                        car.carries = Some(proposal.commit);
                    }
                    car.landing = Some(landing);
                }
                Err(error) if is_it => return Err(error),
                Err(_) => {}
            }
        }
        if is_it {
            return Ok(Place { landing: car.landing.clone(), is_first: position == 0 });
        }
        tip = car.carries.unwrap_or(tip);
    }
    Ok(Place { landing: None, is_first: true })
}
