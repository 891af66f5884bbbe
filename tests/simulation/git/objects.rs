//! Objects. A tree is flat, and an id is an index, so a commit's is greater than its ancestors'.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;

use super::{Change, Commit, Entry, FILE, Identity, NewCommit, Repo};
use crate::history::SECRET;
use crate::model::{Oid, Result};
use crate::rules::Merged;

pub type Tree = BTreeMap<Vec<u8>, Entry>;

/// By content, so that the same content has the same id.
#[derive(Default)]
pub struct Objects(IndexMap<Content, Option<Commit>>);

#[derive(PartialEq, Eq, Hash)]
enum Content {
    Blob(Vec<u8>),
    Tree(Tree),
    Commit(Vec<u8>),
}

fn index(id: Oid) -> usize {
    u32::from_be_bytes(*id.0.as_bytes().first_chunk().unwrap()) as usize
}

impl Objects {
    fn write(&mut self, content: Content, commit: Option<Commit>) -> Oid {
        let mut bytes = [0xee; 20];
        bytes[..4].copy_from_slice(&(self.0.insert_full(content, commit).0 as u32).to_be_bytes());
        Oid(bytes.into())
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn blob(&self, id: Oid) -> &[u8] {
        let Some((Content::Blob(bytes), _)) = self.0.get_index(index(id)) else { panic!("{id} is no blob") };
        bytes
    }

    pub fn tree(&self, id: Oid) -> &Tree {
        let Some((Content::Tree(tree), _)) = self.0.get_index(index(id)) else { panic!("{id} is no tree") };
        tree
    }

    pub fn commit(&self, id: Oid) -> &Commit {
        self.0[index(id)].as_ref().unwrap_or_else(|| panic!("{id} is no commit"))
    }

    pub fn files(&self, commit: Oid) -> &Tree {
        self.tree(self.commit(commit).tree)
    }

    pub fn text(&self, commit: Oid, path: &str) -> Option<&str> {
        self.files(commit).get(path.as_bytes()).map(|entry| str::from_utf8(self.blob(entry.id)).unwrap())
    }

    pub fn write_file(&mut self, bytes: impl Into<Vec<u8>>) -> Entry {
        Entry { mode: FILE, id: self.write(Content::Blob(bytes.into()), None) }
    }

    pub fn write_tree(&mut self, tree: Tree) -> Oid {
        self.write(Content::Tree(tree), None)
    }

    /// An unsigned commit, as plain git makes it.
    pub fn write_commit(&mut self, files: Tree, parents: Vec<Oid>, author: &Identity) -> Oid {
        let (tree, message, signature) = (self.write_tree(files), self.len().to_string(), None);
        let commit = Commit { tree, parents, author: author.clone(), committer: author.clone(), message, signature };
        self.write(Content::Commit(commit.message.clone().into()), Some(commit))
    }

    /// The commit and its ancestors, newest first.
    pub fn history(&self, commit: Oid) -> impl Iterator<Item = Oid> {
        let mut open = BTreeSet::from([commit]);
        std::iter::from_fn(move || open.pop_last().inspect(|&id| open.extend(&self.commit(id).parents)))
    }

    pub fn reaches(&self, from: Oid, commit: Oid) -> bool {
        self.history(from).find(|&id| id <= commit) == Some(commit)
    }

    fn fork_point(&self, ours: Oid, theirs: Oid) -> Oid {
        self.history(ours).find(|&id| self.reaches(theirs, id)).unwrap()
    }

    pub fn changes(&self, before: Option<Oid>, after: Oid) -> Vec<Change> {
        let (before, after) = (before.map(|tree| self.tree(tree)), self.tree(after));
        let paths: BTreeSet<_> = before.into_iter().flat_map(Tree::keys).chain(after.keys()).collect();
        let change = |path: &Vec<u8>| {
            let (before, after) = (before.and_then(|tree| tree.get(path)).copied(), after.get(path).copied());
            (before != after).then(|| Change { path: path.clone(), before, after })
        };
        paths.into_iter().filter_map(change).collect()
    }

    /// A three-way merge, file by file, and the paths at which it had to take `ours`.
    pub fn merged(&self, ours: Oid, theirs: Oid) -> (Tree, Vec<String>) {
        let [fork, ours, theirs] = [self.fork_point(ours, theirs), ours, theirs].map(|commit| self.files(commit));
        let (mut files, mut conflicts) = (Tree::new(), Vec::new());
        for path in ours.keys().chain(theirs.keys()).collect::<BTreeSet<_>>() {
            let [fork, ours, theirs] = [fork, ours, theirs].map(|tree| tree.get(path));
            if ours != fork && theirs != fork && ours != theirs {
                conflicts.push(String::from_utf8_lossy(path).into_owned());
            }
            files.extend(if ours == fork { theirs } else { ours }.map(|&entry| (path.clone(), entry)));
        }
        (files, conflicts)
    }
}

impl Repo {
    fn objects<T>(&self, act: impl FnOnce(&mut Objects) -> T) -> Result<T> {
        Ok(act(&mut self.world.state().objects))
    }

