//! Git's objects, in memory. All clones share them: what a clone knows is in its refs.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;
use std::sync::{Arc, LazyLock};

use git_progression::facts::stored::kept_commits;
use git_progression::model::{Land, Oid, POLICY_FILE, Person, Policy, Proposal, Result, Task};
use git_progression::rules::protection::File;
use git_progression::rules::{CommitFacts, Facts, Landing, Merged};

use crate::promises::Commit;

/// A file's content is a number. The policy file's is an index into [`POLICIES`].
pub type Tree = BTreeMap<&'static str, usize>;

/// The even ones merge and the odd ones squash. The last two have another check.
static POLICIES: LazyLock<[Arc<Policy>; 4]> = LazyLock::new(|| {
    let policy = |(land, check)| {
        let text = format!(
            "share = true\nland = '{land}'\ncorrections = 2\nchecks.test = '{check}'
            workers = {{ implement = 'true', verify = 'true' }}
            signers.alice = {{ emails = ['alice@example.com'], roles = ['implement'] }}
            signers.bob = {{ emails = ['bob@example.com'], roles = ['verify', 'execute'] }}
            signers.carol = {{ emails = ['carol@example.com'], roles = ['operate', 'verify', 'implement'] }}
            signers.mallory = {{ emails = ['mallory@example.com'], roles = ['implement', 'verify'] }}"
        );
        Arc::new(Policy::parse(text.as_bytes()).unwrap())
    };
    [("merge", "true"), ("squash", "true"), ("merge", "true 2"), ("squash", "true 2")].map(policy)
});

/// An id is an index, so a commit's is greater than those of its ancestors.
#[derive(Default)]
pub struct Objects {
    commits: Vec<(Rc<Commit>, Option<Rc<Task>>)>,
    trees: Vec<Tree>,
    tree_ids: HashMap<Tree, Oid>,
}

fn oid(index: usize) -> Oid {
    let mut bytes = [0; 20];
    bytes[..4].copy_from_slice(&(index as u32).to_be_bytes());
    Oid(bytes.into())
}

fn index(id: Oid) -> usize {
    u32::from_be_bytes(*id.0.as_bytes().first_chunk().unwrap()) as usize
}

impl Objects {
    pub fn read(&self, commit: Oid) -> &Rc<Commit> {
        &self.commits[index(commit)].0
    }

    pub fn stored(&self, transition: Oid) -> &Rc<Task> {
        self.commits[index(transition)].1.as_ref().unwrap()
    }

    pub fn files(&self, commit: Oid) -> &Tree {
        &self.trees[index(self.read(commit).tree)]
    }

    pub fn write(&mut self, files: Tree, parents: Vec<Oid>, author: &str) -> Oid {
        let tree = *self.tree_ids.entry(files).or_insert_with_key(|files| {
            self.trees.push(files.clone());
            oid(self.trees.len() - 1)
        });
        self.commits.push((Rc::new(Commit { tree, parents, author: author.to_owned() }), None));
        oid(self.commits.len() - 1)
    }

    pub fn write_transition(&mut self, previous: Option<Oid>, task: Task, author: &str) -> Oid {
        let kept = kept_commits(previous.map(|previous| &**self.stored(previous)), &task);
        let id = self.write(Tree::new(), previous.into_iter().chain(kept).collect(), author);
        self.commits[index(id)].1 = Some(Rc::new(task));
        id
    }

    /// The commit and its ancestors, newest first.
    pub fn history(&self, commit: Oid) -> impl Iterator<Item = Oid> {
        let mut open = BTreeSet::from([commit]);
        std::iter::from_fn(move || open.pop_last().inspect(|&id| open.extend(&self.read(id).parents)))
    }

    pub fn reaches(&self, from: Oid, commit: Oid) -> bool {
        self.history(from).find(|&id| id <= commit) == Some(commit)
    }

    pub fn first_parents(&self, tip: Oid) -> impl Iterator<Item = Oid> {
        std::iter::successors(Some(tip), |&id| self.read(id).parents.first().copied())
    }

    /// A three-way merge, file by file, and the paths at which it had to take `ours`.
    pub fn merged(&self, ours: Oid, theirs: Oid) -> (Tree, Vec<String>) {
        let fork = self.history(ours).find(|&id| self.reaches(theirs, id)).unwrap();
        let [fork, ours, theirs] = [fork, ours, theirs].map(|commit| self.files(commit));
        let (mut files, mut conflicts) = (Tree::new(), Vec::new());
        for &path in ours.keys().chain(theirs.keys()).collect::<BTreeSet<_>>() {
            let [fork, ours, theirs] = [fork, ours, theirs].map(|tree| tree.get(path));
            conflicts.extend((ours != fork && theirs != fork && ours != theirs).then(|| path.to_owned()));
            files.extend(if ours == fork { theirs } else { ours }.map(|&content| (path, content)));
        }
        (files, conflicts)
    }

    /// Puts the candidate on `tip`, as the policy there says.
    pub fn propose(&mut self, candidate: Oid, tip: Oid, author: &str) -> Landing {
        let (files, paths) = self.merged(tip, candidate);
        if !paths.is_empty() {
            return Landing::Conflict { tip, paths };
        }
        let commit = match self.policy(tip).unwrap().land {
            Land::Squash => self.write(files, vec![tip], author),
            _ if self.read(candidate).parents == [tip] => candidate,
            _ => self.write(files, vec![tip, candidate], author),
        };
        Landing::Clean(Proposal { candidate, tip, commit, tree: self.read(commit).tree })
    }
}

impl Facts for Objects {
    fn policy(&self, commit: Oid) -> Result<Arc<Policy>> {
        Ok(POLICIES[self.files(commit)[POLICY_FILE]].clone())
    }

    fn policy_id(&self, commit: Oid) -> Result<Option<Oid>> {
        Ok(Some(oid(self.files(commit)[POLICY_FILE])))
    }

    fn commit(&self, commit: Oid) -> Result<CommitFacts> {
        Ok(CommitFacts { tree: self.read(commit).tree, parents: self.read(commit).parents.clone() })
    }

    fn changes(&self, before: Oid, after: Oid) -> Result<Arc<[String]>> {
        let (before, after) = (&self.trees[index(before)], &self.trees[index(after)]);
        let paths: BTreeSet<_> = before.keys().chain(after.keys()).collect();
        Ok(paths.into_iter().filter(|&path| before.get(path) != after.get(path)).map(|&path| path.into()).collect())
    }

    fn file(&self, tree: Oid, path: &str) -> Result<Option<File>> {
        Ok(self.trees[index(tree)].get(path).map(|&content| File { mode: 0o100644, id: oid(content), bytes: None }))
    }

    fn authors(&self, base: Oid, head: Oid) -> Result<BTreeSet<Person>> {
        let own = self.history(head).filter(|&id| !self.reaches(base, id));
        Ok(own.map(|id| Person::with_email(&self.read(id).author)).collect())
    }

    fn contains(&self, tip: Oid, commit: Oid) -> Result<bool> {
        Ok(self.reaches(tip, commit))
    }

    fn merge(&self, tip: Oid, candidate: Oid) -> Result<Merged> {
        let (files, paths) = self.merged(tip, candidate);
        // A tree that nobody has written is equal to none that anybody can name.
        let tree = self.tree_ids.get(&files).copied().unwrap_or(oid(u32::MAX as usize));
        Ok(if paths.is_empty() { Merged::Clean { tree } } else { Merged::Conflict { paths } })
    }

    fn task(&self, transition: Oid) -> Result<Task> {
        Ok(Task::clone(self.stored(transition)))
    }
}
