//! `status` for people: a summary first, and no more rows than a screen holds unless all are asked for.

use std::collections::BTreeSet;

use anstyle::Style;
use jiff::Timestamp;

use super::report::{ApplicationReport, GateReport, Report, WaveReport};
use crate::api::{NamespaceStatus, WavePhase};
use crate::cli::cluster::act::describe_suspension;
use crate::cli::cluster::output::*;
use crate::cli::cluster::snapshot::GateState;
use crate::model::{clip, short_revisions};

const MOST_GATES: usize = 3;
const MOST_WAVES: usize = 12;
const MOST_ROWS: usize = 15;
/// Of the waves that merely wait their turn.
const MOST_ROWS_A_WAVE: usize = 3;
const MOST_NAMES: usize = 4;
const BAR: usize = 10;

struct Writer {
    page: Page,
    all: bool,
    now: Timestamp,
}

pub fn render(report: &Report, all: bool, now: Timestamp) -> String {
    let mut writer = Writer { page: Page::default(), all, now };
    writer.page.warnings(&report.warnings);
    match &report.gates[..] {
        [] => writer.page.line("No gates found."),
        [only] => writer.gate(only),
        gates => {
            writer.overview(gates);
            let shown = gates.iter().filter(|gate| all || gate.state != GateState::Ready);
            shown.take(writer.limit(MOST_GATES)).for_each(|gate| writer.gate(gate));
        }
    }
    writer.orphans(report);
    let mut next = report.next.clone();
    next.extend(report.gates.iter().take(MOST_GATES).flat_map(|gate| gate.next.clone()));
    writer.page.advice(&next);
    writer.page.to_string()
}

fn state(gate: &GateReport) -> Cell {
    let style = match gate.state {
        _ if gate.stale => FAINT,
        GateState::Ready => GOOD,
        GateState::Progressing => BUSY,
        GateState::AwaitingApproval | GateState::Suspended | GateState::Unknown => HELD,
        GateState::Stalled => BAD,
    };
    styled(style, format!("{:?}{}", gate.state, if gate.stale { " (stale)" } else { "" }))
}

fn style_of(phase: WavePhase) -> Style {
    match phase {
        WavePhase::Healthy => GOOD,
        WavePhase::Syncing | WavePhase::Soaking => BUSY,
        WavePhase::AwaitingApproval => HELD,
        WavePhase::Waiting => PLAIN,
        WavePhase::Failed => BAD,
    }
}

fn namespaces(wave: &WaveReport, limit: usize) -> String {
    let clusters: BTreeSet<&str> = wave.namespaces.iter().map(|namespace| namespace.cluster.as_str()).collect();
    let describe = |namespace: &NamespaceStatus| {
        let NamespaceStatus { name, cluster, passing, applications, .. } = namespace;
        let name = if clusters.len() > 1 { format!("{name}@{cluster}") } else { name.clone() };
        if namespace.healthy { name } else { format!("{name} ({passing}/{applications})") }
    };
    some_of(wave.namespaces.iter().map(describe), limit, wave.namespaces.len() + wave.more_namespaces)
}

impl Writer {
    fn limit(&self, usual: usize) -> usize {
        if self.all { usize::MAX } else { usual }
    }

    fn age(&self, since: Option<Timestamp>) -> Cell {
        cell_or_dash(since.map(|since| age(since, self.now)))
    }

    fn overview(&mut self, gates: &[GateReport]) {
        self.page.header(&["NAMESPACE", "GATE", "STATE", "FOR", "HEALTHY", "ENFORCED", "BLOCKED BY"]);
        for gate in gates {
            let enforced = match (&gate.not_enforced, gate.state) {
                (_, GateState::Unknown) => cell("-"),
                (Some(_), _) => styled(HELD, "no"),
                (None, _) => cell("yes"),
            };
            self.page.row([
                cell(&gate.namespace),
                cell(&gate.name),
                state(gate),
                self.age(gate.since),
                cell(format!("{}/{}", gate.healthy_waves(), gate.waves.len())),
                enforced,
                cell_or_dash(gate.blocked_by.as_ref()),
            ]);
        }
    }

