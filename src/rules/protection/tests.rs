use super::*;
use crate::model::Source;

type Tree<'a> = &'a [(&'a str, &'a str)];

/// A text that starts with `->` is a link, and `-` in `edits` is a deletion.
fn judge(policy: &str, base: Tree, edits: Tree) -> Protected {
    let policy = Policy::parse(policy.as_bytes()).unwrap();
    let mut contract = Contract::new("t".parse().unwrap(), "x".into(), "main".parse().unwrap());
    contract.sources.push(Source {
        path: "spec/a.md".parse().unwrap(),
        digest: Digest::of_bytes(""),
        background: true,
    });
    let read = |side, path: &str| {
        let edits = if side == Side::After { edits } else { &[] };
        let text = edits.iter().chain(base).find(|file| file.0 == path).map(|file| file.1).filter(|&text| text != "-");
        Ok(text.map(|text| File {
            mode: if text.starts_with("->") { 0o120000 } else { 0o100644 },
            id: Digest::of_bytes(text).as_str().parse().unwrap(),
            bytes: Some(text.trim_start_matches("->").into()),
        }))
    };
    let changed: Vec<_> = edits.iter().map(|file| file.0.to_owned()).collect();
    touched(&Exam { policy: &policy, contract: &contract }, &changed, &read).unwrap()
}

/// Edits the paths in both lists, and expects just the first to be protected.
#[track_caller]
fn expect(policy: &str, base: Tree, protected: &str, free: &str) {
    let edits: Vec<_> = protected.split_whitespace().chain(free.split_whitespace()).map(|path| (path, "new")).collect();
    let mut expected: Vec<_> = protected.split_whitespace().collect();
    expected.sort();
    assert_eq!(judge(policy, base, &edits).keys().collect::<Vec<_>>(), expected, "{policy}");
}

fn check(command: &str) -> String {
    format!("checks.c = '''{command} '''")
}

#[test]
fn declared_and_steering_files_are_protected_even_among_tests() {
    let protected = ".progression.toml ci/a spec/a.md tests/agents.MD a/.Claude/settings.json .mcp.json docs/rules.md";
    expect("protect = ['ci']", &[("CLAUDE.md", "->docs/rules.md")], protected, "src/a.rs MY_AGENTS.md docs/b.md");
}

#[test]
fn what_a_command_executes_is_protected() {
    for command in [
        "./a/x",
        "a/x --flag data",
        "bash -euo pipefail a/x",
        "bash -xeuo pipefail a/x",
        "bash -exo pipefail +o noclobber -eO extglob a/x",
        "$SHELL a/x",
        "flock -w 5 data taskset -c 0 ionice -c3 -n 7 a/x",
        "flock data -c 'sh a/x'",
        "find a -name 'x*' -exec sh {} +",
        "find b a -type f -exec echo {} \\; -exec {} \\;",
        "python3.12 -u a/x data",
        "node a/x data",
        "node --require ./a/x --test data",
        ". ./a/x",
        "true && false || echo 'a;b' | sh a/x; true",
        "cd a && ./x",
        "(cd b; true); cd b; cd -; 2>&1 a/x >data",
        "A=1 env -u B C=2 timeout -k 1 5s nice -n 3 a/x",
        "sh -ec 'cd a; sh \"x\"'",
        "test \"$(a/x)\" = `cat data`",
        "if ! sh < a/x; then exit 1; fi",
        "cat a/x | sh",
        "for f in b/y a/x; do sh $f; done",
        "uv run --with y python a/x",
        "PATH=a:$PATH x",
        "${PYTHON:-python3} \"$PWD/b/../a/x\"",
        "cat <<E\nit's\nE\na/x # ./data",
    ] {
        expect(&check(command), &[], "a/x", "data x");
    }
}

#[test]
fn what_a_command_only_reads_is_free() {
    for command in [
        "grep x src/a",
        "test -f src/a",
        "sh -n src/a",
        "find src -exec grep x {} +",
        "node --check src/a",
        "python -c 'print(1)' src/a",
        "python -m py_compile src/a",
        "echo 'x; src/a' > src/a",
        "sh tests/run.sh src/a",
        "sh \"$1\"; /src/a; ../src/a",
    ] {
        expect(&check(command), &[], "", "src/a tests/run.sh");
    }
}

#[test]
fn every_command_of_the_policy_counts() {
    let policy = "checks.c = { run = 'cd $D && ./$S.sh', dir = 'web', matrix = { D = ['p', 'q'], S = ['a', 'b'] } }
        workers.verify = './w'
        environment = { prepare = './p', teardown = './t' }
        channels.x = { publish = './pub', confirm = './con' }";
    expect(policy, &[], "web/p/a.sh web/p/b.sh web/q/a.sh web/q/b.sh w p t pub con", "a.sh web/p/c.sh");
}

