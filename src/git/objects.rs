//! Reads and writes objects.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use gix::bstr::{BString, ByteSlice};
use gix::objs::{CommitRef, CommitRefIter, FindExt, FindHeader, Kind, TreeRef, TreeRefIter, WriteTo, tree};
use itertools::Itertools;
use jiff::Timestamp;

use super::{Identity, Repo, failed};
use crate::model::{Code, Oid, Result};
use crate::process::disk;

pub const FILE: u32 = 0o100644;
pub const FOLDER: u32 = 0o40000;
pub const GITLINK: u32 = 0o160000;

/// Git's own limit on the depth of a tree.
const DEEPEST: usize = 2048;
/// A few small trees can name billions of paths.
const MOST_CHANGES: usize = 1_000_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Entry {
    pub mode: u32,
    pub id: Oid,
}

impl From<tree::EntryRef<'_>> for Entry {
    fn from(entry: tree::EntryRef<'_>) -> Self {
        Self { mode: entry.mode.kind() as u32, id: Oid(entry.oid.to_owned()) }
    }
}

/// A file that differs between two trees.
#[derive(Debug, Clone, PartialEq)]
pub struct Change {
    pub path: Vec<u8>,
    pub before: Option<Entry>,
    pub after: Option<Entry>,
}

#[derive(Debug, Clone)]
pub struct Commit {
    pub tree: Oid,
    pub parents: Vec<Oid>,
    pub author: Identity,
    pub committer: Identity,
    pub message: String,
    /// The signature, and the bytes that it signs.
    pub signature: Option<(Vec<u8>, Vec<u8>)>,
}

pub struct NewCommit<'a> {
    pub tree: Oid,
    pub parents: &'a [Oid],
    pub author: &'a Identity,
    pub committer: &'a Identity,
    pub at: Timestamp,
    pub message: &'a str,
}

struct Object {
    id: gix::ObjectId,
    data: Vec<u8>,
}

impl Repo {
    fn object(&self, id: Oid, kind: Kind) -> Result<Object> {
        self.make_available(id)?;
        let mut data = Vec::new();
        let found = self.database().find(&id.0, &mut data).map_err(|cause| unreadable(id, &cause))?.kind;
        if found != kind {
            return Err(Code::Git.error(format!("object {id} is a {found}, not a {kind}")));
        }
        Ok(Object { id: id.0, data })
    }

    /// In a partial clone, git fetches a missing object when asked for it. gix does not.
    fn make_available(&self, id: Oid) -> Result<()> {
        // A record can name any id, and gix panics at one of another hash.
        if id.0.kind() != self.gix.object_hash() {
            return Err(Code::Git.error(format!("object {id} cannot be read: the repository uses another hash")));
        }
        if self.partial && !self.has_object(id) {
            _ = self.git(["cat-file", "-e", &id.to_string()]).may_prompt().run();
        }
        Ok(())
    }

    pub fn has_object(&self, id: Oid) -> bool {
        id.0.kind() == self.gix.object_hash() && self.gix.has_object(id.0)
    }

    /// `None` if it has more than `most` bytes, which are then not read.
    pub fn blob(&self, id: Oid, most: usize) -> Result<Option<Vec<u8>>> {
        self.make_available(id)?;
        let header = self.database().try_header(&id.0).map_err(|cause| unreadable(id, &cause))?;
        if header.is_some_and(|header| header.size > most as u64) {
            return Ok(None);
        }
        Ok(Some(self.object(id, Kind::Blob)?.data))
    }

    pub fn commit(&self, id: Oid) -> Result<Commit> {
        let (object, hash) = (self.object(id, Kind::Commit)?, self.gix.object_hash());
        let commit = CommitRef::from_bytes(&object.data, hash).map_err(failed)?;
        let identity =
            |who: gix::actor::SignatureRef<'_>| Identity { name: who.name.to_string(), email: who.email.to_string() };
        let signed = !commit.extra_headers.is_empty();
        let signature =
            signed.then(|| CommitRefIter::signature(&object.data, hash)).transpose().map_err(failed)?.flatten();
        Ok(Commit {
            tree: Oid(commit.tree()),
            parents: commit.parents().map(Oid).collect(),
            author: identity(commit.author().map_err(failed)?),
            committer: identity(commit.committer().map_err(failed)?),
            message: commit.message.to_string(),
            signature: signature.map(|(signature, signed)| (signature.to_vec(), signed.to_bstring().into())),
        })
    }

