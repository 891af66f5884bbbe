//! What the rules need from git objects: policies, diffs, contributors, merges and signers.

mod signature;
pub mod stored;

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::hash::Hash;
use std::sync::Arc;

pub use signature::{NAMESPACE, signer_of_commit, signer_with_key};

use crate::git::{Entry, FOLDER, GITLINK, Identity, Repo};
use crate::model::{Code, Contract, Oid, POLICY_FILE, Person, Policy, Result, Task, parse};
use crate::rules::protection::File;
use crate::rules::{CommitFacts, Facts, Merged};

/// A repository's objects, with the answers that have been worked out from them.
pub struct Objects {
    pub repo: Repo,
    commits: Memo<Oid, CommitFacts>,
    policy_ids: Memo<Oid, Option<Oid>>,
    policies: Memo<Option<Oid>, Arc<Policy>>,
    changes: Memo<(Oid, Oid), Arc<[String]>>,
    authors: Memo<(Oid, Oid), BTreeSet<Person>>,
    ancestry: Memo<(Oid, Oid), bool>,
    merges: Memo<(Oid, Oid), Merged>,
    contract: Memo<Option<Entry>, Contract, 1>,
}

impl Objects {
    pub fn new(repo: Repo) -> Self {
        let (commits, policy_ids, policies, changes, authors, ancestry, merges, contract) = Default::default();
        Self { repo, commits, policy_ids, policies, changes, authors, ancestry, merges, contract }
    }

    /// The task in a transition's tree.
    pub fn task_in(&self, tree: Oid) -> Result<Task> {
        stored::read_task(&self.repo, tree, |entry| {
            self.contract.get(entry, || stored::read_contract(&self.repo, entry))
        })
    }
}

impl Facts for Objects {
    fn policy(&self, commit: Oid) -> Result<Arc<Policy>> {
        let id = self.policy_id(commit)?;
        self.policies.get(id, || {
            let Some(id) = id else { return Ok(Arc::default()) };
            let bytes = self.repo.blob(id, parse::MOST_BYTES)?.ok_or_else(|| parse::too_large(POLICY_FILE))?;
            let mend = format!("correct {POLICY_FILE} and commit it to the base branch");
            Policy::parse(&bytes).map(Arc::new).map_err(|error| error.next(mend))
        })
    }

    fn policy_id(&self, commit: Oid) -> Result<Option<Oid>> {
        self.policy_ids.get(commit, || match self.repo.entry(self.commit(commit)?.tree, POLICY_FILE)? {
            Some(entry) if !File::is_plain(entry.mode) => {
                Err(Code::BadPolicy.error(format!("{POLICY_FILE} is not a plain file")))
            }
            entry => Ok(entry.map(|entry| entry.id)),
        })
    }

    fn commit(&self, commit: Oid) -> Result<CommitFacts> {
        self.commits
            .get(commit, || self.repo.commit(commit).map(|read| CommitFacts { tree: read.tree, parents: read.parents }))
    }

    fn changes(&self, before: Oid, after: Oid) -> Result<Arc<[String]>> {
        self.changes.get((before, after), || {
            Ok(self
                .repo
                .changes(Some(before), after)?
                .iter()
                .map(|change| String::from_utf8_lossy(&change.path).into_owned())
                .collect())
        })
    }

    fn file(&self, tree: Oid, path: &str) -> Result<Option<File>> {
        let Some(entry) = self.repo.entry(tree, path)? else { return Ok(None) };
        let bytes =
            if [FOLDER, GITLINK].contains(&entry.mode) { None } else { self.repo.blob(entry.id, parse::MOST_BYTES)? };
        Ok(Some(File { mode: entry.mode, id: entry.id, bytes }))
    }

    fn authors(&self, base: Oid, head: Oid) -> Result<BTreeSet<Person>> {
        self.authors.get((base, head), || {
            let mut people = BTreeSet::new();
            for id in self.repo.commits_between(&[base], head)? {
                let commit = self.repo.commit(id)?;
                people.extend(
                    co_authors(&commit.message).chain([commit.author]).map(|who| Person::with_email(&who.email)),
                );
            }
            Ok(people)
        })
    }

    fn contains(&self, tip: Oid, commit: Oid) -> Result<bool> {
        // Most questions are about a commit and its parent, and need no walk.
        let is_child = |child, parent| self.commit(child).is_ok_and(|child| child.parents.contains(&parent));
        self.ancestry
            .get((tip, commit), || Ok(tip == commit || is_child(tip, commit) || self.repo.contains(tip, commit)?))
    }

    fn merge(&self, tip: Oid, candidate: Oid) -> Result<Merged> {
        self.merges.get((tip, candidate), || match self.contains(candidate, tip)? {
            true => Ok(Merged::Clean { tree: self.commit(candidate)?.tree }),
            false => self.repo.merge(tip, candidate),
        })
    }

    fn task(&self, transition: Oid) -> Result<Task> {
        self.task_in(self.commit(transition)?.tree)
    }
}

/// Anywhere in the message: a trailer that git would not recognise still names a co-author.
pub fn co_authors(message: &str) -> impl Iterator<Item = Identity> {
    message.lines().filter_map(|line| {
        let (_, who) = line.split_once(':').filter(|(key, _)| key.trim().eq_ignore_ascii_case("co-authored-by"))?;
        let (name, email) = who.rsplit_once('<').unwrap_or((who, who));
        Some(Identity { name: name.trim().to_owned(), email: email.split('>').next()?.trim().to_owned() })
    })
}

/// An audit asks about each object for a short while, and must not grow with the history. So a memo
/// starts afresh when it has `MOST` answers.
struct Memo<K, V, const MOST: usize = 1024>(RefCell<HashMap<K, V>>);

impl<K, V, const MOST: usize> Default for Memo<K, V, MOST> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<K: Eq + Hash, V: Clone, const MOST: usize> Memo<K, V, MOST> {
    fn get(&self, key: K, work_out: impl FnOnce() -> Result<V>) -> Result<V> {
        if let Some(known) = self.0.borrow().get(&key) {
            return Ok(known.clone());
        }
        let value = work_out()?;
        let mut known = self.0.borrow_mut();
        if known.len() >= MOST {
            known.clear();
        }
        known.insert(key, value.clone());
        Ok(value)
    }
}