    pub fn has_object(&self, id: Oid) -> bool {
        index(id) < self.world.state().objects.len()
    }

    pub fn blob(&self, id: Oid, _most: usize) -> Result<Option<Vec<u8>>> {
        self.objects(|objects| Some(objects.blob(id).to_vec()))
    }

    pub fn commit(&self, id: Oid) -> Result<Commit> {
        self.objects(|objects| objects.commit(id).clone())
    }

    pub fn entries(&self, tree: Oid) -> Result<Tree> {
        self.objects(|objects| objects.tree(tree).clone())
    }

    pub fn entry(&self, tree: Oid, path: &str) -> Result<Option<Entry>> {
        self.objects(|objects| objects.tree(tree).get(path.as_bytes()).copied())
    }

    pub fn changes(&self, before: Option<Oid>, after: Oid) -> Result<Vec<Change>> {
        self.objects(|objects| objects.changes(before, after))
    }

    /// Any object that the product writes may be pushed.
    fn look_for_leaks(&self, text: &str) {
        let private = [SECRET, self.world.root.to_str().unwrap()];
        let found = private.into_iter().filter(|private| text.contains(private));
        self.world.state().diary.leaks.extend(found.map(|private| format!("{private} is in {text}")));
    }

    pub fn write_blob(&self, bytes: &[u8]) -> Result<Oid> {
        self.look_for_leaks(str::from_utf8(bytes).unwrap());
        self.objects(|objects| objects.write_file(bytes).id)
    }

    pub fn write_tree<P: AsRef<[u8]>>(
        &self,
        base: Option<Oid>,
        edits: impl IntoIterator<Item = (P, Option<Entry>)>,
    ) -> Result<Oid> {
        let mut tree = base.map(|base| self.entries(base)).transpose()?.unwrap_or_default();
        for (path, entry) in edits {
            tree.remove(path.as_ref());
            tree.extend(entry.map(|entry| (path.as_ref().to_vec(), entry)));
        }
        self.objects(|objects| objects.write_tree(tree))
    }

    pub fn write_commit(&self, new: &NewCommit<'_>, sign: impl FnOnce(&[u8]) -> Result<Option<String>>) -> Result<Oid> {
        let NewCommit { tree, parents, author, committer, at, message } = *new;
        self.look_for_leaks(message);
        let parent_ids: Vec<_> = parents.iter().copied().map(index).collect();
        let bytes = format!("{tree} {parent_ids:?} {author:?} {committer:?} {at} {message}").into_bytes();
        let commit = Commit {
            tree,
            parents: parents.to_vec(),
            author: author.clone(),
            committer: committer.clone(),
            message: message.to_owned(),
            signature: sign(&bytes)?.map(|signature| (signature.into(), bytes.clone())),
        };
        self.objects(|objects| objects.write(Content::Commit(bytes), Some(commit)))
    }

    pub fn resolve(&self, spec: &str) -> Result<Oid> {
        spec.parse()
    }

    pub fn contains(&self, tip: Oid, commit: Oid) -> Result<bool> {
        self.objects(|objects| objects.reaches(tip, commit))
    }

    pub fn commits_between(&self, base: &[Oid], head: Oid) -> Result<Vec<Oid>> {
        self.objects(|objects| {
            objects.history(head).filter(|&id| !base.iter().any(|&base| objects.reaches(base, id))).collect()
        })
    }

    pub fn fork_point(&self, tip: Oid, head: Oid) -> Result<Oid> {
        self.objects(|objects| objects.fork_point(tip, head))
    }

    pub fn merge(&self, tip: Oid, candidate: Oid) -> Result<Merged> {
        self.objects(|objects| match objects.merged(tip, candidate) {
            (files, paths) if paths.is_empty() => Merged::Clean { tree: objects.write_tree(files) },
            (_, paths) => Merged::Conflict { paths },
        })
    }
}
