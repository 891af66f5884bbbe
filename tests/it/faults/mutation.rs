//! Inputs that are nearly valid: a sample, with a few changes.

use std::mem::discriminant;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, TestRunner};
use serde_json::Value;

use super::seeds;

/// What parsers trip over.
#[rustfmt::skip]
const TOKENS: &[&str] = &[
    "", "0", "-1", "4294967295", "18446744073709551615", "1e308", "nan", "inf", "null", "true", "99999999999y",
    "\"", "'", "'''", "\\", "\\u0000", "\\ud800", "\0", "\x1b[2J", "\u{9b}", "\u{202e}", "\u{feff}", "é", "İ", "𝄞",
    "\n", "\r", "\t", " ", "{", "}", "[", "]", "[]", "{}", "(", ")", "=", ",", ":", ".", "..", "/", "../", "*", "**", "-",
    "$", "$(", "${", "$((", "`", "<<", "<<E\n", ";", "&&", "|", "#", "@", "%", "sh -c ", "cd ", "make ", "npm run ", "eval ",
    "<", ">", "</", "/>", "<![CDATA[", "<!DOCTYPE a [", "&#0;", "&a;", "<testcase name=\"a\">", "<testsuite>",
];

#[derive(Debug, Clone)]
enum Change {
    Insert(&'static str),
    /// Replaces the letters and digits around the place.
    Word(&'static str),
    Byte(u8),
    Delete(usize),
    Repeat(usize, usize),
    /// Copies bytes from elsewhere.
    Splice(Index, usize),
    Truncate,
    /// In JSON, puts one value in the place of another of its shape.
    Graft(Index),
    /// In JSON, gives a value an unlikely content of its own type.
    Extreme(&'static str),
}

impl Change {
    fn apply(&self, bytes: &mut Vec<u8>, place: Index) {
        let at = place.index(bytes.len() + 1);
        let span = |from: usize, length: usize| from..bytes.len().min(from + length);
        let (range, new) = match self {
            Self::Insert(token) => (at..at, token.as_bytes().to_vec()),
            Self::Word(token) => {
                let start = bytes[..at].iter().rposition(|b| !b.is_ascii_alphanumeric()).map_or(0, |end| end + 1);
                let length = bytes[start..].iter().take_while(|b| b.is_ascii_alphanumeric()).count();
                (span(start, length), token.as_bytes().to_vec())
            }
            Self::Byte(byte) => (span(at, 1), vec![*byte]),
            Self::Delete(length) => (span(at, *length), Vec::new()),
            Self::Repeat(length, times) => (at..at, bytes[span(at, *length)].repeat(*times)),
            Self::Splice(from, length) => (at..at, bytes[span(from.index(bytes.len() + 1), *length)].to_vec()),
            Self::Truncate => (at..bytes.len(), Vec::new()),
            Self::Graft(from) => {
                return edit_json(bytes, place, |value, all| {
                    let shape = |value: &Value| (discriminant(value), value.as_str().map(str::len));
                    let alike: Vec<_> =
                        all.iter().filter(|other| value.is_null() || shape(other) == shape(value)).collect();
                    Value::clone(from.get::<&&Value>(&alike))
                });
            }
            Self::Extreme(token) => {
                return edit_json(bytes, place, |value, _| match value {
                    Value::Number(_) => serde_json::from_str(token).unwrap_or(u32::MAX.into()),
                    Value::String(text) => format!("{text}{token}").into(),
                    Value::Array(items) => [&items[..], items].concat().into(),
                    Value::Bool(flag) => (!flag).into(),
                    _ => Value::Null,
                });
            }
        };
        bytes.splice(range, new);
    }
}

/// `edit` is given the value at `place`, and all values.
fn edit_json(bytes: &mut Vec<u8>, place: Index, edit: impl FnOnce(&Value, &[&Value]) -> Value) {
    let Ok(mut json) = serde_json::from_slice::<Value>(bytes) else { return };
    let pointers = pointers(&json, String::new());
    let all: Vec<_> = pointers.iter().map(|pointer| json.pointer(pointer).unwrap()).collect();
    let at = place.index(all.len());
    *json.pointer_mut(&pointers[at]).unwrap() = edit(all[at], &all);
    *bytes = json.to_string().into_bytes();
}

fn pointers(json: &Value, here: String) -> Vec<String> {
    let members =
        json.as_object().into_iter().flatten().map(|(key, value)| (key.replace('~', "~0").replace('/', "~1"), value));
    let items = json.as_array().into_iter().flatten().enumerate().map(|(n, value)| (n.to_string(), value));
    members
        .chain(items)
        .flat_map(|(key, value)| pointers(value, format!("{here}/{key}")))
        .chain([here.clone()])
        .collect()
}

/// Gives `read` the number of a sample and `PROGRESSION_CASES` mutants in all. It says whether it
/// took one, and must take every sample as it is. A failure shows the smallest input found.
pub fn fuzz(samples: &[impl AsRef<[u8]>], read: impl Fn(usize, &[u8]) -> bool) {
    for (n, sample) in samples.iter().enumerate() {
        assert!(read(n, sample.as_ref()), "the sample is refused: {}", sample.as_ref().escape_ascii());
    }
    let json =
        if samples.iter().any(|sample| serde_json::from_slice::<Value>(sample.as_ref()).is_ok()) { 20 } else { 1 };
    let change = prop_oneof![
        4 => select(TOKENS).prop_map(Change::Insert),
        6 => select(TOKENS).prop_map(Change::Word),
        2 => any::<u8>().prop_map(Change::Byte),
        2 => (1..40usize).prop_map(Change::Delete),
        2 => (1..40usize, 1..200usize).prop_map(|(length, times)| Change::Repeat(length, times)),
        2 => (any::<Index>(), 1..80usize).prop_map(|(from, length)| Change::Splice(from, length)),
        1 => Just(Change::Truncate),
        json => any::<Index>().prop_map(Change::Graft),
        json => select(TOKENS).prop_map(Change::Extreme),
    ];
    let mutants = (0..samples.len(), prop::collection::vec((change, any::<Index>()), 1..4));
    let cases = seeds::number("PROGRESSION_CASES").unwrap_or(300) as u32;
    let mutant = |(n, changes): &(usize, Vec<(Change, Index)>)| {
        let mut bytes = samples[*n].as_ref().to_vec();
        changes.iter().for_each(|(change, place)| change.apply(&mut bytes, *place));
        bytes
    };
    let taken = std::cell::Cell::new(0);
    let outcome =
        TestRunner::new(Config { cases, failure_persistence: None, ..Config::default() }).run(&mutants, |case| {
            taken.set(taken.get() + u32::from(read(case.0, &mutant(&case))));
            Ok(())
        });
    if let Err(proptest::test_runner::TestError::Fail(why, case)) = &outcome {
        panic!("{why}\nfor the input: {}", mutant(case).escape_ascii());
    }
    outcome.unwrap();
    println!("{} of {cases} mutants were taken", taken.get());
}
