//! The policy that `init` proposes, from the files that a repository has.

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use super::{Agent, Code, Glob, Name, Power, parse};

/// The person who sets up signing, and so gets every role.
#[derive(Debug, Clone)]
pub struct FirstSigner {
    pub name: Name,
    pub email: String,
    /// An SSH public key, as in a `.pub` file. The caller has checked it.
    pub key: String,
}

type Read<'a> = &'a dyn Fn(&str) -> Option<Vec<u8>>;
type Detect = fn(&mut Project);

/// The commented text of a `.progression.toml`. `files` are the tracked paths.
pub fn propose(files: &[String], read: Read, agent: Option<Agent>, signer: Option<FirstSigner>) -> String {
    let mut proposal = Proposal::default();
    let kinds: [(&[&str], Detect); 4] = [
        (&["Cargo.toml"], cargo),
        (&["package.json"], node),
        (&["pyproject.toml", "setup.py", "requirements.txt", "pytest.ini"], python),
        (&["go.mod"], go),
    ];
    for (manifests, detect) in kinds {
        for dir in folders(files, manifests) {
            detect(&mut Project { dir, files, read, proposal: &mut proposal });
        }
    }
    let mut root = Project { dir: "", files, read, proposal: &mut proposal };
    make(&mut root);
    let ignores = root.text(".gitignore");
    let is_ignored = |name: &str| ignores.lines().any(|line| line.trim().parse().is_ok_and(|g: Glob| g.matches(name)));
    let is_used = |name: &str| read(name).is_some() || root.has(&format!("{name}.example"));
    let copy = [".env", ".env.local"].into_iter().filter(|name| is_ignored(name) && is_used(name) && !root.has(name));
    proposal.copy = copy.collect();
    proposal.text(agent, signer)
}

/// The root if it has one of the manifests, or else the folders in it that do.
fn folders<'a>(files: &'a [String], manifests: &[&str]) -> IndexSet<&'a str> {
    const NOT_PROJECTS: &[&str] = &["docs", "doc", "examples", "tests", "test", "vendor"];
    const MOST: usize = 20;
    if files.iter().any(|path| manifests.contains(&path.as_str())) {
        return IndexSet::from([""]);
    }
    let found = files.iter().filter_map(|path| path.split_once('/')).filter(|(_, name)| manifests.contains(name));
    // A folder's name goes into a check's name, and unquoted into a command.
    let usable = |dir: &&str| dir.len() < 64 && dir.parse::<Name>().is_ok() && !NOT_PROJECTS.contains(dir);
    found.map(|(dir, _)| dir).filter(usable).take(MOST).collect()
}

#[derive(Default)]
struct Proposal {
    /// Each value is TOML.
    checks: IndexMap<String, String>,
    prepare: Vec<String>,
    cache: IndexSet<String>,
    copy: Vec<&'static str>,
}

struct Project<'a> {
    dir: &'a str,
    files: &'a [String],
    read: Read<'a>,
    proposal: &'a mut Proposal,
}

