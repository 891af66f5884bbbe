//! The README and the manual say what the program does.

use std::path::Path;

use git_progression::model::Policy;
use git_progression::model::contract_file::ContractFile;

use crate::support::{World, quoted};

struct Block {
    page: String,
    language: String,
    /// It follows the comment `<!-- tested -->`.
    tested: bool,
    text: String,
}

fn pages() -> Vec<(String, String)> {
    let top = Path::new(env!("CARGO_MANIFEST_DIR"));
    let docs = std::fs::read_dir(top.join("docs"))
        .unwrap()
        .map(|entry| format!("docs/{}", entry.unwrap().file_name().display()));
    let names = docs.filter(|name| name.ends_with(".md")).chain(["README.md".to_owned()]);
    names
        .map(|name| (std::fs::read_to_string(top.join(&name)).unwrap(), name))
        .map(|(text, name)| (name, text))
        .collect()
}

fn blocks() -> Vec<Block> {
    let of_page = |(page, text): (String, String)| {
        let parts: Vec<_> = text.split("```").collect();
        let block = |pair: &[&str]| {
            let (language, text) = pair[1].split_once('\n').unwrap();
            Block {
                page: page.clone(),
                language: language.into(),
                tested: pair[0].ends_with("<!-- tested -->\n"),
                text: text.into(),
            }
        };
        parts.chunks_exact(2).map(block).collect::<Vec<_>>()
    };
    pages().into_iter().flat_map(of_page).collect()
}

fn play(world: &World, dir: &str, script: &str) {
    std::fs::write(world.path("example.sh"), script).unwrap();
    world.shell().cd(dir).sh(&format!("bash -ex {}", quoted(world.path("example.sh")))).exits(0);
}

#[test]
fn the_example_in_the_readme_ends_done() {
    let example =
        blocks().into_iter().filter(|block| block.page == "README.md" && block.language == "sh").nth(1).unwrap();
    let world = World::new();
    play(&world, ".", &example.text);
    world.shell().cd("demo").task("greet").is("done");
    assert_eq!(world.shell().cd("demo").read("greeting.txt"), "Hello, world\n");
}

#[test]
fn the_tested_examples_of_each_page_run_in_order() {
    let tested: Vec<_> = blocks().into_iter().filter(|block| block.tested).collect();
    assert!(!tested.is_empty());
    for page in tested.chunk_by(|a, b| a.page == b.page) {
        let world = World::new();
        world.project("");
        play(&world, "repo", &page.iter().map(|block| block.text.as_str()).collect::<String>());
    }
}

#[test]
fn every_toml_example_is_a_policy_or_a_contract() {
    for block in blocks().into_iter().filter(|block| block.language == "toml") {
        // Keys are shortened in the manual.
        let text: Vec<_> = block.text.lines().filter(|line| !line.contains("AAAA")).collect();
        let text = text.join("\n");
        let (policy, contract) =
            (Policy::parse(text.as_bytes()).err(), ContractFile::parse(text.as_bytes(), "it").err());
        assert!(policy.is_none() || contract.is_none(), "{}:\n{text}\n{policy:?}\n{contract:?}", block.page);
    }
}

#[test]
fn every_command_and_flag_in_an_example_exists() {
    let mut definition = git_progression::cli::definition();
    definition.build();
    for block in blocks().into_iter().filter(|block| block.language == "sh") {
        for call in block.text.replace("\\\n", " ").lines().filter_map(|line| line.split_once("git progression ")) {
            let call = call.1.split(['#', '|', ';', '&', ')']).next().unwrap();
            let mut words = call.split('\'').step_by(2).flat_map(str::split_whitespace).peekable();
            let mut command = &definition;
            while let Some(inner) = words.peek().and_then(|word| command.find_subcommand(word)) {
                command = inner;
                words.next();
            }
            assert!(!command.has_subcommands() || call.starts_with('-'), "{}: no such command in `{call}`", block.page);
            for flag in words.filter_map(|word| word.strip_prefix("--")) {
                assert!(
                    command.get_arguments().any(|known| known.get_long() == Some(flag)),
                    "{}: --{flag} in `{call}`",
                    block.page
                );
            }
        }
    }
}

#[test]
fn every_link_leads_to_a_file() {
    for (page, text) in pages() {
        let links = text.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next());
        for link in links.filter(|link| !link.is_empty() && !link.contains("://")) {
            assert!(Path::new(env!("CARGO_MANIFEST_DIR")).join(&page).with_file_name(link).exists(), "{page}: {link}");
        }
    }
}
