//! What every command shares: errors, colour, pipes and safe text.

use std::process::Stdio;

use super::{CHECKED, submitted};
use crate::support::World;

#[test]
fn wrong_usage_exits_2_in_the_shape_of_every_error() {
    let world = World::new();
    let alice = world.project(CHECKED);
    alice.run("stauts").exits(2).says("[usage]").says("'status'").says("next: git progression -h");
    alice.run("list --frob").exits(2).says("--frob").says("next: git progression list -h");
    for line in
        ["list --frob --json", "--json", "--json hook", "status --json", "status 'a b' --json", "log a --follow --json"]
    {
        assert_eq!(alice.run(line).exits(2).json()["error"]["code"], "usage");
    }
    alice.refused("-C absent list", "io");
}

#[test]
fn help_leads_with_the_everyday_commands() {
    let help = World::new().shell().ok("-h").says("Examples:").stdout();
    assert!(help.find("  admit").unwrap() < help.find("  doctor").unwrap());
}

#[test]
fn colour_is_for_terminals_unless_it_is_asked_for() {
    let world = World::new();
    let alice = world.project(CHECKED);
    alice.admit("fix", "");
    alice.ok("status fix").never_says("\x1b");
    alice.ok("status fix --color always").says("\x1b[");
    let forced = alice.env("CLICOLOR_FORCE", "1");
    forced.ok("status fix").says("\x1b[");
    forced.ok("status fix --color never").never_says("\x1b");
    forced.env("NO_COLOR", "1").ok("status fix").never_says("\x1b");
}

#[test]
fn quiet_drops_commentary_and_verbose_traces() {
    let world = World::new();
    let alice = world.project(CHECKED);
    submitted(&alice, "fix", "");
    assert_ne!(alice.ok("diff fix").stderr(), "");
    assert_eq!(alice.ok("-q diff fix").says("+changed").stderr(), "");
    assert!(alice.ok("diff fix -v").stderr().contains("spawn git diff"));
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let world = World::new();
    let alice = world.project(CHECKED);
    submitted(&alice, "fix", "");
    for line in ["list", "list --json", "status fix", "log fix", "diff fix", "schema policy", "-h"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = alice.command("git-progression", &format!("-q {line}"));
        let output = command.stdout(writer).stderr(Stdio::piped()).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{line}: {output:?}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn output_that_cannot_be_written_is_a_failure() {
    World::new().shell().sh("git progression schema policy --json >/dev/full").exits(1).says("[io]");
}

#[test]
fn control_characters_and_html_stay_text() {
    const HOSTILE: &str = "<script>alert(1)</script>\x1b]0;title\x07\u{9b}2J\u{202e}";
    let world = World::new();
    let alice = world.project(CHECKED);
    let path = alice.ok(&format!("admit fix -m '{HOSTILE}' --accept '{HOSTILE}' --check ': \"{HOSTILE}\"'")).stdout();
    let work = alice.cd(path.trim_end());
    work.commit("src/fix.txt", "fixed");
    work.ok("submit");
    alice.by("bob").ok(&format!("review fix --block '{HOSTILE}'"));
    alice.ok(&format!("hold fix -m '{HOSTILE}'"));
    alice.ok("board ../board.html");
    let page = alice.read("../board.html");
    assert!(!page.contains("<script") && page.contains("alert(1)"), "{page}");

    let lines = ["status fix", "list", "log fix", "status fix --json", "list --json", "complete -- status ''"];
    for shown in lines.map(|line| alice.ok(line).says("alert").stdout()).into_iter().chain([page]) {
        assert!(!shown.contains(['\x1b', '\x07', '\u{9b}', '\u{202e}']), "{shown:?}");
    }
    alice.task("fix").has("/objective", HOSTILE);
    alice.run(&format!("-C '{HOSTILE}' list")).exits(1).says("alert").never_says("\x1b");
}

#[test]
fn a_red_check_has_an_error_beside_the_task() {
    let world = World::new();
    let work = world.project("[checks]\ngreen = 'true'\nred = 'false'\n").admit("fix", "");
    assert_eq!(work.refused("check", "check-failed").says("does not pass: red").json()["id"], "fix");
    assert!(work.ok("check --only green --json").json().get("error").is_none());
}

#[test]
fn the_board_goes_to_stdout_for_a_dash() {
    let world = World::new();
    let alice = world.project(CHECKED);
    alice.ok("board -").says("<html");
    assert!(!alice.has("-"));
}

#[test]
fn a_revision_is_shown_in_words() {
    let world = World::new();
    let work = world.project(CHECKED).admit("fix", "");
    work.ok("revise --review none --allow 'src/**'");
    work.ok("status").says("review: (not set) becomes none").says("becomes [src/**]");
}
