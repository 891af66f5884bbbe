//! Holds clients to the rules: a server's pre-receive hook, and `audit` from any clone.
//!
//! Neither has a rule about tasks of its own. They replay what is stored through the same rules as
//! the client, and add what only they know: which refs and policies are the real ones.

mod audit;
mod hook;
mod install;
mod state;

pub use audit::{Accounted, Audit, Broken, Class, CommitAudit, Lost, Standing, audit, audit_commit};
pub use hook::pre_receive;
pub use install::{Installed, install, installed, uninstall};
