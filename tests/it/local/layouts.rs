//! The same behaviour in every kind of repository, and under any git config.

use super::*;
use crate::support::{World, quoted};

/// Lands one task by fast-forward, and a second by a merge on top of it.
#[track_caller]
fn assert_life_cycle(repo: &Shell) {
    for id in ["first", "second"] {
        approved(repo, id);
    }
    for id in ["first", "second"] {
        repo.ok(&format!("run {id}"));
        assert_finished(repo, id);
        assert!(repo.has(&format!("src/{id}.txt")));
    }
    repo.ok("list --all").says("first").says("second");
    assert_eq!(repo.git("status --porcelain"), "");
    repo.git("fsck --strict");
}

#[test]
fn sha256() {
    let world = World::new();
    assert_life_cycle(&world.init("repo", "--object-format=sha256").seed(CHECKED));
}

#[test]
fn reftable() {
    let world = World::new();
    let version = world.shell().git("version");
    let version: Vec<u32> = version.split([' ', '.']).filter_map(|part| part.parse().ok()).collect();
    if version < vec![2, 45] {
        world.shell().try_git("init --ref-format=reftable repo").exits(129).says("ref-format");
        return;
    }
    for hash in ["sha1", "sha256"] {
        assert_life_cycle(&world.init(hash, &format!("--ref-format=reftable --object-format={hash}")).seed(CHECKED));
    }
}

#[test]
fn a_git_folder_that_is_elsewhere() {
    let world = World::new();
    world.shell().sh("mkdir store").exits(0);
    let linked = world.init("linked", "");
    linked.sh("mv .git ../moved; ln -s ../moved .git").exits(0);
    let separate = [("one", "apart"), ("two", "store/.git")];
    let separate = separate.map(|(name, to)| world.init(name, &format!("--separate-git-dir {to}")));
    for repo in separate.into_iter().chain([linked]).map(|repo| repo.seed(CHECKED)) {
        approved(&repo, "fix").ok("run");
        assert!(repo.has("src/fix.txt"));
        assert_eq!(repo.git("status --porcelain"), "");
    }
}

#[test]
fn nothing_lands_while_the_bases_checkout_cannot_be_found() {
    let world = World::new();
    let repo = world.init("repo", "--separate-git-dir apart").seed(CHECKED);
    let work = approved(&repo, "fix");
    world.shell().sh("mv repo renamed").exits(0);
    work.refused("run fix", "in-the-way").says("run the command in the main worktree");

    let renamed = world.shell().cd("renamed");
    renamed.ok("run fix");
    assert!(renamed.has("src/fix.txt"));
}

#[test]
fn a_path_with_spaces_and_quotes() {
    let world = World::new();
    assert_life_cycle(&world.init("my café's \"repo\"", "").seed(CHECKED));
}

#[test]
fn shallow_and_partial_clones_and_nothing_is_pushed() {
    let world = World::new();
    let upstream = world.project(CHECKED);
    upstream.commit("README", "Second.\n");
    let origin = world.remote_for(&upstream);
    origin.git("config uploadpack.allowFilter true");
    let refs = origin.refs();
    assert_life_cycle(&world.clone_of(&origin, "shallow", "--depth 1"));
    assert_life_cycle(&world.clone_of(&origin, "partial", "--filter=blob:none"));
    assert_eq!(origin.refs(), refs);
}

#[test]
fn a_bare_repository() {
    let world = World::new();
    let bare = world.remote_for(&world.project(CHECKED));
    approved(&bare, "fix");
    bare.ok("run fix");
    assert_eq!(bare.git("show main:src/fix.txt"), "done");
}

#[test]
fn files_that_go_through_a_filter_as_with_lfs() {
    let world = World::new();
    let alice = world.init("repo", "");
    for direction in ["clean", "smudge"] {
        alice.git(&format!("config filter.store.{direction} 'tr a-z n-za-m'"));
    }
    alice.write(".gitattributes", "*.txt filter=store\n");
    let alice = alice.seed("[checks]\ntest = 'grep one src/app.txt'");
    assert_life_cycle(&alice);
    assert_eq!((alice.read("src/second.txt"), alice.git("show main:src/second.txt")), ("done\n".into(), "qbar".into()));
}

#[test]
fn crlf_and_a_byte_order_mark() {
    let world = World::new();
    let alice = world.project(&format!("\u{feff}{}", CHECKED.replace('\n', "\r\n")));
    alice.git("config core.autocrlf true");
    let work = implemented(&alice, "fix");
    work.ok("submit");
    let report = format!("\u{feff}{{\"head\": \"{}\",\r\n\"verdict\": \"approve\"}}\r\n", work.rev("HEAD"));
    world.shell().write("report.json", &report);
    alice.by("bob").ok("review fix --report ../report.json --run");
    assert_finished(&alice, "fix");
}

#[test]
fn a_user_who_signs_every_commit() {
    let world = World::new();
    world.signing_key("alice");
    let alice = world.project(CHECKED);
    alice.git("config --global commit.gpgSign true");
    assert_life_cycle(&alice);
}

#[test]
fn a_repository_that_is_renamed_in_the_middle_of_a_task() {
    let world = World::new();
    let work = approved(&world.project(CHECKED), "fix");
    world.shell().sh("mv repo renamed").exits(0);
    let alice = world.shell().cd("renamed");
    alice.commit("README", "Moved on.\n");
    alice.ok("run fix");
    assert_finished(&alice, "fix");
    assert!(!work.dir.exists());
}

#[test]
fn git_config_moves_the_worktrees() {
    let world = World::new();
    let alice = world.project(CHECKED);
    alice.git(&format!("config progression.worktrees {}", quoted(world.path("elsewhere"))));
    assert_eq!(approved(&alice, "fix").dir, world.path("elsewhere/fix"));
    alice.ok("run fix");
    assert!(!world.shell().has("elsewhere/fix") && !world.shell().has("repo.progression"));
}

#[test]
fn the_base_is_the_remotes_default_branch() {
    let world = World::new();
    let upstream = world.init("upstream", "-b develop").seed(CHECKED);
    let origin = world.remote_for(&upstream);
    origin.git("branch master");
    let alice = world.clone_of(&origin, "repo", "");
    alice.git("switch -q master");
    alice.admit("fix", "");
    alice.task("fix").has("/base/branch", "develop");
}

#[test]
fn called_from_a_hook_a_check_cannot_reach_the_real_repository() {
    let world = World::new();
    let alice = world.project("[checks]\ntest = 'mkdir $WORLD/other && cd $WORLD/other && git init'");
    let work = alice.admit("fix", "");
    alice.executable(".git/hooks/post-commit", "git progression submit");
    let config = alice.read(".git/config");
    work.commit("src/app.txt", "two\n");

    alice.task("fix").is("verify");
    assert_eq!(alice.read(".git/config"), config);
    assert!(world.shell().has("other/.git"));
}
