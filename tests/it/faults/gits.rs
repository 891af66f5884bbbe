//! Kills the program together with a git that it started, at each system call by which that git
//! changes a file. Random kills seldom hit these moments.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::{env, fs, thread};

use super::recovery::{LifeCycle, Plan};
use crate::support::{Shell, World};

/// Stands before git on the PATH. It names each call by its verb and number, and traces it.
const SHIM: &str = r#"PATH=${PATH#*:}
for verb; do case $verb in -* | *=*) ;; *) break ;; esac; done
case $verb in worktree | update-ref | checkout | read-tree | add | commit | fetch | push) ;; *) exec git "$@" ;; esac
echo >>$WORLD/calls/$verb
call=$verb-$(wc -l <$WORLD/calls/$verb)
case $VICTIM in "") ;; $call) ;; *) exec git "$@" ;; esac
strace -qq -y -o $WORLD/traces/$call -e trace=/^write,/^rename,/^unlink,/^mkdir,/^link $INJECT git "$@"
ended=$?
[ $ended != 137 ] || kill -9 $PPID
exit $ended"#;

const PLAN: Plan = Plan { workers: true, share: true, squash: false };

#[test]
fn a_task_lands_once_wherever_a_git_dies_with_the_program() {
    let world = World::new();
    play(&world, "", "");
    let points = points_in(&world);
    assert!(points.len() > 50, "{points:?}");

    let (queue, kills) = (Mutex::new(points.iter()), Mutex::new(0));
    let work = || {
        while let Some((call, inject)) = { queue.lock().unwrap().next() } {
            let named = thread::Builder::new().name(format!("{call} {inject}"));
            let killed =
                thread::scope(|scope| named.spawn_scoped(scope, || play(&World::new(), call, inject)).unwrap().join());
            *kills.lock().unwrap() += killed.unwrap();
        }
    };
    // Most of the time goes to git's waits for a lock file.
    thread::scope(|scope| (0..6).for_each(|_| _ = scope.spawn(work)));
    let kills = kills.into_inner().unwrap();
    println!("{kills} kills at {} points", points.len());
    // Git passes over a folder of objects that an earlier object has made, so a few points do not recur.
    assert!(kills > points.len() * 3 / 4);
}

/// Plays a life cycle, and counts the kills.
fn play(world: &World, victim: &str, inject: &str) -> usize {
    let mut cycle = LifeCycle::new(world, "repo", PLAN);
    world.shell().sh("mkdir calls traces").exits(0);
    world.shell().executable("shim/git", SHIM);
    let path = format!("{}:{}", world.path("shim").display(), env::var("PATH").unwrap());
    let mut kills = 0;
    cycle.play(&mut |at: &Shell, line| {
        let ran = at.env("PATH", &path).env("VICTIM", victim).env("INJECT", inject).run(line);
        kills += usize::from(ran.was_killed());
        (!ran.was_killed()).then_some(ran)
    });
    kills
}

/// Each call of git, with the flag that has strace kill it as it is about to change a file. Calls of
/// one verb repeat each other, so only the first to change a given file in a given way counts.
fn points_in(world: &World) -> Vec<(String, String)> {
    let mut traces: Vec<_> = fs::read_dir(world.path("traces")).unwrap().map(|trace| trace.unwrap().path()).collect();
    traces.sort();
    let mut points = BTreeMap::new();
    for trace in traces {
        let call = trace.file_name().unwrap().to_str().unwrap();
        let mut counts = BTreeMap::<String, usize>::new();
        for (name, rest) in fs::read_to_string(&trace).unwrap().lines().filter_map(|line| line.split_once('(')) {
            let nth = counts.entry(name.to_owned()).and_modify(|count| *count += 1).or_insert(1);
            let file = rest.split([',', ')']).next().unwrap().trim_start_matches(char::is_numeric);
            if !file.starts_with("<pipe") && !file.starts_with("<socket") && !rest.contains("= -1") {
                let key = (call.rsplit_once('-').unwrap().0.to_owned(), name.to_owned(), file.to_owned());
                points.entry(key).or_insert((call.to_owned(), format!("-einject={name}:signal=KILL:when={nth}")));
            }
        }
    }
    points.into_values().collect()
}
