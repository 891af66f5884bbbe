//! The only code that calls gix or spawns git.
//!
//! gix reads, and writes objects. Every ref is written by git: gix can lose an update that races
//! with `git pack-refs`, and never syncs.

mod command;
mod config;
mod credentials;
mod database;
mod dirt;
mod files;
mod history;
mod objects;
mod post_checkout;
mod refs;
mod registration;
mod remote;
mod signing;
mod tag;
mod transaction;
mod worktree;

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use command::{LOCAL_ENV_VARS, limit_patience, version};
pub use config::Identity;
pub use dirt::Dirt;
pub use objects::{Change, Commit, Entry, FILE, FOLDER, GITLINK, NewCommit};
pub use refs::Update;
pub use registration::MAKING;
pub use worktree::{Head, Worktree};

use crate::model::{AtPath, Code, Error, Result, text};

/// One thread's handle on a repository.
pub struct Repo {
    /// Opened where the caller stands, for the settings that apply there.
    here: gix::Repository,
    /// Opened at the common folder, which outlasts the caller's worktree.
    gix: gix::Repository,
    common_dir: PathBuf,
    reftable: bool,
    partial: bool,
    /// Where objects are written, if not into the repository.
    scratch: Option<Arc<tempfile::TempDir>>,
    packed: RefCell<refs::Packed>,
    unsynced: RefCell<Vec<PathBuf>>,
    reader: RefCell<Option<(command::Pipe, refs::Packing)>>,
    writer: RefCell<Option<transaction::Writer>>,
}

impl Repo {
    /// Finds the repository as git would from `dir`.
    pub fn discover(dir: &Path) -> Result<Self> {
        let dir = dir.canonicalize().at(dir)?;
        // `git -c KEY=VALUE progression` arrives here, quoted as for a shell.
        let passed = std::env::var("GIT_CONFIG_PARAMETERS").ok().and_then(|all| shlex::split(&all));
        // A long run sees a new pack with each fetch.
        let slots = gix::odb::store::init::Slots::AsNeededByDiskState { multiplier: 2.0, minimum: 128 };
        let basics = |options: gix::open::Options| {
            options.config_overrides(["core.useReplaceRefs=false"]).object_store_slots(slots)
        };
        let options = basics(Default::default()).cli_overrides(passed.unwrap_or_default()).bail_if_untrusted(true);
        // Git runs the hooks of a push in the git folder, with this setting.
        let in_git_dir = std::env::var_os("GIT_DIR").is_some_and(|named| named == ".");
        let opened = if in_git_dir {
            options.open_path_as_is(true).open(&dir)
        } else {
            options.discover_with_environment_overrides(&dir)
        };
        let mut here = opened.map_err(|cause| {
            let message = format!("{} is not in a git repository that can be opened", dir.display());
            Code::NotARepository.error(message).fact(cause).next("cd to a repository, or run `git init`")
        })?;
        here.make_paths_absolute().map_err(failed)?;
        let common_dir = here.common_dir().canonicalize().at(here.common_dir())?;
        let common = || basics(gix::open::Options::isolated()).open_path_as_is(true).open(&common_dir).map_err(failed);
        let mut gix = if here.git_dir() == here.common_dir() { here.clone() } else { common()? };
        gix.objects.ignore_replacements = true;
        Ok(Self::with(here, gix, common_dir, None))
    }

    fn with(
        here: gix::Repository,
        mut gix: gix::Repository,
        common_dir: PathBuf,
        scratch: Option<Arc<tempfile::TempDir>>,
    ) -> Self {
        gix.object_cache_size(256 << 10);
        // Records are deltas of each other, and without this each is rebuilt from the start of its chain.
        gix.objects.set_pack_cache(|| Box::new(gix::odb::pack::cache::lru::MemoryCappedHashmap::new(4 << 20)));
        let config = gix.config_snapshot();
        let reftable = config.string("extensions.refStorage").is_some_and(|kind| kind == "reftable");
        let promises = |remote: &gix::bstr::BString| config.boolean(format!("remote.{remote}.promisor").as_str());
        let partial = gix.remote_names().iter().any(|remote| promises(remote) == Some(true));
        let (packed, unsynced, reader, writer) = Default::default();
        Self { here, gix, common_dir, reftable, partial, scratch, packed, unsynced, reader, writer }
    }