    /// What is directly in a tree.
    pub fn entries(&self, tree: Oid) -> Result<BTreeMap<Vec<u8>, Entry>> {
        Ok(listing(&self.object(tree, Kind::Tree)?)?
            .into_iter()
            .map(|entry| (entry.filename.to_vec(), entry.into()))
            .collect())
    }

    pub fn entry(&self, tree: Oid, path: &str) -> Result<Option<Entry>> {
        let mut found = Some(Entry { mode: FOLDER, id: tree });
        for name in path.split('/').filter(|name| *name != ".") {
            let Some(folder) = found.filter(|entry| entry.mode == FOLDER) else { return Ok(None) };
            let object = self.object(folder.id, Kind::Tree)?;
            let mut entries = TreeRefIter::from_bytes(&object.data, self.gix.object_hash());
            let named = entries.find(|entry| entry.as_ref().map_or(true, |entry| entry.filename == name));
            found = named.transpose().map_err(failed)?.map(Entry::from);
        }
        Ok(found)
    }

    /// The files that differ. `None` stands for the empty tree.
    pub fn changes(&self, before: Option<Oid>, after: Oid) -> Result<Vec<Change>> {
        Ok(self.differences(before, after)?.0)
    }

    /// The files that differ, and the trees in `after` that hold them.
    fn differences(&self, before: Option<Oid>, after: Oid) -> Result<(Vec<Change>, Vec<Oid>)> {
        let (mut changes, mut trees) = (Vec::new(), Vec::new());
        let mut folders = vec![(Vec::new(), before, Some(after), 0)];
        let mut seen = 0;
        while let Some((folder, before, after, depth)) = folders.pop() {
            let read = |tree: Option<Oid>| tree.map(|tree| self.object(tree, Kind::Tree)).transpose();
            let (old, new) = (read(before)?, read(after)?);
            let [old, new] = [&old, &new].map(|tree| tree.as_ref().map_or(Ok(Vec::new()), listing));
            trees.extend(after);
            for pair in itertools::merge_join_by(old?, new?, |old, new| old.filename.cmp(new.filename)) {
                let name = pair.as_ref().reduce(|old, _| old).filename;
                let (before, after) = pair.map_any(Entry::from, Entry::from).left_and_right();
                if before == after {
                    continue;
                }
                seen += 1;
                if seen > MOST_CHANGES || depth > DEEPEST {
                    return Err(Code::TooLarge.error("the change is over the limit of 1,000,000 paths or 2,048 levels"));
                }
                let path = [folder.as_slice(), name].concat();
                let subtree = |entry: Option<Entry>| entry.filter(|entry| entry.mode == FOLDER).map(|entry| entry.id);
                if subtree(before).or(subtree(after)).is_some() {
                    folders.push(([&path[..], b"/"].concat(), subtree(before), subtree(after), depth + 1));
                }
                let [before, after] = [before, after].map(|entry| entry.filter(|entry| entry.mode != FOLDER));
                if before != after {
                    changes.push(Change { path, before, after });
                }
            }
        }
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        Ok((changes, trees))
    }

    fn write(&self, kind: Kind, bytes: &[u8]) -> Result<Oid> {
        let id = Oid(gix::objs::compute_hash(self.gix.object_hash(), kind, bytes).map_err(failed)?);
        let path = self.loose_path(id);
        // A crash can leave a truncated file, which gix would take for the object.
        if path.exists() && self.database().find(&id.0, &mut Vec::new()).is_err() {
            disk::remove_all(&path)?;
        }
        if !path.exists() {
            let written = self.database().write(kind, bytes, id.0);
            written.map_err(|cause| {
                Code::Io.error(format!("an object could not be written: {}", cause.probable_cause()))
            })?;
        }
        self.unsynced.borrow_mut().push(path);
        Ok(id)
    }

    pub fn write_blob(&self, bytes: &[u8]) -> Result<Oid> {
        self.write(Kind::Blob, bytes)
    }

    /// Writes the tree that `base` becomes when these paths are set, or removed.
    pub fn write_tree<P: AsRef<[u8]>>(
        &self,
        base: Option<Oid>,
        edits: impl IntoIterator<Item = (P, Option<Entry>)>,
    ) -> Result<Oid> {
        let hash = self.gix.object_hash();
        let root = base.map(|base| {
            TreeRef::from_bytes(&self.object(base, Kind::Tree)?.data, hash).map(Into::into).map_err(failed)
        });
        let root = root.transpose()?.unwrap_or_else(gix::objs::Tree::empty);
        let database = self.database();
        let mut editor = tree::Editor::new(root, &database, hash);
        for (path, entry) in edits {
            let parts = path.as_ref().split(|&byte| byte == b'/').map(ByteSlice::as_bstr);
            match entry {
                Some(Entry { mode, id }) => {
                    let mode = tree::EntryMode::try_from(mode).map_err(failed)?;
                    editor.upsert(parts, mode.kind(), id.0)
                }
                None => editor.remove_if_leaf(parts),
            }
            .map_err(failed)?;
        }
        editor.write(|tree| self.write(Kind::Tree, &encode(tree)?).map(|id| id.0)).map(Oid)
    }

