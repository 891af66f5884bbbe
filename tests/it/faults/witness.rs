//! What the oracle sees of a real repository, through git alone.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use git_progression::model::{Oid, Task};

use super::promises::{Commit, Diary, Witness};
use crate::support::{Shell, World};

/// The start of a script for a check or a worker, which keeps its part of the diary.
pub const NOTES: &str = r#"
passed() { [ -n "${ADVICE-}" ] || git rev-parse 'HEAD^{tree}' >>$WORLD/passed; }
started() { echo $PROGRESSION_DISPATCH >>$WORLD/started; }
approve() { echo $PROGRESSION_HEAD $PROGRESSION_DISPATCH >>$WORLD/approved; verdict approve; }
"#;

pub fn lines(world: &World, file: &str) -> Vec<String> {
    std::fs::read_to_string(world.path(file)).unwrap_or_default().lines().map(str::to_owned).collect()
}

pub fn copy_notes(world: &World, diary: &mut Diary) {
    diary.passed = lines(world, "passed").iter().map(|tree| tree.parse().unwrap()).collect();
    diary.started = lines(world, "started").iter().map(|dispatch| dispatch.parse().unwrap()).collect();
    for line in lines(world, "approved") {
        let (head, by) = line.split_once(' ').unwrap();
        diary.approved.insert((head.parse().unwrap(), format!("{by}@worker.invalid")));
    }
}

pub struct Repository {
    pub at: Shell,
    commits: RefCell<HashMap<Oid, Rc<Commit>>>,
    tasks: RefCell<HashMap<Oid, Rc<Task>>>,
}

impl Repository {
    pub fn new(at: Shell) -> Self {
        Self { at, commits: RefCell::default(), tasks: RefCell::default() }
    }
}

impl Witness for Repository {
    fn base(&self) -> Oid {
        self.at.rev("main").parse().unwrap()
    }

    fn heads(&self) -> BTreeMap<String, Oid> {
        let refs = self.at.git("for-each-ref --format='%(refname:lstrip=3) %(objectname)' refs/progression/tasks");
        let pairs = refs.lines().filter_map(|line| line.split_once(' '));
        pairs.map(|(id, head)| (id.to_owned(), head.parse().unwrap())).collect()
    }

    fn commit(&self, id: Oid) -> Rc<Commit> {
        let mut known = self.commits.borrow_mut();
        if !known.contains_key(&id) {
            for line in self.at.git(&format!("log --format='%ae %H %T %P' {id}")).lines() {
                let (author, ids) = line.split_once(' ').unwrap();
                let ids: Vec<Oid> = ids.split_whitespace().map(|id| id.parse().unwrap()).collect();
                known.insert(
                    ids[0],
                    Rc::new(Commit { tree: ids[1], parents: ids[2..].to_vec(), author: author.into() }),
                );
            }
        }
        known[&id].clone()
    }

    fn task(&self, transition: Oid) -> Rc<Task> {
        let read = || {
            // Every file of the tree, in the order of their names.
            let text = self.at.git(&format!("grep -h '' {transition}"));
            let files = serde_json::Deserializer::from_str(&text).into_iter::<serde_json::Value>();
            let mut files: Vec<_> = files.map(Result::unwrap).collect();
            let record = serde_json::from_value(files.pop().unwrap()).unwrap();
            let contract = serde_json::from_value(files.remove(0)).unwrap();
            Rc::new(Task { contract, record, intent: files.pop().map(|file| serde_json::from_value(file).unwrap()) })
        };
        self.tasks.borrow_mut().entry(transition).or_insert_with(read).clone()
    }

    fn changed(&self, before: Oid, after: Oid) -> Vec<String> {
        self.at.git(&format!("diff-tree -r --name-only {before} {after}")).lines().map(str::to_owned).collect()
    }

    fn reaches(&self, from: Oid, commit: Oid) -> bool {
        let (mut open, mut seen) = (vec![from], std::collections::HashSet::new());
        while let Some(id) = open.pop() {
            open.extend(self.commit(id).parents.iter().filter(|&&parent| seen.insert(parent)));
        }
        from == commit || seen.contains(&commit)
    }
}
