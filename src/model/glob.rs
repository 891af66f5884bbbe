//! Paths inside the repository, and git's pathspec globs over them.

use std::str::FromStr;

use gix_glob::wildmatch::Mode;

use super::id::validated_text;
use super::{Code, Error, Result};

validated_text! {
    /// A path from the repository's root that cannot leave it. The root itself is `.`.
    RepoPath
}

impl FromStr for RepoPath {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parts: Vec<_> = text.split('/').filter(|part| !["", "."].contains(part)).collect();
        let escapes = parts.iter().any(|part| *part == ".." || part.eq_ignore_ascii_case(".git"));
        if text.is_empty() || text.starts_with('/') || escapes || text.contains(char::is_control) {
            return Err(Code::BadContract.error(format!("{text:?} is not a path inside the repository")));
        }
        Ok(Self(if parts.is_empty() { ".".to_owned() } else { parts.join("/") }))
    }
}

validated_text! {
    /// `*` stays in one folder, `**` crosses folders, and a folder's name covers what is in it.
    Glob
}

impl Glob {
    pub fn matches(&self, path: impl AsRef<[u8]>) -> bool {
        let path = path.as_ref();
        let folders = (0..path.len()).filter(|&end| path[end] == b'/').map(|end| &path[..end]);
        let pattern = self.0.as_bytes();
        let wild = |text: &[u8]| gix_glob::wildmatch(pattern.into(), text.into(), Mode::NO_MATCH_SLASH_LITERAL);
        // `src/*` names the files in `src`, as in git; `crates/*/src` names folders.
        let names_folders = !self.0.rsplit('/').next().is_some_and(|last| last.contains(['*', '?']));
        self.0 == "."
            || path == pattern
            || wild(path)
            || folders.into_iter().any(|folder| folder == pattern || (names_folders && wild(folder)))
    }

    pub fn any(globs: &[Glob], path: impl AsRef<[u8]>) -> bool {
        globs.iter().any(|glob| glob.matches(path.as_ref()))
    }

    /// Globs that are written in our source.
    pub fn builtin(patterns: &[&str]) -> Vec<Glob> {
        patterns.iter().map(|pattern| Self((*pattern).to_owned())).collect()
    }
}

impl FromStr for Glob {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.starts_with([':', '!']) {
            return Err(Code::BadContract.error(format!("{text:?}: globs take no `:` or `!` prefix")));
        }
        // As in .gitignore, people write a leading slash for the root.
        let path: RepoPath = text.strip_prefix('/').unwrap_or(text).parse()?;
        let folder = text.ends_with('/') && path.0.contains(['*', '?']);
        Ok(Self(if folder { format!("{path}/**") } else { path.0 }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn globs_match_as_documented() {
        for (glob, path, expected) in [
            ("src/*", "src/a.rs", true),
            ("src/*", "src/deep/a.rs", false),
            ("src/**", "src/deep/a.rs", true),
            ("src", "src/deep/a.rs", true),
            ("./src/", "src/a.rs", true),
            ("src", "src2/a.rs", false),
            ("*.md", "docs/a.md", false),
            ("**/*.md", "a.md", true),
            ("crates/*/src", "crates/x/src/a.rs", true),
            ("crates/*/", "crates/x/src/a.rs", true),
            ("app/[id]", "app/[id]/page.tsx", true),
            (".", "anything", true),
        ] {
            assert_eq!(glob.parse::<Glob>().unwrap().matches(path), expected, "{glob} on {path}");
        }
    }

    #[test]
    fn paths_cannot_leave_the_repository() {
        for path in ["../x", "/etc", "a/../../b", ".git/config", ""] {
            assert!(path.parse::<RepoPath>().is_err(), "{path}");
        }
    }
}
