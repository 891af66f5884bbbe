//! Text with styles. It is the only way to a terminal, so nobody's words can act as escape codes.

use std::borrow::Cow;
use std::fmt::{self, Display};

use anstyle::{AnsiColor, Style};
use jiff::Timestamp;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::model::Error;
use crate::model::text::{one_line, printable};

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const NOTICE: Style = AnsiColor::Yellow.on_default();
pub const COMMAND: Style = AnsiColor::Cyan.on_default();

/// Displays with its styles as escape codes, or with `{:#}` without them.
#[derive(Debug, Clone, Default)]
pub struct Text(Vec<(Style, String)>);

impl Text {
    pub fn styled(style: Style, words: impl Display) -> Self {
        Self::default().and(style, words)
    }

    pub fn and(mut self, style: Style, words: impl Display) -> Self {
        let words = words.to_string();
        self.0.push((style, if let Cow::Owned(safe) = printable(&words) { safe } else { words }));
        self
    }

    /// Adds `line` below what is there.
    pub fn line(&mut self, line: impl Into<Self>) {
        if !self.0.is_empty() {
            self.0.push((PLAIN, "\n".to_owned()));
        }
        self.0.extend(line.into().0);
    }

    /// Goes on with `words`, wrapped under their start.
    pub fn hanging(self, style: Style, words: &str, width: usize) -> Self {
        let indent: usize = self.0.iter().map(|(_, part)| part.width()).sum();
        // After a long start, the words begin on a line of their own.
        let (indent, below) = if indent > width / 2 { (2, true) } else { (indent, false) };
        let margin = format!("\n{:indent$}", "");
        let lines = wrap(&printable(words), width.saturating_sub(indent)).join(&margin);
        self.and(style, if below { margin + &lines } else { lines })
    }

    pub fn next(command: &str) -> Self {
        Self::styled(BOLD, "next: ").and(COMMAND, command)
    }
}

impl Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plain = f.alternate();
        let write = |(style, words): &(Style, String)| match plain {
            true => f.write_str(words),
            false => write!(f, "{style}{words}{style:#}"),
        };
        self.0.iter().try_for_each(write)
    }
}

impl From<String> for Text {
    fn from(words: String) -> Self {
        Self::styled(PLAIN, words)
    }
}

impl From<&String> for Text {
    fn from(words: &String) -> Self {
        Self::styled(PLAIN, words)
    }
}

impl From<&str> for Text {
    fn from(words: &str) -> Self {
        Self::styled(PLAIN, words)
    }
}

impl From<&Error> for Text {
    fn from(error: &Error) -> Self {
        let mut text = Self::styled(BAD, "error: ").and(BOLD, &error.message).and(DIM, format!(" [{}]", error.code));
        for line in error.facts.iter().flat_map(|fact| fact.lines()) {
            text.line(format!("  {line}"));
        }
        if let Some(next) = &error.next {
            text.line(Self::next(next));
        }
        text
    }
}

/// Breaks lines only between words, so that a path or a digest can still be copied.
pub fn wrap(words: &str, width: usize) -> Vec<String> {
    let mut lines = Vec::new();
    for paragraph in words.lines() {
        let mut line = String::new();
        for word in paragraph.split_whitespace() {
            if !line.is_empty() && line.width() + 1 + word.width() > width {
                lines.push(std::mem::take(&mut line));
            }
            line.extend([if line.is_empty() { "" } else { " " }, word]);
        }
        lines.push(line);
    }
    lines
}

/// The words on one line of at most `width` columns.
pub fn clip(words: &str, width: usize) -> String {
    let line = one_line(words, width);
    if line.width() <= width {
        return line;
    }
    let mut used = 1;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used <= width
    };
    line.chars().take_while(fits).chain(['…']).collect()
}

/// `1 task`, `2 tasks`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// How long ago, in the largest unit that fits.
pub fn ago(at: Timestamp) -> String {
    let seconds = usize::try_from(Timestamp::now().as_second() - at.as_second()).unwrap_or(0);
    let unit = [(86_400, "day"), (3600, "hour"), (60, "minute")].into_iter().find(|(length, _)| seconds >= *length);
    unit.map_or_else(|| "just now".to_owned(), |(length, name)| format!("{} ago", count(seconds / length, name)))
}
