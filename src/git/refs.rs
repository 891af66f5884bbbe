//! Reads refs.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::process::Stdio;
use std::sync::Arc;

use gix::refs::packed;

use super::{Repo, failed};
use crate::model::{Branch, Code, Oid, Result};

/// One ref's part in a compare-and-swap. `None` is "absent"; equal values only verify.
#[derive(Debug, Clone, PartialEq)]
pub struct Update {
    pub name: String,
    pub old: Option<Oid>,
    pub new: Option<Oid>,
}

/// Tells one `packed-refs` from the next. gix goes by the file's time alone, which two writes in one
/// tick share. Git goes by whole seconds, and by an inode that every other write has again.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Packing(Option<(u64, u64, i64, i64)>);

#[derive(Default)]
pub(super) struct Packed {
    packing: Packing,
    refs: Option<Arc<packed::Buffer>>,
}

impl Repo {
    /// Quick, but it can be briefly stale while git packs refs. A swap that follows is the check.
    pub fn read_ref(&self, name: &str) -> Result<Option<Oid>> {
        if self.reftable {
            return self.read_ref_surely(name);
        }
        match std::fs::read_to_string(self.common_dir.join(name)) {
            // A file that is no plain id is symbolic or malformed, and git tells which.
            Ok(text) => text.trim_end().parse().map(Some).or_else(|_| self.read_ref_surely(name)),
            Err(_) => {
                let Some(packed) = self.packed_refs()? else { return Ok(None) };
                Ok(packed.try_find(name).map_err(failed)?.map(|found| Oid(found.target())))
            }
        }
    }

    /// A git that was started under another packing may not notice this one.
    pub(super) fn packing(&self) -> Packing {
        let file = self.common_dir.join("packed-refs").metadata().ok();
        Packing(file.map(|file| (file.ino(), file.len(), file.mtime(), file.mtime_nsec())))
    }

    fn packed_refs(&self) -> Result<Option<Arc<packed::Buffer>>> {
        let (packing, mut known) = (self.packing(), self.packed.borrow_mut());
        if known.packing != packing {
            *known = Packed { refs: self.gix.refs.open_packed_buffer().map_err(failed)?.map(Arc::new), packing };
        }
        Ok(known.refs.clone())
    }

    /// Git's own reading, for when nothing else will check it.
    pub fn read_ref_surely(&self, name: &str) -> Result<Option<Oid>> {
        let unreadable = || Code::Git.error(format!("the ref {name} cannot be read")).next("git fsck");
        let id = self.ask_reader(name).ok_or_else(unreadable)?;
        if id.is_none() {
            // There is a file if the ref is malformed, or if someone made it just now.
            let text = std::fs::read_to_string(self.common_dir.join(name)).ok();
            return text.map(|text| text.trim().parse().map_err(|_| unreadable())).transpose();
        }
        // For an absent ref, git answers with a tag or branch of that name, which anyone can push.
        let lookalikes = ["refs", "refs/tags", "refs/heads", "refs/remotes"].map(|folder| format!("{folder}/{name}"));
        if lookalikes
            .into_iter()
            .chain([format!("refs/remotes/{name}/HEAD")])
            .any(|other| self.ask_reader(&other) == Some(id))
        {
            return Ok(self.git(["show-ref", "--verify", "--hash", name]).line().ok().and_then(|id| id.parse().ok()));
        }
        Ok(id)
    }

    /// `None` if git could not answer.
    fn ask_reader(&self, name: &str) -> Option<Option<Oid>> {
        let start = || self.git(["cat-file", "--batch-check=%(objectname)"]).pipe(Stdio::null()).ok();
        let now = self.packing();
        let mut reader =
            self.reader.take().filter(|(_, then)| *then == now).map(|(reader, _)| reader).or_else(start)?;
        let answer = reader.ask(&format!("{name}\n"), 1)?;
        self.reader.replace(Some((reader, now)));
        Some(answer.parse().ok())
    }

