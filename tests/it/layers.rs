//! The architecture, as far as the source's text shows it.

use std::path::{Path, PathBuf};

const LAYERS: [&str; 11] =
    ["cli", "executor", "enforce", "effects", "forge", "store", "facts", "git", "process", "rules", "model"];

/// Each source file with its layer's place in the list, and its code without its unit tests.
fn sources() -> Vec<(usize, PathBuf, String)> {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut open: Vec<_> = LAYERS.iter().map(|layer| src.join(layer)).zip(0..).collect();
    let folders = std::fs::read_dir(&src).unwrap().filter(|entry| entry.as_ref().unwrap().path().is_dir());
    assert_eq!(folders.count(), LAYERS.len(), "a folder in src is not in the list of layers");
    let mut all = Vec::new();
    while let Some((path, layer)) = open.pop() {
        if path.is_dir() {
            open.extend(std::fs::read_dir(&path).unwrap().map(|entry| (entry.unwrap().path(), layer)));
        } else if path.extension().is_some_and(|extension| extension == "rs") && !path.ends_with("tests.rs") {
            let text = std::fs::read_to_string(&path).unwrap();
            let code = text
                .split("#[cfg(test)]\nmod tests {")
                .next()
                .unwrap()
                .lines()
                .filter(|line| !line.trim_start().starts_with("//"));
            all.push((layer, path, code.collect::<Vec<_>>().join("\n")));
        }
    }
    all
}

#[track_caller]
fn assert_absent(words: &[&str], applies: impl Fn(&str) -> bool) {
    for (_, path, code) in sources().into_iter().filter(|(layer, ..)| applies(LAYERS[*layer])) {
        assert_eq!(words.iter().find(|word| code.contains(**word)), None, "in {}", path.display());
    }
}

#[test]
fn imports_point_down() {
    for (layer, path, code) in sources() {
        // A grouped import would hide its layers from this test.
        let upward = LAYERS[..layer]
            .iter()
            .map(|above| format!("crate::{above}"))
            .chain((layer > 0).then(|| "crate::{".to_owned()));
        assert_eq!(upward.into_iter().find(|import| code.contains(import)), None, "in {}", path.display());
    }
}

#[test]
fn only_the_git_layer_calls_gix_or_spawns_git() {
    assert_absent(&["gix::", "Command::new(\"git\")"], |layer| layer != "git");
}

#[test]
fn no_ref_is_written_through_gix() {
    assert_absent(&[".edit_reference", ".set_target_id", ".commit_as(", ".reference("], |_| true);
}

#[test]
fn the_rules_and_the_model_have_no_io_clock_or_chance() {
    assert_absent(&["std::fs", "std::process", "std::env", "::now()", "fastrand"], |layer| {
        ["rules", "model"].contains(&layer)
    });
}
