//! `[environment]`: what is run where, what is kept, and what is never used again.

use super::*;

/// Notes each command that runs: its role, its folder and its port.
const NOTE: &str =
    "echo $PROGRESSION_ROLE ${PWD#*.progression/} $PROGRESSION_PORT | sed s/$PROGRESSION_CLONE-// >>$WORLD/calls";

/// A project whose environment has `settings`, and a script for each of `commands`.
fn project(world: &World, settings: &str, commands: &[(&str, &str)], gate: &str) -> Shell {
    let script =
        |(name, body): &(&str, &str)| format!("{name} = '{}'\n", world.script(name, &format!("{NOTE}\n{body}")));
    let policy = policy(world, &format!("{NOTE}; {EDIT}"), &format!("{NOTE}\n{gate}"));
    world.project(&format!("{policy}[environment]\n{settings}\n{}", commands.iter().map(script).collect::<String>()))
}

/// The calls so far, as `role folder`. Each folder must have had one port, and that to itself.
#[track_caller]
fn calls(world: &World) -> String {
    let text = world.shell().read("calls");
    let calls: Vec<_> = text.lines().map(|line| line.rsplit_once(' ').unwrap()).collect();
    let places: BTreeSet<_> = calls.iter().map(|(call, port)| (call.split(' ').nth(1), port)).collect();
    let (folders, ports): (BTreeSet<_>, BTreeSet<&&str>) = places.iter().copied().unzip();
    assert_eq!((folders.len(), ports.len()), (places.len(), places.len()), "{text}");
    calls.iter().map(|(call, _)| *call).collect::<Vec<_>>().join(", ")
}

#[test]
fn each_place_is_prepared_reset_and_torn_down_and_only_the_cache_outlives_a_gate() {
    let world = World::new();
    let gate = "grep -q secret .env; test ! -e left.local; echo >left.local; echo spoilt >.env
        mkdir -p build; echo >>build/gates; wc -l <build/gates >$WORLD/warmth";
    let commands = [("prepare", "test -e .env"), ("reset", "test -e .env"), ("teardown", "")];
    let alice = project(&world, "copy = ['.env']\ncache = ['build/']", &commands, gate);
    alice.write(".env", "secret\n");
    alice.ok("admit a -m A --run");
    alice.ok("admit b -m B --run");
    alice.ok("gc");

    assert_eq!(
        calls(&world),
        "prepare a, implement a, prepare _gate/0, check _gate/0, teardown a, \
         prepare b, implement b, reset _gate/0, prepare _gate/0, check _gate/0, teardown b, teardown _gate/0"
    );
    assert_eq!(world.shell().read("warmth").trim(), "2");
    assert_eq!(world.shell().sh("find repo.progression -type f").stdout(), "");
}

#[test]
fn with_a_teardown_and_no_reset_a_checkout_is_used_once() {
    let world = World::new();
    let alice = project(&world, "cache = ['build/']", &[("teardown", "")], "mkdir build");
    alice.ok("admit a -m A --run");
    alice.ok("admit b -m B --run");
    assert_eq!(
        calls(&world),
        "implement a, check _gate/0, teardown _gate/0, teardown a, implement b, check _gate/0, teardown _gate/0, teardown b"
    );
    assert_eq!(world.shell().sh("ls repo.progression/_gate").stdout(), "");
}

#[test]
fn a_checkout_whose_reset_failed_is_set_aside_with_its_path_and_port_until_gc_is_asked() {
    let world = World::new();
    let alice = project(&world, "", &[("reset", "[ $(count reset) != 1 ] || { echo why >clue; exit 1; }")], "");
    alice.ok("admit a -m A --run");
    alice.ok("admit b -m B --run").says("set aside");
    alice.ok("admit c -m C --run");
    assert_eq!(
        calls(&world),
        "implement a, check _gate/0, implement b, reset _gate/0, check _gate/1, implement c, reset _gate/1, check _gate/1"
    );

    let gates = world.shell().cd("repo.progression/_gate");
    alice.ok("gc");
    assert_eq!(gates.sh("ls | cut -d- -f2; cat */clue").stdout(), "0.aside\nwhy\n");
    alice.ok("gc --salvage");
    assert_eq!(gates.sh("ls").stdout(), "");
}

