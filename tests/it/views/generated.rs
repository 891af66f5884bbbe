//! The files that are made from the definitions. `UPDATE_GENERATED=1 cargo test generated` writes them again.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::fs;
use std::path::Path;

use git_progression::model::{Cause, Code, Contract, Fault, Role, Usd, text};

use crate::support::World;

const UPDATE: &str = "UPDATE_GENERATED";

type Files = BTreeMap<String, String>;

fn in_source(path: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn files_in(folder: &Path) -> Files {
    let entries = fs::read_dir(folder).into_iter().flatten().map(Result::unwrap);
    entries.map(|file| (file.file_name().into_string().unwrap(), fs::read_to_string(file.path()).unwrap())).collect()
}

#[track_caller]
fn assert_current(path: &str, expected: &str) {
    let file = in_source(path);
    if std::env::var_os(UPDATE).is_some() {
        fs::create_dir_all(file.parent().unwrap()).and_then(|()| fs::write(&file, expected)).unwrap();
    }
    assert!(
        fs::read_to_string(file).is_ok_and(|text| text == expected),
        "{path} is stale: run the tests with {UPDATE}=1"
    );
}

#[track_caller]
fn assert_folder_current(folder: &str, expected: &Files) {
    expected.iter().for_each(|(name, text)| assert_current(&format!("{folder}/{name}"), text));
    for name in files_in(&in_source(folder)).keys() {
        assert!(expected.contains_key(name), "{folder}/{name} is no longer made: delete it");
    }
}

#[test]
fn the_man_pages_are_current() {
    let world = World::new();
    world.shell().ok("install-help --prefix .");
    assert_folder_current("man", &files_in(&world.path("share/man/man1")));
}

#[test]
fn the_schemas_are_current() {
    let world = World::new();
    let offers = world.shell().ok("complete -- schema ''").stdout();
    let names = offers.lines().filter_map(|line| line.split('\t').next());
    let schemas = names.map(|name| (format!("{name}.json"), world.shell().ok(&format!("schema {name}")).stdout()));
    assert_folder_current("docs/schemas", &schemas.collect());
}

#[test]
fn the_page_of_codes_is_current() {
    let mut page = format!(
        "# Errors and exceptions

<!-- Made from the source by `{UPDATE}=1 cargo test generated`. -->

An error ends one command. An exception stops a task until someone answers it.
Both have a stable code that scripts can match.
[The reference](reference.md#conventions) has the exit codes.

## Errors

The code is in brackets at the end of the error's first line.
With `--json`, stdout has an `error` object with `code`, `message`, `facts` and `next`.

| Code | Meaning |
|---|---|
"
    );
    let codes: BTreeMap<_, _> = Code::ALL.iter().map(|code| (code.name(), code.meaning())).collect();
    codes.iter().for_each(|(name, meaning)| writeln!(page, "| `{name}` | {meaning} |").unwrap());
    page += "
## Exceptions

`git progression status ID` shows the exception, its facts and its digest.
Answer it with `git progression decide ID ACTION --digest DIGEST -m WHY`.
For `retry`, `git progression resume ID --digest DIGEST` does the same.

| Code | Example message | Actions |
|---|---|---|
";
    let causes: BTreeMap<_, _> = causes().into_iter().map(|cause| (cause.code(), cause)).collect();
    for (code, cause) in causes {
        let actions = text::list(cause.actions().iter().map(|action| format!("`{action}`")));
        writeln!(page, "| `{code}` | {} | {actions} |", cause.message()).unwrap();
    }
    assert_current("docs/errors.md", &page);
}

/// One example of each cause.
fn causes() -> Vec<Cause> {
    let commit = "9fceb02d0ae598e95dc970b74767f19372d61af8".parse().unwrap();
    let contract = Contract::new("fix".parse().unwrap(), String::new(), "main".parse().unwrap());
    let mut causes = vec![
        Cause::ProtectedPath(BTreeMap::new()),
        Cause::MissingTests(BTreeSet::new()),
        Cause::Risk(BTreeSet::new()),
        Cause::Revision(Box::new(contract)),
        Cause::CorrectionLimit,
        Cause::ConflictLimit,
        Cause::Budget { limit: Usd::try_from(5.0).unwrap() },
        Cause::UncertainVerdict { role: Role::Verify, objections: Vec::new() },
        Cause::ContradictoryVerdict { role: Role::Verify, objections: Vec::new() },
        Cause::Disputed { summary: "the test is wrong".to_owned() },
        Cause::NoChange,
        Cause::AlreadyInBase,
        Cause::DependencyAbandoned("fix-login".parse().unwrap()),
        Cause::UnexpectedTree(commit),
        Cause::RedAfterLanding(Vec::new()),
        Cause::AlreadyPublished("registry".parse().unwrap()),
        Cause::NotPublished("registry".parse().unwrap()),
        Cause::ForeignHead(commit),
        Cause::UnknownEffect("publish to registry".to_owned()),
    ];
    // Serde's refusal lists every variant, so a new one cannot be left off the page.
    let refusal = serde_json::from_str::<Cause>("\"?\"").unwrap_err().to_string();
    for variant in refusal.split('`').skip(3).step_by(2).filter(|variant| *variant != "fault") {
        assert!(causes.iter().any(|cause| cause.code() == variant), "add an example of {variant}");
    }
    causes.extend(Fault::WORDS.iter().map(|word| word.parse::<Fault>().unwrap().with([""; 0])));
    causes
}
