//! A check may need what the checks before it have built.

use super::*;
use crate::support::World;

const BUILD: &str = "[checks]\nbuild = 'cp -r src built'\n";

#[test]
fn a_check_that_is_added_later_runs_after_the_earlier_ones() {
    let world = World::new();
    let alice = world.project(BUILD);
    let work = implemented(&alice, "fix");
    work.ok("submit");
    work.ok("revise --check 'test -f built/fix.txt'");
    work.ok("submit");
    alice.task("fix").has("/corrections", 0);
}

#[test]
fn a_counterfactual_does_not_fail_for_want_of_a_build() {
    let world = World::new();
    let work = world.project(BUILD).admit("fix", "--counterfactual 'test -d built'");
    work.commit("src/fix.txt", "done\n");
    work.run("submit").exits(1).says("proves nothing");
}

#[test]
fn the_tests_of_the_base_are_counted_after_its_build() {
    let world = World::new();
    let alice = world.project(&format!("{BUILD}test = {{ run = 'cp built/report.xml .', junit = 'report.xml' }}\n"));
    alice.commit("src/report.xml", "<testsuite><testcase name='a'/><testcase name='b'/></testsuite>");
    let work = alice.admit("fix", "");
    work.commit("src/report.xml", "<testsuite><testcase name='a'/></testsuite>");
    work.run("submit").exits(1);
    alice.task("fix").raised("missing-tests");
}

#[test]
fn a_cell_that_stands_twice_runs_once() {
    let world = World::new();
    let alice = world.project("[checks.test]\nrun = 'echo >>\"$WORLD/marks/ran\"'\nmatrix = { V = ['a', 'a'] }\n");
    implemented(&alice, "fix").ok("submit");
    assert_eq!(world.count("ran"), 1);
}
