//! What the usual programs do with their arguments: run them, or only read them.

use super::shell::assignment;
use super::trace::{Place, Trace, name_of};
use crate::model::Result;
use crate::model::parse::MOST_ITEMS;

const KEYWORDS: &[&str] = &["!", "{", "if", "then", "elif", "else", "while", "until", "do"];
const SHELLS: &[&str] = &["sh", "bash", "dash", "zsh", "ksh", "ash"];

/// Programs that run the rest of their arguments, each with its options that take a value.
const WRAPPERS: &[(&str, &[&str])] = &[
    ("bundle exec", &[]),
    ("bunx", &["-p", "--package"]),
    ("c8", &["-r", "--reporter"]),
    ("chrt", &[]),
    ("command", &[]),
    ("cross-env", &[]),
    ("dotenv", &["-e"]),
    ("env", &["-u", "--unset", "-C", "--chdir"]),
    ("exec", &[]),
    ("flock", &["-w", "--wait", "--timeout", "-E", "--conflict-exit-code"]),
    ("hatch run", &[]),
    ("ionice", &["-c", "--class", "-n", "--classdata"]),
    ("nice", &["-n"]),
    ("nohup", &[]),
    ("npx", &["-p", "--package"]),
    ("nyc", &["-r", "--reporter"]),
    ("pdm run", &[]),
    ("pipenv run", &[]),
    ("poetry run", &[]),
    ("setsid", &[]),
    ("stdbuf", &["-i", "-o", "-e"]),
    ("sudo", &["-u", "-g"]),
    ("taskset", &[]),
    ("time", &["-f", "-o"]),
    ("timeout", &["-s", "-k", "--signal", "--kill-after"]),
    ("uv run", &["--with", "--python", "-p", "--group", "--extra", "--package", "--project"]),
    ("xargs", &["-I", "-n", "-P", "-L", "-d"]),
    ("xvfb-run", &["-s", "-n"]),
];

/// Programs that run their first operand, each with its options that leave no script to run.
const INTERPRETERS: &[(&str, &[&str])] = &[
    ("bun", &["-e", "test"]),
    ("coverage", &["report", "xml", "html"]),
    ("deno", &["eval", "test", "lint", "fmt", "check"]),
    ("fish", &["-c", "-n"]),
    ("lua", &["-e"]),
    ("node", &["-e", "--eval", "-p", "--print", "-c", "--check", "--test"]),
    ("perl", &["-e", "-E", "-ne", "-pe", "-c"]),
    ("php", &["-r", "-l"]),
    ("pwsh", &["-c", "-Command"]),
    ("python", &["-c"]),
    ("Rscript", &["-e"]),
    ("ruby", &["-e", "-c"]),
    ("ts-node", &["-e"]),
    ("tsx", &["-e", "--test"]),
];

/// Files with which a program can be made to run something else, or nothing.
const SETTINGS: &[(&str, &[&str])] = &[
    ("bun", &["bunfig.toml"]),
    (
        "cargo",
        &[".cargo/config.toml", ".cargo/config", ".config/nextest.toml", "rust-toolchain.toml", "rust-toolchain"],
    ),
    ("gradlew", &["gradle/wrapper/gradle-wrapper.jar", "gradle/wrapper/gradle-wrapper.properties"]),
    ("lerna", &["lerna.json"]),
    ("mvnw", &[".mvn/wrapper/maven-wrapper.properties", ".mvn/maven.config"]),
    ("nox", &["noxfile.py"]),
    ("npm", &[".npmrc"]),
    ("npx", &[".npmrc", "node_modules/.bin/*"]),
    ("nx", &["nx.json"]),
    ("pnpm", &[".npmrc", ".pnpmfile.cjs", "pnpm-workspace.yaml"]),
    ("pytest", &["pytest.ini", ".pytest.ini", "pytest.toml"]),
    ("rake", &["Rakefile", "rakefile"]),
    ("task", &["Taskfile.yml", "Taskfile.yaml"]),
    ("tox", &["tox.ini", "tox.toml"]),
    ("turbo", &["turbo.json"]),
    ("yarn", &[".npmrc", ".yarnrc", ".yarnrc.yml", ".yarn/releases/*", ".yarn/plugins/**"]),
];

fn lookup(table: &[(&str, &'static [&'static str])], name: &str) -> Option<&'static [&'static str]> {
    table.iter().find(|(known, _)| *known == name).map(|(_, value)| *value)
}