    /// The refs whose names start with `prefix`, by the rest of their names. `None` is unreadable.
    pub fn refs_under(&self, prefix: &str) -> Result<BTreeMap<String, Option<Oid>>> {
        let mut refs = BTreeMap::new();
        if self.reftable {
            let listing = self.git(["for-each-ref", "--format=%(objectname) %(refname)", prefix]).line()?;
            for (id, name) in listing.lines().filter_map(|line| line.split_once(' ')) {
                refs.extend(name.strip_prefix(prefix).map(|rest| (rest.to_owned(), id.parse().ok())));
            }
            return Ok(refs);
        }
        // Loose refs first: `git pack-refs` deletes one only after it has packed it.
        let folder = self.common_dir.join(prefix);
        for file in std::fs::read_dir(&folder).into_iter().flatten().flatten() {
            let name = file.file_name().to_string_lossy().into_owned();
            if let Some(text) = std::fs::read(file.path()).ok().filter(|_| !name.ends_with(".lock")) {
                refs.insert(name, String::from_utf8_lossy(&text).trim().parse().ok());
            }
        }
        let Some(packed) = self.packed_refs()? else { return Ok(refs) };
        let entry = |packed: packed::Reference<'_>| {
            (String::from_utf8_lossy(&packed.name.as_bstr()[prefix.len()..]).into_owned(), Some(Oid(packed.target())))
        };
        let packed = packed.iter_prefixed(prefix.into()).map_err(failed)?.map(|packed| packed.map(entry));
        let mut all = packed.collect::<Result<BTreeMap<_, _>, _>>().map_err(failed)?;
        all.extend(refs);
        Ok(all)
    }

    /// A branch that has this one's name as a folder. Git cannot have both.
    pub fn branch_below(&self, branch: &Branch) -> Result<Option<String>> {
        let folder = format!("{}/", branch.full());
        if self.loose_refs_under(&folder) == 0 {
            return Ok(self.refs_under(&folder)?.into_keys().next().map(|rest| format!("{branch}/{rest}")));
        }
        let first = self.git(["for-each-ref", "--count=1", "--format=%(refname:lstrip=2)", &folder]).line()?;
        Ok(Some(first).filter(|name| !name.is_empty()))
    }

    /// How many refs directly under `prefix` have a file of their own.
    pub fn loose_refs_under(&self, prefix: &str) -> usize {
        std::fs::read_dir(self.common_dir.join(prefix)).map_or(0, Iterator::count)
    }

    pub fn pack_refs(&self) -> Result<()> {
        self.git(["pack-refs", "--all"]).run().map(drop)
    }

    /// Packs the loose objects, runs git's own housekeeping if it is due, and waits for both.
    pub fn pack_objects(&self) -> Result<()> {
        // This keeps the packs few, and leaves the large ones alone. Git cannot do it in a partial clone.
        if !self.partial && !self.config_is_off("gc.auto") {
            self.git(["repack", "-d", "-l", "--quiet", "--geometric=2", "--no-write-bitmap-index"]).run()?;
            // The user's every fetch and push reads the commit of each of our refs.
            if !self.config_is_off("gc.writeCommitGraph") {
                // A git that is reading the old files warns if they go at once.
                let write =
                    ["commit-graph", "write", "--reachable", "--split", "--expire-time=1.minute.ago", "--no-progress"];
                self.git(write).run()?;
            }
        }
        self.git(["-c", "gc.autoDetach=false", "gc", "--auto", "--quiet"]).run().map(drop)
    }

    /// The branch under `folder` that the symbolic ref `name` points at.
    pub fn branch_behind(&self, name: &str, folder: &str) -> Option<Branch> {
        let target = if self.reftable {
            self.git(["symbolic-ref", "--quiet", name]).line().ok()?
        } else {
            std::fs::read_to_string(self.common_dir.join(name)).ok()?.strip_prefix("ref: ")?.to_owned()
        };
        target.trim_end().strip_prefix(folder)?.parse().ok()
    }
}
