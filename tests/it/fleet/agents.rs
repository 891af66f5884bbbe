//! The presets, on scripts that print what each agent's documentation says it prints.

use super::*;
use crate::support::wait_until;

pub const CLAUDE_AT_LIMIT: &str =
    r#"echo '{"type":"result","subtype":"success","is_error":true,"result":"You have hit your limit"}'; exit 1"#;

/// Does the role's work, and leaves its report in `$answer`.
const WORK: &str = r#"
grep -q "^# Task $PROGRESSION_TASK"
echo "$*" >$WORLD/$PROGRESSION_ROLE.args
if [ $PROGRESSION_ROLE = implement ]; then
    echo $(count claude) >src/$PROGRESSION_TASK.txt; answer='{"status":"done","summary":"Did it"}'
else
    answer='{"head":"'$PROGRESSION_HEAD'","verdict":"approve","criteria":[],"findings":[]}'
fi"#;
const CLAUDE: &str = r#"echo '{"type":"result","subtype":"success","is_error":false,"total_cost_usd":0.75,"structured_output":'"$answer}""#;
const CODEX: &str =
    r#"until [ "$1" = --output-last-message ]; do shift; done; echo "$answer" >"$2"; echo '{"type":"turn.completed"}'"#;
const GEMINI: &str = r#"echo '{"response":"Here it is: '"$(echo "$answer" | sed 's/"/\\"/g')"'"}'"#;

/// The same shell, with a script on its `PATH` in the agent's place.
pub fn with_stand_in(world: &World, shell: &Shell, agent: &str, body: &str) -> Shell {
    world.shell().executable(&format!("bin/{agent}"), &format!("{} \"$@\"", world.script(agent, body)));
    shell.env("PATH", shell.sh("printf %s \"$WORLD/bin:$PATH\"").stdout())
}

fn project(world: &World, settings: &str, agent: &str, body: &str) -> Shell {
    let worker = format!("{{ agent = '{agent}', model = 'large', args = ['--extra'] }}");
    let policy =
        format!("{settings}\n[checks]\ntest = 'test -e README'\n[workers]\nimplement = {worker}\nverify = {worker}");
    with_stand_in(world, &world.project(&policy), agent, body)
}

#[test]
fn each_preset_implements_and_verifies() {
    for (agent, answer, editing, cost) in [
        ("claude", CLAUDE, "acceptEdits", 1.5),
        ("codex", CODEX, "workspace-write", 0.0),
        ("gemini", GEMINI, "auto_edit", 0.0),
    ] {
        let world = World::new();
        let alice = project(&world, "", agent, &format!("{WORK}\n{answer}"));
        alice.ok("admit fix -m Fix --run");
        assert_eq!(alice.task("fix").is("done")["cost"].as_f64(), Some(cost));
        world.shell().sh("cat implement.args").says(editing).says("--model large --extra");
        world.shell().sh("cat verify.args").exits(0).never_says(editing);
    }
}

#[test]
fn a_missing_login_can_be_retried_and_spends_no_correction() {
    let claude = r#"echo '{"type":"result","is_error":true,"result":"Not logged in. Please run /login"}'; exit 1"#;
    let codex = r#"echo '{"type":"turn.failed","error":{"message":"401 Unauthorized"}}'; exit 1"#;
    for (agent, refusal, answer) in [("claude", claude, CLAUDE), ("codex", codex, CODEX), ("gemini", "exit 41", GEMINI)]
    {
        let world = World::new();
        let alice =
            project(&world, "", agent, &format!("if [ $(count {agent}) = 1 ]; then {refusal}; fi\n{WORK}\n{answer}"));
        alice.run("admit fix -m Fix --run").exits(3);
        alice.ok(&alice.task("fix").raised("not-logged-in").resume());
        alice.ok("run fix");
        alice.task("fix").has("/corrections", 0);
    }
}

#[test]
fn a_usage_limit_is_waited_out_while_other_tasks_use_the_slot() {
    let world = World::new();
    let limit = format!("if [ $PROGRESSION_TASK = a ] && [ $(count lifted) = 0 ]; then {CLAUDE_AT_LIMIT}; fi");
    let alice = project(&world, "", "claude", &format!("{limit}\n{WORK}\n{CLAUDE}"));
    queue(&alice, ["a", "b"]);
    let run = alice.start("run --all -j 1");
    wait_until("the other task has landed", || alice.has("src/b.txt"));
    world.mark("lifted");
    run.finish().exits(0).says("usage limit");
    alice.task("a").is("done").has("/corrections", 0);
}

#[test]
fn the_wait_for_a_usage_limit_has_a_bound() {
    let world = World::new();
    let alice = project(&world, "", "claude", CLAUDE_AT_LIMIT);
    alice.git("config progression.usageWait 1s");
    alice.run("admit fix -m Fix --run").exits(3);
    alice.ok(&alice.task("fix").raised("usage-limit").has("/corrections", 0).resume());

    let before = world.count("claude");
    alice.run("run fix --once").exits(3);
    alice.task("fix").is("implement");
    assert_eq!(world.count("claude"), before + 1);
}

#[test]
fn no_worker_is_sent_past_the_budget_until_it_is_extended() {
    let world = World::new();
    let alice = project(&world, "budget = 0.5", "claude", &format!("{WORK}\n{CLAUDE}"));
    alice.run("admit fix -m Fix --run").exits(3);
    world.shell().sh("cat implement.args").says("--max-budget-usd 0.5 ");
    assert_eq!(world.count("claude"), 1);

    alice.by("bob").ok(&alice.task("fix").raised("budget").decide("extend"));
    alice.ok("run fix");
    world.shell().sh("cat verify.args").says("--max-budget-usd 0.5 ");
}

#[test]
fn an_agent_that_stops_at_the_budget_has_not_failed() {
    let world = World::new();
    let spent = r#"echo '{"type":"result","subtype":"error_max_budget_usd","total_cost_usd":2.1}'; exit 1"#;
    let alice = project(&world, "budget = 2", "claude", spent);
    alice.run("admit fix -m Fix --run").exits(3);
    alice.task("fix").raised("budget").has("/cost", 2.1);
}
