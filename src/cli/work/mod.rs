//! The commands that change tasks.

mod abandon;
mod ack;
mod admit;
mod brief;
mod check;
mod claim;
mod confirm;
mod decide;
mod gc;
mod handoff;
mod hold;
mod reconcile;
mod review;
mod revise;
mod run;
mod session;
mod submit;
mod terms;
mod upkeep;
mod values;
mod waive;

use clap::Subcommand;

use super::{Exit, ID_HELP, Ui};
use crate::model::Result;

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    Admit(Box<admit::Args>),
    Claim(claim::Args),
    Brief(brief::Args),
    Check(check::Args),
    Submit(submit::Args),
    Review(review::Args),
    Run(run::Args),
    Reconcile(reconcile::Args),
    Resume(decide::ResumeArgs),
    Decide(decide::Args),
    Hold(hold::Args),
    Revise(Box<revise::Args>),
    Waive(waive::Args),
    Confirm(confirm::Args),
    Ack(ack::Args),
    Abandon(abandon::Args),
    Handoff(handoff::Args),
    Gc(gc::Args),
    #[command(name = crate::executor::upkeep::COMMAND, hide = true)]
    Upkeep(upkeep::Args),
}

pub fn execute(command: Command, ui: &Ui) -> Result<Exit> {
    match command {
        Command::Admit(args) => args.execute(ui),
        Command::Claim(args) => args.execute(ui),
        Command::Brief(args) => args.execute(ui),
        Command::Check(args) => args.execute(ui),
        Command::Submit(args) => args.execute(ui),
        Command::Review(args) => args.execute(ui),
        Command::Run(args) => args.execute(ui),
        Command::Reconcile(args) => args.execute(ui),
        Command::Resume(args) => args.execute(ui),
        Command::Decide(args) => args.execute(ui),
        Command::Hold(args) => args.execute(ui),
        Command::Revise(args) => args.execute(ui),
        Command::Waive(args) => args.execute(ui),
        Command::Confirm(args) => args.execute(ui),
        Command::Ack(args) => args.execute(ui),
        Command::Abandon(args) => args.execute(ui),
        Command::Handoff(args) => args.execute(ui),
        Command::Gc(args) => args.execute(ui),
        Command::Upkeep(args) => args.execute(ui),
    }
}
