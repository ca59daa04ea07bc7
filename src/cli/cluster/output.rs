//! Tables, ages and the machine formats. Text from a cluster becomes a [`Cell`], which makes it safe to show.

use std::fmt::{self, Display, Write as _};
use std::io::{self, Write as _};

use anstyle::{AnsiColor, Style};
use clap::ValueEnum;
use jiff::Timestamp;
use serde::Serialize;
use tabwriter::TabWriter;

use super::advice::Advice;
use super::failure::{Failure, Result};
use crate::api::{CheckPhase, CheckStatus};
use crate::cli::terminal::{self, plain};

pub const PLAIN: Style = Style::new();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BUSY: Style = AnsiColor::Cyan.on_default();
pub const HELD: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default().bold();

#[derive(ValueEnum, Clone, Copy, Default, PartialEq)]
pub enum Format {
    #[default]
    Text,
    Json,
    Yaml,
}

impl Format {
    pub fn render(self, report: &impl Serialize, text: impl FnOnce() -> String) -> Result<String> {
        let unwritable = |error: &dyn Display| Failure::new(format!("cannot write the report: {error}"));
        match self {
            Self::Text => Ok(text()),
            Self::Json => serde_json::to_string_pretty(report).map(|json| escape(&json)).map_err(|it| unwritable(&it)),
            Self::Yaml => serde_saphyr::to_string(report).map_err(|error| unwritable(&error)),
        }
    }
}

/// JSON lets the upper control codes stand as they are, and some terminals obey them.
fn escape(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len() + 1);
    for sign in json.chars() {
        if sign > '~' && !plain(sign.encode_utf8(&mut [0; 4])).starts_with(sign) {
            let _ = write!(escaped, "\\u{:04x}", u32::from(sign));
        } else {
            escaped.push(sign);
        }
    }
    escaped + "\n"
}

pub struct Cell(String);

pub fn styled(style: Style, text: impl Display) -> Cell {
    Cell(format!("{style}{}{style:#}", plain(&text.to_string())))
}

pub fn cell(text: impl Display) -> Cell {
    styled(PLAIN, text)
}

pub fn cell_or_dash(text: Option<impl Display>) -> Cell {
    text.map_or_else(|| cell("-"), cell)
}

impl Cell {
    pub fn and(self, more: Cell) -> Self {
        Self(self.0 + &more.0)
    }
}

/// Text whose neighbouring rows line up in columns.
#[derive(Default)]
pub struct Page(String);

impl Page {
    pub fn row(&mut self, cells: impl IntoIterator<Item = Cell>) {
        self.0 += &cells.into_iter().map(|cell| cell.0).collect::<Vec<_>>().join("\t");
        self.0.push('\n');
    }

    pub fn line(&mut self, text: impl Display) {
        self.row([cell(text)]);
    }

    /// Starts a table.
    pub fn header(&mut self, titles: &[&str]) {
        self.gap();
        self.row(titles.iter().map(|title| styled(STRONG, title)));
    }

    pub fn gap(&mut self) {
        if !self.0.is_empty() && !self.0.ends_with("\n\n") {
            self.0.push('\n');
        }
    }

    pub fn warnings(&mut self, warnings: &[String]) {
        for warning in warnings {
            self.row([styled(HELD, "warning: ").and(cell(warning))]);
        }
        self.gap();
    }

    /// Each with its wave.
    pub fn checks<'a>(&mut self, checks: impl Iterator<Item = (&'a str, &'a CheckStatus)>) {
        for (position, (wave, check)) in checks.enumerate() {
            if position == 0 {
                self.header(&["WAVE", "CHECK", "PHASE", "RESULT"]);
            }
            let style = match check.phase {
                CheckPhase::Passed => GOOD,
                CheckPhase::Running => BUSY,
                CheckPhase::Waiting => PLAIN,
                CheckPhase::Unanswered | CheckPhase::Skipped => HELD,
                CheckPhase::Invalid | CheckPhase::Failed => BAD,
            };
            let phase = styled(style, format!("{:?}", check.phase));
            self.row([cell(wave), cell(&check.name), phase, cell(&check.message)]);
        }
    }

    /// As a shell would take it, so that a line can be pasted whole.
    pub fn advice(&mut self, advice: &[Advice]) {
        if !advice.is_empty() {
            self.header(&["Next:"]);
        }
        for Advice { command, effect } in advice {
            self.row([styled(FAINT, format!("  # {effect}"))]);
            self.line(format!("  {command}"));
        }
    }

    pub fn print(self) -> Result<()> {
        Ok(terminal::print(&self.to_string())?)
    }
}

impl Display for Page {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = TabWriter::new(Vec::new()).ansi(true).padding(2);
        table.write_all(self.0.as_bytes()).map_err(|_| fmt::Error)?;
        let aligned = table.into_inner().map_err(|_| fmt::Error)?;
        String::from_utf8_lossy(&aligned).trim_end().lines().try_for_each(|line| writeln!(out, "{}", line.trim_end()))
    }
}

pub fn say(line: impl Display) -> Result<()> {
    Ok(terminal::print(&(plain(&line.to_string()) + "\n"))?)
}

/// Progress and warnings go to standard error, which has nowhere to report its own failure.
pub fn remark(line: impl Display) {
    let _ = writeln!(io::stderr(), "{}", plain(&line.to_string()));
}

pub fn warn(warning: impl Display) {
    remark(format_args!("warning: {warning}"));
}

/// Two units at most, as kubectl writes ages.
pub fn age(since: Timestamp, now: Timestamp) -> String {
    let seconds = now.duration_since(since).as_secs().max(0);
    let pair = |large: i64, unit: char, small: i64, small_unit: char| match seconds % large / small {
        0 => format!("{}{unit}", seconds / large),
        rest => format!("{}{unit}{rest}{small_unit}", seconds / large),
    };
    match seconds {
        ..60 => format!("{seconds}s"),
        60..3600 => pair(60, 'm', 1, 's'),
        3600..86_400 => pair(3600, 'h', 60, 'm'),
        _ => pair(86_400, 'd', 3600, 'h'),
    }
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first `limit` of a list that has `total` items.
pub fn some_of(items: impl IntoIterator<Item = impl Display>, limit: usize, total: usize) -> String {
    let shown: Vec<String> = items.into_iter().take(limit).map(|item| item.to_string()).collect();
    match total.saturating_sub(shown.len()) {
        0 => shown.join(", "),
        more if shown.is_empty() => format!("{more} not listed"),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ages_have_two_units_at_most() {
        let after = |seconds| age(Timestamp::UNIX_EPOCH, Timestamp::from_second(seconds).unwrap());
        assert_eq!([-5, 59, 60, 95, 3661, 90_000].map(after), ["0s", "59s", "1m", "1m35s", "1h1m", "1d1h"]);
    }

    #[test]
    fn machine_formats_keep_the_text_and_show_no_control_code() {
        let report = vec!["a\u{1b}[2J\u{7f}\u{9b}é\nb".to_owned(), "\u{9b}".to_owned(), "no".to_owned()];
        for format in [Format::Json, Format::Yaml] {
            let text = format.render(&report, String::new).unwrap();
            assert!(!text.contains(|sign: char| sign.is_control() && sign != '\n'), "{text:?}");
            assert_eq!(serde_saphyr::from_str::<Vec<String>>(&text).unwrap(), report);
        }
    }
}
