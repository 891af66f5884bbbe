//! Makes anyone's text safe to show in a terminal or to put in a commit message.

use std::borrow::Cow;

use itertools::Itertools;

/// Replaces control characters and direction overrides with their escapes. Keeps lines and tabs.
pub fn printable(text: &str) -> Cow<'_, str> {
    let acts = |c: char| {
        (c.is_control() && c != '\n' && c != '\t') || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(acts) {
        return text.into();
    }
    let mut safe = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        if acts(c) { safe.extend(c.escape_default()) } else { safe.push(c) }
    }
    safe.into()
}

/// The text on one line, cut to `most` characters.
pub fn one_line(text: &str, most: usize) -> String {
    let line = text.split_whitespace().join(" ");
    let line = printable(&line);
    if line.chars().count() <= most {
        return line.into_owned();
    }
    line.chars().take(most.saturating_sub(1)).chain(['…']).collect()
}

/// The items, separated by commas.
pub fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).join(", ")
}
