//! `schema`: the JSON Schemas of what users write and scripts read.

use schemars::generate::SchemaSettings;
use schemars::schema_for;

use super::view::TaskView;
use super::{Exit, Ui};
use crate::model::contract_file::ContractFile;
use crate::model::{Policy, Report, Result, WorkReport};

/// Print a JSON Schema
#[derive(clap::Args)]
pub struct Args {
    /// What it describes
    name: Subject,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Subject {
    /// .progression.toml
    Policy,
    /// A file for `admit --from`
    Contract,
    /// A verifier's report
    Report,
    /// An implementer's report
    WorkReport,
    /// A task, as `status --json` prints it
    Task,
}

impl Args {
    pub fn execute(self, ui: &Ui) -> Result<Exit> {
        let schema = match self.name {
            Subject::Policy => schema_for!(Policy),
            Subject::Contract => schema_for!(ContractFile),
            Subject::Report => schema_for!(Report),
            Subject::WorkReport => schema_for!(WorkReport),
            Subject::Task => {
                SchemaSettings::default().for_serialize().into_generator().into_root_schema_for::<TaskView>()
            }
        };
        ui.result(format!("{:#}", schema.as_value()));
        Ok(Exit::Done)
    }
}
