//! Compare-and-swap on refs, through one long-lived `git update-ref --stdin`.

use std::collections::BTreeSet;
use std::fmt::Write as _;
use std::fs::File;
use std::io::Write as _;
use std::path::{Path, PathBuf};

use super::command::{Pipe, lock_named_in, locked};
use super::refs::Packing;
use super::{Repo, Update};
use crate::model::{AtPath, Code, Error, Result};
use crate::process::{self, Lock, disk};

pub(super) struct Writer {
    // Fields drop in order: git has ended before its journal goes.
    pipe: Pipe,
    journal: Journal,
    packing: Packing,
}

/// What we asked of git, and its complaints. Git holds the file's kernel lock while it lives, so
/// a successor can tell the ref locks of a dead git of ours from anyone else's.
struct Journal {
    path: PathBuf,
    file: File,
}

impl Drop for Journal {
    fn drop(&mut self) {
        _ = std::fs::remove_file(&self.path);
    }
}

impl Repo {
    /// Moves all the refs or none. False if one of them was not at its old value.
    pub fn swap(&self, updates: &[Update]) -> Result<bool> {
        self.swap_around(updates, || Ok(()))
    }

    /// Has git start up for a swap that is still some way off.
    pub fn expect_swap(&self) -> Result<()> {
        self.writer.replace(Some(self.take_writer()?));
        Ok(())
    }

    fn take_writer(&self) -> Result<Writer> {
        self.writer.take().filter(|writer| writer.packing == self.packing()).map_or_else(|| self.start_writer(), Ok)
    }

    /// Runs `between` while the refs are locked at their old values. If it fails, nothing moves.
    pub fn swap_around(&self, updates: &[Update], between: impl FnOnce() -> Result<()>) -> Result<bool> {
        // Git starts up while the objects are synced.
        let mut writer = self.take_writer()?;
        self.sync_objects()?;
        let absent = self.gix.object_hash().null().to_string();
        let mut request = "start\n".to_owned();
        for Update { name, old, new } in updates {
            let [old, new] = [old, new].map(|id| id.map_or_else(|| absent.clone(), |id| id.to_string()));
            _ = if old == new {
                writeln!(request, "verify {name} {old}")
            } else {
                writeln!(request, "update {name} {new} {old}")
            };
        }

        writer
            .journal
            .file
            .set_len(0)
            .and_then(|()| writer.journal.file.write_all(request.as_bytes()))
            .at(&writer.journal.path)?;
        if writer.pipe.ask(&format!("{request}prepare\n"), 2).is_some() {
            between()?;
            if writer.pipe.ask("commit\n", 1).is_some() {
                self.writer.replace(Some(writer));
                return self.sync_ref_folders(updates).map(|()| true);
            }
        }
        let Writer { pipe, journal, .. } = writer;
        drop(pipe);
        let said = std::fs::read(&journal.path).at(&journal.path)?;
        let said = String::from_utf8_lossy(said.get(request.len()..).unwrap_or_default()).into_owned();
        if ["but expected", "reference already exists"].iter().any(|lost| said.contains(lost)) {
            return Ok(false);
        }
        for update in updates {
            let now = self.read_ref_surely(&update.name)?;
            if now != update.old && (now != update.new || now.is_none()) {
                return Ok(false);
            }
        }
        Err(self.refusal(&said))
    }

    /// Git syncs a ref's file, but not the rename that puts it in place.
    fn sync_ref_folders(&self, updates: &[Update]) -> Result<()> {
        let moved = updates.iter().filter(|update| update.new.is_some() && update.new != update.old);
        let folders: BTreeSet<_> = moved
            .filter_map(
                |update| if self.reftable { Some(Path::new("reftable")) } else { Path::new(&update.name).parent() },
            )
            .collect();
        folders.iter().try_for_each(|folder| super::sync_unless_packed(&self.common_dir.join(folder)))
    }

    fn refusal(&self, said: &str) -> Error {
        let table = self.common_dir.join("reftable/tables.list.lock");
        match lock_named_in(said).or(table.exists().then_some(&table)) {
            Some(file) => locked(file),
            None => Code::Git
                .error("git could not write a ref")
                .facts(said.lines())
                .next("see that the disk has room and can be written, then try again"),
        }
    }

    fn start_writer(&self) -> Result<Writer> {
        let folder = self.state_dir().join("swaps");
        std::fs::create_dir_all(&folder).at(&folder)?;
        self.note_main_worktree()?;
        self.clear_dead_writers(&folder)?;
        // It gets its name only once it is locked, or it could be taken for a dead writer's.
        let new = tempfile::Builder::new().prefix(".").append(true).tempfile_in(&folder).at(&folder)?;
        fs4::FileExt::lock(new.as_file()).at(new.path())?;
        let path = folder.join(process::random().as_str());
        let file = new.persist(&path).map_err(std::io::Error::from).at(&path)?;
        let stderr = file.try_clone().at(&path)?;
        let waits = ["core.filesRefLockTimeout=4000", "core.packedRefsTimeout=4000", "reftable.lockTimeout=4000"];
        let packing = self.packing();
        let git = self.git(waits.into_iter().flat_map(|setting| ["-c", setting]));
        let pipe = git.args(["update-ref", "-m", "git progression", "--stdin"]).pipe(stderr.into())?;
        Ok(Writer { pipe, journal: Journal { path, file }, packing })
    }

    /// Removes a ref's lock file only if it holds the id that a dead git of ours was to write.
    fn clear_dead_writers(&self, folder: &Path) -> Result<()> {
        for journal in std::fs::read_dir(folder).at(folder)?.flatten() {
            let path = journal.path();
            if journal.file_name().as_encoded_bytes().starts_with(b".") || Lock::is_held(&path) {
                continue;
            }
            let Some(_only_us) = Lock::try_take(&path)? else { continue };
            for line in std::fs::read_to_string(&path).unwrap_or_default().lines() {
                if let ["update", name, new, _] = line.split(' ').collect::<Vec<_>>()[..] {
                    let lock = self.common_dir.join(format!("{name}.lock"));
                    if std::fs::read_to_string(&lock).is_ok_and(|held| held.trim_end() == new) {
                        disk::remove_all(&lock)?;
                    }
                }
            }
            disk::remove_all(&path)?;
        }
        Ok(())
    }
}
