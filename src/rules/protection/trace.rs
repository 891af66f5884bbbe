//! Follows commands through the base's tree, and collects the paths that decide what they do.

use std::collections::{BTreeMap, BTreeSet};

use super::shell::{self, Piece, UNKNOWN, Variables};
use super::{File, Read, Side, programs};
use crate::model::{Glob, Result};

/// Starts a path from the repository's root, as `/` starts one from outside it.
const ROOT: &str = "\u{2}";
/// Past either bound we cannot tell what runs, so every path counts as executed.
const MOST_COMMANDS: usize = 50_000;
const MOST_DEPTH: usize = 48;
const MOST_LINKS: usize = 40;
/// Where projects keep their tooling, as opposed to the code under test.
const TOOLING: &[&str] = &["scripts", "script", "tools", "ci", ".ci", ".github", "hack"];

/// Where a command runs.
#[derive(Clone)]
pub struct Place {
    pub variables: Variables,
    /// The shell script that holds the command.
    script: Option<String>,
}

impl Place {
    pub fn root() -> Self {
        let known = [("PWD", ROOT), (".root", ROOT), ("SHELL", "sh"), ("BASH", "bash")];
        Self { variables: known.map(|(name, value)| (name.to_owned(), vec![value.to_owned()])).into(), script: None }
    }

    pub fn set(&mut self, name: &str, value: impl Into<String>) {
        self.variables.insert(name.to_owned(), vec![value.into()]);
    }

    pub fn enter(&mut self, folder: &str) {
        self.set("PWD", self.path(folder));
    }

    /// The place of the commands that a runner finds in a file of this folder.
    pub fn in_folder(&self, folder: &str) -> Self {
        let mut place = Self { script: None, ..self.clone() };
        place.set("PWD", rooted(folder));
        place
    }

    /// More than one after a `cd` to a variable with several values.
    fn folders(&self) -> &[String] {
        self.variables.get("PWD").map_or(&[], Vec::as_slice)
    }

    pub fn path(&self, word: &str) -> String {
        match self
            .folders()
            .first()
            .filter(|_| !word.starts_with('/') && !word.starts_with(ROOT) && !word.starts_with(UNKNOWN))
        {
            Some(folder) => format!("{folder}/{word}"),
            None => word.to_owned(),
        }
    }

    /// A script runs its own helpers, and also the code under test, which must stay free to change.
    fn counts(&self, path: &str) -> bool {
        let kind = |path| (folder_of(path), name_of(path).rsplit_once('.').map(|(_, extension)| extension));
        let is_tooling = folder_of(path).split('/').any(|folder| TOOLING.contains(&folder));
        self.script.as_deref().is_none_or(|script| is_tooling || kind(script) == kind(path))
    }
}

pub fn rooted(path: &str) -> String {
    format!("{ROOT}/{path}")
}

pub fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

pub fn name_of(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

/// The folder, and each one above it up to the root.
pub fn upwards(folder: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(folder), |folder| (!folder.is_empty()).then(|| folder_of(folder)))
}

/// Where a path leads in the base.
pub struct Found {
    pub path: String,
    pub file: Option<File>,
    /// The entries on the way that could send it elsewhere.
    via: Vec<String>,
}

#[derive(Default)]
struct Paths {
    /// In lower case, as some file systems ignore case.
    exact: BTreeSet<String>,
    patterns: BTreeSet<Glob>,
}

impl Paths {
    fn has(&self, path: &str) -> bool {
        self.exact.contains(&path.to_lowercase()) || self.patterns.iter().any(|glob| glob.matches(path))
    }

    /// Adds a path with the way to it, or the pattern that it is.
    fn add(&mut self, path: &str, found: Option<&Found>) {
        if let Some(found) = found {
            self.exact.extend(found.via.iter().chain([&found.path]).map(|path| path.to_lowercase()));
        } else if is_pattern(path) {
            let pattern = path.strip_prefix(ROOT).map(|rest| rest.trim_start_matches('/').to_owned());
            let pattern = pattern.or_else(|| path.strip_prefix(UNKNOWN).map(|rest| format!("**{rest}")));
            let pattern = pattern.filter(|_| !name_of(path).replace(UNKNOWN, "").is_empty());
            self.patterns.extend(pattern.and_then(|pattern| pattern.replace(UNKNOWN, "*").parse().ok()));
        }
    }
}

