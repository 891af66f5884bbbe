//! A disk that is full, read-only or damaged.

use std::fs;

use super::recovery::{LifeCycle, Plan};
use crate::support::{Ran, Shell, World};

const BY_HAND: Plan = Plan { workers: false, share: false, squash: true };
const BY_WORKERS: Plan = Plan { workers: true, share: false, squash: false };

/// Starts with no room, gives more each time that a command runs out, and takes it away when one gets through.
fn squeeze(world: &World, path: &str, plan: Plan, mut with_room: impl FnMut(&Shell, &str, u32) -> Ran) {
    let (mut room, mut failures) = (0, 0);
    LifeCycle::new(world, path, plan).play(&mut |at, line| {
        let state = || at.git("for-each-ref refs/progression/tasks");
        let before = state();
        let ran = with_room(at, line, room).never_says("panicked");
        // Git does not always say why it could not write.
        let ran_out = matches!(ran.json()["error"]["code"].as_str(), Some("io" | "git"));
        let hindered = ran_out || ran.json()["tasks"][0]["exception"].is_object();
        room = if hindered || state() == before { room + u32::from(hindered) } else { 0 };
        assert!(room < 200, "no room is enough: {ran}");
        failures += u32::from(ran_out);
        (!ran_out).then_some(ran)
    });
    assert!(failures > 3, "only {failures} commands ran out of room");
}

#[test]
fn a_task_lands_once_although_files_cannot_grow() {
    // The limit is in blocks of 512 bytes. The pipe lets the output past it.
    let limited = |at: &Shell, line: &str, room| {
        at.sh(&format!("(trap '' XFSZ; ulimit -f {room}; exec git-progression {line}) 2>/dev/null | cat"))
    };
    squeeze(&World::new(), "repo", BY_HAND, limited);
}

#[cfg(all(feature = "servers", target_os = "linux"))]
#[test]
fn a_task_lands_once_although_the_disk_keeps_filling_up() {
    struct Mounted(Shell);

    impl Drop for Mounted {
        fn drop(&mut self) {
            self.0.sh("umount -l disk");
        }
    }

    for plan in [BY_HAND, BY_WORKERS] {
        let world = World::new();
        world.shell().sh("mkdir disk; mount -t tmpfs -o size=64m tmpfs disk").exits(0);
        let (disk, path) = (Mounted(world.shell()), world.path("disk"));
        let resize = |bytes: u64| disk.0.sh(&format!("mount -o remount,size={bytes} disk")).exits(0);
        let filled = |at: &Shell, line: &str, room: u32| {
            let used = fs4::total_space(&path).unwrap() - fs4::free_space(&path).unwrap();
            resize(used + u64::from(room) * 8192);
            let ran = at.run(line);
            resize(64 << 20);
            ran
        };
        squeeze(&world, "disk/repo", plan, filled);
    }
}

#[test]
fn a_read_only_repository_can_be_read_and_takes_no_write() {
    for plan in [BY_HAND, BY_WORKERS] {
        let world = World::new();
        // Root may write anywhere, unless it gives that up.
        let user = if rustix::process::geteuid().is_root() { "setpriv --bounding-set=-dac_override" } else { "" };
        LifeCycle::new(&world, "repo", plan).play(&mut |at, line| {
            let refs = at.refs();
            at.sh("chmod -R a-w .git").exits(0);
            let [write, list] = [line, "list"].map(|line| at.sh(&format!("{user} git-progression {line}")));
            at.sh("chmod -R u+w .git").exits(0);
            write.exits(1).says("Permission denied");
            list.exits(0);
            assert_eq!(at.refs(), refs);
            Some(at.run(line))
        });
    }
}

fn object_file(repo: &Shell, id: &str) -> std::path::PathBuf {
    repo.dir.join(".git/objects").join(&id[..2]).join(&id[2..])
}

#[test]
fn a_truncated_object_lands_nothing_and_hides_no_other_task() {
    let world = World::new();
    let alice = world.project("land = 'squash'\nchecks.test = 'true'");
    alice.admit("sound", "");
    let work = alice.admit("fix", "--review none");
    work.commit("src/fix.txt", "done\n");
    work.ok("submit");
    let (task, refs) = ("refs/progression/tasks/fix", alice.git("for-each-ref refs/heads"));

    let state = ["", "^{tree}", ":record.json", ":contract.json"].map(|part| format!("{task}{part}"));
    for name in state.into_iter().chain(["task/fix", "task/fix^{tree}", "task/fix:src/fix.txt"].map(String::from)) {
        let file = object_file(&alice, &alice.rev(&name));
        let whole = fs::read(&file).unwrap();
        let replace = |bytes: &[u8]| fs::remove_file(&file).and_then(|()| fs::write(&file, bytes)).unwrap();
        for length in [0, whole.len() / 2] {
            replace(&whole[..length]);
            let ran = alice.run("run fix").never_says("panicked");
            assert!(!ran.succeeded() && !ran.was_killed(), "with {length} bytes of {name}: {ran}");
            alice.run("list").says("sound");
            alice.task("sound").is("implement");
            replace(&whole);
            assert_eq!(alice.git("for-each-ref refs/heads"), refs, "with {length} bytes of {name}");
        }
    }
    alice.ok("run fix");
    assert_eq!(alice.read("src/fix.txt"), "done\n");
}

/// A loss of power can leave the file of an object that no ref named yet.
#[test]
fn an_empty_file_in_the_place_of_an_object_is_not_taken_for_it() {
    let world = World::new();
    let [first, second] = ["first", "second"].map(|name| world.init(name, "").seed("checks.test = 'true'"));
    first.ok("admit fix -m Fix --queue");
    let file = object_file(&second, &first.rev("refs/progression/tasks/fix:contract.json"));
    fs::create_dir_all(file.parent().unwrap()).and_then(|()| fs::write(&file, "")).unwrap();

    if second.run("admit fix -m Fix --queue").succeeded() {
        second.task("fix").is("queued");
    } else {
        assert_eq!(second.git("for-each-ref refs/progression/tasks"), "");
    }
}
