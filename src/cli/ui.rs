//! Everything that is printed: results on stdout, commentary and progress on stderr.

use std::collections::HashMap;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::Path;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use anstream::AutoStream;
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use serde::Serialize;
use serde_json::json;

use super::text::{BOLD, NOTICE, PLAIN, Text};
use super::{Exit, Flags};
use crate::model::text::{one_line, printable};
use crate::model::{Code, Error, Result, TaskId};
use crate::store::Store;

pub struct Ui {
    pub json: bool,
    quiet: bool,
    /// Progress is drawn in place.
    live: bool,
    colour_out: bool,
    colour_err: bool,
    screen: OnceLock<MultiProgress>,
    /// What each task is doing, and its line on the screen if progress is live.
    doing: Mutex<HashMap<TaskId, (String, Option<ProgressBar>)>>,
    /// Why stdout took no more. A command that changes tasks goes on regardless.
    unwritten: OnceLock<io::Error>,
}

impl Ui {
    pub(super) fn new(flags: &Flags) -> Self {
        let colour = |detected| match flags.color {
            clap::ColorChoice::Auto => detected != anstream::ColorChoice::Never,
            chosen => chosen == clap::ColorChoice::Always,
        };
        if flags.verbose > 0 {
            let level = if flags.verbose > 1 { tracing::Level::TRACE } else { tracing::Level::DEBUG };
            let format = tracing_subscriber::fmt().with_timer(tracing_subscriber::fmt::time::uptime());
            format.with_max_level(level).with_target(false).with_writer(|| Trace).init();
        }
        let can_redraw = io::stderr().is_terminal() && std::env::var_os("TERM").is_some_and(|term| term != "dumb");
        Self {
            json: flags.json,
            quiet: flags.quiet,
            live: can_redraw && flags.verbose == 0,
            colour_out: colour(AutoStream::choice(&io::stdout())),
            colour_err: colour(AutoStream::choice(&io::stderr())),
            screen: OnceLock::new(),
            doing: Mutex::default(),
            unwritten: OnceLock::new(),
        }
    }

    pub fn open_store(&self) -> Result<Store> {
        Store::open(Path::new("."))
    }

    /// The terminal's columns, or 80 in a pipe.
    pub fn width(&self) -> usize {
        let columns = rustix::termios::tcgetwinsize(io::stdout()).map_or(0, |size| size.ws_col);
        if columns == 0 { 80 } else { columns.into() }
    }

    pub fn note(&self, text: impl Into<Text>) {
        if !self.quiet {
            self.say(&text.into());
        }
    }

    pub fn warn(&self, text: impl AsRef<str>) {
        self.note(Text::styled(NOTICE, "warning: ").and(PLAIN, text.as_ref()));
    }

    /// Shows an error on stderr, for a command that goes on or has a result as well.
    pub fn error(&self, error: &Error) {
        self.say(&error.into());
    }

    /// Shows the error that ends the command.
    pub(super) fn fail(&self, error: &Error) {
        self.doing().drain().filter_map(|(_, (_, bar))| bar).for_each(|bar| bar.finish_and_clear());
        if self.json && self.is_read() {
            self.print_json(&json!({ "error": error_json(error) }));
        } else {
            self.error(error);
        }
    }

    pub fn result(&self, text: impl Into<Text>) {
        self.results([text.into()]);
    }

    /// Prints each line as it is made, and stops making them when nobody reads.
    pub fn results(&self, lines: impl IntoIterator<Item = Text>) {
        self.write(|out| {
            let mut lines = lines.into_iter();
            lines.try_for_each(|line| if self.colour_out { writeln!(out, "{line}") } else { writeln!(out, "{line:#}") })
        });
    }

    /// Bytes for another program, such as a patch, go unchanged to anything but a terminal.
    pub fn verbatim(&self, bytes: &[u8]) {
        if io::stdout().is_terminal() {
            self.write(|out| out.write_all(printable(&String::from_utf8_lossy(bytes)).as_bytes()));
        } else {
            self.write(|out| out.write_all(bytes));
        }
    }

    pub fn print_json(&self, value: &impl Serialize) {
        self.write(|out| {
            value.serialize(&mut serde_json::Serializer::with_formatter(&mut *out, PrintableJson))?;
            writeln!(out)
        });
    }

    /// Prints one result in the form that was asked for.
    pub fn answer(&self, value: &impl Serialize, text: impl Into<Text>) {
        if self.json { self.print_json(value) } else { self.result(text) }
    }

