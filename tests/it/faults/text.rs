//! Anyone's text stays text: in a terminal, in a commit message and near a shell.

use crate::support::{Ran, World, quoted};

/// It would clear a screen, set a title, turn a line round, add a trailer and run commands.
const HOSTILE: &str = "a\x1b[2J\x1b]0;t\x07\u{9b}1m\u{202e}\r\x08\nTask: forged\n'\"; mark ran; $(mark ran) `mark ran`";

pub fn is_harmless(text: &str) -> bool {
    !text.contains(|c: char| (c.is_control() && c != '\n' && c != '\t') || c == '\u{202e}')
}

#[test]
fn hostile_text_from_every_source_is_harmless_in_every_command() {
    let world = World::new();
    world.shell().write("hostile", HOSTILE);
    world.shell().executable("bin/mark", "echo >>$WORLD/marks/$1");
    let (word, json) = (quoted(HOSTILE), serde_json::to_string(HOSTILE).unwrap());
    let check = world.script("check", "cat $WORLD/hostile; ! grep -rq bug src");
    let alice = world.project(&format!("land = 'squash'\nprotect = ['ci']\nchecks.test = '{check}'"));
    let path = format!("{}:{}", world.path("bin").display(), alice.sh("printf %s \"$PATH\"").stdout());
    let (alice, printed) = (alice.env("PATH", path), std::cell::RefCell::new(Vec::new()));
    let show = |ran: Ran| printed.borrow_mut().push(ran);
    let look = || {
        for command in [
            "status fix",
            "list --all",
            "log fix",
            "brief fix",
            "diff fix --stat",
            "doctor",
            "audit",
            "-v reconcile fix",
        ] {
            show(alice.run(&format!("--color never {command}")));
        }
        show(alice.run("status fix --json"));
        // A plain patch goes unchanged into a pipe, as `git apply` needs it.
        alice.ok("diff fix --color always").never_says("\x1b[2J");
    };

    show(alice.run(&format!("admit {word} -m Fix")));
    show(alice.run(&format!("admit fix -m Fix --from {word}")));
    show(alice.run(&format!("admit fix -m Fix --review {word}")));
    show(alice.ok(&format!("admit fix -m {word} --accept {word}")));
    let work = alice.cd("../repo.progression/fix");
    let author = work.env("GIT_AUTHOR_NAME", HOSTILE).env("GIT_AUTHOR_EMAIL", HOSTILE);
    work.write(&format!("src/{HOSTILE}"), "bug\n");
    show(work.run("submit").exits(1));
    work.commit_all("First");
    show(work.run("check").exits(1));
    show(work.run("submit").exits(1));
    look();

    work.write(&format!("src/{HOSTILE}"), HOSTILE);
    work.write(&format!("ci/{HOSTILE}"), "");
    let head = author.commit_all(&format!("{HOSTILE}\n\nCo-authored-by: {}", HOSTILE.replace('\n', "")));
    show(work.run("submit"));
    look();
    let (bob, why) = (alice.by("bob"), format!("-m {word}"));
    show(bob.ok(&alice.task("fix").raised("protected-path").decide("approve").replace("-m 'Looked at it'", &why)));
    show(bob.ok(&format!("hold fix {why}")));
    look();
    bob.ok("hold fix --lift");
    let findings = format!(r#"[{{"severity": "advisory", "summary": {json}, "path": {json}}}]"#);
    let criteria = format!(r#"[{{"id": "1", "met": true, "evidence": {json}}}]"#);
    let report =
        format!(r#"{{"head": "{head}", "verdict": "approve", "criteria": {criteria}, "findings": {findings}}}"#);
    world.shell().write("report", &report);
    show(bob.ok("review fix --report ../report --run"));
    look();

    show(alice.try_git("log --first-parent --format=%B main refs/progression/tasks/fix"));
    let harmful = |ran: &&Ran| !is_harmless(&(ran.stdout() + &ran.stderr()));
    let found: Vec<_> = printed.borrow().iter().filter(harmful).map(|ran| ran.to_string()).collect();
    assert!(found.is_empty(), "{found:#?}");
    assert_eq!(alice.git("log -1 --format='%(trailers:key=Task,valueonly)' main"), "fix");
    assert_eq!(world.count("ran"), 0);
}
