use std::process::ExitCode;

use git_progression::{cli, process};

fn main() -> ExitCode {
    let mut args = std::env::args_os().skip(1);
    if args.next().is_some_and(|first| first == process::SUPERVISE) { process::supervise(args) } else { cli::main() }
}
