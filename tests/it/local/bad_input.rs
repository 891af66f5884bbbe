//! Bad input gets an error that names the cause, and changes nothing.

use super::*;
use crate::support::{Ran, World};

#[track_caller]
fn refused_unchanged(at: &Shell, args: &str, code: &str) -> Ran {
    let state = || at.refs() + &at.git("worktree list");
    let before = state();
    let ran = at.refused(args, code);
    assert_eq!(state(), before, "{ran}");
    ran
}

#[test]
fn an_unknown_task_is_named() {
    let world = World::new();
    let alice = world.project(CHECKED);
    for command in
        ["status", "log", "diff", "brief", "check", "submit", "run", "reconcile", "abandon", "review --approve"]
    {
        refused_unchanged(&alice, &format!("{command} absent"), "unknown-task").says("absent");
    }
    let for_people = alice.run("status absent").exits(1).says("[unknown-task]").says("next: ");
    assert_eq!(for_people.stdout(), "");
}

#[test]
fn wrong_usage_exits_2() {
    let world = World::new();
    let alice = world.project(CHECKED);
    for args in ["admit fix -m Fix --no-such-flag", "no-such-command", "review fix --approve --block No"] {
        alice.run(args).exits(2);
        assert_eq!(alice.run(&format!("--json {args}")).exits(2).json()["error"]["code"], "usage");
    }
}

#[test]
fn admission_needs_a_repository_a_commit_and_an_identity() {
    let world = World::new();
    world.shell().refused("admit fix -m Fix", "not-a-repository");
    refused_unchanged(&world.init("empty", ""), "admit fix -m Fix", "empty-repository");
    refused_unchanged(&world.project(CHECKED).by("nobody"), "admit fix -m Fix", "no-identity").says("user.email");
}

#[test]
fn a_bad_contract_is_refused() {
    let world = World::new();
    let alice = world.project("");
    for id in ["../up", "'two words'", "fix.lock", "_gate", &"x".repeat(65)] {
        assert!(
            !alice.run(&format!("admit {id} -m Fix")).says("not a valid task id").never_says("[bad-id]").succeeded()
        );
    }
    refused_unchanged(&alice, "admit fix -m Fix --review none", "bad-contract");
    refused_unchanged(&alice, "admit fix -m ' '", "bad-contract");
    refused_unchanged(&alice, "admit fix -m Fix --base absent", "unknown-branch").says("absent");
    alice.commit(".progression.toml", &format!("review = 'one'\n{CHECKED}"));
    refused_unchanged(&alice, "admit fix -m Fix --review none", "bad-contract");
    assert_eq!(alice.git("for-each-ref refs/progression"), "");
}

#[test]
fn a_broken_policy_is_named_with_its_line() {
    let world = World::new();
    let alice = world.project("land = 'merge'\ncorections = 3\n");
    refused_unchanged(&alice, "admit fix -m Fix", "bad-policy").says("line 2").says("`corrections`");
    alice.commit(".progression.toml", &"# padding\n".repeat(110_000));
    refused_unchanged(&alice, "admit fix -m Fix", "too-large").says(".progression.toml");
}

