//! Changes the files and the index of a worktree.

use std::path::{Path, PathBuf};

use super::command::fields;
use super::worktree::path_of;
use super::{Change, Identity, Worktree};
use crate::model::{AtPath, Code, Oid, Result, text};
use crate::process::disk;

const COMMIT_SETTINGS: [&str; 3] = ["maintenance.auto=false", "core.safecrlf=false", "core.ignoreStat=false"];

/// Paths as git reads them with `-z`, each behind `prefix`.
fn listed(prefix: &str, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Vec<u8> {
    let entry = |path: &Path| [prefix.as_bytes(), path.as_os_str().as_encoded_bytes(), b"\0"].concat();
    paths.into_iter().flat_map(|path| entry(path.as_ref())).collect()
}

impl Worktree<'_> {
    /// Commits everything that is not ignored, if there is anything, but for the untracked files
    /// that `spared` picks.
    pub fn commit_all(&self, author: &Identity, message: &str, spared: impl Fn(&Path) -> bool) -> Result<()> {
        let dirt = self.dirt()?;
        let (spared, new): (Vec<_>, Vec<_>) = dirt.untracked.iter().partition(|path| spared(path));
        // Git would refuse it, or commit a link to it in place of its files.
        if let Some(nested) = new.iter().find(|path| self.path.join(path).join(".git").exists()) {
            let nested = nested.display();
            return Err(Code::DirtyWorktree
                .error(format!("{nested} is a git repository of its own, so its files cannot be committed"))
                .next(format!("in the task's worktree, remove {nested}/.git or make it a submodule")));
        }
        // That is how people keep a local setting or a secret in a tracked file.
        if !dirt.withheld.is_empty() {
            let names = text::list(dirt.withheld.iter().map(|path| path.display()));
            return Err(Code::DirtyWorktree
                .error(format!("an edit under skip-worktree is never committed: {names}"))
                .next("in the task's worktree, undo the edit, or let it in with git update-index --no-skip-worktree"));
        }
        if !dirt.assumed.is_empty() {
            self.git(["update-index", "--no-assume-unchanged", "-z", "--stdin"])?
                .input(listed("", &dirt.assumed))
                .run()?;
        }
        let git = || self.git(COMMIT_SETTINGS.into_iter().flat_map(|setting| ["-c", setting]));
        let paths = [listed("", ["."]), listed(":(exclude,literal)", spared)].concat();
        git()?
            .args(["add", "--all", "--sparse", "--pathspec-from-file=-", "--pathspec-file-nul"])
            .input(paths)
            .run()?;
        let merging = self.registration().is_some_and(|folder| folder.join("MERGE_HEAD").exists());
        if !merging && self.git(["diff", "--cached", "--quiet"])?.output()?.status.success() {
            return Ok(());
        }
        let git = git()?.args(["commit", "--quiet", "--no-gpg-sign", "--cleanup=whitespace", "-m", message]);
        git.env("GIT_AUTHOR_NAME", &author.name).env("GIT_AUTHOR_EMAIL", &author.email).run().map(drop)
    }

    /// Fast-forwards to `commit`, if the worktree is behind it.
    pub fn catch_up(&self, commit: Oid) -> Result<()> {
        let head = self.head()?;
        if head != commit && self.repo.contains(commit, head)? {
            self.git(["merge", "--ff-only", "--quiet", &commit.to_string()])?.run()?;
        }
        Ok(())
    }

    /// Starts a merge and leaves its conflicts in the files, for a worker that cannot run git.
    pub fn begin_merge(&self, other: Oid) -> Result<()> {
        self.git(["merge", "--no-commit", "--no-ff", &other.to_string()])?.run_unheard()
    }

    /// The unmerged files that still have conflict markers.
    pub fn unresolved(&self) -> Result<Vec<PathBuf>> {
        let unmerged = self.git(["diff", "--name-only", "--diff-filter=U", "-z"])?.run()?;
        let marked = |path: &PathBuf| {
            std::fs::read(self.path.join(path))
                .is_ok_and(|text| text.split(|&b| b == b'\n').any(|line| line.starts_with(b"<<<<<<< ")))
        };
        Ok(fields(&unmerged).map(path_of).filter(marked).collect())
    }

    /// Makes a checkout of ours exactly `commit`, but for the untracked paths that `keep` matches.
    ///
    /// `index` is a copy that the commands run here cannot have told to overlook a file.
    pub fn force(&self, commit: Oid, index: &Path, keep: &[String]) -> Result<()> {
        let settings = ["core.sparseCheckout=false", "core.ignoreStat=false", "core.trustCtime=true"];
        let git = || {
            Ok::<_, crate::model::Error>(
                self.git(settings.into_iter().flat_map(|setting| ["-c", setting]))?.env("GIT_INDEX_FILE", index),
            )
        };
        git()?
            .args(["checkout", "--quiet", "--force", "--detach", "--no-recurse-submodules", &commit.to_string()])
            .run()?;
        git()?.args(["clean", "-ffdxq"]).args(keep.iter().map(|glob| format!("--exclude=/{glob}"))).run()?;
        // A link keeps the index's time, by which git tells which files it must read again.
        let own = self.registration().ok_or_else(|| Code::Git.error("the checkout is not registered"))?.join("index");
        disk::remove_all(&own)?;
        std::fs::hard_link(index, &own).at(&own)
    }

    /// How the tracked files differ from `commit`.
    pub fn patch(&self, commit: Oid, index: &Path) -> Result<Vec<u8>> {
        let diff = [
            "diff-index",
            "--patch",
            "--binary",
            "--no-ext-diff",
            "--ignore-submodules=untracked",
            &commit.to_string(),
        ];
        self.git(["-c", "core.trustCtime=true"])?.args(diff).env("GIT_INDEX_FILE", index).run()
    }

    /// Takes the index and files from one commit to another, and keeps unrelated edits. It
    /// changes nothing if it would overwrite an edit or an untracked or ignored file.
    pub fn carry(&self, from: Oid, to: Oid) -> Result<()> {
        let changes = self.changes(from, to)?;
        // Newer gits make the file before they find that its object is damaged, and leave it there.
        for entry in changes.iter().filter_map(|change| change.after).filter(|entry| entry.mode != super::GITLINK) {
            self.repo.blob(entry.id, 8 << 20)?;
        }
        let added = changes.iter().filter(|change| change.before.is_none()).map(|change| path_of(&change.path));
        let is_file = |path: &Path| self.path.join(path).symlink_metadata().is_ok_and(|found| !found.is_dir());
        let occupied: Vec<_> = added
            .filter_map(|path| {
                path.ancestors()
                    .find(|part| is_file(part) || (*part == path && self.path.join(part).exists()))
                    .map(Path::to_owned)
            })
            .collect();
        for paths in occupied.chunks(500) {
            let ignored =
                ["--literal-pathspecs", "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--"];
            let ignored = self.git(ignored)?.args(paths).run()?;
            if !ignored.is_empty() {
                let names = fields(&ignored)
                    .map(|path| format!("{} is ignored, and would be overwritten", path_of(path).display()));
                return Err(Code::Git.error("ignored files are in the way").facts(names));
            }
        }
        let read_tree = || self.git(["read-tree", "-m", "-u", &from.to_string(), &to.to_string()])?.run().map(drop);
        // A file that was only touched counts as edited until the index is refreshed.
        // After any other failure files may have been written, and a second try would blame those.
        match read_tree() {
            Err(error) if error.facts.iter().any(|fact| fact.contains("not uptodate")) => {
                self.git(["update-index", "-q", "--refresh"])?.output().and_then(|_| read_tree())
            }
            carried => carried,
        }
    }

    /// Undoes a [`Self::carry`] that may have got any part of the way.
    pub fn carry_back(&self, from: Oid, to: Oid) -> Result<()> {
        let mut arrived = Vec::new();
        for change in self.changes(from, to)? {
            let path = path_of(&change.path);
            if self.is_half_written(&change) {
                disk::remove_all(self.path.join(&path))?;
            }
            if self.hash_of(&path) == change.after.map(|entry| entry.id) || !self.path.join(&path).exists() {
                let entry = change.after.map_or_else(
                    || format!("0 {}", self.repo.gix.object_hash().null()),
                    |e| format!("{:o} {}", e.mode, e.id),
                );
                arrived.extend([entry.as_bytes(), b"\t", &change.path, b"\0"].concat());
            }
        }
        self.git(["update-index", "-z", "--index-info"])?.input(arrived).run()?;
        self.carry(to, from)
    }

    /// Whether the file has only the start of its new content, as a full disk or a kill leaves it.
    fn is_half_written(&self, change: &Change) -> bool {
        let path = path_of(&change.path);
        let new = change.after.and_then(|entry| self.repo.blob(entry.id, usize::MAX).ok()?);
        let found = new.zip(std::fs::read(self.path.join(&path)).ok());
        found.is_some_and(|(new, found)| found.len() < new.len() && new.starts_with(&found))
            && self.hash_of(&path) != change.before.map(|entry| entry.id)
    }

    fn changes(&self, from: Oid, to: Oid) -> Result<Vec<Change>> {
        self.repo.changes(Some(self.repo.commit(from)?.tree), self.repo.commit(to)?.tree)
    }
}
