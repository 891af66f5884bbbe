//! The life cycle with nobody watching: what workers are given, and what is made of their work.

use std::os::unix::fs::PermissionsExt;

use super::*;
use crate::support::{Task, World};

#[test]
fn workers_take_a_task_through_corrections_to_done() {
    let world = World::new();
    let implement = "n=$(count implement); cat >$WORLD/brief$n; echo 'All tests pass!'
        case $n in 1) echo a bug;; 2) echo rough;; *) echo smooth;; esac >src/app.txt";
    let verify = r#"if grep -q smooth src/app.txt; then verdict approve '"criteria": [{"id": "1", "met": true}]'
        else verdict block '"findings": [{"severity": "blocking", "summary": "Too rough"},
                                        {"severity": "advisory", "summary": "Odd name"}]'; fi"#;
    let alice = world.project(&format!("{CHECKED}{}", world.workers(implement, verify)));
    alice.admit("unrelated", "");

    let ran = alice.ok("admit fix -m 'Smooth it out' --accept 'No splinters' --run --json");
    Task(ran.json()).has("/tasks/0/phase", "done").has("/tasks/0/corrections", 2);
    assert_finished(&alice, "fix");
    assert_eq!((alice.read("src/app.txt"), mainline(&alice)), ("smooth\n".into(), 2));
    assert_eq!((world.count("implement"), world.count("verify")), (3, 2));

    let brief = |n: u32| world.shell().sh(&format!("cat brief{n}")).says("Smooth it out").says("No splinters");
    brief(1).never_says("Work on unrelated");
    brief(2).says("src/app.txt:1:a bug");
    brief(3).says("Too rough").never_says("Odd name").never_says("src/app.txt:1:a bug");
}

#[test]
fn commits_are_the_dispatchs_so_whoever_ran_it_may_review() {
    let world = World::new();
    let implement = world.script("implement", "echo two >src/app.txt; git commit -qam Two; echo left >src/left.txt");
    let alice = world.project(&format!("{CHECKED}[workers]\nimplement = {{ run = '{implement}' }}"));
    alice.run("admit fix -m Fix --run").exits(3);

    let candidate = alice.task("fix").is("verify").text("/candidate").to_owned();
    let authors = alice.git(&format!("log --format=%ae main..{candidate}"));
    assert_eq!(authors.lines().filter(|author| author.ends_with("@worker.invalid")).count(), 2, "{authors}");
    alice.ok("review fix --approve --run");
    assert_eq!(alice.read("src/left.txt"), "left\n");
}

#[test]
fn each_worker_runs_in_its_own_place_with_the_documented_variables() {
    let world = World::new();
    let note = "cmp - \"$PROGRESSION_BRIEF\"; { env; pwd; git rev-parse HEAD; } >$WORLD/$PROGRESSION_ROLE.seen";
    let alice = world.project(&world.workers(&format!("{note}; {EDIT}"), &format!("{note}; {APPROVE}")));
    alice.env("SECRET", "open-sesame").ok("admit fix -m Fix --run");

    for (role, folder) in [("implement", "repo.progression/fix\n"), ("verify", "repo.progression/_gate/")] {
        let seen = world.shell().sh(&format!("cat {role}.seen")).exits(0);
        seen.says("PROGRESSION_TASK=fix\n")
            .says("PROGRESSION_BASE=")
            .says("PROGRESSION_DISPATCH=")
            .says("PROGRESSION_PORT=")
            .says(folder);
    }
    assert!(world.shell().read("verify.seen").ends_with(&format!("\n{}\n", alice.rev("main"))));

    alice.sh("grep -rl open-sesame .git").exits(1);
    alice.try_git("log -p --all").exits(0).never_says("open-sesame");
    let artifacts = alice.dir.join(".git/progression/tasks").read_dir().unwrap().next().unwrap().unwrap();
    assert_eq!(artifacts.metadata().unwrap().permissions().mode() & 0o777, 0o700);
}

#[test]
fn a_persons_worktree_gets_a_worker_only_when_handed_over() {
    let world = World::new();
    let alice = world.project(&world.workers(EDIT, APPROVE));
    alice.admit("fix", "");
    alice.run("run fix").exits(3);
    assert_eq!(world.count("implement"), 0);
    alice.ok("run fix --dispatch");
}

