//! A hold either stops a landing or finds it done.

use super::*;

/// Stalls the push that moves `main`: before it starts, or with `after` once it has ended.
fn stalling_the_landing(world: &World, repo: &Shell, after: bool) -> Shell {
    let stall = "mark stalled; await released";
    let stall = if after { format!("git \"$@\"; {stall}; exit") } else { stall.to_owned() };
    with_git(world, repo, &format!("case \"$*\" in *' push '*:refs/heads/main*) {stall}; esac"))
}

#[test]
fn a_hold_that_reaches_the_remote_first_stops_the_landing() {
    let world = World::new();
    let team = Team::new(&world, UNREVIEWED);
    implemented(&team.alice, "fix", "");
    let run = stalling_the_landing(&world, &team.alice, false).start("submit fix --run").reaches(&world, "stalled");
    let bob = team.join("bob");
    bob.ok("hold fix -m Wait");
    world.mark("released");
    run.finish().exits(3);
    assert_eq!(team.mainline(), 1);

    bob.ok("hold fix --lift");
    team.alice.ok("run fix");
    team.assert_finished(&team.alice, "fix");
}

#[test]
fn a_hold_that_comes_second_finds_the_task_landed() {
    let world = World::new();
    let team = Team::new(&world, UNREVIEWED);
    let candidate = implemented(&team.alice, "fix", "").rev("HEAD");
    let run = stalling_the_landing(&world, &team.alice, true).start("submit fix --run").reaches(&world, "stalled");
    team.join("bob").refused("hold fix -m Wait", "already-landed");
    world.mark("released");
    run.finish().exits(0);
    assert_eq!(team.origin.rev("main"), candidate);
}

/// `holder` and the landing start together. What the hold printed must be what happened.
#[track_caller]
fn race(owner: &Shell, holder: &Shell, base: &Shell) {
    for round in 0..3 {
        let (id, before) = (format!("t{round}"), base.rev("main"));
        implemented(owner, &id, "").ok("submit");
        let run = owner.start(&format!("run {id}"));
        // Each round starts the hold a little later.
        (0..round * 2).for_each(|_| drop(holder.git("for-each-ref")));
        let hold = holder.run(&format!("hold {id} --json"));
        let run = run.finish();
        if hold.succeeded() && hold.json()["landed"].is_null() {
            run.exits(3);
            assert_eq!(base.rev("main"), before);
        } else {
            assert_eq!((base.rev("main^"), base.rev("main").as_str()), (before, owner.task(&id).text("/landed")));
        }
    }
}

#[test]
fn of_a_hold_and_a_landing_in_two_clones_exactly_one_wins() {
    let world = World::new();
    let team = Team::new(&world, UNREVIEWED);
    race(&team.alice, &team.join("bob"), &team.origin);
}

#[test]
fn of_a_hold_and_a_landing_in_one_clone_exactly_one_wins() {
    let world = World::new();
    let alice = world.project(&format!("review = 'none'\n{CHECKS}"));
    race(&alice, &alice.by("bob"), &alice);
}

#[test]
fn a_hold_on_all_reaches_a_clone_in_the_middle_of_its_gate() {
    let world = World::new();
    let check = world.script("check", "await held");
    let team = Team::with_policy(&world, &format!("{UNREVIEWED}[checks]\ntest = '{check}'\n"));
    implemented(&team.alice, "fix", "");
    let run = team.alice.start("submit fix --run").reaches(&world, "check");
    let bob = team.join("bob");
    bob.ok("hold --all -m Incident").never_says("in flight");
    world.mark("held");
    run.finish().exits(3);
    assert_eq!(team.mainline(), 1);

    bob.ok("hold --all --lift");
    team.alice.ok("run fix");
    assert_eq!((team.mainline(), world.count("check")), (2, 1));
}

#[test]
fn a_hold_on_all_that_names_no_landing_lets_none_through() {
    // The first hold starts the control chain, and a later one moves it.
    for held_before in [false, true] {
        let world = World::new();
        let team = Team::new(&world, UNREVIEWED);
        let bob = team.join("bob");
        if held_before {
            bob.ok("hold --all");
            bob.ok("hold --all --lift");
        }
        implemented(&team.alice, "fix", "").ok("submit");
        // Alice has fetched, and is about to push her intent to land.
        let alice = with_git(&world, &team.alice, "case \"$*\" in *' push '*) mark stalled; await held; esac");
        let run = alice.start("run fix").reaches(&world, "stalled");
        bob.ok("hold --all").never_says("in flight");
        world.mark("held");
        run.finish().exits(3);
        assert_eq!(team.mainline(), 1);
    }
}

#[test]
fn a_hold_on_all_names_a_landing_in_flight() {
    let world = World::new();
    let team = Team::new(&world, UNREVIEWED);
    implemented(&team.alice, "fix", "");
    let run = stalling_the_landing(&world, &team.alice, false).start("submit fix --run").reaches(&world, "stalled");
    assert_eq!(team.join("bob").ok("hold --all --json").json()["in_flight"][0], "fix");
    world.mark("released");
    run.finish().exits(0);
}
