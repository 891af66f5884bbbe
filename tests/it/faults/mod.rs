//! The promises under faults, with the real program. `docs/guarantees.md` describes each part.

mod disks;
mod fuzz;
#[cfg(all(feature = "servers", target_os = "linux"))]
mod gits;
#[cfg(target_os = "linux")]
mod kills;
mod limits;
mod mutation;
mod promises;
mod recovery;
mod seeds;
mod simulation;
#[cfg(all(feature = "servers", target_os = "linux"))]
mod syncs;
mod text;
mod witness;