#[test]
fn a_worker_that_fails_is_sent_again_only_when_asked() {
    for (first, code) in [
        ("echo 'Out of ideas' >&2; exit 7", "worker-failed"),
        ("no-such-program", "worker-missing"),
        (r#"echo '{"status": "blocked", "summary": "No access"}' >$PROGRESSION_REPORT"#, "worker-blocked"),
        ("echo two >src/app.txt; echo '{' >$PROGRESSION_REPORT", "bad-report"),
    ] {
        let world = World::new();
        let implement = format!("if [ $(count implement) = 1 ]; then {first}; else {EDIT}; fi");
        let alice = world.project(&world.workers(&implement, APPROVE));
        alice.run("admit fix -m Fix --run").exits(3);
        alice.run("run fix").exits(3);
        assert_eq!(world.count("implement"), 1);

        alice.ok(&alice.task("fix").raised(code).has("/corrections", 0).resume());
        alice.ok("run fix");
        assert_eq!(world.count("implement"), 2);
    }
}

#[test]
fn all_that_a_worker_leaves_is_committed_whatever_git_is_set_to() {
    for (setup, first) in [
        ("git config core.ignoreStat true", "true"),
        ("true", "git update-index --assume-unchanged src/app.txt"),
        ("true", "git update-index --skip-worktree .gitignore"),
        ("git sparse-checkout set src", "true"),
        ("git config core.autocrlf true; git config core.safecrlf true", "true"),
        ("git config commit.cleanup strip", "true"),
    ] {
        let world = World::new();
        let implement = format!("{first}; echo two >src/app.txt; rm README; mkdir new; echo new >new/file");
        let alice = world.project(&world.workers(&implement, APPROVE));
        alice.sh(setup).exits(0);
        alice.ok("admit fix -m '#12 fix' --run");
        let landed = alice.git("show --name-status --format=%s main");
        assert_eq!(landed, "#12 fix\n\nD\tREADME\nA\tnew/file\nM\tsrc/app.txt", "{setup}; {first}");
    }
}

#[test]
fn files_that_cannot_be_committed_raise_an_exception_that_says_what_to_do() {
    for (mess, says, cure) in [
        ("git init -q sub", "remove sub/.git", "rm -rf sub/.git"),
        ("cd sub; git init -q; git add .; git commit -qm Sub", "remove sub/.git", "rm -rf sub/.git"),
        ("echo 'file filter=broken' >sub/.gitattributes", "/commit.log", "rm sub/.gitattributes"),
    ] {
        let world = World::new();
        let implement = format!("if [ $(count implement) = 1 ]; then mkdir sub; echo new >sub/file; {mess}; fi");
        let alice = world.project(&world.workers(&implement, APPROVE));
        alice.sh("git config filter.broken.clean $WORLD/absent; git config filter.broken.required true").exits(0);
        alice.run("admit fix -m Fix --run --json").exits(3).says(says);
        alice.try_git("log -p refs/progression/tasks/fix").exits(0).never_says(&world.path("").to_string_lossy());

        world.shell().cd("repo.progression/fix").sh(cure).exits(0);
        alice.ok(&alice.task("fix").raised("worker-failed").resume());
        alice.ok("run fix");
        assert_eq!(alice.read("sub/file"), "new\n");
    }
}

#[test]
fn a_cache_that_appears_while_a_worker_works_is_not_committed() {
    let world = World::new();
    let workers = world.workers(&format!("{EDIT}; mkdir out; touch out/object"), APPROVE);
    let alice = world.project(&format!("environment.cache = ['out']\n{workers}"));
    alice.ok("admit fix -m Fix --run");
    assert_eq!(alice.git("diff --name-only main~ main"), "src/fix.txt");
}

#[test]
fn an_edit_under_skip_worktree_is_never_committed() {
    for also in ["true", "git update-index --assume-unchanged README"] {
        let world = World::new();
        let prepare = format!("git update-index --skip-worktree README && {also} && echo $TOKEN >README");
        let alice = world.project(&format!("{}\n[environment]\nprepare = '{prepare}'", world.workers(EDIT, APPROVE)));
        alice.env("TOKEN", "hunter2").run("admit fix -m Fix --run").exits(3).says("never committed: README");
        alice.task("fix").raised("worker-failed");
        alice.try_git("log --all -p").exits(0).never_says("hunter2");
    }
}
