//! The folders under `worktrees/` by which a repository knows its linked worktrees.
//!
//! We write ours as gitrepository-layout(5) describes them. `git worktree add` opens every other
//! worktree first, and writes file by file: other gits trip over that, for good if it dies half way.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::worktree::path_of;
use super::{Head, Repo, Worktree};
use crate::model::{AtPath, Code, Digest, Oid, Result};
use crate::process::{self, disk};

/// Starts each mark with which a worktree is locked while it is half made.
pub const MAKING: &str = "git progression is making";

/// The main worktree's own settings, with which git starts a new worktree.
const INHERITED: [&str; 2] = [CONFIG, "info/sparse-checkout"];
const CONFIG: &str = "config.worktree";

impl Repo {
    fn registrations(&self) -> PathBuf {
        self.common_dir.join("worktrees")
    }

    /// As `core.sharedRepository` has made `refs`, so that other users can add worktrees too.
    fn make_registrations(&self) -> std::io::Result<()> {
        let like_refs =
            |()| fs::set_permissions(self.registrations(), self.common_dir.join("refs").metadata()?.permissions());
        match fs::create_dir(self.registrations()).and_then(like_refs) {
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => Ok(()),
            made => made,
        }
    }

    pub(super) fn registration_folders(&self) -> impl Iterator<Item = PathBuf> + use<> {
        disk::children(self.registrations())
    }

    /// A registration that is whole but for its place. Its HEAD names no commit.
    fn draft_registration(&self, draft: &Path, link: &[u8], mark: &str) -> Result<()> {
        let write = |name: &str, line: &[u8]| {
            let file = draft.join(name);
            fs::create_dir_all(file.parent().unwrap_or(draft)).and_then(|()| fs::write(&file, line)).at(&file)
        };
        write("locked", format!("{mark}\n").as_bytes())?;
        write("gitdir", link)?;
        write("commondir", b"../..\n")?;
        if self.reftable {
            write("HEAD", b"ref: refs/heads/.invalid\n")?;
            write("refs/heads", b"this repository uses the reftable format\n")?;
            write("reftable/tables.list", b"")?;
        } else {
            write("HEAD", format!("ref: refs/heads/{}\n", process::random()).as_bytes())?;
        }
        for name in INHERITED.into_iter().filter(|name| self.common_dir.join(name).exists()) {
            write(name, &fs::read(self.common_dir.join(name)).at(name)?)?;
        }
        for only_the_mains in ["core.bare", "core.worktree"].into_iter().filter(|_| draft.join(CONFIG).exists()) {
            // It fails if the key is not set.
            self.git(["config", "--file"]).arg(draft.join(CONFIG)).args(["--unset-all", only_the_mains]).output()?;
        }
        Ok(())
    }
}

