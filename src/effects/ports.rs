//! Gives each worktree and gate checkout a port of its own.

use std::fs::File;
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;

use crate::model::{AtPath, Code, Result};
use crate::process::disk;
use crate::store::Store;

/// Below the range from which Linux and macOS pick ports for outgoing connections.
const RANGE: std::ops::Range<u16> = 12_000..32_000;

/// The port that is noted in the folder `owner`, or a new one that nothing here has or listens on.
pub fn of(store: &Store, owner: &Path) -> Result<u16> {
    if let Some(port) = noted(owner) {
        return Ok(port);
    }
    let taken = store.repo().state_dir().join("ports");
    disk::private_dir(&taken)?;
    for port in std::iter::repeat_with(|| fastrand::u16(RANGE)).take(1000) {
        let listening = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .is_err_and(|cause| cause.kind() == std::io::ErrorKind::AddrInUse);
        let claim = taken.join(port.to_string());
        if !listening && !claim.exists() {
            match File::create_new(&claim) {
                Err(cause) if cause.kind() == std::io::ErrorKind::AlreadyExists => {}
                made => {
                    return made
                        .at(&claim)
                        .and_then(|_| disk::write_atomic(owner.join("port"), port.to_string()))
                        .map(|()| port);
                }
            }
        }
    }
    Err(Code::Io.error("no port is free").next("git progression gc"))
}

pub fn release(store: &Store, owner: &Path) -> Result<()> {
    let Some(port) = noted(owner) else { return Ok(()) };
    disk::remove_all(owner.join("port"))?;
    disk::remove_all(store.repo().state_dir().join("ports").join(port.to_string()))
}

fn noted(owner: &Path) -> Option<u16> {
    std::fs::read_to_string(owner.join("port")).ok()?.parse().ok()
}
