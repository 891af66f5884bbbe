//! Follows `make` and `just` into their files, and into the recipes of the targets that they run.

use std::collections::{BTreeMap, BTreeSet};

use super::programs::option;
use super::shell::{self, assignment, is_name};
use super::trace::{Place, Trace, folder_of, rooted, upwards};
use crate::model::Result;

/// In the order in which `make` looks for them.
const MAKEFILES: &[&str] = &["GNUmakefile", "makefile", "Makefile"];
const JUSTFILES: &[&str] = &["justfile", "Justfile", "JUSTFILE", ".justfile"];

#[derive(Clone, Copy, PartialEq)]
enum Dialect {
    Make,
    Just,
}

#[derive(Default)]
struct Rule {
    needs: Vec<String>,
    recipe: Vec<String>,
}

/// The rules of one file and of all that it includes.
struct Book {
    dialect: Dialect,
    place: Place,
    files: BTreeSet<String>,
    rules: BTreeMap<String, Rule>,
    default: Option<String>,
}

impl Book {
    fn new(dialect: Dialect, place: Place) -> Self {
        Self { dialect, place, files: BTreeSet::new(), rules: BTreeMap::new(), default: None }
    }

    /// Rewrites references to variables as the shell's.
    fn as_shell(&self, line: &str) -> String {
        if self.dialect == Dialect::Just {
            let line = line.replace("justfile_directory()", "PWD").replace("{{ ", "{{").replace(" }}", "}}");
            return line.replace("{{", "${").replace("}}", "}");
        }
        let line = line.replace("$(shell ", "$( ").replace("$$", "$");
        let mut parts = line.split("$(");
        let start = parts.next().unwrap_or_default().to_owned();
        parts.fold(start, |text, part| match part.split_once(')').filter(|(name, _)| name.chars().all(is_name)) {
            Some((name, rest)) => format!("{text}${{{name}}}{rest}"),
            None => format!("{text}$({part}"),
        })
    }

    fn words(&self, text: &str) -> Vec<String> {
        let values = shell::values(text, &self.place.variables);
        let words = values.iter().flat_map(|value| value.split_whitespace());
        words.map(|word| word.trim_matches(['"', '\'', '(', ')', '@']).to_owned()).collect()
    }
}

