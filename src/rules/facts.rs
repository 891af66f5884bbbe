//! What the rules may ask about git objects. Objects never change, so neither does any answer.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::protection::File;
use crate::model::{Oid, Person, Policy, Result, Task};

pub trait Facts {
    /// The policy in a commit, or the default one if it has none.
    fn policy(&self, commit: Oid) -> Result<Arc<Policy>>;
    /// The id of the policy file in a commit.
    fn policy_id(&self, commit: Oid) -> Result<Option<Oid>>;
    fn commit(&self, commit: Oid) -> Result<CommitFacts>;
    /// Every file that differs between two trees. A rename is both of its paths.
    fn changes(&self, before: Oid, after: Oid) -> Result<Arc<[String]>>;
    fn file(&self, tree: Oid, path: &str) -> Result<Option<File>>;
    /// The authors and co-authors of the commits in `head` that `base` lacks.
    fn authors(&self, base: Oid, head: Oid) -> Result<BTreeSet<Person>>;
    /// Whether `commit` is `tip` or one of its ancestors.
    fn contains(&self, tip: Oid, commit: Oid) -> Result<bool>;
    fn merge(&self, tip: Oid, candidate: Oid) -> Result<Merged>;
    /// A task as one of its transitions stores it.
    fn task(&self, transition: Oid) -> Result<Task>;
}

#[derive(Debug, Clone, PartialEq)]
pub struct CommitFacts {
    pub tree: Oid,
    pub parents: Vec<Oid>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Merged {
    Clean { tree: Oid },
    Conflict { paths: Vec<String> },
}
