//! `status` for people: a summary first, and no more rows than a screen holds unless all are asked for.

use std::collections::BTreeSet;

use anstyle::Style;
use jiff::Timestamp;

use super::report::{ApplicationReport, GateReport, Report, WaveReport};
use crate::api::{APPLICATION_PREFIX, NamespaceStatus, RolloutStatus, WavePhase};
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
const MOST_WARNINGS: usize = 6;
const BAR: usize = 10;

struct Writer {
    page: Page,
    all: bool,
    now: Timestamp,
}

pub fn render(report: &Report, all: bool, now: Timestamp) -> String {
    let mut writer = Writer { page: Page::default(), all, now };
    writer.warnings(&report.warnings);
    match &report.gates[..] {
        [] => writer.page.line("No gates found."),
        [only] => writer.gate(only),
        gates => {
            writer.overview(gates);
            let shown = gates.iter().filter(|gate| all || gate.state != GateState::Ready || gate.tolerated_count() > 0);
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

pub fn rollout(rollout: &RolloutStatus, now: Timestamp) -> String {
    let mut text = format!("{:?}, begun {} ago", rollout.phase, age(rollout.started_at.0, now));
    if !rollout.skipped.is_empty() {
        let skipped = rollout.skipped.iter().map(|it| it.trim_start_matches(APPLICATION_PREFIX));
        text += &format!(", skipping {}", some_of(skipped, MOST_NAMES, rollout.skipped.len()));
    }
    if let Some(kept) = rollout.rollback.as_ref().map(|rollback| &rollback.kept).filter(|kept| !kept.is_empty()) {
        text += &format!(", keeping {}, on which another branch has built", some_of(kept, MOST_NAMES, kept.len()));
    }
    text
}

/// Whether each wave comes after the one before it, as far as is known.
fn are_in_line(waves: &[WaveReport]) -> bool {
    let before = [None].into_iter().chain(waves.iter().map(|wave| Some(&wave.name)));
    waves.iter().zip(before).all(|(wave, before)| wave.after.as_ref().is_none_or(|after| after.last() == before))
}

/// The positions of the waves to see: in a line those around the lowest that has not passed, and among branches those
/// in which something is wrong or under way.
fn most_telling(waves: &[WaveReport], limit: usize) -> Vec<usize> {
    let length = waves.len().min(limit);
    if are_in_line(waves) {
        let front = waves.iter().position(|wave| wave.phase != WavePhase::Healthy).unwrap_or_default();
        let first = front.saturating_sub(2).min(waves.len() - length);
        return (first..first + length).collect();
    }
    let mut positions: Vec<usize> = (0..waves.len()).collect();
    positions.sort_by_key(|position| match waves[*position].phase {
        WavePhase::Failed => 0,
        WavePhase::AwaitingApproval => 1,
        WavePhase::Syncing | WavePhase::Soaking => 2,
        WavePhase::Waiting => 3,
        WavePhase::Healthy if waves[*position].tolerated > 0 => 4,
        WavePhase::Healthy => 5,
    });
    positions.truncate(length);
    positions.sort_unstable();
    positions
}

impl Writer {
    fn warnings(&mut self, warnings: &[String]) {
        let (shown, rest) = warnings.split_at(warnings.len().min(self.limit(MOST_WARNINGS)));
        let more = (!rest.is_empty()).then(|| format!("{} more; --all lists them", rest.len()));
        self.page.warnings(&shown.iter().cloned().chain(more).collect::<Vec<_>>());
    }

    fn limit(&self, usual: usize) -> usize {
        if self.all { usize::MAX } else { usual }
    }

    fn age(&self, since: Option<Timestamp>) -> Cell {
        cell_or_dash(since.map(|since| age(since, self.now)))
    }

    fn overview(&mut self, gates: &[GateReport]) {
        self.page.header(&["NAMESPACE", "GATE", "STATE", "FOR", "HEALTHY", "ENFORCED", "BLOCKED BY"]);
        for gate in gates {
            let tolerated = Some(gate.tolerated_count()).filter(|it| *it > 0).map(|it| format!("({it} tolerated)"));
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
                cell_or_dash(gate.blocked_by.clone().or(tolerated)),
            ]);
        }
    }

    fn gate(&mut self, gate: &GateReport) {
        self.summary(gate);
        let shown = most_telling(&gate.waves, self.limit(MOST_WAVES));
        self.waves(&gate.waves, &shown);
        let waves = shown.iter().map(|position| &gate.waves[*position]);
        self.page.checks(waves.flat_map(|wave| wave.checks.iter().map(|check| (&*wave.name, check))));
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
        self.facts("Rollout", gate.rollout.iter().chain(&gate.later_rollouts).map(|it| rollout(it, now)).collect());
        if gate.tolerated_count() > 0 {
            let names = gate.tolerated.iter().map(|blocker| &blocker.application);
            self.fact("Tolerated", styled(HELD, some_of(names, self.limit(MOST_NAMES), gate.tolerated_count())));
        }
        self.facts("Deleting", gate.deletions.iter().map(|it| format!("{}: {}", it.application, it.message)).collect());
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

    fn waves(&mut self, waves: &[WaveReport], shown: &[usize]) {
        let (Some(first), is_line) = (shown.first(), are_in_line(waves)) else { return };
        let titles = ["WAVE", "PHASE", "PASSING", "NAMESPACES", "AFTER"];
        self.page.header(&titles[..titles.len() - usize::from(is_line)]);
        self.left_out(waves[..*first].iter(), is_line);
        for wave in shown.iter().map(|position| &waves[*position]) {
            let style = style_of(wave.phase);
            let left = |until| age(self.now, until);
            let clock = (wave.soaks_until.map(|until| format!(", {} left", left(until))))
                .or(wave.times_out_at.map(|until| format!(", times out in {}", left(until))));
            let full = (wave.passing.min(wave.total).saturating_mul(BAR)).checked_div(wave.total).unwrap_or_default();
            let bar = styled(style, "█".repeat(full)).and(styled(FAINT, "░".repeat(BAR - full)));
            let tolerated = if wave.tolerated > 0 { format!(", {} tolerated", wave.tolerated) } else { String::new() };
            let after = wave.after.as_ref().filter(|after| !after.is_empty());
            let after = cell_or_dash(after.map(|after| some_of(after, self.limit(MOST_NAMES), after.len())));
            let cells = [
                cell(&wave.name),
                styled(style, format!("{:?}", wave.phase)).and(cell(clock.unwrap_or_default())),
                bar.and(cell(format!(" {}/{}{tolerated}", wave.passing, wave.total))),
                cell(namespaces(wave, self.limit(MOST_NAMES))),
            ];
            self.page.row(cells.into_iter().chain((!is_line).then_some(after)));
        }
        let rest = (*first..waves.len()).filter(|position| shown.binary_search(position).is_err());
        self.left_out(rest.map(|position| &waves[position]), is_line);

        self.page.gap();
        for wave in shown.iter().map(|position| &waves[*position]) {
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

    fn left_out<'a>(&mut self, waves: impl Iterator<Item = &'a WaveReport> + Clone, is_line: bool) {
        let (all, healthy) = (waves.clone().count(), waves.filter(|wave| wave.phase == WavePhase::Healthy).count());
        if all > 0 {
            let counts = [format!("({all} more)"), format!("{healthy} Healthy")].map(|text| styled(FAINT, text));
            self.page.row(counts.into_iter().chain([cell(""), cell("")]).chain((!is_line).then(|| cell(""))));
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
                (_, Some(reason)) if app.tolerated => styled(HELD, format!("{reason} (tolerated)")),
                (_, Some(reason)) => {
                    let root = app.waits_for.as_ref().map(|root| format!(" (for {root})")).unwrap_or_default();
                    styled(style_of(wave.phase), reason).and(styled(FAINT, root))
                }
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