    /// A handle for another thread.
    pub fn fork(&self) -> Self {
        Self::with(self.here.clone(), self.gix.clone(), self.common_dir.clone(), self.scratch.clone())
    }

    /// A handle that writes no object into the repository, and that sees the objects of a push
    /// which a pre-receive hook is judging.
    pub fn read_only(&self) -> Result<Self> {
        let scratch = tempfile::tempdir().at(std::env::temp_dir())?;
        let quarantine = std::env::var_os("GIT_QUARANTINE_PATH").map(std::path::absolute).transpose().at(".")?;
        let stores = quarantine.into_iter().chain([self.common_dir.join("objects")]);
        let lines: Vec<_> = stores.map(|store| store.into_os_string().into_encoded_bytes()).collect();
        let info = scratch.path().join("info");
        std::fs::create_dir(&info).at(&info)?;
        std::fs::write(info.join("alternates"), lines.join(&b'\n')).at(&info)?;
        let objects = gix::odb::at(scratch.path(), self.gix.object_hash()).at(scratch.path())?;
        let mut gix = self.gix.clone();
        gix.objects = gix::odb::memory::Proxy::new(objects, gix.object_hash()).with_write_passthrough();

        Ok(Self::with(self.here.clone(), gix, self.common_dir.clone(), Some(Arc::new(scratch))))
    }

    /// The git folder that all worktrees share.
    pub fn common_dir(&self) -> &Path {
        &self.common_dir
    }

    /// Our own files in this clone. None of them is ever pushed.
    pub fn state_dir(&self) -> PathBuf {
        self.common_dir.join("progression")
    }

    /// The top of the worktree that the caller stands in.
    pub fn current_worktree(&self) -> Option<PathBuf> {
        self.here.workdir()?.canonicalize().ok()
    }

    pub fn main_worktree(&self) -> Option<PathBuf> {
        if self.config_flag("core.bare") {
            None
        } else if let Some(path) = self.config("core.worktree") {
            self.common_dir.join(path).canonicalize().ok()
        } else if let Some(here) = self.main_worktree_here() {
            Some(here)
        } else {
            let noted = std::fs::read_link(self.main_worktree_note()).ok().filter(|path| self.is_main_worktree(path));
            noted.or_else(|| self.usual_main_worktree().map(Path::to_owned))
        }
    }

    fn usual_main_worktree(&self) -> Option<&Path> {
        self.common_dir.parent().filter(|_| self.common_dir.ends_with(".git"))
    }

    /// The caller's worktree, if it is the main one and has its git folder elsewhere.
    fn main_worktree_here(&self) -> Option<PathBuf> {
        let here = self.here.workdir().filter(|_| self.here.git_dir() == self.here.common_dir())?;
        let here = Some(here).filter(|here| Some(*here) != self.usual_main_worktree())?.canonicalize().ok()?;
        self.is_main_worktree(&here).then_some(here)
    }

    fn is_main_worktree(&self, path: &Path) -> bool {
        let linked = self.worktree(path, None).linked_folder();
        linked.or_else(|| path.join(".git").canonicalize().ok()).as_ref() == Some(&self.common_dir)
    }

    fn main_worktree_note(&self) -> PathBuf {
        self.state_dir().join("main-worktree")
    }

    /// Git records no way back from a separate git folder, and a landing from a task's worktree needs one.
    fn note_main_worktree(&self) -> Result<()> {
        let note = self.main_worktree_note();
        let Some(here) = self.main_worktree_here().filter(|here| std::fs::read_link(&note).ok().as_ref() != Some(here))
        else {
            return Ok(());
        };
        let draft = note.with_extension(crate::process::random().as_str());
        std::os::unix::fs::symlink(here, &draft).and_then(|()| std::fs::rename(&draft, &note)).at(&note)
    }

    /// The main worktree, or the repository itself if it is bare.
    pub fn home(&self) -> PathBuf {
        self.main_worktree().unwrap_or_else(|| self.common_dir.clone())
    }

    pub fn is_shallow(&self) -> bool {
        self.common_dir.join("shallow").exists()
    }
}

fn failed(cause: impl std::fmt::Display) -> Error {
    Code::Git.error(text::one_line(&cause.to_string(), 600))
}

/// A loose object or ref that is gone has been packed, and git syncs its packs.
fn sync_unless_packed(path: &Path) -> Result<()> {
    crate::process::disk::sync(path).or_else(|error| if path.exists() { Err(error) } else { Ok(()) })
}
