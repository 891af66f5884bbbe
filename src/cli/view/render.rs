//! A task as text: in one line, in short, or in full.

use std::time::Duration;

use anstyle::Style;

use super::{CheckView, NoteView, TaskView, Wait};
use crate::cli::text::{BAD, BOLD, COMMAND, DIM, GOOD, NOTICE, PLAIN, Text, ago, clip};
use crate::model::text::list;
use crate::model::{Answer, Ending, Mode, Phase, Severity, TaskResult, Usd};
use crate::rules::Progress;

/// The most lines of one list, such as the paths that are out of scope. `--json` has them all.
const MOST_LINES: usize = 20;

/// Labelled rows that fit the terminal.
struct Page {
    text: Text,
    width: usize,
}

impl Page {
    fn heading(&mut self, title: &str) {
        self.text.line("");
        self.text.line(Text::styled(BOLD, title));
    }

    fn row(&mut self, style: Style, label: &str, words: impl AsRef<str>) {
        self.text.line(Text::styled(style, format!("  {label:<11} ")).hanging(PLAIN, words.as_ref(), self.width));
    }

    fn field(&mut self, label: &str, words: Option<impl ToString>) {
        if let Some(words) = words.map(|words| words.to_string()).filter(|words| !words.is_empty()) {
            self.row(DIM, label, words);
        }
    }

    fn items(&mut self, items: &[String]) {
        items.iter().take(MOST_LINES).for_each(|item| self.row(PLAIN, "", item));
        if items.len() > MOST_LINES {
            self.row(PLAIN, "", format!("and {} more: see --json", items.len() - MOST_LINES));
        }
    }
}

impl TaskView {
    pub fn in_one_line(&self) -> Text {
        let line = self.title().and(PLAIN, format!(": {}", clip(&self.need.summary, 200)));
        let line = line.and(NOTICE, self.caveat_words().map(|words| format!(" ({words})")).unwrap_or_default());
        self.need.next.iter().fold(line, |line, next| line.and(PLAIN, "; next: ").and(COMMAND, next))
    }

    pub fn in_short(&self, width: usize) -> Text {
        let mut page = self.top(width);
        page.field(
            "salvage",
            self.observed
                .salvage
                .as_ref()
                .map(|folder| format!("ignored or half-written files were moved to {folder}")),
        );
        self.red_checks(&mut page);
        self.bottom(page)
    }

    pub fn in_full(&self, width: usize) -> Text {
        let mut page = self.top(width);
        self.recorded(&mut page);
        self.criteria(&mut page);
        self.checks(&mut page);
        self.verdicts(&mut page);
        self.observed(&mut page);
        self.red_checks(&mut page);
        if self.need.next.is_some() {
            page.text.line("");
        }
        self.bottom(page)
    }

    /// How the task has less than full evidence, if it has.
    pub fn caveat_words(&self) -> Option<String> {
        (!self.caveats.is_empty()).then(|| list(&self.caveats))
    }

    pub fn has_failed(&self) -> bool {
        self.need.waits_for == Wait::Exception || self.result == Some(TaskResult::Fail)
    }

    fn title(&self) -> Text {
        let style = match self.phase {
            _ if self.has_failed() => BAD,
            Phase::Done => GOOD,
            _ => NOTICE,
        };
        Text::styled(BOLD, &self.id).and(PLAIN, " ").and(style, format!("({})", self.phase))
    }

    /// What needs someone comes first.
    fn top(&self, width: usize) -> Page {
        let mut page = Page { text: self.title().and(PLAIN, ": ").hanging(PLAIN, &self.need.summary, width), width };
        if let Some(exception) = &self.exception {
            page.row(BAD, "exception", exception.code);
            // A few short facts are in the headline already.
            if !exception.facts.iter().all(|fact| exception.message.contains(fact)) {
                page.items(&exception.facts);
            }
            page.field("digest", Some(exception.digest.short()));
            page.field("actions", Some(list(exception.actions)));
        }
        if self.need.waits_for == Wait::Verdicts {
            page.field("to read it", Some(format!("git progression diff {}", self.id)));
        }
        for (label, hold) in [("held", &self.hold), ("all held", &self.hold_all)] {
            hold.iter().for_each(|hold| page.row(NOTICE, label, said(hold)));
        }
        if let Some(correction) = self.correction.as_ref().filter(|_| self.phase == Phase::Implement) {
            page.row(BAD, "returned", &correction.summary);
            page.items(&correction.details);
        }
        if let Some(caveats) = self.caveat_words() {
            page.row(NOTICE, "caveats", caveats);
        }
        page
    }

    fn bottom(&self, mut page: Page) -> Text {
        self.need.next.iter().for_each(|next| page.text.line(Text::next(next)));
        page.text
    }

