//! Pure rules: is this transition legal, and what comes next. No I/O, clock or chance.
//!
//! The client, the server's hook and `audit` all call [`apply`]. A stored record must come out of
//! it unchanged for ever, so a change in what it produces is a change of the stored format.

mod accept;
mod apply;
pub mod control;
mod criteria;
mod decide;
mod declare;
mod evidence;
mod facts;
mod judge;
mod landing;
mod next;
mod ownership;
mod people;
pub mod protection;
mod pull;
pub mod revision;
mod settle;
mod verdicts;

pub use apply::{apply, refuse_under_hold_on_all};
pub use criteria::{CriterionState, Progress};
pub use evidence::CellState;
pub use facts::{CommitFacts, Facts, Merged};
pub use judge::{Judge, Seat, policy_for};
pub use landing::Landing;
pub use next::{Next, Waiting};
