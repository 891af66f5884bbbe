use super::*;
use crate::model::Policy;

fn read(path: &RepoPath) -> Result<Option<Vec<u8>>> {
    Ok(match path.as_str() {
        "docs/requirements.md" => Some("\u{feff}REQ-1: é\r\nSee REQ-9: no mark\r\n".into()),
        "more.md" => Some("- [x] **REQ-2**: a\n## REQ-3\u{a0}: b".into()),
        "titled.md" => Some("REQ-2 (must): b\nREQ-3 Expiry: c\n**REQ-4**(may): d\nREQ-5 has no colon".into()),
        "docs/history.md" => Some("prose".into()),
        _ => None,
    })
}

fn file(text: &str) -> ContractFile {
    ContractFile::parse(text.as_bytes(), "task.toml").unwrap()
}

fn freeze(text: &str) -> (Contract, Vec<String>) {
    file(text).freeze("t".parse().unwrap(), "main".parse().unwrap(), None, &read).unwrap()
}

fn all_problems(text: &str, policy: &str) -> Vec<String> {
    let (contract, found) = freeze(text);
    [found, problems(&contract, &Policy::parse(policy.as_bytes()).unwrap()).unwrap()].concat()
}

#[test]
fn the_template_is_admissible_with_and_without_its_examples() {
    assert_eq!(all_problems(TEMPLATE, ""), [""; 0]);
    let full: Vec<_> = TEMPLATE.lines().skip(2).map(|line| line.trim_start_matches("# ")).collect();
    assert_eq!(all_problems(&full.join("\n"), "channels.registry = { publish = 'a', confirm = 'b' }"), [""; 0]);
    assert_eq!(freeze(&full.join("\n")).0.sources.len(), 2);
}

#[test]
fn files_as_people_save_them_read_alike() {
    let clean = file("mode = 'test-only'\nbase-commit = 'é'\nopen-questions = ['a']\n");
    assert_eq!(clean, file("\u{feff}mode = 'TEST_ONLY'\r\nbase_commit = 'é'\r\nopen_questions = ['a']\r\n"));
    assert_eq!(clean, file("\u{feff} {\"mode\": \"test-only\", \"base_commit\": \"é\", \"open-questions\": [\"a\"]}"));
    assert_eq!(ContractFile::parse(b"alow = []", "f").unwrap_err().facts, ["did you mean `allow`?"]);
}

#[test]
fn a_revision_numbers_what_it_adds_after_what_is_there() {
    let (first, _) = freeze("objective = 'a'\ncheck = ['x']\naccept = ['p']\nforbid = ['f']\nreview = 'one'");
    let more =
        file("check = ['x', 'y']\ncounterfactual = ['x']\naccept = ['p', 'q']\nforbid = ['f', 'g']\nreview = 'split'");
    let (second, _) = more.lay_over(&first).unwrap();
    let checks: Vec<_> = second.checks.iter().map(|(name, c)| (name.as_str(), &*c.run, c.counterfactual)).collect();
    assert_eq!(checks, [("check-1", "x", false), ("check-2", "y", false), ("counterfactual-1", "x", true)]);
    assert_eq!(second.criteria.iter().map(|c| (c.id.as_str(), &*c.text)).collect::<Vec<_>>(), [("1", "p"), ("2", "q")]);
    assert_eq!((&*second.objective, second.forbid.len(), second.review), ("a", 2, Some(Review::Split)));
}

#[test]
fn every_problem_of_the_file_is_listed_at_once() {
    let text = "open_questions = ['Which?']
        sources = ['docs/history.md', 'gone.md', 'more.md', '../x']
        criteria = [{ text = 'a', covers = ['REQ-2', 'REQ-7'] }]";
    let expected = [
        "open question: Which?",
        "source \"../x\" is not a path inside the repository",
        "source docs/history.md has no line that starts `REQ-...:`, and is not declared as background",
        "source gone.md is not a file in the base: commit it first",
        "criterion 1 covers REQ-7, which no source marks",
        "no criterion covers requirement REQ-3 of more.md",
    ];
    assert_eq!(freeze(text).1, expected);
}

#[test]
fn a_requirement_is_the_first_word_of_its_line_and_belongs_to_one_source() {
    let problems = |sources| {
        freeze(&format!("sources = {sources}\ncriteria = [{{ text = 'a', covers = ['REQ-2', 'REQ-3', 'REQ-4'] }}]")).1
    };
    assert_eq!(problems("['titled.md']"), [""; 0]);
    let twice = problems("['titled.md', 'more.md']");
    assert!(twice.len() == 2 && twice[0].starts_with("more.md and titled.md both mark REQ-2"), "{twice:?}");
}

#[test]
fn each_fault_gives_its_one_problem() {
    let staged =
        "stages = ['x', 'y']\ncriteria = [{ text = 'a', stage = 'x', after = ['2'] }, { text = 'b', stage = 'y' }]";
    let unproved = "sources = ['docs/requirements.md']\ncriteria = [{ text = 'a', covers = ['REQ-1'] }]";
    for (text, policy, expected) in [
        ("check = [' ']", "", "has no command"),
        ("checks.a = { run = 'x', junit = 'out/*.xml' }", "", "takes no glob"),
        ("checks.a = 'x'", "checks.a = 'y'", "already has a check"),
        ("criteria = [{ id = 'a', text = 'a' }, { id = 'a', text = 'b' }]", "", "two criteria"),
        ("criteria = [{ text = 'a', checks = ['x'] }]", "", "unknown check"),
        ("criteria = [{ text = 'a', stage = 'x' }]", "", "unknown stage"),
        ("criteria = [{ text = 'a', after = ['x'] }]", "", "unknown criterion"),
        ("criteria = [{ text = 'a', after = ['2'] }, { text = 'b', after = ['1'] }, 'c']", "", "for one: 1, 2"),
        (staged, "", "later stage"),
        (&staged.replace("{ text = 'b'", "{ text = 'c', after = ['3'] }, { text = 'b'"), "", "later stage"),
        ("mode = 'test-only'\ncounterfactual = ['x']", "", "no change for a counterfactual"),
        (unproved, "review = 'none'\nchecks.a = 'x'", "nothing would prove REQ-1"),
        ("publish = ['x']", "", "no channel"),
        ("publish = ['x']", "channels.x.tag = 'echo v1'", "share = true"),
        ("after = ['t']", "", "depends on itself"),
        ("review = 'one'", "review = 'split'", "cannot lower"),
        ("review = 'none'", "", "neither a check nor a review"),
        ("mode = 'review-only'\nconfirm = ['x']", "", "cannot publish"),
    ] {
        let found = all_problems(&format!("objective = 'o'\n{text}"), policy);
        assert!(found.len() == 1 && found[0].contains(expected), "{text}: {found:?}");
    }
    assert_eq!(all_problems("", ""), ["the objective is empty"]);
}

#[test]
fn a_contract_past_a_limit_is_an_error() {
    let (mut contract, _) = freeze("accept = ['a']");
    let many = ContractFile { accept: vec!["b".into(); 1001], ..ContractFile::default() };
    assert_eq!(many.lay_over(&contract).unwrap_err().code, Code::TooLarge);
    contract.context = "x".repeat(parse::MOST_BYTES);
    assert_eq!(problems(&contract, &Policy::default()).unwrap_err().code, Code::TooLarge);
}
