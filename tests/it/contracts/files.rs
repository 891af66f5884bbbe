//! Contract files, policies and reports: their problems, the forms in which people save them, and their limits.

use serde_json::json;

use super::*;

fn as_saved_on_windows(text: &str) -> String {
    format!("\u{feff}{}", text.replace('\n', "\r\n"))
}

#[test]
fn a_dry_run_lists_every_problem_and_changes_nothing() {
    let world = World::new();
    let alice = world.project("");
    alice.write("notes.md", "Prose.\n");
    alice.commit("spec.md", "REQ-1: One.\n- **REQ-2**: Two.\n");
    let refs = alice.refs();
    let faulty = "id = 'fix'\nobjective = 'Fix'\nopen_questions = ['Which?']\nsources = ['spec.md', 'notes.md']
        after = ['ghost']\ncriteria = [{ text = 'One', covers = ['REQ-1'], checks = ['nope'] }]";
    for dry in ["--dry-run", ""] {
        let ran = alice.refused(&format!("admit {} {dry}", from(&world, faulty)), "bad-contract");
        ["Which?", "REQ-2", "notes.md", "nope", "ghost"].into_iter().fold(ran, |ran, problem| ran.says(problem));
    }
    let sound = "id = 'fix'\nobjective = 'Fix'\nsources = ['spec.md', { path = 'notes.md', background = true }]
        criteria = [{ text = 'Both', covers = ['REQ-1', 'REQ-2'] }]";
    alice.ok(&format!("admit --dry-run {}", from(&world, sound)));
    alice.refused(&format!("admit --dry-run --review none --check true {}", from(&world, sound)), "bad-contract");
    assert_eq!(alice.refs(), refs);
    assert!(!alice.has("../repo.progression"));
}

#[test]
fn files_as_people_save_them_give_the_same_task() {
    let policy = "review = 'one'\n[checks]\n\"vérif\" = '''\ngrep -q two \\\n  src/app.txt\n'''\n";
    let contract = "id = 'fix'\nobjective = 'Réparer l’entrée'\nmode = 'implement'\ncontext = '''\nÀ\nb'''
        sources = ['spéc.md']\ncriteria = [{ id = 1, text = 'Ça marche', covers = ['REQ-1'] }]\n";
    let shown = |save: fn(&str) -> String| {
        let world = World::new();
        let alice = world.project(&save(policy));
        alice.commit("spéc.md", &save("REQ-1: Ça marche.\n"));
        let work = alice.cd(alice.ok(&format!("admit {}", from(&world, &save(contract)))).stdout().trim_end());
        let brief = work.ok("brief").stdout();
        let head = work.commit("src/app.txt", "two\n");
        work.ok("submit");
        let report =
            json!({"head": head, "verdict": "approve", "criteria": [{"id": "1", "met": true, "evidence": "é"}]});
        world.shell().write("report.json", &save(&format!("{report:#}")));
        alice.by("bob").ok("review fix --report ../report.json --run");
        (brief, alice.task("fix").has("/objective", "Réparer l’entrée")["criteria"].clone())
    };
    let shouted = |text: &str| {
        as_saved_on_windows(text)
            .replace("'one'", "'ONE'")
            .replace("implement", "IMPLEMENT")
            .replace("approve", "Approve")
    };
    assert_eq!(shown(str::to_owned), shown(shouted));
}

#[test]
fn a_broken_policy_is_not_passed_over_in_silence() {
    let world = World::new();
    let alice = world.project(CHECKED);
    let work = alice.admit("fix", "");
    alice.commit(".progression.toml", "corrections = '3'");
    work.refused("check", "bad-policy");
    work.ok("brief").says(".progression.toml, line 1");
}

#[test]
fn input_past_a_limit_is_refused_by_name() {
    let world = World::new();
    let alice = world.project(CHECKED);
    let many = |key: &str| format!("{key} = [{}]", (0..1001).map(|n| format!("'x{n}',")).collect::<String>());
    let axes: String = (0..64).map(|n| format!("V{n} = ['a', 'b']\n")).collect();
    for (text, limit) in [
        (many("accept"), "1,000 criteria"),
        (many("check"), "1,000 checks"),
        (many("sources"), "1,000 sources"),
        (format!("[checks.wide]\nrun = 'true'\n[checks.wide.matrix]\n{axes}"), "1,000 checks"),
        (format!("context = '{}'", "x".repeat(1 << 20)), "1 MiB"),
    ] {
        alice.refused(&format!("admit big -m Big {}", from(&world, &text)), "too-large").says(limit);
    }
    alice.refused("admit big -m Big --from /dev/zero", "too-large");
    alice.refused(
        &format!("admit big -m Big {}", from(&world, &format!("allow = {}", "[".repeat(100_000)))),
        "bad-contract",
    );

    let head = submitted(&alice, "").rev("HEAD");
    let findings = vec![json!({"severity": "advisory", "summary": "x"}); 1001];
    world.shell().write("report.json", &json!({"head": head, "verdict": "approve", "findings": findings}).to_string());
    alice.by("bob").refused("review fix --report ../report.json", "too-large").says("1,000 findings");
    alice.commit(".progression.toml", &"#\n".repeat(1 << 20));
    alice.refused("admit big -m Big", "too-large").says(".progression.toml");
}

#[test]
fn a_contract_at_the_limit_works() {
    let world = World::new();
    let alice = world.project(CHECKED);
    let chain: String = (1..1000).map(|n| format!("{{ id = {n}, text = 'x', after = ['{}'] }},", n - 1)).collect();
    submitted(&alice, &from(&world, &format!("criteria = [{{ id = 0, text = 'x' }}, {chain}]")));
    alice.by("bob").ok("review fix --approve");
    alice.task("fix").has("/criteria/999/state", "met");
}
