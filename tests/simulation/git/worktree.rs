//! Worktrees. Only what is not committed is a file on the disk, and an empty file stands for a deletion.

use std::fs;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

use super::{Dirt, Head, Identity, Repo, Repository};
use crate::history::Work;
use crate::model::{AtPath, Branch, Code, Oid, Result};
use crate::process::{Lock, disk, point};

pub(super) struct Registration {
    /// A branch, or a commit.
    head: String,
    locked: Option<String>,
    merging: Option<Oid>,
}

impl Registration {
    fn branch(&self) -> String {
        format!("refs/heads/{}", self.head)
    }
}

impl Repository {
    fn head_of(&self, registration: &Registration) -> Option<Oid> {
        self.refs.get(&registration.branch()).copied().or_else(|| registration.head.parse().ok())
    }

    /// Every commit that a ref or a worktree is at.
    pub fn tips(&self) -> impl Iterator<Item = Oid> {
        self.refs.values().copied().chain(self.worktrees.values().filter_map(|known| self.head_of(known)))
    }
}

pub struct Worktree<'a> {
    repo: &'a Repo,
    pub path: PathBuf,
    lock: PhantomData<&'a Lock>,
}

impl Repo {
    pub fn worktree<'a>(&'a self, path: impl Into<PathBuf>, _lock: Option<&'a Lock>) -> Worktree<'a> {
        Worktree { repo: self, path: path.into(), lock: PhantomData }
    }

    pub fn checkouts_of(&self, branch: &Branch) -> Result<Vec<PathBuf>> {
        Ok(self.with(|repository| {
            let having = repository.worktrees.iter().filter(|(_, known)| known.head == branch.as_str());
            having.map(|(path, _)| path.clone()).filter(|path| path.join(".git").exists()).collect()
        }))
    }
}

impl Worktree<'_> {
    fn known<T>(&self, act: impl FnOnce(&mut Registration) -> T) -> Result<T> {
        let done = self.repo.with(|repository| repository.worktrees.get_mut(&self.path).map(act));
        done.ok_or_else(|| Code::Git.error("it is not a worktree"))
    }

    pub fn registration(&self) -> Option<PathBuf> {
        (self.may_be_registered() && self.path.join(".git").exists()).then(|| self.path.clone())
    }

    pub fn relink(&self) -> bool {
        self.registration().is_some()
    }

    pub fn is_mid_operation(&self) -> bool {
        self.known(|known| known.merging.is_some()) == Ok(true)
    }

    pub fn lock_reason(&self) -> Option<String> {
        self.known(|known| known.locked.clone()).ok()?
    }

    pub fn may_be_registered(&self) -> bool {
        self.known(|_| ()).is_ok()
    }

    pub fn register(&self, mark: &str) -> Result<()> {
        let new = Registration { head: String::new(), locked: Some(mark.to_owned()), merging: None };
        self.repo.with(|repository| repository.worktrees.insert(self.path.clone(), new));
        point();
        fs::create_dir_all(&self.path).and_then(|()| fs::write(self.path.join(".git"), "")).at(&self.path)
    }

    pub fn check_out(&self, head: Head<'_>) -> Result<()> {
        point();
        self.known(|known| {
            known.head = match head {
                Head::On(branch) => branch.to_string(),
                Head::Detached(commit) => commit.to_string(),
            }
        })
    }

    pub fn take_up_files(&self, head: Head<'_>) -> Result<()> {
        self.check_out(head)
    }

    pub fn unlock(&self) -> Result<()> {
        self.known(|known| known.locked = None)
    }

    pub fn unregister(&self, _mark: &str) -> Result<()> {
        self.repo.with(|repository| repository.worktrees.remove(&self.path));
        Ok(())
    }

    pub fn head_without_folder(&self) -> Result<Option<Oid>> {
        Ok(self.repo.with(|repository| repository.head_of(repository.worktrees.get(&self.path)?)))
    }

    pub fn head(&self) -> Result<Oid> {
        self.head_without_folder()?.ok_or_else(|| Code::Git.error("the worktree has no HEAD"))
    }

    /// Git ignores the files that end in `.local`.
    pub fn dirt(&self) -> Result<Dirt> {
        let (mut dirt, mut folders) = (Dirt::default(), vec![PathBuf::new()]);
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(self.path.join(&folder)).at(&self.path)?.flatten() {
                match folder.join(entry.file_name()) {
                    path if entry.file_type().at(&path)?.is_dir() => folders.push(path),
                    path if path.extension().is_some_and(|it| it == "local") => dirt.ignored.push(path),
                    path => dirt.untracked.extend((path != Path::new(".git")).then_some(path)),
                }
            }
        }
        dirt.untracked.sort();
        Ok(dirt)
    }

    pub fn commit_all(&self, author: &Identity, _message: &str, _spared: impl Fn(&Path) -> bool) -> Result<()> {
        point();
        let (head, edited, merging) = (self.head()?, self.dirt()?.untracked, self.known(|known| known.merging.take())?);
        if edited.is_empty() && merging.is_none() {
            return Ok(());
        }
        let mut state = self.repo.world.state();
        let mut files = state.objects.merged(head, merging.unwrap_or(head)).0;
        for path in edited {
            let (name, file) = (path.as_os_str().as_encoded_bytes().to_vec(), self.path.join(&path));
            match fs::read(&file).at(&file)? {
                bytes if bytes.is_empty() => files.remove(&name),
                bytes => files.insert(name, state.objects.write_file(bytes)),
            };
            fs::remove_file(&file).at(&file)?;
            state.work.retain(|work| !matches!(work, Work::File(written) if *written == file));
        }
        let commit = state.objects.write_commit(files, [head].into_iter().chain(merging).collect(), author);
        state.work.push(Work::Commit(commit));
        drop(state);
        self.move_to(commit)
    }

    pub fn move_to(&self, commit: Oid) -> Result<()> {
        let branch = self.known(|known| known.branch())?;
        match self.repo.with(|repository| repository.refs.get_mut(&branch).map(|tip| *tip = commit)) {
            Some(()) => Ok(()),
            None => self.known(|known| known.head = commit.to_string()),
        }
    }

    pub fn catch_up(&self, commit: Oid) -> Result<()> {
        if self.repo.contains(commit, self.head()?)? { self.move_to(commit) } else { Ok(()) }
    }

    pub fn begin_merge(&self, other: Oid) -> Result<()> {
        let is_new = !self.repo.contains(self.head()?, other)?;
        self.known(|known| known.merging = is_new.then_some(other))
    }

    pub fn force(&self, commit: Oid, index: &Path, _keep: &[String]) -> Result<()> {
        point();
        self.dirt()?.untracked.iter().try_for_each(|path| disk::remove_all(self.path.join(path)))?;
        fs::write(index, "").at(index)?;
        self.move_to(commit)
    }

    pub fn patch(&self, _commit: Oid, _index: &Path) -> Result<Vec<u8>> {
        Ok(self.dirt()?.untracked.iter().flat_map(|path| path.as_os_str().as_encoded_bytes()).copied().collect())
    }
}
