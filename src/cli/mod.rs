//! The command line: one file for each command, and rendering for people and for `--json`.

mod agent_stop;
mod audit;
mod board;
mod diff;
mod doctor;
mod export;
mod help;
mod hook;
mod init;
mod list;
mod log;
mod look;
mod schema;
mod shell;
mod status;
mod sync;
mod text;
mod ui;
mod view;
pub mod work;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, ColorChoice, CommandFactory, FromArgMatches, Parser, Subcommand};

pub use text::Text;
pub use ui::Ui;

use crate::model::{AtPath, Code, Error, Result, TaskId};
use crate::store::Store;

const ID_HELP: &str = "The task. Default: the one whose worktree you are in";

/// Take a task from a contract to landed and cleaned up, with the evidence in git
#[derive(Parser)]
#[command(name = "git-progression", bin_name = "git progression", version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    flags: Flags,
}

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Global options")]
struct Flags {
    /// Run as if started in this folder
    #[arg(short = 'C', global = true, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    dir: Option<PathBuf>,
    /// Print one JSON object on stdout, also on failure
    #[arg(long, global = true)]
    json: bool,
    /// Print only results and errors
    #[arg(short, long, global = true)]
    quiet: bool,
    /// Trace each step on stderr
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    verbose: u8,
    /// When to use colour
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto")]
    color: ColorChoice,
}

// Only the command that is run pays for defining its flags.
#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    #[command(flatten)]
    Work(work::Command),
    Status(status::Args),
    List(list::Args),
    Log(log::Args),
    Diff(diff::Args),
    Board(board::Args),
    Export(export::Args),
    Sync(sync::Args),
    Audit(audit::Args),
    #[command(subcommand)]
    Hook(hook::Command),
    Init(init::Args),
    Doctor(doctor::Args),
    ShellInit(shell::init::Args),
    Completions(shell::completions::Args),
    InstallHelp(shell::install::Args),
    Schema(schema::Args),
    #[command(hide = true)]
    Complete(shell::complete::Args),
}

/// How a command ends when it has no error to show.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Done,
    /// It went as far as it could, and a task waits for someone.
    Waiting,
    /// Its result says what failed.
    Failed,
}

pub fn main() -> ExitCode {
    let (ui, outcome) = match parse() {
        Ok(Cli { command, flags }) => {
            let ui = Ui::new(&flags);
            let entered = flags.dir.map_or(Ok(()), |dir| std::env::set_current_dir(&dir).at(dir).map_err(wrong_path));
            let outcome = entered.and_then(|()| execute(command, &ui));
            (ui, outcome)
        }
        Err(refusal) => {
            let json = std::env::args_os().take_while(|word| word != "--").any(|word| word == "--json");
            (Ui::new(&Flags { json, ..Flags::default() }), Err(usage(&refusal, json)))
        }
    };
    ExitCode::from(match outcome.and_then(|exit| ui.delivered().map(|()| exit)) {
        Ok(Exit::Done) => 0,
        Ok(Exit::Failed) => 1,
        Ok(Exit::Waiting) => 3,
        Err(error) => {
            ui.fail(&Error {
                next: error.next.clone().or_else(|| Some(usual_next(error.code).to_owned())),
                ..error.clone()
            });
            match error.code {
                Code::Usage => 2,
                Code::Interrupted => 130,
                _ => 1,
            }
        }
    })
}

/// For a refusal that has no more particular advice.
fn usual_next(code: Code) -> &'static str {
    match code {
        Code::UnknownBranch => "git branch --all",
        Code::UnknownCommit => "git log --oneline",
        Code::UnknownName => "git progression status ID",
        Code::BadContract => "git progression admit --template",
        Code::BadReport => "git progression schema report",
        Code::Usage | Code::BadId | Code::TooLarge => "git progression -h",
        Code::Io | Code::Git | Code::BadPolicy | Code::BadRecord | Code::Forge | Code::RemoteRefused => {
            "git progression doctor"
        }
        _ => "git progression list",
    }
}

/// For a failure at a path that the user typed, where `doctor` would find nothing.
fn wrong_path(error: Error) -> Error {
    error.next("check the path, and run the command again")
}

/// Every command and flag. The help, the man pages and the completions all come from it, once it is built.
pub fn definition() -> clap::Command {
    help::explained(Cli::command())
}

fn parse() -> Result<Cli, clap::Error> {
    // Clap copies the global flags into every command, so the one that seems to be named is tried alone.
    // Only a command line that does not simply run pays for all of them, and for the help.
    let all = Cli::command();
    let named = std::env::args_os().skip(1).find_map(|word| all.find_subcommand(word).cloned());
    let alone = Flags::augment_args(clap::Command::default()).subcommands(named).subcommand_required(true);
    Cli::from_arg_matches_mut(&mut alone.try_get_matches().or_else(|_| definition().try_get_matches())?)
}

/// Puts clap's complaint in our shape. For help and the version, prints them and exits.
fn usage(refusal: &clap::Error, json: bool) -> Error {
    let is_bare = refusal.kind() == clap::error::ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand;
    if !refusal.use_stderr() || (is_bare && !json) {
        refusal.exit();
    }
    let said = if is_bare { "a subcommand is needed".to_owned() } else { refusal.to_string() };
    let mut lines = said.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("For more"));
    let message = lines.next().unwrap_or_default().trim_start_matches("error: ").trim_end_matches(':');
    let commands = definition();
    let command = std::env::args_os().skip(1).find_map(|word| commands.find_subcommand(word));
    let command = command.map(|command| format!(" {}", command.get_name())).unwrap_or_default();
    Code::Usage.error(message).facts(lines).next(format!("git progression{command} -h"))
}

fn execute(command: Command, ui: &Ui) -> Result<Exit> {
    match command {
        Command::Work(command) => work::execute(command, ui),
        Command::Status(args) => args.execute(ui),
        Command::List(args) => args.execute(ui),
        Command::Log(args) => args.execute(ui),
        Command::Diff(args) => args.execute(ui),
        Command::Board(args) => args.execute(ui),
        Command::Export(args) => args.execute(ui),
        Command::Sync(args) => args.execute(ui),
        Command::Audit(args) => args.execute(ui),
        Command::Hook(command) => command.execute(ui),
        Command::Doctor(args) => args.execute(ui),
        Command::Init(args) => args.execute(ui),
        Command::ShellInit(args) => args.execute(ui),
        Command::Completions(args) => args.execute(ui),
        Command::InstallHelp(args) => args.execute(ui),
        Command::Schema(args) => args.execute(ui),
        Command::Complete(args) => args.execute(ui),
    }
}

/// The task that was named, or else the one whose worktree the caller stands in.
pub fn task_id(store: &Store, named: Option<TaskId>) -> Result<TaskId> {
    named.or_else(|| store.task_here()).ok_or_else(|| {
        Code::Usage.error("name a task: this folder is not in a task's worktree").next("git progression list")
    })
}
