//! The twin of `linux.rs` for other systems, where a descendant that leaves its process group is
//! out of reach. It is still reported as a stray if it holds the output pipe.

use std::ffi::OsString;

use rustix::process::Pid;

pub fn adopt_orphans() {}

pub fn descendants_outside(_group: Pid) -> Vec<Pid> {
    Vec::new()
}

pub fn ancestors() -> impl Iterator<Item = Vec<OsString>> {
    std::iter::empty()
}

pub fn ignores(_signal: i32) -> bool {
    false
}
