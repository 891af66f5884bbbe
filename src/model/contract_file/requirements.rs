//! Freezes the sources, and matches the requirements that they mark with the criteria.

use std::collections::{BTreeMap, BTreeSet};

use super::{Read, SourceEntry};
use crate::model::{Contract, Digest, RepoPath, Result, Source};

pub fn add_sources(
    contract: &mut Contract,
    entries: Vec<SourceEntry>,
    read: Read,
    problems: &mut Vec<String>,
) -> Result<()> {
    let mut wanted = BTreeMap::new();
    for entry in entries {
        match entry.path.parse::<RepoPath>() {
            Ok(path) => drop(wanted.insert(path, entry.background)),
            Err(error) => problems.push(format!("source {}", error.message)),
        }
    }
    let mut marked = BTreeMap::new();
    for (path, background) in wanted {
        let Some(bytes) = read(&path)? else {
            problems.push(format!("source {path} is not a file in the base: commit it first"));
            continue;
        };
        let text = String::from_utf8_lossy(&bytes);
        let marks: BTreeSet<_> = text.lines().filter_map(mark).collect();
        if marks.is_empty() && !background {
            problems
                .push(format!("source {path} has no line that starts `REQ-...:`, and is not declared as background"));
        }
        for mark in marks {
            if let Some(other) = marked.insert(mark.to_owned(), path.clone()) {
                problems.push(format!("{other} and {path} both mark {mark}: give each requirement an id of its own"));
            }
        }
        contract.sources.push(Source { path, digest: Digest::of_bytes(&bytes), background });
    }
    let mut covered = BTreeSet::new();
    for criterion in &contract.criteria {
        covered.extend(&criterion.covers);
        for mark in criterion.covers.iter().filter(|mark| !marked.contains_key(*mark)) {
            problems.push(format!("criterion {} covers {mark}, which no source marks", criterion.id));
        }
    }
    let uncovered = marked.iter().filter(|(mark, _)| !covered.contains(mark));
    problems.extend(uncovered.map(|(mark, path)| format!("no criterion covers requirement {mark} of {path}")));
    Ok(())
}

/// The requirement that a line marks: its first word, if a colon follows somewhere.
/// Markdown's bullets, tick boxes, headings and emphasis do not hide one.
fn mark(line: &str) -> Option<&str> {
    let decoration = |c: char| c.is_whitespace() || c.is_ascii_digit() || "\u{feff}-+*_#>`.)[]|".contains(c);
    let decoration_after = |c: char| "*_`].".contains(c);
    let start = line.trim_start_matches(decoration);
    let start = ["x]", "X]"].iter().find_map(|tick| start.strip_prefix(tick)).unwrap_or(start);
    let heading = start.trim_start_matches(decoration).split_once(':')?.0;
    let name =
        heading.split(|c: char| c.is_whitespace() || "([,".contains(c)).next()?.trim_end_matches(decoration_after);
    name.strip_prefix("REQ-").filter(|rest| !rest.is_empty()).map(|_| name)
}
