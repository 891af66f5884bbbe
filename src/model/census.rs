//! Which tests a JUnit report says ran, so that a candidate cannot pass by losing some.

use std::collections::{BTreeMap, BTreeSet};

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};
use serde::{Deserialize, Serialize};

use super::{Code, Digest, Error, Result};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Census {
    /// How many tests of each name ran, whether they passed or failed.
    ran: BTreeMap<String, usize>,
    failed: usize,
}

/// An element that has not ended yet.
enum Open {
    Suite(String),
    Case { name: String, skipped: bool, failed: bool },
    Other,
}

/// Each test's name repeats its suites' names, so their depth needs a bound.
const MOST_DEPTH: usize = 100;
/// How many missing tests are listed by name.
const MOST_NAMED: usize = 200;

impl Census {
    pub fn parse(xml: &[u8]) -> Result<Self> {
        let mut reader = Reader::from_reader(xml);
        reader.config_mut().expand_empty_elements = true;
        let (mut census, mut open, mut is_junit) = (Self::default(), Vec::new(), false);
        loop {
            match reader.read_event().map_err(unreadable)? {
                Event::Start(_) if open.len() == MOST_DEPTH => return Err(unreadable("it is nested too deeply")),
                Event::Start(element) => {
                    is_junit |= element.local_name().as_ref().starts_with(b"testsuite");
                    let started = start(&element, &mut open)?;
                    open.push(started);
                }
                Event::End(_) => {
                    if let Some(Open::Case { name, skipped: false, failed }) = open.pop() {
                        *census.ran.entry(name).or_default() += 1;
                        census.failed += usize::from(failed);
                    }
                }
                Event::Eof if !is_junit => return Err(unreadable("it has no test suite")),
                Event::Eof if !open.is_empty() => return Err(unreadable("it is cut short")),
                Event::Eof => return Ok(census),
                _ => {}
            }
        }
    }

    /// How many tests were not skipped.
    pub fn ran(&self) -> usize {
        self.ran.values().sum()
    }

    pub fn failed(&self) -> usize {
        self.failed
    }

    /// The tests that ran on the base and are now gone or skipped. The second of one name is `name (2)`.
    pub fn missing_since(&self, base: &Self) -> BTreeSet<String> {
        let missing = base.ran.iter().flat_map(|(name, &before)| {
            let now = self.ran.get(name).copied().unwrap_or(0);
            (now + 1..=before).map(move |n| if n == 1 { name.clone() } else { format!("{name} ({n})") })
        });
        let mut missing: Vec<_> = missing.collect();
        // The digest makes a decision cover exactly the rest, and keeps the record small.
        let rest = missing.split_off(missing.len().min(MOST_NAMED));
        missing.extend((!rest.is_empty()).then(|| format!("… and {} more ({})", rest.len(), Digest::of(&rest))));
        missing.into_iter().collect()
    }
}

fn start(element: &BytesStart, open: &mut [Open]) -> Result<Open> {
    let attribute = |key: &str| -> Result<String> {
        let Some(found) = element.try_get_attribute(key).map_err(unreadable)? else { return Ok(String::new()) };
        Ok(found
            .decoded_and_normalized_value(XmlVersion::Implicit1_0, element.decoder())
            .map_err(unreadable)?
            .into_owned())
    };
    match (element.local_name().as_ref(), open.last_mut()) {
        (b"testsuite", _) => return Ok(Open::Suite(attribute("name")?)),
        (b"testcase", _) => {
            let suites = open.iter().filter_map(|open| if let Open::Suite(name) = open { Some(name) } else { None });
            let mut parts: Vec<_> = suites.cloned().chain([attribute("classname")?, attribute("name")?]).collect();
            parts.retain(|part| !part.is_empty());
            parts.dedup();
            // GoogleTest marks a disabled test only in this attribute.
            let skipped = ["notrun", "skipped", "disabled"].contains(&attribute("status")?.as_str());
            return Ok(Open::Case { name: parts.join("::"), skipped, failed: false });
        }
        (b"skipped", Some(Open::Case { skipped, .. })) => *skipped = true,
        (b"failure" | b"error", Some(Open::Case { failed, .. })) => *failed = true,
        _ => {}
    }
    Ok(Open::Other)
}

fn unreadable(cause: impl std::fmt::Display) -> Error {
    Code::BadReport.error(format!("the JUnit report cannot be read: {cause}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn real_reports_are_counted() {
        for (xml, ran, name) in [
            (include_str!("../../tests/fixtures/junit/nextest.xml"), 2, "sample::breaks"),
            (include_str!("../../tests/fixtures/junit/pytest.xml"), 3, "pytest::test_a::test_reads[a<b]"),
            (include_str!("../../tests/fixtures/junit/node.xml"), 3, "outer::inner::test::adds"),
        ] {
            let census = Census::parse(xml.as_bytes()).unwrap();
            assert_eq!((census.ran(), census.failed()), (ran, 1), "{name}");
            assert!(Census::default().missing_since(&census).contains(name), "{census:?}");
            assert_eq!(Census::parse(format!("\u{feff}{}", xml.replace('\n', "\r\n")).as_bytes()).unwrap(), census);
        }
    }

    #[test]
    fn a_declared_encoding_and_htmls_entities_are_read() {
        let xml =
            b"<?xml version='1.0' encoding='ISO-8859-1'?><testsuite><testcase name='caf\xe9&nbsp;ok'/></testsuite>";
        assert_eq!(Vec::from_iter(Census::parse(xml).unwrap().ran.into_keys()), ["café\u{a0}ok"]);
    }

    #[test]
    fn gone_skipped_and_duplicate_tests_are_missed() {
        let census = |cases: &str| {
            let xml =
                format!("<testsuite>{}</testsuite>", cases.replace("<t", "<testcase").replace("/t>", "/testcase>"));
            Census::parse(xml.as_bytes()).unwrap()
        };
        let base = census("<t name='a'/><t name='a'/><t name='b'><error/></t><t name='c'/><t name='d'><skipped/></t>");
        let now = census("<t name='a'/><t name='c'><skipped/></t><t name='new'/>");
        assert_eq!(Vec::from_iter(now.missing_since(&base)), ["a (2)", "b", "c"]);
    }

    #[test]
    fn a_long_list_of_missing_tests_is_cut_and_still_tells_two_lists_apart() {
        let missing = |last: &str| {
            let names = (0..1000).map(|n| n.to_string()).chain([last.to_owned()]);
            Census::default().missing_since(&Census { ran: names.map(|name| (name, 1)).collect(), failed: 0 })
        };
        assert_eq!(missing("x").len(), MOST_NAMED + 1);
        assert_ne!(missing("x"), missing("y"));
    }

    #[test]
    fn what_is_not_a_whole_report_is_refused() {
        for xml in ["", "ok", "<html/>", "<testsuite><testcase name='a'/>", "<testsuite></other>"] {
            assert_eq!(Census::parse(xml.as_bytes()).unwrap_err().code, Code::BadReport, "{xml}");
        }
    }
}
