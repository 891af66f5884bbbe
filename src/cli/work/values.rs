//! How clap reads our types. Its complaint gets the code `usage`, so ours comes without a code.

use std::str::FromStr;

use clap::builder::{ValueParser, ValueParserFactory};

use crate::model::{Branch, Error, Name, Role, TaskId};

fn parse<T: FromStr<Err = Error>>(text: &str) -> Result<T, String> {
    text.parse().map_err(|error: Error| [vec![error.message], error.facts].concat().join("\n"))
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