fn is_pattern(path: &str) -> bool {
    path.contains(['*', '?']) || path.contains(UNKNOWN)
}

pub struct Trace<'a> {
    tests: &'a [Glob],
    pub changed: &'a [String],
    read: Read<'a>,
    entries: BTreeMap<String, Option<File>>,
    /// What is executed. Those among `tests` are free to change.
    scripts: Paths,
    /// Makefiles, settings and the like, which are protected wherever they are.
    runners: Paths,
    /// The top-level keys that matter in each `package.json`.
    pub manifests: BTreeMap<String, BTreeSet<&'static str>>,
    /// Sources and steering files, with the targets of their links.
    pub documents: Vec<Glob>,
    open: BTreeSet<String>,
    commands: usize,
    depth: usize,
    lost: bool,
}

impl<'a> Trace<'a> {
    pub fn new(tests: &'a [Glob], changed: &'a [String], read: Read<'a>) -> Self {
        Self {
            tests,
            changed,
            read,
            entries: BTreeMap::new(),
            scripts: Paths::default(),
            runners: Paths::default(),
            manifests: BTreeMap::new(),
            documents: Vec::new(),
            open: BTreeSet::new(),
            commands: 0,
            depth: 0,
            lost: false,
        }
    }

    pub fn protects(&self, path: &str) -> bool {
        self.runners.has(path) || ((self.lost || self.scripts.has(path)) && !Glob::any(self.tests, path))
    }

    /// Follows something unless we are inside it already, since scripts may call themselves.
    pub fn once(&mut self, what: String, follow: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        if self.open.insert(what.clone()) {
            follow(self)?;
            self.open.remove(&what);
        }
        Ok(())
    }

    pub fn document(&mut self, path: &str) -> Result<()> {
        if let Some(found) = self.reach(&rooted(path))? {
            self.documents.extend([path, &found.path].into_iter().filter_map(|path| path.parse().ok()));
        }
        Ok(())
    }

    /// Follows links. `None` if the path leaves the repository, or is not known.
    pub fn find(&mut self, path: &str) -> Result<Option<Found>> {
        let Some(path) = path.strip_prefix(ROOT).filter(|path| !path.contains(UNKNOWN)) else { return Ok(None) };
        let mut ahead: Vec<String> = path.rsplit('/').map(str::to_owned).collect();
        let (mut walked, mut via, mut links) = (Vec::new(), Vec::new(), 0);
        while let Some(part) = ahead.pop() {
            match part.as_str() {
                "" | "." => continue,
                ".." if walked.pop().is_some() => continue,
                ".." => return Ok(None),
                _ => walked.push(part),
            }
            let here = walked.join("/");
            let target = self.entry(&here)?.filter(|file| file.is_link()).and_then(File::text);
            if target.is_some() || !ahead.is_empty() {
                via.push(here);
            }
            if let Some(target) = target.filter(|target| !target.starts_with('/') && links < MOST_LINKS) {
                links += 1;
                walked.pop();
                ahead.extend(target.rsplit('/').map(str::to_owned));
            }
        }
        let path = walked.join("/");
        let file = if path.is_empty() { None } else { self.entry(&path)?.cloned() };
        Ok(Some(Found { path, file, via }))
    }

    fn entry(&mut self, path: &str) -> Result<Option<&File>> {
        if !self.entries.contains_key(path) {
            self.entries.insert(path.to_owned(), (self.read)(Side::Before, path)?);
        }
        Ok(self.entries[path].as_ref())
    }

    /// Finds a path, and protects the way to it.
    pub fn reach(&mut self, path: &str) -> Result<Option<Found>> {
        let found = self.find(path)?;
        self.runners.exact.extend(found.iter().flat_map(|found| &found.via).map(|path| path.to_lowercase()));
        Ok(found)
    }

