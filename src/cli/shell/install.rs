//! `install-help`: puts the man pages and completions where `cargo install` does not.

use std::io;
use std::path::{Path, PathBuf};

use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};
use serde_json::json;

use super::Shell;
use crate::cli::{Exit, Text, Ui, definition, wrong_path};
use crate::model::{AtPath, Result};

/// Install the man pages and completions beside this program
///
/// Git answers `git progression --help` with the man page, and `man` finds it through your PATH.
#[derive(clap::Args)]
pub struct Args {
    /// Install under DIR/share. Default: the folder above this program's, such as ~/.cargo
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    prefix: Option<PathBuf>,
}

impl Args {
    pub fn execute(self, ui: &Ui) -> Result<Exit> {
        let program = std::env::current_exe().at("git-progression")?;
        let prefix = self.prefix.unwrap_or_else(|| program.ancestors().nth(2).unwrap_or(Path::new("/")).to_owned());
        let share = std::path::absolute(prefix.join("share")).at(prefix)?;

        let pages = share.join("man/man1");
        std::fs::create_dir_all(&pages).at(&pages).map_err(wrong_path)?;
        let mut root = definition().disable_help_subcommand(true);
        root.build();
        write_pages(&root, &pages).at(&pages)?;
        for (shell, path) in [
            (Shell::Bash, "bash-completion/completions/git-progression"),
            (Shell::Zsh, "zsh/site-functions/_git-progression"),
            (Shell::Fish, "fish/vendor_completions.d/git-progression.fish"),
        ] {
            let path = share.join(path);
            let folder = path.parent().unwrap_or(&share);
            std::fs::create_dir_all(folder).and_then(|()| std::fs::write(&path, shell.completion())).at(&path)?;
        }

        ui.answer(
            &json!({ "path": share.to_string_lossy() }),
            format!("Installed the man pages and completions in {}", share.display()),
        );
        ui.note("If your shell does not look there, add one line to its start-up file:");
        ui.note("  bash, zsh:  source <(git progression completions SHELL)");
        ui.note("  fish:       git progression completions fish | source");
        ui.note(Text::next("git progression --help"));
        Ok(Exit::Done)
    }
}

fn write_pages(command: &clap::Command, folder: &Path) -> io::Result<()> {
    // Left to itself, the synopsis would lose the names of values, and the examples would be filled like prose.
    let usage = command.clone().render_usage().to_string().replace("Usage: ", "");
    let man = Man::new(command.clone().override_usage(usage).after_help(None));
    let mut page = Vec::new();
    man.render(&mut page)?;
    if let Some(examples) = command.get_after_help() {
        let mut roff = Roff::new();
        roff.control("SH", ["EXAMPLES"]).control("nf", []);
        examples.to_string().lines().skip(1).for_each(|line| _ = roff.text([roman(line.trim_start())]));
        roff.control("fi", []).to_writer(&mut page)?;
    }
    std::fs::write(folder.join(man.get_filename()), page)?;
    command.get_subcommands().filter(|child| !child.is_hide_set()).try_for_each(|child| write_pages(child, folder))
}