    fn recorded(&self, page: &mut Page) {
        page.heading("Recorded");
        page.field("objective", Some(&self.objective));
        page.field("mode", Some(self.mode).filter(|mode| *mode != Mode::Implement));
        page.field("base", Some(format!("{} at {}", self.base.branch, self.base.commit.short())));
        page.field(
            "owner",
            self.owner.as_ref().zip(self.branch.as_ref()).map(|(who, branch)| format!("{who}, on {branch}")),
        );
        page.field("allow", Some(list(&self.allow)));
        page.field("forbid", Some(list(&self.forbid)));
        for other in &self.dependencies {
            page.field("after", Some(format!("{} ({})", other.id, other.state())));
        }
        let authors = Some(list(&self.contributors)).filter(|all| !all.is_empty()).map(|all| format!(" by {all}"));
        page.field("candidate", self.candidate.map(|commit| commit.short() + authors.as_deref().unwrap_or_default()));
        let acceptance = if self.accepted { "accepted" } else { "landed, not accepted" };
        page.field("landing", self.landed.map(|commit| format!("{}: {acceptance}", commit.short())));
        page.field("result", self.result);
        page.field("corrections", Some(self.corrections).filter(|count| *count > 0));
        page.field("conflicts", Some(self.conflicts).filter(|count| *count > 0));
        page.field("attempt", Some(self.attempt).filter(|attempt| *attempt > 1));
        page.field("cost", Some(self.cost).filter(|cost| *cost > Usd::default()));
        if let Some(pull) = &self.pull_request {
            page.field("pull", Some(&pull.url));
            page.field("", pull.summary.as_ref());
            let state = if pull.acknowledged { "acknowledged" } else { "not acknowledged" };
            page.field("feedback", pull.feedback.as_ref().map(|digest| format!("{} ({state})", digest.short())));
        }
        for channel in &self.channels {
            page.field("channel", Some(format!("{}: {}", channel.name, channel.word())));
        }
        for confirmation in &self.confirmations {
            let state = confirmation.given.as_ref().map_or_else(|| "is waiting".to_owned(), said);
            page.field("confirm", Some(format!("{} {state}", confirmation.name)));
        }
        for waiver in &self.waivers {
            page.row(NOTICE, "waived", format!("{} {}", waiver.what(), said(&waiver.note)));
        }
        page.field("pending", self.pending.as_ref().map(|pending| &pending.summary));
        page.field("updated", Some(ago(self.updated_at)));
    }

    fn criteria(&self, page: &mut Page) {
        if !self.criteria.is_empty() {
            page.heading("Criteria");
        }
        for criterion in &self.criteria {
            let style = match criterion.state {
                Progress::Met => GOOD,
                Progress::Failing => BAD,
                Progress::Stale | Progress::Waiting => NOTICE,
            };
            let failing = criterion.failing_checks.iter().map(|check| format!("check {check} is red"));
            let ready = (criterion.ready && self.phase <= Phase::Implement).then(|| "ready to work on".to_owned());
            let stage = criterion.stage.iter().map(|stage| format!("stage {stage}"));
            let notes = list(stage.chain(failing).chain(ready));
            let notes = if notes.is_empty() { notes } else { format!(" ({notes})") };
            page.row(style, criterion.state.word(), format!("{}: {}{notes}", criterion.id, criterion.text));
        }
    }

    fn checks(&self, page: &mut Page) {
        if !self.checks.is_empty() {
            page.heading("Checks");
        }
        for check in &self.checks {
            let style = match check.state {
                _ if check.red => BAD,
                state if state == Ending::Passed.word() => GOOD,
                _ => NOTICE,
            };
            let took = check.millis.map(|millis| format!(" ({:.1?})", Duration::from_millis(millis)));
            let line = format!("{}{}: {}", check.label, took.unwrap_or_default(), check.run);
            page.row(style, check.state, clip(&line, page.width.saturating_sub(18).max(check.label.len())));
        }
    }

    fn verdicts(&self, page: &mut Page) {
        if !self.verdicts.is_empty() || !self.missing_verdicts.is_empty() {
            page.heading("Verdicts");
        }
        for verdict in &self.verdicts {
            let style = match verdict.verdict {
                Answer::Approve if verdict.counts => GOOD,
                Answer::Approve => NOTICE,
                Answer::Block | Answer::Uncertain => BAD,
            };
            page.row(
                style,
                verdict.state(),
                format!("{} by {}, on {}", verdict.role, verdict.by, verdict.head.short()),
            );
            for finding in verdict.findings.iter().take(MOST_LINES) {
                let style = if finding.severity == Severity::Blocking { BAD } else { DIM };
                page.row(style, &format!("  {}", finding.severity), finding.to_string());
            }
        }
        self.missing_verdicts.iter().for_each(|role| page.row(NOTICE, "waiting", role.to_string()));
    }

    fn observed(&self, page: &mut Page) {
        page.heading("Observed here");
        page.field("running", Some(if self.observed.running { "yes" } else { "no" }));
        self.observed.logs.iter().for_each(|log| page.field("log", Some(log)));
        page.field("worktree", self.worktree.as_ref());
        page.field("salvage", self.observed.salvage.as_ref());
    }

    fn red_checks(&self, page: &mut Page) {
        for CheckView { label, state, exit, log, output, by, .. } in self.checks.iter().filter(|check| check.red) {
            let proved = self.criteria.iter().filter(|criterion| criterion.failing_checks.contains(label));
            let notes = exit.iter().map(|code| format!("exit {code}"));
            let notes = notes.chain(proved.map(|criterion| format!("criterion {}", criterion.id)));
            page.heading(&format!("Check {label}: {}", list([state.to_string()].into_iter().chain(notes))));
            for line in output.iter().flat_map(|output| output.lines()) {
                page.text.line(Text::styled(DIM, "  | ").and(PLAIN, line));
            }
            let elsewhere = || format!("not in this clone; {} ran it", list(by));
            page.text.line(Text::styled(DIM, "  log: ").and(PLAIN, log.clone().unwrap_or_else(elsewhere)));
        }
    }
}

fn said(note: &NoteView) -> String {
    let words = if note.text.is_empty() { String::new() } else { format!(": {}", note.text) };
    format!("by {}, {}{words}", note.by, ago(note.at))
}
