//! What makes a shell comfortable: completion, moving between worktrees, and the man pages.

pub mod complete;
pub mod completions;
pub mod init;
pub mod install;

use serde_json::json;

use super::{Exit, Ui};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Shell {
    Bash,
    Zsh,
    Fish,
}

fn print_script(ui: &Ui, script: &str) -> Exit {
    ui.answer(&json!({ "script": script }), script.trim_end());
    Exit::Done
}
