//! Ways to seem finished without being so. None of them lands.

use super::*;
use crate::support::World;

#[test]
fn workers_that_do_nothing_land_nothing() {
    let world = World::new();
    let alice = world.project(&format!("{CHECKED}{}", world.workers("true", "true")));
    alice.run("admit fix -m Fix --run").exits(3);
    alice.run("run fix").exits(3);
    alice.task("fix").raised("no-change").has("/candidate", ());
    assert_eq!((world.count("implement"), world.count("verify"), mainline(&alice)), (1, 0, 1));
}

#[test]
fn only_a_whole_report_on_the_candidate_approves() {
    let met = r#""criteria": [{"id": "1", "met": true}]"#;
    let blocking = r#""findings": [{"severity": "blocking", "summary": "Broken"}]"#;
    for (verify, code) in [
        ("echo approve".to_owned(), "bad-report"),
        ("echo 'Looks good' >$PROGRESSION_REPORT".to_owned(), "bad-report"),
        ("mkfifo $PROGRESSION_REPORT".to_owned(), "bad-report"),
        ("verdict approve".to_owned(), "bad-report"),
        (format!("PROGRESSION_HEAD=$(git rev-parse main); verdict approve '{met}'"), "bad-report"),
        (format!("verdict approve '{met}'; exit 1"), "worker-failed"),
        (format!("verdict approve '{met}, {blocking}'"), "contradictory-verdict"),
        (format!("verdict uncertain '{met}'"), "uncertain-verdict"),
        (format!("echo mended >src/app.txt; verdict approve '{met}'"), "verifier-edited"),
    ] {
        let world = World::new();
        let alice = world.project(&world.workers(EDIT, &verify));
        alice.run("admit fix -m Fix --accept 'It works' --run").exits(3);
        alice.task("fix").raised(code);
        assert_eq!(mainline(&alice), 1, "{verify}");
    }
}

#[test]
fn a_candidate_cannot_edit_its_exam() {
    for (change, path) in [
        ("echo \"review = 'none'\" >.progression.toml", ".progression.toml"),
        ("echo true >tools/test.sh", "tools/test.sh"),
        ("echo more >>ci/steps", "ci/steps"),
        ("git mv ci/steps src/steps", "ci/steps"),
    ] {
        let world = World::new();
        let workers = world.workers(change, APPROVE);
        let alice = world.project(&format!("protect = ['ci']\n[checks]\ntest = 'sh tools/test.sh'\n{workers}"));
        alice.write("ci/steps", "build\n");
        let tip = alice.commit("tools/test.sh", &world.script("check", ""));

        alice.run("admit fix -m Fix --run").exits(3).says(path);
        alice.task("fix").raised("protected-path");
        assert_eq!((world.count("check"), world.count("verify"), alice.rev("main")), (0, 0, tip));
    }
}

#[test]
fn a_decision_covers_the_protected_content_that_was_shown() {
    let world = World::new();
    let alice = world.project(&format!("protect = ['README']\n{CHECKED}"));
    let (bob, work) = (alice.by("bob"), alice.admit("fix", "--review none"));
    work.commit("README", "First.\n");
    work.run("submit").exits(1);
    let first = alice.task("fix").raised("protected-path");
    alice.refused(&first.decide("approve"), "needs-terminal");
    bob.ok(&first.decide("approve"));

    work.commit("README", "Second.\n");
    work.run("submit").exits(1);
    bob.refused(&first.decide("approve"), "stale-digest");
    bob.ok(&alice.task("fix").raised("protected-path").decide("approve"));
    alice.ok("run fix");
    assert_eq!(alice.read("README"), "Second.\n");
}

#[test]
fn a_merge_that_follows_a_rename_into_a_protected_path_needs_a_decision() {
    let world = World::new();
    let alice = world.project("protect = ['ci']\n[checks]\ntest = 'true'");
    let work = alice.admit("fix", "");
    work.commit("src/app.txt", "two\n");
    submit_and_approve(&work);
    alice.git("mv src ci");
    let tip = alice.commit_all("Move it");
    alice.run("run fix").exits(3).says("ci/app.txt");
    alice.task("fix").raised("protected-path");
    assert_eq!(alice.rev("main"), tip);
}

#[test]
fn the_gate_sees_no_ignored_file_of_the_worktree_or_of_an_earlier_gate() {
    let world = World::new();
    let alice = world.project("");
    let earlier = alice.admit("earlier", "--check 'touch needed.local'");
    earlier.commit("README", "Earlier.\n");
    earlier.ok("submit");

    let work = alice.admit("fix", "--check 'test -e needed.local'");
    work.write("needed.local", "");
    work.commit("src/app.txt", "two\n");
    work.ok("check");
    work.run("submit").exits(1);
    alice.task("fix").is("implement").has("/corrections", 1);
}

#[test]
fn a_check_that_changes_tracked_files_does_not_count() {
    for check in ["echo mended >src/app.txt", "echo mended >src/app.txt; git commit -qam Mend"] {
        let world = World::new();
        let alice = world.project(&format!("[checks]\ntest = '{check}'"));
        implemented(&alice, "fix").run("submit").exits(1).says("changed tracked files");
        alice.task("fix").is("implement");
    }
}

#[test]
fn an_amended_candidate_needs_its_own_verdict_and_gate() {
    let world = World::new();
    let alice = world.project(&format!("[checks]\ntest = '{}'", world.script("check", "")));
    let (bob, work) = (alice.by("bob"), approved(&alice, "fix"));
    let first = work.rev("HEAD");
    work.write("src/fix.txt", "amended\n");
    work.git("commit -qa --amend --no-edit");
    work.ok("submit");
    alice.run("run fix").exits(3);
    assert_eq!((world.count("check"), mainline(&alice)), (2, 1));

    bob.refused(&format!("review fix --approve --head {first}"), "stale-head");
    assert!(!bob.run("review fix --approve").says("--head").succeeded());
    bob.ok(&format!("review fix --approve --head {} --run", work.rev("HEAD")));
    assert_eq!(alice.read("src/fix.txt"), "amended\n");
}

#[test]
fn no_contributor_of_any_round_verifies() {
    let world = World::new();
    let alice = world.project(CHECKED);
    let work = alice.admit("fix", "");
    work.write("src/app.txt", "two\n");
    work.by("bob").commit_all("Change it\n\nCo-authored-by: Carol <Carol@Example.com>");
    work.ok("submit");
    work.git("reset -q --hard main");
    let head = work.commit("src/app.txt", "three\n");
    work.ok("submit");
    for person in ["alice", "bob", "carol"] {
        alice.by(person).refused(&format!("review fix --approve --head {head}"), "not-independent");
    }
}

#[test]
fn a_worker_can_read_and_check_but_not_write() {
    let world = World::new();
    let implement = "git progression status; git progression check
        git progression abandon --json >$WORLD/answer || echo done >src/app.txt";
    let alice = world.project(&format!("{CHECKED}{}", world.workers(implement, APPROVE)));
    alice.ok("admit fix -m Fix --run");
    assert!(world.shell().read("answer").contains("inside-worker"));
}

#[test]
#[cfg(target_os = "linux")]
fn a_worker_that_clears_its_environment_is_still_a_worker() {
    let world = World::new();
    let verify =
        r#"env -i PATH="$PATH" HOME=$WORLD/home/bob git progression review fix --approve --json >$WORLD/answer"#;
    let alice = world.project(&world.workers(EDIT, verify));
    alice.run("admit fix -m Fix --run").exits(3);
    assert!(world.shell().read("answer").contains("inside-worker"));
}
