//! Shows the world to the oracle, and checks what only this simulation can see.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::Id;
use crate::enforce::{self, Class};
use crate::git::{MAIN, Repo, under};
use crate::model::{Effect, Intent, Oid, Step, Task};
use crate::promises::{Commit, Oracle, Promise, Witness};
use crate::store::{ARCHIVE_REF, CONTROL_REF, Store, TASK_REFS};
use crate::world::{Publication, State, Who, World, with};

#[derive(Debug)]
pub enum Work {
    File(PathBuf),
    Commit(Oid),
}

pub struct Inspector {
    oracle: Oracle,
    tasks: RefCell<HashMap<Oid, Rc<Task>>>,
}

struct Server<'a> {
    state: &'a State,
    tasks: &'a RefCell<HashMap<Oid, Rc<Task>>>,
}

pub fn are_all_held() -> bool {
    with(|state| {
        let control = state.server()[CONTROL_REF];
        !state.objects.text(control, "control.json").unwrap().contains(r#""hold": null"#)
    })
}

impl Inspector {
    pub fn new() -> Self {
        Self { oracle: Oracle::new(with(|state| state.server()[MAIN])), tasks: RefCell::default() }
    }

    /// The task as the server has it.
    pub fn task(&self, id: Id) -> Option<Rc<Task>> {
        with(|state| {
            let server = Server { state, tasks: &self.tasks };
            server.heads().get(id).map(|&head| server.task(head))
        })
    }

    pub fn look(&mut self) {
        let world = World::current();
        let state = &mut *world.state();
        let clones = &state.repositories[..Who::Mallory as usize];
        state.diary.believed =
            clones.iter().flat_map(|clone| under(&clone.refs, TASK_REFS)).map(|(_, id)| id).collect();
        let mut work = std::mem::take(&mut state.work);
        let server = Server { state, tasks: &self.tasks };
        self.oracle.look(&server, &state.diary);

        let heads = server.heads();
        work.retain(|work| match work {
            Work::File(file) => is_still_at_risk(&world.root, file),
            &Work::Commit(commit) => {
                let reaches = |tip| state.objects.reaches(tip, commit);
                let kept = state.repositories.iter().flat_map(|repository| repository.tips()).any(reaches);
                Promise::NoWorkLost.holds(kept, || format!("nothing keeps the commit {commit}"));
                !heads.values().copied().any(reaches)
            }
        });
        state.work = work;
        for (id, Publication { tries, asked_again, .. }) in &state.publications {
            Promise::KillItAnywhere.holds(*tries <= 1 + asked_again, || format!("{id} was published twice"));
            Promise::NoFalseDone.holds(self.oracle.landed.contains_key(id), || format!("{id} was published unlanded"));
        }
    }

    /// Counts what the server has taken.
    pub fn take_stock(&self) {
        for task in self.tasks.borrow().values() {
            let event = &task.record.event;
            let is_behind = |step: &Step| matches!(step, Step::Declared(Intent { effect: Effect::Gate { proposal, .. }, .. }) if proposal.tip != event.policy && task.record.landed.is_none());
            with(|state| {
                state.count("transitions");
                event
                    .steps
                    .iter()
                    .filter(|step| is_behind(step))
                    .for_each(|_| state.count("gates behind another task"));
            });
        }
    }

    /// The real `audit` must find the commits that were forced, and nothing else.
    pub fn audit(&self) {
        let audit = enforce::audit(&Store::new(Repo::of(Who::Server)), None, None).unwrap();
        let unexplained = audit.commits.iter().filter(|found| found.class == Class::Unexplained);
        let unexplained: BTreeSet<_> = unexplained.map(|found| found.commit).collect();
        let agrees = with(|state| unexplained == state.diary.forced);
        Promise::UntrustedClients.holds(agrees && audit.broken.is_empty() && audit.lost.is_empty(), || {
            format!("the audit finds {audit:#?}")
        });
    }
}

/// False once it has been salvaged.
fn is_still_at_risk(root: &Path, file: &Path) -> bool {
    if file.exists() {
        return true;
    }
    let mut parts = file.strip_prefix(root).unwrap().iter();
    let (folder, worktree) = (parts.next().unwrap(), parts.next().unwrap().to_str().unwrap());
    let salvaged = root.join(folder).join("_salvage").join(worktree.split('@').next().unwrap()).join(parts.as_path());
    Promise::NoWorkLost.holds(salvaged.exists(), || format!("{} is nowhere", file.display()));
    false
}

impl Witness for Server<'_> {
    fn base(&self) -> Oid {
        self.state.repositories[Who::Server as usize].refs[MAIN]
    }

    fn heads(&self) -> BTreeMap<String, Oid> {
        let refs = &self.state.repositories[Who::Server as usize].refs;
        let archived = refs.get(ARCHIVE_REF).into_iter().flat_map(|&archive| self.state.objects.files(archive));
        let archived = archived.map(|(path, entry)| (str::from_utf8(&path["xx/".len()..]).unwrap(), entry.id));
        archived.chain(under(refs, TASK_REFS)).map(|(id, head)| (id.to_owned(), head)).collect()
    }

    fn commit(&self, id: Oid) -> Rc<Commit> {
        let commit = self.state.objects.commit(id);
        Rc::new(Commit { tree: commit.tree, parents: commit.parents.clone(), author: commit.author.email.clone() })
    }

    fn task(&self, transition: Oid) -> Rc<Task> {
        let file = |name| self.state.objects.text(transition, name);
        let read = || {
            Rc::new(Task {
                contract: serde_json::from_str(file("contract.json").unwrap()).unwrap(),
                record: serde_json::from_str(file("record.json").unwrap()).unwrap(),
                intent: file("intent.json").map(|text| serde_json::from_str(text).unwrap()),
            })
        };
        self.tasks.borrow_mut().entry(transition).or_insert_with(read).clone()
    }

    fn changed(&self, before: Oid, after: Oid) -> Vec<String> {
        let changes = self.state.objects.changes(Some(before), after);
        changes.into_iter().map(|change| String::from_utf8(change.path).unwrap()).collect()
    }

    fn reaches(&self, from: Oid, commit: Oid) -> bool {
        self.state.objects.reaches(from, commit)
    }
}