    /// Protects a path, even an absent one: to add it would change what runs.
    pub fn protect(&mut self, path: &str) -> Result<Option<Found>> {
        let found = self.find(path)?.filter(|_| !is_pattern(path));
        self.runners.add(path, found.as_ref());
        Ok(found)
    }

    /// The working folder, from the repository's root.
    pub fn folder(&mut self, place: &Place) -> Result<Option<String>> {
        Ok(self.reach(&place.path("."))?.map(|found| found.path))
    }

    /// Protects settings that a program looks for in its working folder and in those above.
    pub fn settings(&mut self, names: &[&str], place: &Place) -> Result<()> {
        for folder in self.folder(place)?.iter().flat_map(|folder| upwards(folder)) {
            for name in names {
                self.protect(&rooted(&format!("{folder}/{name}")))?;
            }
        }
        Ok(())
    }

    /// Protects a file that is run, unless it is the code under test.
    pub fn execute(&mut self, word: &str, by_shell: bool, place: &Place) -> Result<()> {
        let path = place.path(word);
        let counts = place.counts(&self.find(&path)?.map_or_else(|| path.replace(ROOT, ""), |found| found.path));
        if counts { self.script(&path, by_shell, place) } else { Ok(()) }
    }

    /// Protects a script, and follows it if it is the shell's.
    pub fn script(&mut self, path: &str, by_shell: bool, place: &Place) -> Result<()> {
        let found = self.find(path)?.filter(|_| !is_pattern(path));
        self.scripts.add(path, found.as_ref());
        let Some(Found { path, file: Some(file), .. }) = found else { return Ok(()) };
        let text = file.text().unwrap_or_default();
        let first = text.lines().next().unwrap_or_default();
        let names_shell = first.starts_with("#!") && first.split_whitespace().any(|word| word.ends_with("sh"));
        if (by_shell || names_shell || path.ends_with(".sh")) && !Glob::any(self.tests, &path) {
            let mut inside = Place { script: Some(path.clone()), ..place.clone() };
            for name in [".script", "0%/*", "BASH_SOURCE%/*", "BASH_SOURCE[0]%/*"] {
                inside.set(name, rooted(folder_of(&path)));
            }
            self.once(path, |trace| trace.shell(&text, &inside))?;
        }
        Ok(())
    }

    /// Follows every command in a shell text.
    pub fn shell(&mut self, text: &str, place: &Place) -> Result<()> {
        let (mut place, mut outer) = (place.clone(), Vec::new());
        for piece in shell::split(text) {
            match piece {
                Piece::Open => outer.push(place.folders().to_vec()),
                Piece::Close => place.variables.extend(outer.pop().map(|folders| ("PWD".to_owned(), folders))),
                Piece::Substitution(text) => self.nested(|trace| trace.shell(&text, &place))?,
                Piece::Command { words, input } => {
                    let mut assigned = Variables::new();
                    let folders = place.folders().to_vec();
                    for folder in &folders {
                        place.set("PWD", folder);
                        for words in shell::expand(&words, &place.variables) {
                            for (name, value) in programs::assignments(&words, &place) {
                                assigned.entry(name.to_owned()).or_default().push(value);
                            }
                            self.command(&words, input.as_deref(), &place)?;
                            if self.lost {
                                return Ok(());
                            }
                        }
                    }
                    place.variables.insert("PWD".to_owned(), folders);
                    assigned.values_mut().for_each(Vec::dedup);
                    place.variables.extend(assigned);
                }
            }
        }
        Ok(())
    }

    /// Takes one step deeper, within the bounds.
    pub fn nested(&mut self, step: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.commands += 1;
        self.lost |= self.commands > MOST_COMMANDS || self.depth > MOST_DEPTH;
        if self.lost {
            return Ok(());
        }
        self.depth += 1;
        let result = step(self);
        self.depth -= 1;
        result
    }
}