impl Worktree<'_> {
    /// Git gives a registration the name of its worktree's folder, and a number if that is taken.
    fn usual_registration(&self) -> PathBuf {
        self.repo.registrations().join(self.path.file_name().unwrap_or_default())
    }

    /// A free place for its registration, on the way in or out. What a kill left there goes.
    fn aside(&self) -> Result<PathBuf> {
        let name = Digest::of_bytes(self.path.as_os_str().as_bytes());
        let folder = self.repo.state_dir().join(format!("registration-{}", name.short()));
        disk::remove_all(&folder).map(|()| folder)
    }

    /// False proves that no worktree was made at this path, without a look at all the others.
    pub fn may_be_registered(&self) -> bool {
        let usual = self.usual_registration().into_os_string();
        self.repo.registration_folders().any(|folder| folder.as_os_str().as_bytes().starts_with(usual.as_bytes()))
    }

    /// Links the folder to the repository, with no HEAD and no index yet. Until [`Self::unlock`] it
    /// is locked with `mark`, which shows that it is ours and half made.
    pub fn register(&self, mark: &str) -> Result<()> {
        let (repo, usual) = (self.repo, self.usual_registration());
        let top = fs::create_dir_all(&self.path).and_then(|()| self.path.canonicalize()).at(&self.path)?;
        let numbered = (1..).map(|number| [usual.as_os_str().as_bytes(), number.to_string().as_bytes()].concat());
        let mut names = [usual.clone()].into_iter().chain(numbered.map(|name| path_of(&name)));
        let (folder, link) = (names.find(|folder| !folder.exists()).unwrap_or_default(), top.join(".git"));
        // Any git follows a relative link to the repository, but only one with the extension a link back.
        let relative = repo.config_flag("worktree.useRelativePaths");
        let back = way(&folder, &link, relative && repo.config_flag("extensions.relativeWorktrees"));
        let draft = self.aside()?;
        repo.draft_registration(&draft, &back, mark)?;
        // `git worktree prune` removes the folder of all registrations while it is empty.
        let place = || repo.make_registrations().and_then(|()| fs::rename(&draft, &folder));
        place().or_else(|_| place()).at(&folder)?;
        disk::if_present(fs::remove_file(&link)).at(&link)?;
        fs::write(&link, [b"gitdir: ", &way(&top, &folder, relative)[..]].concat()).at(&link)
    }

    /// Sets the HEAD of a worktree that has just been registered, and so is nobody else's to write.
    pub(super) fn set_head(&self, head: Head<'_>) -> Result<()> {
        let folder = self.registration().ok_or_else(|| Code::Git.error("the worktree is not registered"))?;
        let git = match (head, self.repo.reftable) {
            (Head::On(branch), true) => self.git(["symbolic-ref", "HEAD", &branch.full()]),
            (Head::Detached(commit), true) => self.git(["update-ref", "--no-deref", "HEAD", &commit.to_string()]),
            (Head::On(branch), _) => {
                return disk::write_durable(folder.join("HEAD"), format!("ref: {}\n", branch.full()));
            }
            (Head::Detached(commit), _) => return disk::write_durable(folder.join("HEAD"), format!("{commit}\n")),
        };
        git?.run().map(drop)
    }

    /// Why it is locked, if it is.
    pub fn lock_reason(&self) -> Option<String> {
        lock_reason(&self.registration()?)
    }

    pub fn unlock(&self) -> Result<()> {
        self.registration().map_or(Ok(()), |folder| disk::remove_all(folder.join("locked")))
    }

    /// Removes the registrations of this path, and those that carry `mark`. No file in the worktree is touched.
    pub fn unregister(&self, mark: &str) -> Result<()> {
        let path = self.path.canonicalize().unwrap_or_else(|_| self.path.clone());
        let gone = self.aside()?;
        for folder in self.repo.registration_folders() {
            if lock_reason(&folder).as_deref() == Some(mark) || registered_path(&folder).as_ref() == Some(&path) {
                // In one step, so that no git sees half of it.
                disk::if_present(fs::rename(&folder, &gone)).at(&folder)?;
                disk::remove_all(&gone)?;
            }
        }
        Ok(())
    }

    /// Where its registration says that HEAD is, when its folder is gone.
    pub fn head_without_folder(&self) -> Result<Option<Oid>> {
        let Some(folder) =
            self.repo.registration_folders().find(|folder| registered_path(folder).as_ref() == Some(&self.path))
        else {
            return Ok(None);
        };
        let head =
            self.repo.read_ref_surely(&format!("worktrees/{}/HEAD", folder.file_name().unwrap_or_default().display()));
        // One that is half made may have no HEAD yet.
        if lock_reason(&folder).is_some_and(|why| why.starts_with(MAKING)) { Ok(head.unwrap_or(None)) } else { head }
    }
}

/// The line that leads from a folder to a path. Neither has a symlink in it.
fn way(from: &Path, to: &Path, relative: bool) -> Vec<u8> {
    let shared = from.iter().zip(to).take_while(|(from, to)| from == to).count();
    let up = from.iter().skip(shared).map(|_| "..".as_ref());
    let path = if relative { up.chain(to.iter().skip(shared)).collect() } else { to.to_owned() };
    [path.as_os_str().as_bytes(), b"\n"].concat()
}

fn lock_reason(registration: &Path) -> Option<String> {
    fs::read_to_string(registration.join("locked")).ok().map(|reason| reason.trim().to_owned())
}

/// The worktree that a registration names.
pub(super) fn registered_path(registration: &Path) -> Option<PathBuf> {
    let link = fs::read(registration.join("gitdir")).ok()?;
    let path = registration.join(path_of(link.trim_ascii_end()).parent()?);
    Some(path.canonicalize().unwrap_or(path))
}