    fn gate(&mut self, gate: &GateReport) {
        self.summary(gate);
        // With many waves, the ones to see are around the lowest that has not passed.
        let front = gate.waves.iter().position(|wave| wave.phase != WavePhase::Healthy).unwrap_or_default();
        let length = gate.waves.len().min(self.limit(MOST_WAVES));
        let first = front.saturating_sub(2).min(gate.waves.len() - length);
        self.waves(&gate.waves, first..first + length);
        self.applications(&gate.waves);
    }

    fn fact(&mut self, title: &str, text: Cell) {
        self.page.row([styled(STRONG, format!("{title}:")), text]);
    }

    fn facts(&mut self, title: &str, lines: Vec<String>) {
        let limit = self.limit(MOST_NAMES);
        lines.iter().take(limit).for_each(|line| self.fact(title, cell(line)));
        if lines.len() > limit {
            self.fact(title, styled(FAINT, format!("{} more; --all lists them", lines.len() - limit)));
        }
    }

    fn summary(&mut self, gate: &GateReport) {
        let now = self.now;
        self.page.gap();
        self.fact("Gate", cell(format!("{}/{}", gate.namespace, gate.name)));
        let healthy = format!(", {} of {} Healthy", gate.healthy_waves(), count(gate.waves.len(), "wave"));
        let lasting = match gate.since {
            Some(since) if gate.state == GateState::Ready => format!(" for {}{healthy}", age(since, now)),
            Some(since) => format!("{healthy}, not Ready for {}", age(since, now)),
            None => String::new(),
        };
        self.fact("State", state(gate).and(cell(lasting)));
        self.facts("Cause", gate.message.iter().cloned().collect());
        if let Some(rollout) = &gate.rollout {
            let mut text = format!("{:?}, begun {} ago", rollout.phase, age(rollout.started_at.0, now));
            if !rollout.skipped.is_empty() {
                text += &format!(", skipping {}", rollout.skipped.join(", "));
            }
            self.fact("Rollout", cell(text));
        }
        self.facts("Suspended", gate.suspensions.iter().map(describe_suspension).collect());
        if let Some(cause) = &gate.not_enforced {
            self.fact("Enforced", styled(HELD, "no").and(cell(format!(", {cause}"))));
        }
        let problems = gate.problems.iter().map(|problem| match &problem.application {
            Some(application) => format!("{application}: {}", problem.message),
            None => problem.message.clone(),
        });
        self.facts("Problem", problems.collect());
        let bypasses = gate.manual_syncs.iter().map(|sync| {
            let verb = if sync.reason.is_some() { "forced" } else { "synced" };
            let by = sync.by.as_ref().map(|by| format!(" by {by}")).unwrap_or_default();
            let when = sync.at.as_ref().map(|at| format!(" {} ago", age(at.0, now))).unwrap_or_default();
            let reason = sync.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
            format!("{} was {verb}{by}{when}{reason}", sync.application)
        });
        self.facts("Bypass", bypasses.collect());
    }

    fn waves(&mut self, waves: &[WaveReport], shown: std::ops::Range<usize>) {
        if waves.is_empty() {
            return;
        }
        self.page.header(&["WAVE", "PHASE", "PASSING", "NAMESPACES"]);
        self.left_out(&waves[..shown.start]);
        for wave in &waves[shown.clone()] {
            let style = style_of(wave.phase);
            let left = |until| age(self.now, until);
            let clock = (wave.soaks_until.map(|until| format!(", {} left", left(until))))
                .or(wave.times_out_at.map(|until| format!(", times out in {}", left(until))));
            let full = (wave.passing.min(wave.total).saturating_mul(BAR)).checked_div(wave.total).unwrap_or_default();
            let bar = styled(style, "█".repeat(full)).and(styled(FAINT, "░".repeat(BAR - full)));
            self.page.row([
                cell(&wave.name),
                styled(style, format!("{:?}", wave.phase)).and(cell(clock.unwrap_or_default())),
                bar.and(cell(format!(" {}/{}", wave.passing, wave.total))),
                cell(namespaces(wave, self.limit(MOST_NAMES))),
            ]);
        }
        self.left_out(&waves[shown.end..]);

        self.page.gap();
        for wave in &waves[shown] {
            let title = format!("Wave {}", wave.name);
            match (&wave.approval, &wave.message) {
                (Some(approval), _) => self.fact(
                    &title,
                    cell(match &approval.approved_by {
                        Some(by) => format!("approved by {by}"),
                        None => format!("needs an approval, whose token is {}", approval.token),
                    }),
                ),
                (None, Some(message)) if wave.phase != WavePhase::Soaking => self.fact(&title, cell(message)),
                (None, _) => {}
            }
        }
    }

