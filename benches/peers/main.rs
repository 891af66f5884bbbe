//! Times every command beside balls and plain git, and prints the tables of `docs/performance.md`.
//!
//! `cargo bench -- NAME...` runs only the named groups.

mod commands;
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../../tests/it/forge"]
mod forge {
    pub mod github;
    mod host;
    pub use host::*;
}
mod lab;
mod targets;

const GROUPS: &[(&str, fn())] = &[
    ("cycle", targets::life_cycle),
    ("shared", targets::shared_life_cycle),
    ("burst", targets::burst),
    ("tasks", targets::many_tasks),
    ("worktrees", targets::many_worktrees),
    ("finished", targets::many_finished),
    ("train", targets::train),
    ("hook", targets::hook),
    ("audit", targets::audit),
    ("forge", commands::pull_requests),
    ("extremes", commands::extremes),
    ("scale", commands::scale),
    // These delete the most files, which would slow the others.
    ("commands", commands::shapes),
    ("files", targets::many_files),
];

fn main() {
    let named: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let scratch = tempfile::tempdir().expect("a scratch folder");
    lab::SCRATCH.get_or_init(|| scratch.path().to_owned());
    println!("| Work | Ours | Yardstick | Ratio | Target | Counts |\n|---|---|---|---|---|---|");
    for (_, group) in GROUPS.iter().filter(|(name, _)| named.is_empty() || named.iter().any(|wanted| wanted == name)) {
        group();
    }
}
