//! The groups and examples in the help.

use std::fmt::Write;

use clap::Command;

use super::text::{BOLD, wrap};

const GROUPS: &[(&str, &[&str])] = &[
    ("Every day", &["admit", "check", "submit", "review", "run", "status", "list"]),
    ("Look closer", &["log", "diff", "brief", "board", "export"]),
    (
        "When a task is stopped",
        &["decide", "resume", "revise", "hold", "waive", "confirm", "ack", "abandon", "reconcile"],
    ),
    ("In a team", &["claim", "sync", "handoff", "audit", "hook"]),
    ("Set-up and upkeep", &["init", "doctor", "gc", "shell-init", "completions", "install-help", "schema"]),
];

const TOUR: &str = "\
cd \"$(git progression admit fix-login -m 'Fix the login' --check 'make test')\"
git commit -am 'Fix the login'               # after your edits
git progression submit                       # runs the checks
git progression review fix-login --approve   # by someone else
git progression run fix-login                # lands it, and cleans up";

/// A command, and what can follow it.
const EXAMPLES: &[(&str, &[&str])] = &[
    (
        "admit",
        &[
            "fix-login -m 'Fix the login' --allow 'src/**' --check 'make test'",
            "typo -m 'Fix a typo' --check 'make test' --review none",
            "--from task.toml --run",
        ],
    ),
    ("check", &["--only lint"]),
    ("submit", &["--run", "fix-login --rerun"]),
    ("review", &["fix-login --approve", "fix-login --block 'The redirect drops the query'"]),
    ("run", &["fix-login", "--all -j 4"]),
    ("status", &["fix-login", "fix-login --json"]),
    ("log", &["fix-login --follow"]),
    ("diff", &["fix-login --stat"]),
    ("board", &["tasks.html"]),
    ("export", &["fix-login --format agent-result > result.json"]),
    ("decide", &["fix-login approve --digest 3f2a9c41d07b -m 'The new script is right'"]),
    ("resume", &["fix-login --digest 3f2a9c41d07b"]),
    ("revise", &["fix-login --check 'make lint'"]),
    ("hold", &["--all -m 'Release freeze'", "--all --lift"]),
    ("waive", &["fix-login --check test -m 'The test server is down'"]),
    ("confirm", &["fix-login staging -m 'Signed in on staging'"]),
    ("audit", &["--since v1.0", "--commit HEAD", "--explain 9fceb02 -m 'A hotfix during the outage'"]),
    ("hook", &["install --branch main --branch release"]),
    ("init", &["--agent claude", "--signer alice"]),
    ("schema", &["policy"]),
];

/// How a shell's start-up file loads the output of these commands.
const SOURCED: &[&str] = &["shell-init", "completions"];

pub fn explained(root: Command) -> Command {
    let (mut listing, mut built) = (String::new(), root.clone());
    built.build();
    for (title, names) in GROUPS {
        _ = writeln!(listing, "{BOLD}{title}:{BOLD:#}");
        for command in names.iter().filter_map(|name| built.find_subcommand(name)) {
            let about = wrap(&command.get_about().unwrap_or_default().to_string(), 64).join(&format!("\n{:16}", ""));
            _ = writeln!(listing, "  {BOLD}{:<13}{BOLD:#} {about}", command.get_name());
        }
        listing.push('\n');
    }
    let template = format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{listing}{BOLD}Options:{BOLD:#}\n{{options}}{{after-help}}"
    );
    let more = "For one command: git progression COMMAND -h\nExit codes: 0 done, 1 refused or failed, 2 wrong usage, 3 a task is waiting";
    root.help_template(template)
        .after_help(format!("{}\n\n{more}", examples(TOUR.lines())))
        .mut_subcommands(with_examples)
}

fn with_examples(command: Command) -> Command {
    let name = command.get_name();
    let lines: Vec<_> = if SOURCED.contains(&name) {
        vec![
            format!("source <(git progression {name} bash)   # or zsh"),
            format!("git progression {name} fish | source"),
        ]
    } else {
        let endings = EXAMPLES.iter().filter(|(of, _)| *of == name).flat_map(|(_, endings)| *endings);
        endings.map(|ending| format!("git progression {name} {ending}")).collect()
    };
    if lines.is_empty() { command } else { command.after_help(examples(lines.iter().map(String::as_str))) }
}

fn examples<'a>(lines: impl Iterator<Item = &'a str>) -> String {
    lines.fold(format!("{BOLD}Examples:{BOLD:#}"), |all, line| format!("{all}\n  {line}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cli::definition;

    #[test]
    fn every_command_is_in_one_group() {
        let root = definition();
        let mut shown: Vec<_> = root.get_subcommands().filter(|c| !c.is_hide_set()).map(Command::get_name).collect();
        let mut grouped: Vec<_> = GROUPS.iter().flat_map(|(_, names)| *names).copied().collect();
        shown.sort_unstable();
        grouped.sort_unstable();
        assert_eq!(shown, grouped);
    }

    #[test]
    fn every_example_parses() {
        for (name, ending) in
            EXAMPLES.iter().flat_map(|(name, endings)| endings.iter().map(move |ending| (name, ending)))
        {
            let words = shlex::split(&format!("git-progression {name} {ending}")).unwrap();
            let parsed = definition().try_get_matches_from(words.into_iter().take_while(|word| word != ">"));
            assert!(parsed.is_ok(), "{name} {ending}: {}", parsed.unwrap_err());
        }
    }
}