    fn left_out(&mut self, waves: &[WaveReport]) {
        if !waves.is_empty() {
            let healthy = waves.iter().filter(|wave| wave.phase == WavePhase::Healthy).count();
            let [more, healthy] = [format!("({} more)", waves.len()), format!("{healthy} Healthy")];
            self.page.row([styled(FAINT, more), styled(FAINT, healthy), cell(""), cell("")]);
        }
    }

    fn applications(&mut self, waves: &[WaveReport]) {
        // In a small gate every Application matters.
        let whole = self.all || waves.iter().map(|wave| wave.applications.len()).sum::<usize>() <= MOST_ROWS;
        let mut rows: Vec<(&WaveReport, &ApplicationReport)> = Vec::new();
        for wave in waves {
            let room = self.limit(if rows.is_empty() { MOST_ROWS - MOST_ROWS_A_WAVE } else { MOST_ROWS_A_WAVE });
            let failing = wave.applications.iter().filter(|app| app.passes == Some(false));
            rows.extend(failing.take(if whole { usize::MAX } else { room }).map(|app| (wave, app)));
        }
        rows.truncate(self.limit(MOST_ROWS));
        let failing: usize = waves.iter().map(|wave| wave.total.saturating_sub(wave.passing)).sum();
        let hidden = failing.saturating_sub(rows.len());
        if whole {
            let all = waves.iter().flat_map(|wave| wave.applications.iter().map(move |app| (wave, app)));
            rows.extend(all.filter(|(_, app)| app.passes != Some(false)));
        }
        if rows.is_empty() {
            return;
        }

        self.page.header(&["WAVE", "NAMESPACE", "APPLICATION", "SYNC", "HEALTH", "REVISION", "WAITED", "CAUSE"]);
        for (wave, app) in rows {
            let cause = match (app.passes, &app.reason) {
                (_, Some(reason)) => styled(style_of(wave.phase), reason),
                (Some(true), None) => cell("-"),
                (_, None) => styled(FAINT, "not reported"),
            };
            self.page.row([
                cell(&wave.name),
                cell(&app.namespace),
                cell(&app.application).and(styled(FAINT, if app.observed { " (observed)" } else { "" })),
                cell_or_dash(app.sync),
                cell_or_dash(app.health.as_ref()),
                cell_or_dash(app.revision.as_deref().map(|revision| clip(&short_revisions(revision), 32))),
                self.age(app.since),
                cause,
            ]);
        }
        if hidden > 0 && !whole {
            self.page.row([styled(FAINT, format!("{hidden} more do not pass; --all lists every Application"))]);
        }
    }

    fn orphans(&mut self, report: &Report) {
        if report.orphans.is_empty() {
            return;
        }
        let limit = self.limit(MOST_ROWS);
        self.page.header(&["ORPHAN", "HELD BY A LABEL THAT NAMES NO GATE"]);
        for orphan in report.orphans.iter().take(limit) {
            self.page.row([styled(BAD, &orphan.application), cell(&orphan.gate)]);
        }
        if report.orphans.len() > limit {
            self.page.row([styled(FAINT, format!("{} more; --all lists them", report.orphans.len() - limit))]);
        }
    }
}
