//! `status`, `list`, `log`, `diff`, `board`, `export` and the agents' stop hook.

use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr;

use super::{CHECKED, submitted};
use crate::support::{Shell, Task, World, wait_until};

#[test]
fn following_next_takes_a_task_to_done() {
    let world = World::new();
    let alice = world.project(CHECKED);
    alice.ok("admit fix -m Fix --queue --confirm staging");
    let mut waits = Vec::new();
    while let Some(next) = alice.task("fix")["next"].as_str() {
        let wait = alice.task("fix").text("/waits_for").to_owned();
        assert!(alice.ok("status fix").stdout().ends_with(&format!("next: {next}\n")) && waits.len() < 9, "{waits:?}");
        if wait == "submit" {
            alice.cd(alice.task("fix").text("/worktree")).commit("src/fix.txt", "fixed");
        } else if wait == "confirmations" {
            alice.ok("status fix").says("landed, not accepted");
        }
        let person = if ["verdicts", "confirmations"].contains(&wait.as_str()) { "bob" } else { "alice" };
        alice.by(person).run(next.trim_start_matches("git progression "));
        waits.push(wait);
    }
    waits.retain(|wait| wait != "run");
    assert_eq!(waits, ["claim", "submit", "verdicts", "confirmations"]);
    alice.task("fix").is("done").has("/landed", alice.rev("main")).has("/worktree", Value::Null);
}

#[test]
fn a_red_check_shows_its_criterion_and_the_end_of_its_log() {
    let world = World::new();
    let alice = world.project("[checks]\nunit = 'seq 1000 1100; exit 7'");
    let criteria = "[[criteria]]\nid = 'sum'\ntext = 'It adds'\nchecks = ['unit']\n\
                    [[criteria]]\nid = 'docs'\ntext = 'It is explained'\nafter = ['sum']";
    world.shell().write("task.toml", criteria);
    let work = alice.admit("fix", "--from ../task.toml");
    work.commit("src/fix.txt", "fixed");
    work.run("submit").exits(1).says("| 1100");

    let task = alice.task("fix").has("/checks/0/state", "failed").has("/criteria/0/failing_checks", json!(["unit"]));
    let task = task.has("/criteria/0/ready", true).has("/criteria/1/ready", false);
    let log = task.text("/checks/0/log");
    assert!(alice.read(log).starts_with("1000\n"));
    work.ok("status").says("exit 7, criterion sum").says("| 1100").never_says("| 1000").says(log);
}

#[test]
fn status_names_holds_dependencies_and_what_a_revision_changes() {
    let world = World::new();
    let alice = world.project(CHECKED);
    alice.admit("first", "--allow src");
    alice.ok("admit second -m Second --queue --after first");
    alice.task("second").has("/waits_for", "dependencies").has("/dependencies/0/met", false);
    alice.ok("hold --all -m Freeze");
    alice.ok("status first").says("Freeze").says("hold --all --lift");
    alice.ok("hold --all --lift");

    alice.run("revise first --allow docs");
    let digest = alice.task("first").raised("revision").text("/exception/digest")[..12].to_owned();
    alice.ok("status first").says("allow:").says("docs").says(&format!("decide first approve --digest {digest}"));
    alice.ok("abandon first");
    alice.ok("status second").says("abandoned");
}

#[test]
fn list_fits_80_columns_and_leads_with_what_needs_someone() {
    let world = World::new();
    let alice = world.project(CHECKED);
    let long = "a".repeat(64);
    alice.ok(&format!("admit {long} --queue -m '{}'", "漢字 ".repeat(60)));
    alice.ok(&format!("admit b-wide --queue -m '{}'", "漢字".repeat(60)));
    alice.admit("c-started", "");
    submitted(&alice, "d-submitted", "");
    alice.admit("e-stopped", "--allow src");
    alice.run("revise e-stopped --allow docs");

    let list = alice.ok("list").says("needs review").says("alice").stdout();
    let ids: Vec<_> = list.lines().skip(1).filter_map(|line| line.split(' ').next()).collect();
    assert_eq!(ids, ["e-stopped", "d-submitted", "c-started", &long, "b-wide"]);
    for line in
        list.lines().chain(alice.ok(&format!("status {long}")).stdout().lines().filter(|l| !l.starts_with("next")))
    {
        assert!(line.width() <= 80, "{line}");
    }
}

