//! Translates globs. In agent-workflow's, `**` is any text and a folder's name matches only itself.

use super::{Import, TaskFile, WHAT};
use crate::model::parse::MOST_ITEMS;
use crate::model::{ACTIVE_TASK_FILE, Code, Glob, Result};

pub fn carry(task: &TaskFile, import: &mut Import) -> Result<()> {
    let Import { file, not_carried } = import;
    // These two also keep the lists from being empty, which would allow everything.
    let own: Vec<Glob> = vec![escape(&task.result_contract).parse()?, ACTIVE_TASK_FILE.parse()?];
    for (key, entries, globs) in [
        ("allowed_changes", &task.allowed_changes, &mut file.allow),
        ("completion_commit_contract", &task.completion_commit_contract, &mut file.completion),
    ] {
        for entry in entries {
            let Some(exact) = allowed(entry) else {
                not_carried.push(format!("{key}: not a path in the repository, so it allows nothing: {entry}"));
                continue;
            };
            if may_be_folder(entry) && !entries.contains(&format!("{entry}/**")) {
                if task.allowed_changes.iter().any(|other| other != entry && reaches_into(other, entry)) {
                    not_carried.push(format!("{key}: left out, since here it would cover a whole folder: {entry}"));
                    continue;
                }
                file.forbid.extend(exact.iter().filter_map(|glob| format!("{glob}/**").parse().ok()));
            }
            globs.extend(exact.into_iter().filter(|glob| !own.contains(glob)));
        }
        globs.extend_from_slice(&own);
    }
    for entry in &task.forbidden_changes {
        let Some(globs) = globs(entry) else {
            not_carried.push(format!("forbidden_changes: not a path, so only the briefs have it: {entry}"));
            file.prohibitions.push(entry.clone());
            continue;
        };
        if ![&task.result_contract, ACTIVE_TASK_FILE].iter().any(|path| Glob::any(&globs, path)) {
            file.forbid.extend(globs);
        } else if let Some(glob) = file.allow.iter().find(|glob| !own.contains(glob) && overlap(glob.as_str(), entry)) {
            return Err(Code::BadContract
                .error(format!("{WHAT}: forbidden_changes has {entry}, which covers the task file or its result"))
                .fact(format!("to leave it out would allow more of {glob}")));
        } else {
            not_carried.push(format!("forbidden_changes: the task file and its result may still change: {entry}"));
        }
    }
    Ok(())
}

/// Their patterns for what one of our globs matches.
pub fn patterns(glob: &Glob) -> Vec<String> {
    let pattern = glob.as_str().replace('\\', "");
    if pattern == "." {
        return vec!["**".to_owned()];
    }
    let mut folders: Vec<_> = pattern.split('/').collect();
    let name = folders.pop().unwrap_or_default();
    let mut starts = vec![String::new()];
    for folder in folders {
        let longer = |start: String| match start.strip_suffix("*/") {
            _ if folder != "**" => vec![format!("{start}{folder}/")],
            Some(stem) => vec![format!("{}**/", stem.trim_end_matches('*'))],
            // Our `**/` may be no folder at all, and theirs is at least one.
            None => vec![format!("{start}**/"), start],
        };
        starts = starts.into_iter().flat_map(longer).take(MOST_ITEMS).collect();
    }
    let ends: &[_] = if may_be_folder(&pattern) { &["/**", ""] } else { &[""] };
    starts.iter().flat_map(|start| ends.iter().map(move |end| format!("{start}{name}{end}"))).collect()
}

fn escape(entry: &str) -> String {
    entry.replace('\\', "\\\\").replace('[', "\\[").replace('?', "\\?")
}

/// Our globs for at least the paths that the entry matches. `None` for prose.
fn globs(entry: &str) -> Option<Vec<Glob>> {
    if entry.contains(char::is_whitespace) || entry.starts_with('~') {
        return None;
    }
    let entry = escape(entry);
    // Our `**` crosses folders only where it stands alone.
    let spell = |stars| {
        let parts = entry.split('/').map(|part| if part == "**" { part.to_owned() } else { part.replace("**", stars) });
        parts.collect::<Vec<_>>().join("/").parse().ok()
    };
    let mut globs = vec![spell("*")?, spell("*/**/*")?];
    globs.dedup();
    Some(globs)
}

/// Our globs for no more than the paths that the entry matches.
fn allowed(entry: &str) -> Option<Vec<Glob>> {
    if entry.split('/').any(|part| ["", "."].contains(&part)) {
        return None;
    }
    // Their `a/**/b` has at least one folder in the middle.
    let parts: Vec<_> = entry.split('/').collect();
    let (last, folders) = parts.split_last()?;
    let folders: String = folders.iter().flat_map(|&part| [if part == "**" { "*/**" } else { part }, "/"]).collect();
    globs(&format!("{folders}{last}"))
}

/// Whether the entry ends in a name with no wildcard and none of the usual endings of a file.
fn may_be_folder(entry: &str) -> bool {
    let name = entry.rsplit('/').next().unwrap_or(entry);
    let is_ending = |ending: &str| ending != "d" && ending.starts_with(|c: char| c.is_ascii_lowercase());
    !name.contains('*') && !name.trim_start_matches('.').rsplit_once('.').is_some_and(|(_, ending)| is_ending(ending))
}

/// Whether the entry is the name of one file, to judge by its ending.
pub fn is_file(entry: &str) -> bool {
    !entry.contains('*') && !may_be_folder(entry)
}

fn fixed_start(pattern: &str) -> &str {
    pattern.split(['*', '\\']).next().unwrap_or_default()
}

/// Whether two patterns may match one path.
fn overlap(a: &str, b: &str) -> bool {
    fixed_start(a).starts_with(fixed_start(b)) || fixed_start(b).starts_with(fixed_start(a))
}

fn reaches_into(pattern: &str, folder: &str) -> bool {
    (pattern.contains('/') || pattern.contains("**")) && overlap(pattern, &format!("{folder}/"))
}