impl Trace<'_> {
    pub fn make(&mut self, args: &[String], place: &Place) -> Result<()> {
        let mut place = place.clone();
        option(args, &["-C", "--directory"]).for_each(|folder| place.enter(folder));
        args.iter().filter_map(|arg| arg.strip_prefix("-C")).for_each(|folder| place.enter(folder));
        let Some(folder) = self.folder(&place)? else { return Ok(()) };
        let mut book = Book::new(Dialect::Make, place.in_folder(&folder));
        book.place.set("MAKE", "make");
        book.place.set("CURDIR", rooted(&folder));
        let named: Vec<_> = option(args, &["-f", "--file", "--makefile"]).collect();
        for name in if named.is_empty() { MAKEFILES } else { &named } {
            if book.files.is_empty() || !named.is_empty() {
                self.include(&place.path(name), &mut book)?;
            }
        }
        self.targets(args, book)
    }

    pub fn just(&mut self, args: &[String], place: &Place) -> Result<()> {
        let Some(start) = self.folder(place)? else { return Ok(()) };
        let mut paths: Vec<_> = option(args, &["-f", "--justfile"]).map(|name| place.path(name)).collect();
        if paths.is_empty() {
            let names = upwards(&start).flat_map(|folder| JUSTFILES.iter().map(move |name| format!("{folder}/{name}")));
            paths.extend(names.map(|path| rooted(&path)));
        }
        for path in paths {
            if let Some(found) = self.protect(&path)?.filter(|found| found.file.is_some()) {
                let mut book = Book::new(Dialect::Just, place.in_folder(folder_of(&found.path)));
                self.include(&path, &mut book)?;
                return self.targets(args, book);
            }
        }
        Ok(())
    }

    fn include(&mut self, path: &str, book: &mut Book) -> Result<()> {
        let Some(found) = self.protect(path)? else { return Ok(()) };
        let Some(file) = found.file.filter(|_| !book.files.contains(&found.path)) else { return Ok(()) };
        book.files.insert(found.path.clone());
        let (mut targets, mut first_need) = (Vec::<String>::new(), String::new());
        for line in file.text().unwrap_or_default().replace("\r\n", "\n").replace("\\\n", " ").lines() {
            let in_recipe = line.starts_with('\t') || (book.dialect == Dialect::Just && line.starts_with(' '));
            let line = book.as_shell(line.trim());
            if in_recipe && !targets.is_empty() {
                for target in &targets {
                    book.rules.entry(target.clone()).or_default().recipe.push(line.replace("$<", &first_need));
                }
                continue;
            }
            let line = line.split('#').next().unwrap_or_default().trim_start_matches("export ");
            if let Some(paths) = included(line, &found.path, book) {
                paths.iter().try_for_each(|path| self.nested(|trace| trace.include(path, book)))?;
            } else if let Some((name, value)) = variable(line) {
                self.substitutions(value, &book.place)?;
                let value = book.words(value).join(" ");
                match name {
                    ".DEFAULT_GOAL" => book.default = Some(value),
                    "SHELL" => self.shell(&value, &book.place)?,
                    _ => book.place.set(name, value),
                }
            } else if let Some((names, rest)) = line.split_once(':') {
                let (needs, recipe) = rest.split_once(';').unwrap_or((rest, ""));
                targets = book.words(names);
                if book.dialect == Dialect::Just {
                    // The other words are parameters.
                    targets.truncate(1);
                }
                book.default = book.default.take().or(targets.first().filter(|name| !name.starts_with('.')).cloned());
                let needs = book.words(needs);
                first_need = needs.first().cloned().unwrap_or_default();
                for target in &targets {
                    let rule = book.rules.entry(target.clone()).or_default();
                    rule.needs.extend_from_slice(&needs);
                    rule.recipe.push(recipe.replace("$<", &first_need));
                }
            }
        }
        Ok(())
    }

    /// A variable's value is only text, but for the commands in it that compute it.
    fn substitutions(&mut self, value: &str, place: &Place) -> Result<()> {
        self.shell(&format!(": {value}"), place)
    }

    fn targets(&mut self, args: &[String], mut book: Book) -> Result<()> {
        args.iter().filter_map(|arg| assignment(arg)).for_each(|(name, value)| book.place.set(name, value));
        let mut wanted: Vec<_> = args.iter().filter(|arg| book.rules.contains_key(*arg)).cloned().collect();
        if wanted.is_empty() {
            wanted.extend(book.default.take());
        }
        while let Some(target) = wanted.pop() {
            let Some(rule) = book.rules.remove(&target) else { continue };
            book.place.set(".needs", rule.needs.join(" "));
            book.place.set(".target", &target);
            let lines = rule.recipe.iter().map(|line| line.trim_start_matches(['@', '-', '+', ' ']));
            let lines = lines.map(|line| line.replace("$^", "${.needs}").replace("$@", "${.target}"));
            self.once(format!("{:?}#{target}", book.files), |trace| {
                lines.into_iter().try_for_each(|line| trace.shell(&line, &book.place))
            })?;
            wanted.extend(rule.needs);
        }
        Ok(())
    }
}

/// The paths that a line of `file` includes.
fn included(line: &str, file: &str, book: &Book) -> Option<Vec<String>> {
    let (keyword, rest) = line.split_once(' ')?;
    let words = book.words(&rest.replace("$(wildcard ", ""));
    let beside = |name: &str| rooted(&format!("{}/{name}", folder_of(file)));
    match (book.dialect, keyword.trim_end_matches('?'), words.as_slice()) {
        (Dialect::Make, "include" | "-include" | "sinclude", _) => {
            Some(words.iter().map(|name| book.place.path(name)).collect())
        }
        (Dialect::Just, "import", [name]) | (Dialect::Just, "mod", [_, name]) => Some(vec![beside(name)]),
        (Dialect::Just, "mod", [name]) => {
            Some([".just", "/mod.just", "/justfile", "/.justfile"].map(|end| beside(&format!("{name}{end}"))).into())
        }
        _ => None,
    }
}

/// The name and value in `NAME = value`, `NAME := value` and the like.
fn variable(line: &str) -> Option<(&str, &str)> {
    let (name, value) = line.split_once('=')?;
    let name = name.trim_end_matches([':', '?', '+', '!']).trim();
    name.chars().all(|c| is_name(c) || ".-".contains(c)).then_some((name, value))
}
