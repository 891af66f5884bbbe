//! Gives each worktree and gate checkout a port of its own.

use std::io::ErrorKind;
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;

use crate::model::{Code, Result};
use crate::process::{Lock, disk};
use crate::store::Store;

/// Below the range from which Linux and macOS pick ports for outgoing connections.
const RANGE: std::ops::Range<u16> = 12_000..32_000;

/// The port that is noted in the folder `owner`, or a new one that nothing here has or listens on.
pub fn of(store: &Store, owner: &Path) -> Result<u16> {
    let taken = store.repo().state_dir().join("ports");
    let _one_chooser = Lock::take(taken.join("lock"))?;
    if let Some(port) = noted(owner) {
        return Ok(port);
    }
    let is_free = |port: &u16| {
        let bound = TcpListener::bind((Ipv4Addr::LOCALHOST, *port));
        !bound.is_err_and(|cause| cause.kind() == ErrorKind::AddrInUse) && !taken.join(port.to_string()).exists()
    };
    let port = std::iter::repeat_with(|| fastrand::u16(RANGE)).take(1000).find(is_free);
    let port = port.ok_or_else(|| Code::Io.error("no port is free").next("git progression gc"))?;
    disk::write_atomic(taken.join(port.to_string()), "")?;
    disk::write_atomic(owner.join("port"), port.to_string()).map(|()| port)
}

pub fn release(store: &Store, owner: &Path) -> Result<()> {
    let Some(port) = noted(owner) else { return Ok(()) };
    disk::remove_all(owner.join("port"))?;
    disk::remove_all(store.repo().state_dir().join("ports").join(port.to_string()))
}

fn noted(owner: &Path) -> Option<u16> {
    std::fs::read_to_string(owner.join("port")).ok()?.parse().ok()
}
