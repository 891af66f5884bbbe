//! Enough of the shell's grammar to see which programs a text starts. Nothing here runs anything.

use std::collections::BTreeMap;
use std::iter::Peekable;
use std::mem::take;
use std::str::Chars;

use crate::model::parse::MOST_ITEMS;

/// Stands in a word for text that is known only when the command runs.
pub const UNKNOWN: &str = "\u{1}";

/// Each variable with every value that it may have.
pub type Variables = BTreeMap<String, Vec<String>>;

#[derive(Debug, PartialEq)]
pub enum Piece {
    /// Its words have no quotes, and still have their variables.
    Command {
        words: Vec<String>,
        input: Option<String>,
    },
    /// A subshell starts, so a `cd` lasts only until its `Close`.
    Open,
    Close,
    /// The text of a `$(...)`.
    Substitution(String),
}

#[derive(Clone, Copy, Default)]
enum Slot {
    #[default]
    Argument,
    Input,
    Output,
    HereDocument,
}

#[derive(Default)]
struct Splitter {
    pieces: Vec<Piece>,
    words: Vec<String>,
    word: Option<String>,
    slot: Slot,
    input: Option<String>,
    here_document: Option<String>,
}

pub fn split(text: &str) -> Vec<Piece> {
    let mut out = Splitter::default();
    let mut chars = text.chars().peekable();
    let mut quoted = false;
    while let Some(c) = chars.next() {
        match c {
            '\\' => chars.next().filter(|&next| next != '\n').into_iter().for_each(|next| out.word().push(next)),
            '"' => {
                quoted = !quoted;
                out.word();
            }
            '`' => out.substitute(until(&mut chars, '`')),
            '$' if chars.next_if_eq(&'(').is_some() => out.substitute(parenthesised(&mut chars)),
            _ if quoted => out.word().push(c),
            '\'' => out.word().push_str(&until(&mut chars, '\'')),
            '#' if out.word.is_none() => while chars.next_if(|&next| next != '\n').is_some() {},
            '<' | '>' => out.redirect(c, &mut chars),
            '\n' => {
                out.end_command();
                if let Some(end) = out.here_document.take() {
                    while chars.peek().is_some() && until(&mut chars, '\n').trim() != end {}
                }
            }
            '|' if chars.next_if_eq(&'|').is_none() => out.pipe(),
            ';' | '&' | '|' => out.end_command(),
            '(' | ')' => {
                out.end_command();
                out.pieces.push(if c == '(' { Piece::Open } else { Piece::Close });
            }
            _ if c.is_whitespace() => out.end_word(),
            _ => out.word().push(c),
        }
    }
    out.end_command();
    out.pieces
}

impl Splitter {
    fn word(&mut self) -> &mut String {
        self.word.get_or_insert_default()
    }

    fn end_word(&mut self) {
        let Some(word) = self.word.take() else { return };
        match take(&mut self.slot) {
            Slot::Argument => self.words.push(word),
            Slot::Input => self.input = Some(word),
            Slot::HereDocument => self.here_document = Some(word),
            Slot::Output => {}
        }
    }

    fn end_command(&mut self) {
        self.end_word();
        self.slot = Slot::Argument;
        if !self.words.is_empty() {
            self.pieces.push(Piece::Command { words: take(&mut self.words), input: self.input.take() });
        }
    }

    /// `cat x | sh` is `sh < x`.
    fn pipe(&mut self) {
        self.end_word();
        let file = self.words.get(1).filter(|_| self.words[0] == "cat").cloned();
        self.end_command();
        self.input = file;
    }

    fn redirect(&mut self, arrow: char, chars: &mut Peekable<Chars>) {
        self.word.take_if(|descriptor| descriptor.parse::<u8>().is_ok());
        self.end_word();
        let rest: String = std::iter::from_fn(|| chars.next_if(|&c| "<>&|-".contains(c))).collect();
        self.slot = match (arrow, rest.as_str()) {
            ('<', "") => Slot::Input,
            ('<', "<" | "<-") => Slot::HereDocument,
            (_, "&-") => Slot::Argument,
            _ => Slot::Output,
        };
    }

    /// Scripts find their neighbours through a few idioms, whose values we can tell.
    fn substitute(&mut self, command: String) {
        let up = "/..".repeat(command.matches("..").count() + command.matches("dirname").count().saturating_sub(1));
        let value = match command.trim() {
            "pwd" => "${PWD}".to_owned(),
            text if text.contains("--show-toplevel") => "${.root}".to_owned(),
            text if text.contains("dirname") => format!("${{.script}}{up}"),
            _ => UNKNOWN.to_owned(),
        };
        self.word().push_str(&value);
        self.pieces.push(Piece::Substitution(command));
    }
}

fn until(chars: &mut Peekable<Chars>, end: char) -> String {
    chars.take_while(|&c| c != end).collect()
}

fn parenthesised(chars: &mut Peekable<Chars>) -> String {
    let mut depth = 1;
    let inside = |c: &char| {
        depth += i32::from(*c == '(') - i32::from(*c == ')');
        depth > 0
    };
    chars.take_while(inside).collect()
}

pub fn is_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// The name and value in `NAME=value`.
pub fn assignment(word: &str) -> Option<(&str, &str)> {
    word.split_once('=').filter(|(name, _)| !name.is_empty() && name.chars().all(is_name))
}

/// Every command that these words can become.
pub fn expand(words: &[String], variables: &Variables) -> Vec<Vec<String>> {
    let mut commands = vec![Vec::new()];
    for word in words {
        let fields = |value: String| match word.starts_with('$') && !word.contains('/') {
            true => value.split_whitespace().map(str::to_owned).collect(),
            false => vec![value],
        };
        let choices: Vec<Vec<String>> = values(word, variables).into_iter().map(fields).collect();
        commands = product(commands, &choices, |command, fields| command.extend_from_slice(fields));
    }
    commands
}

/// Every text that a word can become.
pub fn values(word: &str, variables: &Variables) -> Vec<String> {
    /// Longer than any path. Without a bound, `a=$a$a` on each line would fill the memory.
    const LONGEST: usize = 4096;
    let mut parts = word.split('$');
    let mut texts = vec![parts.next().unwrap_or_default().to_owned()];
    for part in parts {
        let (reference, rest) = match part.strip_prefix('{') {
            Some(braced) => braced.split_once('}').unwrap_or((braced, "")),
            None => part.split_at(part.find(|c| !is_name(c) && c != '@').unwrap_or(part.len())),
        };
        let (name, default) = reference.split_once(":-").unwrap_or((reference, UNKNOWN));
        let default = [default.to_owned()];
        let choices = variables.get(name).map_or(&default[..], Vec::as_slice);
        texts = product(texts, choices, |text, value| {
            text.extend([if text.len() + value.len() > LONGEST { UNKNOWN } else { value }, rest]);
        });
    }
    texts
}

fn product<T: Clone, U>(mut starts: Vec<T>, choices: &[U], add: impl Fn(&mut T, &U)) -> Vec<T> {
    if let [only] = choices {
        starts.iter_mut().for_each(|start| add(start, only));
        return starts;
    }
    let with = |start: &T, choice| {
        let mut start = start.clone();
        add(&mut start, choice);
        start
    };
    starts.iter().flat_map(|start| choices.iter().map(|choice| with(start, choice))).take(MOST_ITEMS).collect()
}