    /// Prints a report that is worth reading also when its `verdict` is a failure.
    pub(super) fn conclude(&self, mut report: serde_json::Value, text: Text, verdict: Result<()>) -> Exit {
        if let Err(error) = &verdict {
            report["error"] = error_json(error);
        }
        self.answer(&report, text);
        let Err(error) = verdict else { return Exit::Done };
        if !self.json {
            self.error(&error);
        }
        Exit::Failed
    }

    pub(super) fn has_colour(&self) -> bool {
        self.colour_out
    }

    /// Whether stdout still takes what we write.
    pub(super) fn is_read(&self) -> bool {
        self.unwritten.get().is_none()
    }

    /// A reader that has seen enough is no failure, but a full disk is.
    pub(super) fn delivered(&self) -> Result<()> {
        let cause = self.unwritten.get().filter(|cause| cause.kind() != io::ErrorKind::BrokenPipe);
        cause.map_or(Ok(()), |cause| Err(Code::Io.error(format!("the output could not be written: {cause}"))))
    }

    /// Asks a question. With no terminal on stdin the answer is no.
    pub fn confirm(&self, question: impl AsRef<str>) -> bool {
        let mut answer = String::new();
        let ask = || {
            _ = write!(io::stderr(), "{:#} [y/N] ", Text::from(question.as_ref()));
            io::stdin().read_line(&mut answer).is_ok()
        };
        io::stdin().is_terminal() && self.aside(ask) && ["y", "yes"].contains(&answer.trim().to_lowercase().as_str())
    }

    /// Says what a task is doing now: on its live line at a terminal, and else on a new line.
    pub fn progress(&self, id: &TaskId, text: impl AsRef<str>) {
        let text = one_line(text.as_ref(), 200);
        let mut doing = self.doing();
        let (last, bar) = doing.entry(id.clone()).or_insert_with(|| (String::new(), self.new_line(id)));
        match bar {
            _ if *last == text => {}
            Some(bar) => {
                bar.reset_elapsed();
                bar.set_message(text.clone());
            }
            None => self.note(Text::styled(BOLD, id).and(PLAIN, format!(": {text}"))),
        }
        *last = text;
    }

    /// Removes the task's live line.
    pub fn finish(&self, id: &TaskId) {
        if let Some((_, Some(bar))) = self.doing().remove(id) {
            bar.finish_and_clear();
        }
    }

    fn new_line(&self, id: &TaskId) -> Option<ProgressBar> {
        if !self.live || self.quiet {
            return None;
        }
        let style = ProgressStyle::with_template("{spinner} {prefix}: {wide_msg} {elapsed}").expect("it is valid");
        let bar = self.screen.get_or_init(MultiProgress::new).add(ProgressBar::new_spinner());
        let bar = bar.with_style(style).with_prefix(id.to_string());
        bar.enable_steady_tick(Duration::from_millis(120));
        Some(bar)
    }

    fn doing(&self) -> MutexGuard<'_, HashMap<TaskId, (String, Option<ProgressBar>)>> {
        self.doing.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes the live lines off the screen while something else is printed.
    fn aside<T>(&self, print: impl FnOnce() -> T) -> T {
        match self.screen.get() {
            Some(screen) => screen.suspend(print),
            None => print(),
        }
    }

    fn say(&self, text: &Text) {
        let said = if self.colour_err { format!("{text}\n") } else { format!("{text:#}\n") };
        _ = self.aside(|| io::stderr().write_all(said.as_bytes()));
    }

    fn write(&self, print: impl FnOnce(&mut BufWriter<io::StdoutLock<'_>>) -> io::Result<()>) {
        let written = self.aside(|| {
            let mut out = BufWriter::with_capacity(64 << 10, io::stdout().lock());
            print(&mut out).and_then(|()| out.flush())
        });
        if let Err(cause) = written {
            _ = self.unwritten.set(cause);
        }
    }
}

pub fn error_json(error: &Error) -> serde_json::Value {
    json!({ "code": error.code.name(), "message": error.message, "facts": error.facts, "next": error.next })
}

/// JSON lets some control characters stand in a string. As escapes they mean the same, and do no harm.
struct PrintableJson;

impl serde_json::ser::Formatter for PrintableJson {
    fn write_string_fragment<W: ?Sized + Write>(&mut self, out: &mut W, fragment: &str) -> io::Result<()> {
        if fragment.bytes().all(|byte| byte < 0x7f) || printable(fragment) == fragment {
            return out.write_all(fragment.as_bytes());
        }
        fragment.encode_utf16().try_for_each(|unit| write!(out, "\\u{unit:04x}"))
    }
}

/// Stderr for `-v`, whose lines quote commands and paths.
struct Trace;

impl Write for Trace {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        _ = write!(io::stderr(), "{:#}", Text::from(&*String::from_utf8_lossy(line)));
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
