//! `status --watch`: a picture that is redrawn on a terminal, and a line for each change anywhere else.

use std::collections::BTreeSet;
use std::io::{self, Write};

use anstream::{AutoStream, ColorChoice};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use jiff::Timestamp;

use super::report::{Report, Selection};
use super::text;
use crate::cli::cluster::advice::Shell;
use crate::cli::cluster::failure::{Exit, Failure, Result};
use crate::cli::cluster::mirror::Mirror;
use crate::cli::cluster::output::Format;
use crate::cli::terminal::plain;

pub async fn follow(
    mut mirror: Mirror<'_>,
    selection: &Selection,
    shell: &Shell,
    format: Format,
    all: bool,
) -> Result<Exit> {
    let screen = screen().filter(|_| format == Format::Text);
    let mut previous: Option<Report> = None;
    let (mut outage, mut read_at): (Option<Failure>, _) = (None, Timestamp::now());
    loop {
        let now = Timestamp::now();
        // An old Lease says nothing about the controller while nothing can be read.
        read_at = if outage.is_none() { now } else { read_at };
        let mut report = Report::of(&mirror.snapshot, selection, shell, read_at);
        if let Some(failure) = outage {
            report.warnings.insert(0, failure.message);
            report.gates.iter_mut().for_each(|gate| gate.stale = true);
        }
        if let Some(screen) = &screen {
            let picture = text::render(&report, all, now);
            let has_colour = AutoStream::choice(&io::stdout()) != ColorChoice::Never;
            screen.set_message(if has_colour { picture } else { anstream::adapter::strip_str(&picture).to_string() });
        } else if previous.as_ref() != Some(&report) {
            let news = format.render(&report, || match &previous {
                Some(previous) => changes(previous, &report, now),
                None => text::render(&report, all, now) + "\n",
            })?;
            let separator = if format == Format::Yaml { "---\n" } else { "" };
            let mut out = anstream::stdout().lock();
            match write!(out, "{separator}{news}").and_then(|()| out.flush()) {
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => return Ok(Exit::Done),
                result => result?,
            }
        }
        previous = Some(report);
        outage = mirror.advance().await.err();
    }
}

fn screen() -> Option<ProgressBar> {
    let style = ProgressStyle::with_template("{msg}").ok()?;
    let screen = ProgressBar::with_draw_target(None, ProgressDrawTarget::stdout()).with_style(style);
    (!screen.is_hidden()).then_some(screen)
}

/// A report as lines that each stand alone, and do not change with the clock.
fn statements(report: &Report) -> Vec<String> {
    let mut lines: Vec<String> = report.warnings.iter().map(|warning| format!("warning: {warning}")).collect();
    for gate in &report.gates {
        let name = format!("{}/{}", gate.namespace, gate.name);
        for wave in &gate.waves {
            lines.push(format!("{name} wave {}: {:?}, {}/{} passing", wave.name, wave.phase, wave.passing, wave.total));
        }
        lines.extend(gate.tolerated.iter().map(|it| format!("{name} tolerates {}: {}", it.application, it.reason)));
        let cause = gate.message.as_ref().map(|message| format!(": {message}")).unwrap_or_default();
        lines.push(format!("{name} is {:?}{cause}", gate.state));
    }
    let orphans = report.orphans.iter();
    lines
        .extend(orphans.map(|orphan| format!("{} is an orphan: no gate {} takes it", orphan.application, orphan.gate)));
    lines
}

pub(super) fn changes(before: &Report, after: &Report, now: Timestamp) -> String {
    let known: BTreeSet<String> = statements(before).into_iter().collect();
    let names = |report: &Report| -> BTreeSet<String> {
        report.gates.iter().map(|gate| format!("{}/{}", gate.namespace, gate.name)).collect()
    };
    let deleted = &names(before) - &names(after);
    let over = before.warnings.iter().filter(|warning| !after.warnings.contains(warning));
    (over.map(|warning| format!("no longer so: {warning}")))
        .chain(statements(after).into_iter().filter(|line| !known.contains(line)))
        .chain(deleted.into_iter().map(|name| format!("{name} was deleted")))
        .map(|line| format!("{now:.0}  {}\n", plain(&line)))
        .collect()
}
