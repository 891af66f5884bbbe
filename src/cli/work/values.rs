//! How clap reads our types. Its complaint gets the code `usage`, so ours comes without a code.

use std::str::FromStr;

use clap::builder::{ValueParser, ValueParserFactory};

use crate::model::{Branch, Digest, Error, Name, Role, TaskId};

fn parse<T: FromStr<Err = Error>>(text: &str) -> Result<T, String> {
    text.parse().map_err(|error: Error| [vec![error.message], error.facts].concat().join("\n"))
}

/// Text may start with a dash, but a bare flag in its place means that it was forgotten.
pub fn free_text(text: &str) -> Result<String, String> {
    let name = text.strip_prefix("--").or_else(|| text.strip_prefix('-')).unwrap_or_default();
    if name.starts_with(|c: char| c.is_ascii_alphabetic()) && !name.contains(char::is_whitespace) {
        return Err("it looks like a flag, so the text seems to be missing".to_owned());
    }
    Ok(text.to_owned())
}

/// A digest, or enough of its start.
pub fn digest(text: &str) -> Result<String, String> {
    if text.len() < Digest::SHORT || !text.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Err(format!("give at least the first {} hex digits of the digest", Digest::SHORT));
    }
    Ok(text.to_ascii_lowercase())
}

macro_rules! parsed_without_a_code {
    ($($name:ty),*) => {$(
        impl ValueParserFactory for $name {
            type Parser = ValueParser;

            fn value_parser() -> ValueParser {
                ValueParser::new(parse::<Self>)
            }
        }
    )*};
}

parsed_without_a_code!(Branch, Name, Role, TaskId);
