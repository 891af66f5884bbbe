//! Answers a shell's completion from the command definitions, so that no script can be out of date.

use clap::{Arg, Command};

use crate::cli::{Exit, Text, Ui, definition};
use crate::model::text::one_line;
use crate::model::{Action, Agent, Mode, Result, Review};

/// Print what can come next on a command line: a word and its meaning on each line
#[derive(clap::Args)]
pub struct Args {
    /// The words after `git progression`. The last is the one being typed
    #[arg(last = true)]
    words: Vec<String>,
}

impl Args {
    pub fn execute(mut self, ui: &Ui) -> Result<Exit> {
        let typed = self.words.pop().unwrap_or_default();
        let mut root = definition();
        root.build();
        let place = self.words.iter().fold(Place { command: &root, option: None, operands: 0 }, Place::after);
        let offers = place.offers(ui, &typed).into_iter().filter(|(word, _)| word.starts_with(&typed));
        ui.results(offers.map(|(word, meaning)| Text::from(format!("{word}\t{}", one_line(&meaning, 70)))));
        Ok(Exit::Done)
    }
}

/// Where on a command line the next word goes.
struct Place<'a> {
    command: &'a Command,
    /// The option that waits for its value.
    option: Option<&'a Arg>,
    operands: usize,
}

impl Place<'_> {
    fn after(self, word: &String) -> Self {
        let is_named = |arg: &&Arg| {
            arg.get_long().is_some_and(|long| *word == format!("--{long}"))
                || arg.get_short().is_some_and(|short| *word == format!("-{short}"))
        };
        if self.option.is_some() {
            Self { option: None, ..self }
        } else if word.starts_with('-') {
            Self {
                option: self.command.get_arguments().find(is_named).filter(|arg| arg.get_action().takes_values()),
                ..self
            }
        } else if let Some(command) = self.command.find_subcommand(word) {
            Self { command, option: None, operands: 0 }
        } else {
            Self { operands: self.operands + 1, ..self }
        }
    }

    fn offers(&self, ui: &Ui, typed: &str) -> Vec<(String, String)> {
        let command = self.command;
        if let Some(option) = self.option {
            values(ui, command, option)
        } else if typed.starts_with('-') {
            let shown = command.get_arguments().filter(|arg| !arg.is_hide_set());
            shown.filter_map(|arg| Some((format!("--{}", arg.get_long()?), said(arg.get_help())))).collect()
        } else if command.has_subcommands() {
            let shown = command.get_subcommands().filter(|command| !command.is_hide_set());
            shown.map(|command| (command.get_name().to_owned(), said(command.get_about()))).collect()
        } else {
            let repeats = command.get_positionals().find(|arg| matches!(arg.get_action(), clap::ArgAction::Append));
            let operand = command.get_positionals().nth(self.operands).or(repeats);
            operand.map(|operand| values(ui, command, operand)).unwrap_or_default()
        }
    }
}

fn values(ui: &Ui, command: &Command, arg: &Arg) -> Vec<(String, String)> {
    let words = |words: &[&str]| words.iter().map(|word| (word.to_string(), String::new())).collect();
    match arg.get_id().as_str() {
        // The id that `admit` takes is a new one.
        "id" if command.get_name() == "admit" => Vec::new(),
        "id" | "ids" | "after" => tasks(ui),
        "action" => words(Action::WORDS),
        "agent" => words(Agent::WORDS),
        "mode" => words(Mode::WORDS),
        "review" => words(Review::WORDS),
        _ => arg
            .get_possible_values()
            .iter()
            .map(|value| (value.get_name().to_owned(), said(value.get_help())))
            .collect(),
    }
}

/// The open tasks. Completion never waits for a remote.
fn tasks(ui: &Ui) -> Vec<(String, String)> {
    let tasks = ui.open_store().and_then(|store| store.list(false)).unwrap_or_default().tasks;
    tasks.into_iter().filter(|task| !task.phase.has_ended()).map(|task| (task.id.to_string(), task.objective)).collect()
}

fn said(help: Option<&clap::builder::StyledStr>) -> String {
    help.map(ToString::to_string).unwrap_or_default()
}
