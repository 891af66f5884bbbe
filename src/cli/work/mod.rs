//! The commands that change tasks.

use clap::Subcommand;

use super::{Exit, Ui};
use crate::model::Result;

#[derive(Subcommand)]
pub enum Command {}

pub fn execute(command: Command, _ui: &Ui) -> Result<Exit> {
    match command {}
}