/// The arguments from the first that is not an option. Those in `valued` take a value.
pub fn operands<'a>(mut args: &'a [String], valued: &[&str]) -> &'a [String] {
    while let Some(option) = args.first().filter(|arg| arg.starts_with('-')) {
        args = args.get(1 + usize::from(valued.contains(&option.as_str()))..).unwrap_or_default();
    }
    args
}

/// The values of an option, written as `-f x` or `--file=x`.
pub fn option<'a>(args: &'a [String], names: &'a [&str]) -> impl Iterator<Item = &'a str> {
    args.iter().enumerate().filter_map(|(at, arg)| match arg.split_once('=') {
        Some((name, value)) => names.contains(&name).then_some(value),
        None => args.get(at + 1).filter(|_| names.contains(&arg.as_str())).map(String::as_str),
    })
}

fn without_keywords(words: &[String]) -> &[String] {
    &words[words.iter().take_while(|word| KEYWORDS.contains(&word.as_str())).count()..]
}

/// The values that a command gives to variables, the working folder among them.
pub fn assignments<'a>(words: &'a [String], place: &Place) -> Vec<(&'a str, String)> {
    let assigned = |words: &'a [String]| {
        words.iter().map_while(|word| assignment(word)).map(|(name, value)| (name, value.to_owned())).collect()
    };
    let words = without_keywords(words);
    let Some((first, args)) = words.split_first() else { return Vec::new() };
    match (first.as_str(), args) {
        ("cd" | "pushd", _) => match operands(args, &[]).first() {
            Some(folder) => vec![("PWD", place.path(folder)), ("OLDPWD", place.path("."))],
            None => previous_folder(place),
        },
        ("popd", _) => previous_folder(place),
        ("for", [name, _in, values @ ..]) => values.iter().map(|value| (name.as_str(), value.clone())).collect(),
        ("export" | "local" | "readonly", _) => assigned(args),
        _ => assigned(words),
    }
}

fn previous_folder(place: &Place) -> Vec<(&'static str, String)> {
    place.variables.get("OLDPWD").into_iter().flatten().map(|folder| ("PWD", folder.clone())).collect()
}