#[test]
fn only_a_checks_scripts_are_free_among_the_tests() {
    for runner in ["script/test", "bin/test", "test", "bin/spec", "scripts/tests"] {
        expect(&check(&format!("./{runner}; sh spec/*.sh; sh test_a.sh")), &[], runner, "spec/a.sh test_a.sh");
    }
    expect(&check("make -C test"), &[("test/Makefile", "all:\n\tsh a.sh")], "test/Makefile", "test/a.sh");
    expect(&check("cd test && just"), &[], "test/justfile", "");
    expect(&check("npm -C packages/test test"), &[], "", "packages/test/a.js");
    let base = [("packages/test/package.json", r#"{"scripts": {"test": "jest"}}"#)];
    assert_eq!(judge(&check("npm -C packages/test test"), &base, &[(base[0].0, "{}")]).len(), 1);
    let policy = "checks.c = 'sh test/verify.sh; sh test/a.sh'
        workers.verify = 'sh test/verify.sh'
        environment.prepare = 'test/p'
        channels.x = { publish = 'test/pub', confirm = 'true' }";
    expect(policy, &[("test/verify.sh", "test/more.sh")], "test/verify.sh test/more.sh test/p test/pub", "test/a.sh");
}

#[test]
fn a_sourced_file_counts_wherever_it_is() {
    expect(&check("./ci.sh"), &[("ci.sh", ". ./lib/run-checks.sh; lib/app.sh")], "lib/run-checks.sh", "lib/app.sh");
}

#[test]
fn makes_own_variables_are_understood() {
    for rule in
        ["t:\n\t$(SHELL) t.sh", "t: a\nt: t.sh a\n\tsh $<", "t: t.sh ; sh $<", "t: t.sh\n\tsh $^", "t:\n\t./$@.sh"]
    {
        expect(&check("make"), &[("Makefile", rule)], "t.sh", "a");
    }
}

#[test]
fn links_are_followed() {
    let base = [("bin", "->real"), ("real/x", "->../y"), ("loop", "->loop")];
    expect(&check("bin/x; ./loop"), &base, "bin real/x y loop", "real/z");
}

#[test]
fn a_script_protects_its_helpers_and_not_the_code_under_test() {
    let base = [("qa/run.sh", ". \"$(dirname \"$0\")/lib.sh\"\npython src/app.py\ntools/gen\nmake\nqa/run.sh")];
    expect(&check("qa/run.sh"), &base, "qa/run.sh qa/lib.sh tools/gen Makefile", "src/app.py");
}

#[test]
fn runners_cannot_be_replaced() {
    expect(&check("cd a && cargo test"), &[], ".cargo/config.toml a/.cargo/config", "Cargo.toml b/.cargo/config");
    expect(&check("python -m pytest"), &[], "pytest.py pytest/__main__.py pytest.ini", "app.py");
    expect(&check("npm test"), &[], ".npmrc node_modules/.bin/jest", "package-lock.json");
}

#[test]
fn make_and_just_are_followed_for_the_targets_that_run() {
    let makefile =
        "PY := python3\ninclude mk/a.mk\nserve:\n\t$(PY) app.py\ntest: lint\n\t@$(PY) t.py\n\t$(MAKE) -C sub\n";
    let base = [("Makefile", makefile), ("mk/a.mk", "lint: ; ./lint.sh"), ("sub/Makefile", "all:\n\t./s.sh")];
    expect(&check("make -j2 test"), &base, "Makefile GNUmakefile mk/a.mk t.py lint.sh sub/Makefile sub/s.sh", "app.py");
    let justfile = "import 'a.just'\nx := 't'\ntest arg='1': lint\n  sh {{ x }}.sh\nserve:\n  ./app\n";
    let base = [("justfile", justfile), ("a.just", "lint:\n  ./l.sh")];
    expect(&check("cd sub && just test"), &base, "justfile sub/justfile a.just t.sh l.sh", "app");
}

#[test]
fn package_scripts_are_protected_and_dependencies_are_free() {
    let old =
        r#"{"scripts": {"test": "npm run unit", "pretest": "./pre", "unit": "node u.js", "start": "node app.js"}}"#;
    let base = [("package.json", old)];
    let edit = |text: &str| judge(&check("pnpm test"), &base, &[("package.json", text)]);
    expect(&check("pnpm test"), &base, "pre u.js", "app.js");
    assert!(edit(&old.replacen('{', r#"{"dependencies": {"a": "1"},"#, 1)).is_empty());
    let cheat = edit(r#"{"scripts": {"test": "true"}}"#);
    assert_eq!(cheat.keys().collect::<Vec<_>>(), ["package.json#scripts"]);
    assert_eq!(cheat, edit(r#"{"version": "2", "scripts": {"test": "true"}}"#));
    for other in [r#"{"scripts": {"test": ":"}}"#, "-", "not json", "->other.json"] {
        assert!(edit(other).len() == 1 && edit(other) != cheat, "{other}");
    }
}

#[test]
fn workspaces_count_when_the_command_runs_them() {
    let member = ("p/a/package.json", r#"{"scripts": {"test": "sh run.sh"}}"#);
    let base = [("package.json", r#"{"scripts": {"test": "pnpm -r test"}}"#), member];
    let edits = [(member.0, "{}"), ("p/a/run.sh", ""), ("p/a/index.js", ""), ("p/new/package.json", member.1)];
    let keys = |command| judge(&check(command), &base, &edits).into_keys().collect::<Vec<_>>();
    assert_eq!(keys("pnpm test"), ["p/a/package.json#scripts", "p/a/run.sh"]);
    assert!(keys("pnpm lint").is_empty());
}

#[test]
fn a_digest_covers_exactly_the_new_content() {
    let edit = |text, other| judge(&check("./x"), &[("x", "old")], &[("x", text), ("src/a", other)]);
    assert_eq!(edit("a", "1"), edit("a", "2"));
    assert_ne!(edit("a", "1"), edit("b", "1"));
    assert_ne!(edit("a", "1"), edit("-", "1"));
    assert_eq!(edit("-", "1").len(), 1);
}

#[test]
fn a_command_too_deep_to_follow_protects_everything() {
    expect(&check(&format!("{}true", "env ".repeat(100))), &[], "src/a", "tests/a");
}
