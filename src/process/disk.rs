//! Files: written whole or not at all, read within a limit, and removed without following a link.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};
use tempfile::NamedTempFile;

use crate::model::{AtPath, Code, Result, parse};

const PRIVATE: u32 = 0o700;

/// Flushes a file or a folder to the disk.
pub fn sync(path: impl AsRef<Path>) -> Result<()> {
    let path = path.as_ref();
    tracing::debug!("fsync {}", path.display());
    File::open(path).and_then(|file| file.sync_all()).at(path)
}

/// Does to each file what mostly waits for the disk, on up to four threads with at least `fewest` files each.
pub fn side_by_side(files: &[PathBuf], fewest: usize, act: impl Fn(&Path) -> Result<()> + Sync) -> Result<()> {
    let work = &|share: &[PathBuf]| share.iter().try_for_each(|file| act(file));
    let mut shares = files.chunks(files.len().div_ceil(4).max(fewest));
    let own = shares.next().unwrap_or_default();
    std::thread::scope(|scope| {
        let others: Vec<_> = shares.map(|share| scope.spawn(move || work(share))).collect();
        work(own).and(others.into_iter().try_for_each(|other| other.join().expect("no thread panics")))
    })
}

/// A reader sees the old content or the new, never a part.
pub fn write_atomic(path: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> Result<()> {
    let path = path.as_ref();
    publish(draft(path, bytes.as_ref())?, path)
}

/// As [`write_atomic`], and the new content survives a loss of power.
pub fn write_durable(path: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> Result<()> {
    let path = path.as_ref();
    let draft = draft(path, bytes.as_ref())?;
    sync(draft.path())?;
    publish(draft, path)?;
    sync(folder_of(path))
}

fn draft(path: &Path, bytes: &[u8]) -> Result<NamedTempFile> {
    // The umask narrows this, as for any new file.
    let mode = Permissions::from_mode(0o666);
    let mut draft = tempfile::Builder::new().permissions(mode).tempfile_in(folder_of(path)).at(path)?;
    draft.write_all(bytes).at(path)?;
    Ok(draft)
}

fn publish(draft: NamedTempFile, path: &Path) -> Result<()> {
    draft.persist(path).map(drop).map_err(|failed| failed.error).at(path)
}

/// Makes a folder that only this user can enter, with its parents.
pub fn private_dir(path: impl AsRef<Path>) -> Result<()> {
    let path = path.as_ref();
    match if_present(fs::symlink_metadata(path)).at(path)? {
        None => DirBuilder::new().recursive(true).mode(PRIVATE).create(path).at(path),
        Some(found) if !found.is_dir() => {
            Err(Code::InTheWay.error(format!("{} is a file or a symlink, and must be a folder", path.display())))
        }
        Some(found) if found.permissions().mode() & 0o777 == PRIVATE => Ok(()),
        Some(_) => fs::set_permissions(path, Permissions::from_mode(PRIVATE)).at(path),
    }
}

/// Reads a file that someone else wrote. None if it is absent.
pub fn read_capped(path: impl AsRef<Path>) -> Result<Option<Vec<u8>>> {
    let path = path.as_ref();
    let Some(file) = open_regular(path).at(path)? else { return Ok(None) };
    let mut bytes = Vec::new();
    file.take(parse::MOST_BYTES as u64 + 1).read_to_end(&mut bytes).at(path)?;
    if bytes.len() > parse::MOST_BYTES {
        return Err(parse::too_large(&path.display().to_string()));
    }
    Ok(Some(bytes))
}

pub(super) fn open_regular(path: &Path) -> io::Result<Option<File>> {
    // Without NONBLOCK, opening a FIFO waits for a writer.
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let opened = rustix::fs::open(path, flags, Mode::empty()).map(File::from);
    match if_present(opened.map_err(io::Error::from))? {
        Some(file) if !file.metadata()?.is_file() => Err(io::Error::other("not a regular file")),
        file => Ok(file),
    }
}

/// The paths in a folder. One that cannot be read has none.
pub fn children<P: AsRef<Path>>(folder: P) -> impl Iterator<Item = PathBuf> + use<P> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Removes a file, a symlink or a whole folder, if it is there.
pub fn remove_all(path: impl AsRef<Path>) -> Result<()> {
    let path = path.as_ref();
    let remove = || {
        if !fs::symlink_metadata(path)?.is_dir() {
            return fs::remove_file(path);
        }
        match fs::remove_dir_all(path) {
            // Some build tools leave their caches read-only.
            Err(cause) if cause.kind() == ErrorKind::PermissionDenied => {
                make_writable(path)?;
                fs::remove_dir_all(path)
            }
            outcome => outcome,
        }
    };
    if_present(remove()).map(drop).at(path)
}

fn make_writable(folder: &Path) -> io::Result<()> {
    fs::set_permissions(folder, Permissions::from_mode(PRIVATE))?;
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            make_writable(&entry.path())?;
        }
    }
    Ok(())
}

/// Copies a file, a symlink or a whole folder, with its modes, and makes the parents of `to`.
/// A file or symlink at the destination is replaced, never written through. Sockets and FIFOs
/// hold no data and are left out.
pub fn copy_all(from: impl AsRef<Path>, to: impl AsRef<Path>) -> Result<()> {
    let (from, to) = (from.as_ref(), to.as_ref());
    let source = fs::symlink_metadata(from).at(from)?;
    fs::create_dir_all(folder_of(to)).at(to)?;
    if if_present(fs::symlink_metadata(to)).at(to)?.is_some_and(|old| !old.is_dir()) {
        fs::remove_file(to).at(to)?;
    }
    if source.is_symlink() {
        symlink(fs::read_link(from).at(from)?, to).at(to)?;
    } else if source.is_file() {
        fs::copy(from, to).at(from)?;
    } else if source.is_dir() {
        private_dir(to)?;
        for entry in fs::read_dir(from).at(from)? {
            let name = entry.at(from)?.file_name();
            copy_all(from.join(&name), to.join(&name))?;
        }
        fs::set_permissions(to, source.permissions()).at(to)?;
    }
    Ok(())
}

pub(super) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Tells absent from unreadable.
pub fn if_present<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}