impl Trace<'_> {
    /// Follows one command. `input` is the file on its stdin.
    pub fn command(&mut self, words: &[String], input: Option<&str>, place: &Place) -> Result<()> {
        self.nested(|trace| match without_keywords(words).split_first() {
            None => Ok(()),
            Some((first, rest)) => match assignment(first) {
                Some(_) if rest.is_empty() => Ok(()),
                Some((name, value)) => {
                    let mut place = place.clone();
                    place.set(name, value);
                    trace.command(rest, input, &place)
                }
                None => trace.program(first, rest, input, place),
            },
        })
    }

    fn program(&mut self, word: &str, args: &[String], input: Option<&str>, place: &Place) -> Result<()> {
        // `uv run` and its like take a script's bare name.
        if word.contains('/') || word.ends_with(".py") {
            self.execute(word, false, place)?;
        } else {
            for folder in place.variables.get("PATH").into_iter().flatten().flat_map(|path| path.split(':')) {
                if folder != super::shell::UNKNOWN {
                    self.execute(&format!("{folder}/{word}"), false, place)?;
                }
            }
        }
        // `python3.12` is `python`.
        let exact = name_of(word);
        let name = exact.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        if let Some(files) = lookup(SETTINGS, name) {
            self.settings(files, place)?;
        }
        let two_words = || Some((lookup(WRAPPERS, &format!("{name} {}", args.first()?))?, &args[1..]));
        if let Some((valued, args)) = lookup(WRAPPERS, exact).map(|valued| (valued, args)).or_else(two_words) {
            return self.wrapper(name, args, valued, input, place);
        }
        match name {
            // A sourced file is part of the script, wherever it is.
            _ if word == "." || word == "source" => {
                args.iter().take(1).try_for_each(|file| self.script(&place.path(file), true, place))
            }
            _ if SHELLS.contains(&name) => self.subshell(args, input, place),
            "eval" => self.shell(&args.join(" "), place),
            "awk" | "gawk" | "sed" => option(args, &["-f"]).try_for_each(|file| self.execute(file, false, place)),
            "go" if args.first().is_some_and(|verb| verb == "run") => {
                let files = operands(&args[1..], &[]).iter().take_while(|file| file.ends_with(".go"));
                files.into_iter().try_for_each(|file| self.execute(file, false, place))
            }
            "find" => self.find_exec(args, place),
            "make" | "gmake" => self.make(args, place),
            "just" => self.just(args, place),
            "npm" | "pnpm" | "yarn" | "turbo" | "lerna" | "nx" | "run-s" | "run-p" | "npm-run-all" => {
                self.package_manager(name, args, place)
            }
            "bun" => self.package_manager(name, args, place).and_then(|()| self.interpreter(name, args, input, place)),
            "node" if args.iter().any(|arg| arg == "--run") => self.package_manager(name, args, place),
            _ => self.interpreter(name, args, input, place),
        }
    }

    fn wrapper(&mut self, name: &str, args: &[String], valued: &[&str], input: Option<&str>, at: &Place) -> Result<()> {
        let inner = operands(args, valued);
        let own = &args[..args.len() - inner.len()];
        let mut place = at.clone();
        option(own, &["-C", "--chdir"]).for_each(|folder| place.enter(folder));
        match (name, inner) {
            ("command", _) if !own.is_empty() => Ok(()),
            ("flock", [_file, flag, text]) if flag == "-c" || flag == "--command" => self.shell(text, &place),
            ("chrt" | "flock" | "taskset" | "timeout", [_own, inner @ ..]) => self.command(inner, input, &place),
            _ => self.command(inner, input, &place),
        }
    }

    /// Of the tests by which `find` chooses its files, only the names are understood.
    fn find_exec(&mut self, args: &[String], place: &Place) -> Result<()> {
        let mut parts = args.split(|arg| arg == "-exec" || arg == "-execdir");
        let own = parts.next().unwrap_or_default();
        let mut folders: Vec<_> =
            operands(own, &[]).iter().map(String::as_str).take_while(|arg| !arg.starts_with(['-', '(', '!'])).collect();
        folders.extend(folders.is_empty().then_some("."));
        let mut names: Vec<_> = option(own, &["-name"]).collect();
        names.extend(names.is_empty().then_some("*"));
        let files = folders.iter().flat_map(|folder| names.iter().map(move |name| format!("{folder}/**/{name}")));
        for (command, file) in parts.flat_map(|command| files.clone().map(move |file| (command, file))).take(MOST_ITEMS)
        {
            let words = command.iter().take_while(|word| *word != ";" && *word != "+");
            self.command(&words.map(|word| word.replace("{}", &file)).collect::<Vec<_>>(), None, place)?;
        }
        Ok(())
    }

    fn subshell(&mut self, args: &[String], input: Option<&str>, place: &Place) -> Result<()> {
        let mut rest = args;
        while let Some(flag) = rest.first().filter(|arg| arg.starts_with(['-', '+'])) {
            // In `-euo pipefail`, each `o` takes a word.
            let values = if flag.starts_with("--") { 0 } else { flag.matches(['o', 'O']).count() };
            rest = rest.get(1 + values..).unwrap_or_default();
        }
        let flags = &args[..args.len() - rest.len()];
        let has =
            |letter| flags.iter().any(|flag| flag.starts_with('-') && !flag.starts_with("--") && flag.contains(letter));
        match rest.first().map(String::as_str).or(input) {
            Some(text) if has('c') => self.shell(text, place),
            // With `-n` the shell only reads the script.
            Some(script) if !has('n') => self.execute(script, true, place),
            _ => Ok(()),
        }
    }

    fn interpreter(&mut self, name: &str, args: &[String], input: Option<&str>, place: &Place) -> Result<()> {
        const PRELOADS: &[&str] = &["-r", "--require", "--import", "--loader"];
        let Some(scriptless) = lookup(INTERPRETERS, name) else { return Ok(()) };
        let args = if args.first().is_some_and(|verb| verb == "run") { &args[1..] } else { args };
        let rest = operands(args, &[PRELOADS, &["-W", "-X"]].concat());
        let own = &args[..args.len() - rest.len()];
        option(own, PRELOADS).try_for_each(|file| self.execute(file, false, place))?;
        if own.iter().chain(rest.first()).any(|arg| scriptless.contains(&arg.as_str())) {
            return Ok(());
        }
        match rest.first().map(String::as_str).or(input) {
            // The working folder comes first on Python's path, so a file there replaces the module.
            Some(module) if own.iter().any(|arg| arg == "-m") => {
                let path = module.replace('.', "/");
                self.execute(&format!("{path}.py"), false, place)?;
                self.execute(&format!("{path}/__main__.py"), false, place)?;
                self.command(rest, input, place)
            }
            Some(script) if name == "node" && !name_of(script).contains('.') => ["", ".js", "/index.js"]
                .iter()
                .try_for_each(|end| self.execute(&format!("{script}{end}"), false, place)),
            Some(script) => self.execute(script, false, place),
            None => Ok(()),
        }
    }
}