    /// `sign` is given the commit's bytes, and may give back an SSH signature of them.
    pub fn write_commit(&self, new: &NewCommit<'_>, sign: impl FnOnce(&[u8]) -> Result<Option<String>>) -> Result<Oid> {
        let time = gix::date::Time::new(new.at.as_second(), 0);
        let clean = |text: &str| BString::from(text.replace(['<', '>', '\n'], ""));
        let who = |who: &Identity| gix::actor::Signature { name: clean(&who.name), email: clean(&who.email), time };
        let mut commit = gix::objs::Commit {
            tree: new.tree.0,
            parents: new.parents.iter().map(|parent| parent.0).collect(),
            author: who(new.author),
            committer: who(new.committer),
            encoding: None,
            message: new.message.into(),
            extra_headers: Vec::new(),
        };
        if let Some(signature) = sign(&encode(&commit)?)? {
            let header = gix::objs::commit::signature_field_name(self.gix.object_hash());
            commit.extra_headers.push((header.into(), signature.trim_end().into()));
        }
        self.write(Kind::Commit, &encode(&commit)?)
    }

    fn loose_path(&self, id: Oid) -> PathBuf {
        let hex = id.to_string();
        let objects =
            self.scratch.as_ref().map_or_else(|| self.common_dir.join("objects"), |dir| dir.path().to_owned());
        objects.join(&hex[..2]).join(&hex[2..])
    }

    /// Adds to the next sync what the commits in `base..head` brought. `git commit` syncs nothing.
    pub fn sync_with_next_swap(&self, base: &[Oid], head: Oid) -> Result<()> {
        let mut ids = Vec::new();
        for id in self.commits_between(base, head)? {
            let commit = self.commit(id)?;
            let parent = commit.parents.first().and_then(|&parent| self.commit(parent).ok());
            let (changes, trees) = self.differences(parent.map(|parent| parent.tree), commit.tree)?;
            ids.extend(changes.iter().filter_map(|change| Some(change.after?.id)).chain(trees).chain([id]));
        }
        self.unsynced.borrow_mut().extend(ids.into_iter().map(|id| self.loose_path(id)));
        Ok(())
    }

    /// Makes the objects written so far durable.
    pub fn sync_objects(&self) -> Result<()> {
        let files: Vec<_> = self.unsynced.take().into_iter().unique().collect();
        let folders: BTreeSet<_> = files.iter().flat_map(|file| file.ancestors().skip(1).take(2)).collect();
        // Syncs that wait together share one flush of the disk.
        disk::side_by_side(&files, 1, super::sync_unless_packed)?;
        folders.into_iter().rev().try_for_each(super::sync_unless_packed)
    }
}

/// The entries of a tree, by name.
fn listing(tree: &Object) -> Result<Vec<tree::EntryRef<'_>>> {
    let mut entries = TreeRefIter::from_bytes(&tree.data, tree.id.kind()).entries().map_err(failed)?;
    // Git sorts a folder as if its name ended in a slash, and a pusher sorts as they like.
    let ascends = |entries: &[tree::EntryRef<'_>]| entries.is_sorted_by(|a, b| a.filename < b.filename);
    let repeated = !ascends(&entries) && {
        entries.sort_by_key(|entry| entry.filename);
        !ascends(&entries)
    };
    // Either trick would let a tree show us one thing and a checkout another.
    let odd = |name: &[u8]| matches!(name, b"" | b"." | b"..") || name.contains(&b'/');
    if repeated || entries.iter().any(|entry| odd(entry.filename)) {
        return Err(Code::Git.error(format!("tree {} has a repeated or invalid name", tree.id)));
    }
    Ok(entries)
}

fn encode(object: &impl WriteTo) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    object.write_to(&mut bytes).map_err(failed)?;
    Ok(bytes)
}

fn unreadable(id: Oid, cause: &gix::Error) -> crate::model::Error {
    Code::Git.error(format!("object {id} cannot be read")).fact(cause.probable_cause()).next("git fsck")
}
