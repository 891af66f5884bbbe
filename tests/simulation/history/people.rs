//! Who gives which command next.

use super::session::Session;
use super::{History, Id, TASKS, are_all_held, cheats};
use crate::git::{MAIN, Repo};
use crate::model::{Phase, Result, Task, Uid};
use crate::store::Store;
use crate::world::{Who, with};

impl History {
    fn command(&mut self, who: Who, line: String, act: impl FnOnce(&Session) -> Result<()> + Send + 'static) {
        self.start(who, line.clone(), move || Session::run(who, &line, act));
    }

    pub(super) fn start_something(&mut self, tasks: &[Id]) {
        let (id, anyone, dice) = with(|state| {
            let random = &mut state.random;
            (*random.choice(tasks).unwrap(), random.choice(Who::SIGNERS).unwrap(), random.u32(..100))
        });
        let Some(task) = self.inspector.task(id) else {
            let who = if anyone == Who::Carol { Who::Bob } else { anyone };
            let other = Some(other_than(id)).filter(|&other| self.inspector.task(other).is_some());
            return self.command(who, format!("admit {id}"), move |session| session.admit(id, other));
        };

        match dice {
            ..20 if task.record.phase.has_ended() => self.command(anyone, "gc".to_owned(), Session::gc),
            _ if task.record.phase.has_ended() => self.follow(other_than(id)),
            0..6 => self.command(Who::Carol, format!("step in on {id}"), move |session| session.step_in(id)),
            6..9 => self.command(Who::Carol, "hold --all".to_owned(), |session| session.hold_all(true)),
            9..16 => self.start(Who::Mallory, format!("cheat on {id}"), move || cheats::cheat(Who::Mallory, id)),
            16 => self.start(Who::Eve, format!("cheat on {id}"), move || cheats::cheat(Who::Eve, id)),
            17..21 => force(),
            21..27 => self.command(Who::Bob, "run --claim".to_owned(), |session| session.run_all(None)),
            27..35 => self.command(anyone, format!("run {id}"), move |session| session.run_all(Some(&[id]))),
            _ => self.follow(id),
        }
    }

    pub(super) fn is_open(&self, id: Id) -> bool {
        self.inspector.task(id).is_some_and(|task| !task.record.phase.has_ended())
    }

    /// Has the person whose turn it is do what the task names.
    pub(super) fn follow(&mut self, id: Id) {
        let Some(task) = self.inspector.task(id).filter(|_| self.is_open(id)) else { return };
        if are_all_held() && !with(|state| state.mishap(2)) {
            return self.command(Who::Carol, "hold --all --lift".to_owned(), |session| session.hold_all(false));
        }
        let other = self.inspector.task(other_than(id)).map(|other| other.record.phase);
        // A task that is ready may wait for the other, so that they form a train.
        if task.record.phase == Phase::Release
            && matches!(other, Some(Phase::Implement | Phase::Verify))
            && with(|state| state.random.u8(..4) > 0)
        {
            return self.follow(other_than(id));
        }
        let along: Vec<_> =
            [id].into_iter().chain(other.is_some_and(Phase::is_judging).then(|| other_than(id))).collect();
        self.command(whose_turn(&task), format!("go on with {id}"), move |session| session.respond(id, &along));
    }
}

fn other_than(id: Id) -> Id {
    TASKS.into_iter().find(|&other| other != id).unwrap()
}

fn whose_turn(task: &Task) -> Who {
    let record = &task.record;
    let person_of = |clone: &Uid| {
        let is_theirs = |&who: &Who| Store::new(Repo::of(who)).known_clone_id().as_ref() == Some(clone);
        Who::SIGNERS.into_iter().find(is_theirs).unwrap()
    };
    let any_of = |people: &[Who]| with(|state| *state.random.choice(people).unwrap());
    match (&task.intent, &record.owner, record.phase) {
        (Some(intent), ..) if record.hold.is_none() && task.exception().is_none() => person_of(&intent.clone),
        (_, Some(owner), _) if task.exception().is_some_and(|it| it.cause.run_retries()) && record.hold.is_none() => {
            person_of(&owner.clone)
        }
        _ if record.hold.is_some() || task.exception().is_some() => Who::Carol,
        (_, Some(owner), Phase::Implement | Phase::Cleanup) => person_of(&owner.clone),
        (_, None, Phase::Queued | Phase::Implement) => any_of(&[Who::Alice, Who::Bob]),
        _ => any_of(&[Who::Bob, Who::Carol]),
    }
}

/// The server's administrator commits on the base, past the hook.
fn force() {
    let administrator = Repo::of(Who::Server).identity().unwrap();
    with(|state| {
        let (tip, path) = (state.server()[MAIN], state.random.choice(["README", "README", "src/a"]).unwrap());
        let mut files = state.objects.files(tip).clone();
        files.insert(path.into(), state.objects.write_file(state.objects.len().to_string()));
        let forced = state.objects.write_commit(files, vec![tip], &administrator);
        state.server().insert(MAIN.to_owned(), forced);
        state.diary.forced.insert(forced);
        state.befall("moves of the base by no task", forced);
    });
}