impl Project<'_> {
    fn path(&self, name: &str) -> String {
        if self.dir.is_empty() { name.to_owned() } else { format!("{}/{name}", self.dir) }
    }

    fn has(&self, name: &str) -> bool {
        self.files.contains(&self.path(name))
    }

    fn text(&self, name: &str) -> String {
        Self::text_of(self.read, &self.path(name))
    }

    fn text_of(read: Read, path: &str) -> String {
        parse::text(&read(path).unwrap_or_default(), path, Code::Io).unwrap_or_default()
    }

    fn check(&mut self, name: &str, run: &str) {
        let (mut key, value) = match self.dir {
            "" => (name.to_owned(), quote(run)),
            dir => (format!("{dir}-{name}"), format!("{{ run = {}, dir = {} }}", quote(run), quote(dir))),
        };
        if self.proposal.checks.contains_key(&key) {
            key = format!("{key}-{}", self.proposal.checks.len() + 1);
        }
        self.proposal.checks.insert(key, value);
    }

    fn prepare(&mut self, run: &str) {
        self.proposal.prepare.push(if self.dir.is_empty() {
            run.to_owned()
        } else {
            format!("(cd {} && {run})", self.dir)
        });
    }

    /// Those of the usual build outputs that the project's ignore rules name.
    fn ignored(&self, outputs: &[&'static str]) -> Vec<&'static str> {
        let rules = [self.text(".gitignore"), Self::text_of(self.read, ".gitignore")].join("\n");
        let is_named = |output: &&str| rules.split(['\n', '/']).any(|part| part.trim() == *output);
        outputs.iter().copied().filter(is_named).collect()
    }

    /// A folder that holds tracked files is source, whatever its name.
    fn cache(&mut self, folders: &[&str]) {
        for folder in folders {
            let path = self.path(folder);
            if path.parse().is_ok_and(|glob: Glob| !self.files.iter().any(|file| glob.matches(file))) {
                self.proposal.cache.insert(format!("{path}/"));
            }
        }
    }
}

fn cargo(project: &mut Project) {
    let is_workspace = project.text("Cargo.toml").contains("[workspace");
    project.check("test", if is_workspace { "cargo test --workspace" } else { "cargo test" });
    project.cache(&["target"]);
}

fn node(project: &mut Project) {
    let package: Value = serde_json::from_str(&project.text("package.json")).unwrap_or_default();
    let declared = package["packageManager"].as_str().unwrap_or_default();
    let (manager, install, every_package) = if project.has("pnpm-lock.yaml") {
        ("pnpm", "pnpm install --frozen-lockfile", "pnpm --recursive run test")
    } else if declared.starts_with("pnpm") || project.has("pnpm-workspace.yaml") {
        ("pnpm", "pnpm install --no-lockfile", "pnpm --recursive run test")
    } else if project.has(".yarnrc.yml") {
        ("yarn", "yarn install --immutable", "yarn workspaces foreach --all run test")
    } else if project.has("yarn.lock") {
        ("yarn", "yarn install --frozen-lockfile", "yarn workspaces run test")
    } else {
        let install = if project.has("package-lock.json") { "npm ci" } else { "npm install --no-package-lock" };
        ("npm", install, "npm test --workspaces --if-present")
    };
    let is_monorepo = !package["workspaces"].is_null() || project.has("pnpm-workspace.yaml");
    // `npm init` writes a test script that only fails.
    let has_script =
        |name: &str| package["scripts"][name].as_str().is_some_and(|run| !run.contains("no test specified"));
    for name in ["build", "lint", "typecheck"].into_iter().filter(|name| has_script(name)) {
        project.check(name, &format!("{manager} run {name}"));
    }
    if has_script("test") {
        project.check("test", &format!("{manager} test"));
    } else if is_monorepo {
        project.check("test", every_package);
    }
    project.prepare(install);
    let outputs = ["dist", "build", "out", "coverage", ".next", ".nuxt", ".svelte-kit", ".turbo", ".nx"];
    for name in ["node_modules"].into_iter().chain(project.ignored(&outputs)) {
        project.cache(&[&format!("{}{name}", if is_monorepo { "**/" } else { "" })]);
    }
}

fn python(project: &mut Project) {
    let requirements: Vec<_> =
        ["requirements.txt", "requirements-dev.txt"].into_iter().filter(|f| project.has(f)).collect();
    let python = if project.has("uv.lock") {
        project.prepare("uv sync --locked");
        "uv run python"
    } else if project.has("poetry.lock") {
        project.prepare("poetry install");
        "poetry run python"
    } else if requirements.is_empty() {
        "python3"
    } else {
        project.prepare(&format!("python3 -m venv .venv && .venv/bin/pip install -r {}", requirements.join(" -r ")));
        ".venv/bin/python"
    };
    // An environment that we make has pytest only if the project asks for it.
    let asks = ["pyproject.toml"].iter().chain(&requirements).any(|file| project.text(file).contains("pytest"));
    project.check("test", &format!("{python} -m {}", if asks || python == "python3" { "pytest" } else { "unittest" }));
    project.cache(&[".venv", "**/__pycache__", ".pytest_cache"]);
    project.cache(&project.ignored(&["build", "dist", "*.egg-info", ".mypy_cache", ".ruff_cache", ".tox"]));
}

/// Go keeps its build cache outside the checkout.
fn go(project: &mut Project) {
    project.check("vet", "go vet ./...");
    project.check("test", "go test ./...");
    project.prepare("go mod download");
    project.cache(&project.ignored(&["bin", "dist"]));
}

/// A Makefile beside another build system mostly wraps it, so it counts only when alone.
fn make(project: &mut Project) {
    if !project.proposal.checks.is_empty() {
        return;
    }
    let text = ["GNUmakefile", "makefile", "Makefile"].map(|name| project.text(name)).join("\n");
    let rules = text.lines().filter_map(|line| line.split_once(':')).filter(|(_, rest)| !rest.starts_with('='));
    let targets: Vec<_> = rules.flat_map(|(names, _)| names.split(' ').take(1)).collect();
    for name in ["lint", "check", "test"].into_iter().filter(|name| targets.contains(name)) {
        project.check(name, &format!("make {name}"));
    }
}

fn quote(text: &str) -> String {
    toml::Value::from(text).to_string()
}

fn key(name: &str) -> String {
    if name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) { name.to_owned() } else { quote(name) }
}

