//! Follows npm, pnpm, yarn and their like into the `scripts` of `package.json`.

use std::collections::BTreeSet;

use super::File;
use super::programs::{operands, option};
use super::trace::{Place, Trace, folder_of, rooted, upwards};
use crate::model::Result;

const FOLDER_OPTIONS: &[&str] = &["--prefix", "-C", "--dir", "--cwd"];
const FILTER_OPTIONS: &[&str] = &["--filter", "-F", "--workspace", "-w"];
const WORKSPACE_WORDS: &[&str] = &["-r", "--recursive", "-ws", "--workspaces", "workspace", "workspaces"];
const INSTALL_SCRIPTS: &[&str] = &["install", "prepare"];

impl Trace<'_> {
    pub fn package_manager(&mut self, program: &str, args: &[String], place: &Place) -> Result<()> {
        let mut place = place.clone();
        option(args, FOLDER_OPTIONS).for_each(|folder| place.enter(folder));
        self.settings(&[".npmrc", "node_modules/.bin/*"], &place)?;
        let rest = operands(args, &[FOLDER_OPTIONS, FILTER_OPTIONS].concat());
        // Any word may be a script's name: each manager has its own verbs and shorthands.
        let mut names: Vec<_> = args.iter().map(String::as_str).take_while(|&arg| arg != "--").collect();
        let in_workspaces = ["turbo", "lerna", "nx"].contains(&program)
            || names.iter().any(|arg| WORKSPACE_WORDS.contains(arg))
            || option(args, FILTER_OPTIONS).next().is_some();
        match rest.first().map(String::as_str) {
            None | Some("ci" | "i" | "install") => names.extend(INSTALL_SCRIPTS),
            Some("t" | "tst") => names.push("test"),
            Some("exec" | "dlx" | "x") => self.command(operands(&rest[1..], &[]), None, &place)?,
            // These two run a program when no script has the name.
            Some(_) if ["pnpm", "yarn"].contains(&program) => self.command(rest, None, &place)?,
            Some(_) => {}
        }
        let Some(start) = self.folder(&place)? else { return Ok(()) };
        // The nearest one is used, so a new one on the way up would take its place.
        for folder in upwards(&start) {
            let keys: &[_] = if in_workspaces { &["scripts", "workspaces"] } else { &["scripts"] };
            if self.package(folder, keys, &names, &place)? {
                break;
            }
        }
        if in_workspaces {
            self.workspaces(&names, &place)?;
        }
        Ok(())
    }

    /// Follows the base's packages that hold a changed path.
    fn workspaces(&mut self, names: &[&str], place: &Place) -> Result<()> {
        let folders: BTreeSet<_> = self.changed.iter().flat_map(|path| upwards(folder_of(path))).collect();
        for folder in folders.into_iter().filter(|folder| !folder.is_empty()) {
            if self.find(&manifest(folder))?.is_some_and(|found| found.file.is_some()) {
                self.package(folder, &["scripts"], names, place)?;
            }
        }
        Ok(())
    }

    /// Protects keys of a folder's `package.json` and follows the named scripts. False if it has none.
    fn package(&mut self, folder: &str, keys: &[&'static str], names: &[&str], place: &Place) -> Result<bool> {
        let Some(found) = self.reach(&manifest(folder))? else { return Ok(false) };
        self.manifests.entry(found.path.clone()).or_default().extend(keys);
        let json = found.file.as_ref().and_then(File::json).unwrap_or_default();
        for (script, command) in json["scripts"].as_object().into_iter().flatten() {
            let main = script.strip_prefix("pre").or(script.strip_prefix("post")).unwrap_or(script);
            let is_named = |name: &&str| match name.split_once('*') {
                Some((start, _)) => main.starts_with(start),
                None => [script, main].contains(name),
            };
            if let Some(command) = command.as_str().filter(|_| names.iter().any(is_named)) {
                self.once(format!("{}#{script}", found.path), |trace| trace.shell(command, &place.in_folder(folder)))?;
            }
        }
        Ok(found.file.is_some())
    }
}

fn manifest(folder: &str) -> String {
    rooted(&format!("{folder}/package.json"))
}