#[test]
fn a_checkout_whose_check_lost_its_supervisor_is_set_aside() {
    let world = World::new();
    let alice = project(&world, "", &[], "[ $(count gate) != 1 ] || { echo why >clue.local; kill -KILL $PPID; }");
    alice.run("admit a -m A --run").exits(3);
    alice.ok(&alice.task("a").raised("environment-failed").resume());
    alice.ok("run a");
    assert_eq!(calls(&world), "implement a, check _gate/0, check _gate/1");
    world.shell().sh("test -e repo.progression/_gate/*-0.aside/clue.local").exits(0);
}

#[test]
fn a_prepare_that_fails_or_edits_is_an_exception_and_no_correction() {
    for (fault, fact) in [("exit 5", "prepare exited"), ("echo edit >>README", "changed tracked files")] {
        let world = World::new();
        let alice = project(&world, "", &[("prepare", &format!("if [ $(count prepare) = 2 ]; then {fault}; fi"))], "");
        alice.run("admit a -m A --run").exits(3).says(fact);
        alice.ok(&alice.task("a").raised("environment-failed").has("/corrections", 0).resume());
        alice.ok("run a");
        assert_eq!(world.count("gate"), 1);
    }
}

#[test]
fn a_copy_is_never_committed_and_never_replaces_a_tracked_file() {
    let world = World::new();
    let alice =
        project(&world, "copy = ['key [1]', 'README', 'absent']", &[], "test -e 'key [1]'; grep -q project README");
    alice.write("key [1]", "secret\n");
    alice.write("README", "Edited.\n");
    alice.ok("admit a -m A").says("info/exclude").says("README is not copied").says("absent is not copied");
    let work = world.shell().cd("repo.progression/a");
    assert_eq!(work.read("key [1]"), "secret\n");
    work.commit("src/a.txt", "done\n");
    work.ok("submit --run");
    alice.try_git("log --all -p").exits(0).never_says("secret");
}

#[test]
fn checks_that_are_parallel_run_side_by_side() {
    let world = World::new();
    let check = |name, other| format!("{name} = {{ run = '{}', parallel = true }}\n", world.script(name, other));
    let checks = format!("[checks]\n{}{}", check("left", "await right"), check("right", "await left"));
    let alice = world.project(&policy(&world, EDIT, "").replace("[checks]\n", &checks));
    alice.ok("admit a -m A --run");
}

#[test]
fn the_second_gate_of_a_cargo_project_builds_only_what_changed() {
    let world = World::new();
    let gate = "cargo build --offline --verbose --color never 2>$WORLD/$PROGRESSION_TASK.build";
    let implement = "echo \"pub fn $PROGRESSION_TASK() {}\" >>src/lib.rs";
    let alice = world.init("repo", "");
    let package = |name| format!("[package]\nname = '{name}'\nversion = '0.1.0'\nedition = '2021'\n");
    alice.write("Cargo.toml", &format!("{}[workspace]\n[dependencies]\nsteady.path = 'steady'\n", package("app")));
    alice.write("steady/Cargo.toml", &package("steady"));
    ["src/lib.rs", "steady/src/lib.rs"].into_iter().for_each(|path| alice.write(path, ""));
    alice.write(".git/info/exclude", "/target\n/Cargo.lock\n");
    let alice = alice.seed(&format!("{}[environment]\ncache = ['target/']", policy(&world, implement, gate)));
    // The toolchain's own programs, since rustup's stand-ins need the real home folder.
    let toolchain = std::path::Path::new(env!("CARGO")).parent().unwrap();
    let alice = alice.env("PATH", format!("{}:{}", toolchain.display(), alice.sh("printf %s \"$PATH\"").stdout()));

    alice.ok("admit first -m First --run");
    alice.ok("admit second -m Second --run");
    world.shell().sh("cat first.build").says("Compiling steady");
    world.shell().sh("cat second.build").says("Fresh steady").says("Compiling app");
}