fn array(items: impl IntoIterator<Item = impl AsRef<str>>) -> Option<String> {
    let items: Vec<_> = items.into_iter().map(|item| quote(item.as_ref())).collect();
    (!items.is_empty()).then(|| format!("[{}]", items.join(", ")))
}

/// A setting, or a commented example of it.
fn setting(name: &str, value: Option<String>, example: &str) -> String {
    value.map_or_else(|| format!("# {name} = {example}"), |value| format!("{name} = {value}"))
}

impl Proposal {
    fn text(&self, agent: Option<Agent>, signer: Option<FirstSigner>) -> String {
        let checks: Vec<_> = self.checks.iter().map(|(name, value)| format!("{} = {value}", key(name))).collect();
        let checks = if checks.is_empty() { setting("test", None, "\"make test\"") } else { checks.join("\n") };
        let worker = |role| setting(role, agent.map(|a| format!("{{ agent = \"{a}\" }}")), "{ agent = \"claude\" }");
        let (implement, verify) = (worker("implement"), worker("verify"));
        let prepare = (!self.prepare.is_empty()).then(|| quote(&self.prepare.join(" && ")));
        let prepare = setting("prepare", prepare, "\"./tools/set-up.sh\"");
        let cache = setting("cache", array(&self.cache), "[\"build/\"]");
        let copy = setting("copy", array(&self.copy), "[\".env\"]");
        let signers = signer.map_or_else(String::new, |FirstSigner { name, email, key: public }| {
            let (name, public, email) = (key(name.as_str()), quote(public.trim()), quote(&email));
            let roles = array(Power::WORDS).unwrap_or_default();
            format!(
                "\n# With signers, every transition is signed by one of these keys.\n\
                 [signers.{name}]\nkeys = [{public}]\nemails = [{email}]\nroles = {roles}\n"
            )
        });
        format!(
            r#"# The policy for git progression. It is read from the base branch, so commit it.
# Every key is optional.

# share = true          # push task state and landings to the remote
# land = "merge"        # or "squash", "pull-request"
# review = "one"        # or "none", "split"; once it is set, a task cannot ask for less
# protect = ["ci/**"]   # a change to these needs an operator's decision

# Each must pass on exactly the tree that lands.
[checks]
{checks}

# A role with no worker waits for a person.
[workers]
{implement}
{verify}

[environment]
# Runs in a new worktree, and before each gate.
{prepare}
# Rebuildable paths. They are kept between gates, so the checks trust them.
{cache}
# Ignored files to copy from the main worktree.
{copy}
{signers}"#
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Policy, text};

    fn policy(tree: &[(&str, &str)], agent: Option<Agent>, signer: Option<FirstSigner>) -> Policy {
        let files: Vec<_> = tree.iter().map(|file| file.0.to_owned()).collect();
        let read = |path: &str| tree.iter().find(|file| file.0 == path).map(|file| file.1.into());
        Policy::parse(propose(&files, &read, agent, signer).as_bytes()).unwrap()
    }

    /// The checks, `prepare` and `cache`.
    fn summary(tree: &[(&str, &str)]) -> String {
        let Policy { checks, environment, .. } = policy(tree, None, None);
        let checks = text::list(checks.iter().map(|(name, check)| format!("{name}: {}", check.run)));
        format!("{checks} | {} | {}", environment.prepare.unwrap_or_default(), text::list(environment.cache))
    }

    #[test]
    fn an_unknown_project_gets_the_defaults() {
        assert_eq!(policy(&[("a \"b\"/Cargo.toml", "")], None, None), Policy::default());
    }

    #[test]
    fn each_kind_of_project_gets_its_commands() {
        let package = ("package.json", r#"{"scripts": {"lint": "x", "test": "echo no test specified"}}"#);
        assert_eq!(summary(&[("Cargo.toml", ""), ("Makefile", "test:")]), "test: cargo test |  | target");
        assert_eq!(summary(&[("Makefile", "lint := a\ntest: all")]), "test: make test |  | ");
        assert_eq!(summary(&[package, ("package-lock.json", "")]), "lint: npm run lint | npm ci | node_modules");
        assert_eq!(
            summary(&[
                ("package.json", "{"),
                ("pnpm-workspace.yaml", ""),
                ("pnpm-lock.yaml", ""),
                (".gitignore", "dist/")
            ]),
            "test: pnpm --recursive run test | pnpm install --frozen-lockfile | **/node_modules/**, **/dist/**"
        );
        assert_eq!(
            summary(&[("pyproject.toml", "pytest"), ("uv.lock", "")]),
            "test: uv run python -m pytest | uv sync --locked | .venv, **/__pycache__/**, .pytest_cache"
        );
        let ignores = (".gitignore", "/bin/\n*.egg-info/\n");
        assert!(summary(&[("api/go.mod", ""), ignores]).ends_with("| api/bin"));
        assert!(summary(&[("setup.py", ""), ignores]).contains("*.egg-info"));
        assert_eq!(
            summary(&[("é.x/Cargo.toml", ""), ("é.x/go.mod", ""), ("é.x/target/kept", "")]),
            "é.x-test: cargo test, é.x-vet: go vet ./..., é.x-test-3: go test ./... | (cd é.x && go mod download) | "
        );
    }

    #[test]
    fn the_agent_the_signer_and_ignored_settings_are_written() {
        let key = ssh_key::PublicKey::from(ssh_key::public::Ed25519PublicKey([9; 32])).to_openssh().unwrap();
        let signer = FirstSigner { name: "a.b".parse().unwrap(), email: "\"a\"@example.com".into(), key };
        let policy = policy(&[(".gitignore", ".env*"), (".env.example", "")], Some(Agent::Codex), Some(signer));
        assert_eq!(policy.workers.values().map(|w| w.agent).collect::<Vec<_>>(), [Some(Agent::Codex); 2]);
        assert_eq!(policy.signers[&"a.b".parse().unwrap()].roles.len(), 4);
        assert_eq!((text::list(policy.environment.copy), policy.review), (".env".to_owned(), None));
    }
}
