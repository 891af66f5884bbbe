//! Oversized and deeply nested input, under a cap on memory and on processor time.

use crate::support::{Ran, Shell, World};

/// 1 GiB of address space, and 20 seconds of processor time for each process.
const CAPS: &str = "ulimit -v 1048576; ulimit -t 20";
const CHECKED: &str = "checks.test = 'true'";

#[track_caller]
fn capped(at: &Shell, args: &str) -> Ran {
    at.sh(&format!("{CAPS}; git-progression --json {args}"))
}

/// Values that are valid in TOML and in JSON but for their depth, and just under the limit of size.
fn nested() -> [String; 2] {
    ["[".repeat(500_000) + &"]".repeat(500_000), "[".repeat(1_000_000)]
}

#[test]
fn contracts_and_reports_are_refused_by_name() {
    let world = World::new();
    let alice = world.project(CHECKED);
    let work = alice.admit("fix", "");
    work.commit("src/fix.txt", "done\n");
    work.ok("submit");
    let commands = [("admit other --from", "bad-contract"), ("review fix --report", "bad-report")];

    std::fs::File::create(world.path("huge")).unwrap().set_len(8 << 30).unwrap();
    for (command, code) in commands {
        capped(&alice.by("bob"), &format!("{command} ../huge")).fails_with("too-large");
        for deep in nested() {
            let import = format!(r#"{{"source_branch": "main", "metadata": {{"a": {deep}}}}}"#);
            for text in [format!("allow = {deep}"), format!(r#"{{"findings": {deep}}}"#), import] {
                world.shell().write("deep", &text);
                capped(&alice.by("bob"), &format!("{command} ../deep")).fails_with(code);
            }
        }
    }
}

#[test]
fn policies_are_refused_by_name() {
    let world = World::new();
    let alice = world.project(CHECKED);
    let matrix: String = (0..60).map(|n| format!("V{n} = ['a', 'b']\n")).collect();
    for (policy, code) in [
        ("#".repeat(2 << 20), "too-large"),
        (format!("[checks.test]\nrun = 'true'\n[checks.test.matrix]\n{matrix}"), "too-large"),
        (format!("protect = {}", nested()[0]), "bad-policy"),
        (format!("{}a = 1", "a.".repeat(400_000)), "bad-policy"),
    ] {
        alice.commit(".progression.toml", &policy);
        capped(&alice, "admit fix -m Fix").fails_with(code);
    }
}

#[test]
fn scripts_that_nest_or_expand_without_end_are_read_within_the_caps() {
    let doubling: String = (1..60).map(|n| format!("V{n}=$V{0}$V{0}\n", n - 1)).collect();
    let recipes: String = (1..60).map(|n| format!("V{n} = $(V{0}) $(V{0})\n", n - 1)).collect();
    for (path, text) in [
        ("run.sh", "$(".repeat(200_000)),
        ("run.sh", "\"${a:-".repeat(100_000)),
        ("run.sh", "env ".repeat(100_000)),
        ("run.sh", "eval ".repeat(100_000)),
        ("run.sh", format!("V0=ab\n{doubling}$V59")),
        ("Makefile", format!("V0 = ab\n{recipes}test:\n\t$(V59)\n")),
        ("package.json", format!(r#"{{"scripts": {}}}"#, nested()[0])),
    ] {
        let world = World::new();
        let alice = world.project("checks.test = 'exit 0; ./run.sh; make test; npm test'");
        alice.commit(path, &text);
        let work = alice.admit("fix", "");
        work.commit("src/fix.txt", "done\n");
        let ran = capped(&work, "submit");
        assert!(ran.stdout().starts_with('{'), "{path} starts with {:?}: {ran}", &text[..12]);
    }
}

#[test]
fn a_deep_junit_report_and_an_agents_endless_braces_are_read_within_the_caps() {
    let world = World::new();
    world.shell().write("deep.xml", &"<testsuite name='a'>".repeat(50_000));
    world.shell().write("braces", &r#"{"a":"#.repeat(200_000));
    let alice = world.project("checks.test = { run = 'cp $WORLD/deep.xml out.local', junit = 'out.local' }");
    let work = alice.admit("fix", "");
    work.commit("src/fix.txt", "done\n");
    capped(&work, "submit").exits(1).says("left no JUnit report");

    world.shell().executable("bin/claude", "cat $WORLD/braces");
    alice.git("config progression.implementer claude");
    let admit = "git-progression --json admit other -m Fix --run";
    alice.sh(&format!("{CAPS}; PATH=$WORLD/bin:$PATH {admit}")).exits(3).says("worker-failed");
}

#[test]
fn the_server_refuses_them_too() {
    let world = World::new();
    let alice = world.project(&format!("share = true\n{CHECKED}"));
    let server = world.remote_for(&alice);
    server.ok("hook install --trust-emails");
    let push = |tree: &str, code: &str| {
        let commit = format!("$(git commit-tree -m Forged $({tree} | git mktree))");
        let script = format!("commit={commit}; {CAPS}; git push origin $commit:refs/progression/tasks/fix");
        alice.sh(&script).exits(1).says(&format!("[{code}]"));
    };
    let record = r"printf '100644 blob %s\trecord.json\n' $(git hash-object -w ../record)";
    world.shell().write("record", &" ".repeat(17 << 20));
    push(record, "too-large");
    for deep in nested() {
        world.shell().write("record", &format!(r#"{{"schema": 1, "evidence": {deep}}}"#));
        push(record, "bad-record");
    }
    server.sh(&format!("{CAPS}; git-progression hook pre-receive </dev/zero")).says("[usage]");
    assert_eq!(server.git("for-each-ref refs/progression/tasks"), "");
}
