//! Builds and finds the files of a release.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use super::Outlet;
use crate::effects::{Attempt, shell};
use crate::forge::digest_of;
use crate::model::{AtPath, Digest, Fault, Glob, Result};

pub struct Asset {
    pub path: PathBuf,
    pub digest: Digest,
}

/// The assets, by their names on the forge.
pub fn build(outlet: &Outlet<'_>) -> Attempt<BTreeMap<String, Asset>> {
    let (top, globs) = (&outlet.site.path, &outlet.channel.assets);
    if let Some(script) = &outlet.channel.build {
        let job = outlet.start("build", script)?;
        let exit = shell::finish(&job)?;
        if !exit.success() {
            return Err(Fault::PublishFailed.with(outlet.failure("build", &job, exit.status)).into());
        }
    }
    let refuse = |why: String| Err(Fault::PublishFailed.with([why]).into());
    let files = matching(top, Path::new(""), globs)?;
    if let Some(glob) = globs.iter().find(|glob| !files.iter().any(|file| glob.matches(bytes(file)))) {
        return refuse(format!("no file matches the asset {glob}"));
    }
    let mut assets = BTreeMap::new();
    for file in files {
        let (name, path) = (file.file_name().unwrap_or_default().to_string_lossy().into_owned(), top.join(&file));
        // GitHub would rename it, and the release could then never be confirmed.
        if name.starts_with('.') || !name.chars().all(|c| c.is_ascii_alphanumeric() || "._-+".contains(c)) {
            return refuse(format!("the asset {name:?} needs a name of letters, digits and `._-+`, with no dot first"));
        }
        let digest = File::open(&path).and_then(digest_of).at(&path)?;
        if assets.insert(name.clone(), Asset { path, digest }).is_some() {
            return refuse(format!("two assets are named {name}"));
        }
    }
    Ok(assets)
}

/// The regular files in and below `folder` that match. A symlink could lead out of the checkout.
fn matching(top: &Path, folder: &Path, globs: &[Glob]) -> Result<Vec<PathBuf>> {
    let (mut found, dir) = (Vec::new(), top.join(folder));
    for entry in fs::read_dir(&dir).at(&dir)? {
        let entry = entry.at(&dir)?;
        let (path, kind) = (folder.join(entry.file_name()), entry.file_type().at(&dir)?);
        if kind.is_dir() {
            found.extend(matching(top, &path, globs)?);
        } else if kind.is_file() && Glob::any(globs, bytes(&path)) {
            found.push(path);
        }
    }
    Ok(found)
}

fn bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_encoded_bytes()
}