#[test]
fn a_broken_report_is_refused() {
    let world = World::new();
    let alice = world.project(CHECKED);
    let work = implemented(&alice, "fix");
    work.ok("submit");
    let head = work.rev("HEAD");
    for (report, code) in [
        ("Looks good".to_owned(), "bad-report"),
        (format!(r#"{{"head": "{head}", "verdict": "fine"}}"#), "bad-report"),
        (format!(r#"{{"head": "{head}", "verdict": "block"}}"#), "bad-report"),
        (format!(r#"{{"head": "{}", "verdict": "approve"}}"#, alice.rev("main")), "stale-head"),
        (" ".repeat(2 << 20), "too-large"),
    ] {
        world.shell().write("report.json", &report);
        refused_unchanged(&alice.by("bob"), "review fix --report ../report.json", code);
    }
}

#[test]
fn only_a_clean_worktree_with_a_change_is_submitted() {
    let world = World::new();
    let alice = world.project(CHECKED);
    let work = alice.admit("fix", "");
    refused_unchanged(&work, "submit", "no-change");
    refused_unchanged(&work.by("bob"), "review --approve", "wrong-phase");
    work.commit("src/app.txt", "two\n");
    work.write("src/forgotten.txt", "");
    refused_unchanged(&work, "submit", "dirty-worktree").says("src/forgotten.txt");
}

#[test]
fn a_folder_or_branch_that_is_in_the_way_is_left_alone() {
    let world = World::new();
    let alice = world.project(CHECKED);
    world.shell().write("repo.progression/folder/mine", "mine\n");
    refused_unchanged(&alice, "admit folder -m Fix", "in-the-way")
        .says("repo.progression/folder")
        .never_says("--adopt");
    assert_eq!(world.shell().read("repo.progression/folder/mine"), "mine\n");
    alice.git("branch task/branch");
    refused_unchanged(&alice, "admit branch -m Fix", "in-the-way").says("--adopt task/branch");
}

#[test]
fn a_branch_that_git_cannot_have_beside_the_tasks_is_named() {
    let world = World::new();
    let alice = world.project(CHECKED);
    alice.ok("admit queued -m Fix --queue");
    for (branch, packed) in [("task/fix/x", true), ("task/fix/x/y", false), ("task", false)] {
        alice.git(&format!("branch {branch}"));
        if packed {
            alice.git("pack-refs --all");
        }
        for flags in ["", "--dry-run"] {
            let admit = format!("admit fix -m Fix {flags}");
            refused_unchanged(&alice, &admit, "in-the-way").says(&format!("git branch -m {branch} "));
        }
        if branch == "task" {
            refused_unchanged(&alice, "claim queued", "in-the-way");
        }
        alice.git(&format!("branch -D {branch}"));
    }
    alice.admit("fix", "");
}

#[test]
fn globs_start_at_the_root() {
    let world = World::new();
    let alice = world.project(CHECKED);
    alice.commit("src/db/schema", "");
    let absolute = crate::support::quoted(alice.dir.join("src/db"));
    world.shell().write("task.toml", &format!("forbid = ['{}/src/db']", alice.dir.display()));
    for flags in [format!("--forbid {absolute}"), format!("--allow {absolute}"), "--from ../task.toml".to_owned()] {
        refused_unchanged(&alice, &format!("admit fix -m Fix {flags}"), "bad-contract").says("write it as src/db");
    }
    alice.cd("src").ok("admit fix -m Fix --dry-run --forbid ./db").says("Did you mean src/db?");
    alice.cd("src").ok("admit fix -m Fix --dry-run --forbid /src/db --forbid new").never_says("warning");
}

#[test]
fn text_may_start_with_a_dash() {
    let world = World::new();
    let alice = world.project(CHECKED);
    let work = alice.cd(alice.ok("admit fix -m '--json prints an object' --accept '- it works'").stdout().trim_end());
    work.commit("src/app.txt", "two\n");
    work.ok("submit");
    alice.task("fix").has("/objective", "--json prints an object").has("/criteria/0/text", "- it works");
    for command in ["review --block '- no'", "hold -m '- wait'", "abandon -m '--json is gone'"] {
        work.by("bob").ok(command);
    }
}

#[test]
fn a_disk_that_takes_no_more_bytes_changes_nothing() {
    let world = World::new();
    let alice = world.project(CHECKED);
    let work = implemented(&alice, "fix");
    let refs = alice.refs();
    for command in ["submit", "admit other -m Fix"] {
        // With a size limit of 0 every write to a file fails. The pipe lets the error out.
        let full = format!("(trap '' XFSZ; ulimit -f 0; git progression {command} || echo exit $?) 2>&1 | cat");
        work.sh(&full).says("error: ").says("File too large").says("exit 1\n");
        assert_eq!(alice.refs(), refs);
    }
    alice.git("fsck --strict");
    work.ok("submit");
}

#[test]
fn an_unreadable_task_is_named_and_hides_no_other() {
    let world = World::new();
    let alice = world.project(CHECKED);
    for id in ["sound", "newer"] {
        alice.admit(id, "");
    }
    alice.git("update-ref refs/progression/tasks/broken main");
    alice.git("worktree add -q --detach ../edit refs/progression/tasks/newer");
    let edit = alice.cd("../edit");
    edit.commit("record.json", &edit.read("record.json").replacen("\"schema\": 1", "\"schema\": 99", 1));
    edit.git("update-ref refs/progression/tasks/newer HEAD");

    alice.refused("status broken", "bad-record");
    alice.refused("status newer", "newer-schema");
    alice.run("list").says("sound").says("broken").says("newer");
}

#[test]
fn control_characters_in_anyones_text_do_not_reach_the_terminal() {
    let world = World::new();
    let alice = world.project(r#"checks.test = "printf '\\033]0;title\\007'; false""#);
    let work = alice.cd(alice.ok("admit fix -m 'Fix \x1b[2Jit'").stdout().trim_end());
    work.commit("src/app.txt", "two\n");
    work.run("submit").exits(1).never_says("\x1b");
    for command in ["status", "list", "log", "brief"] {
        work.ok(command).never_says("\x1b");
    }
}

#[test]
fn a_flag_is_not_taken_for_text_nor_a_short_digest_for_a_stale_one() {
    let world = World::new();
    let alice = world.project(CHECKED);
    let work = alice.admit("fix", "");
    let refs = alice.refs();
    for line in [
        "admit new -m --queue",
        "admit new -m New --accept --run",
        "hold -m --lift",
        "abandon -m -q",
        "review --block --run",
        "waive -m --review",
        "confirm fix deploy -m -v",
        "resume --digest 0123456789ab -m -q",
        "decide approve --digest 0123456789ab -m -q",
    ] {
        work.run(line).exits(2).says("looks like a flag");
    }
    for command in ["resume", "ack", "decide approve -m Why"] {
        work.run(&format!("{command} --digest 01234567")).exits(2).says("first 12 hex digits");
    }
    assert_eq!(alice.refs(), refs);
}

#[test]
fn the_next_step_fits_the_mistake() {
    let world = World::new();
    let work = world.project(CHECKED).admit("fix", "");
    for (line, code, next) in [
        ("admit --from absent.toml", "io", "check the path"),
        ("review --report absent.json", "io", "check the path"),
        ("board absent/board.html", "io", "check the path"),
        ("-C absent list", "io", "check the path"),
        ("check --only absent", "unknown-name", "git progression check fix"),
        ("ack --digest 0123456789ab", "wrong-phase", "git progression status fix"),
    ] {
        work.refused(line, code).says(&format!(r#""next":"{next}"#));
    }
}