#[test]
fn looking_needs_no_identity_and_runs_no_command() {
    let world = World::new();
    let alice = world.project(&format!("[checks]\ntest = '{}'", world.script("check", "")));
    submitted(&alice, "fix", "");
    let refs = alice.refs();
    for line in ["status fix", "list", "log fix", "diff fix", "board ../board.html", "export fix --format agent-task"] {
        assert!(alice.by("nobody").ok(&format!("{line} --json")).json().is_object());
    }
    assert_eq!((world.count("check"), alice.refs()), (1, refs));
}

#[test]
fn diff_shows_the_change_and_not_what_the_base_gained() {
    let world = World::new();
    let alice = world.project(CHECKED);
    let work = alice.admit("fix", "--review none");
    assert_eq!(alice.ok("diff fix").stdout(), "");
    work.commit("src/fix.txt", "fixed\r\n");
    alice.commit("other.txt", "other\n");
    alice.ok("diff fix").says("+fixed\r\n").says("not submitted").never_says("other");
    work.ok("submit");
    work.commit("src/later.txt", "later\n");
    alice.ok("diff fix --stat").says("src/fix.txt").never_says("later");
    work.git("reset -q --hard HEAD~");
    alice.ok("run fix");
    alice.ok("diff fix").says("+fixed").never_says("other");
    alice.ok("export fix --format agent-result").says("src/fix.txt").never_says("other.txt");
}

#[test]
fn log_follows_a_worker_until_it_ends() {
    let world = World::new();
    let worker = world.script("implement", "echo early words; mark spoke; await go; echo late words; echo x >new.txt");
    let alice = world.project(&format!("{CHECKED}[workers]\nimplement = {{ run = '{worker}' }}"));
    let run = alice.start("admit fix -m Fix --run").reaches(&world, "spoke");
    let follower = alice.start_sh("git progression log fix --follow >../followed");
    wait_until("the first words are shown", || alice.has("../followed") && alice.read("../followed").contains("early"));
    alice.task("fix").has("/waits_for", "running");
    world.mark("go");
    run.finish().exits(3);
    follower.finish().exits(0);
    let followed = alice.read("../followed");
    assert!(followed.contains("| late words") && followed.contains("1 of 1 checks passed"), "{followed}");
    Task(alice.ok("log fix --json").json()).has("/transitions/0/actor", "alice@example.com");
}

#[test]
fn the_board_stands_alone_and_links_dependencies() {
    let world = World::new();
    let alice = world.project(CHECKED);
    submitted(&alice, "first", "--accept 'It works'");
    alice.ok("admit second -m Second --queue --after first");
    alice.ok("board ../board.html").says("2 tasks");
    let page = alice.read("../board.html");
    for part in [r##"<a href="#task-first">"##, r#"id="task-first""#, "It works", "1 of 1 checks passed"] {
        assert!(page.contains(part), "{part} is not in {page}");
    }
    assert!(!page.contains("http:") && !page.contains("https:") && !page.contains("src="));
    alice.refused("board absent/board.html", "io");
}

#[test]
fn the_stop_hook_holds_an_agent_only_while_it_can_do_something() {
    let world = World::new();
    let alice = world.project(CHECKED);
    let work = alice.admit("fix", "--accept 'It works'");
    let stop = |at: &Shell, again: bool| {
        world.shell().write("stop.json", &json!({ "cwd": at.dir, "stop_hook_active": again }).to_string());
        world.shell().sh("git progression hook agent-stop <stop.json").exits(0)
    };
    assert_eq!(stop(&work, false).says("It works").says("git progression submit fix").json()["decision"], "block");
    for (at, again) in [(&work, true), (&alice, false), (&world.shell(), false)] {
        assert_eq!(stop(at, again).stdout(), "");
    }
    work.commit("src/fix.txt", "fixed");
    work.ok("submit");
    assert_eq!(stop(&work, false).stdout(), "");
    work.sh("echo nonsense | git progression hook agent-stop").exits(1).says("stdin");
}
