//! One gate as it stands: its picture, its waves and its Applications.

use maud::{Markup, html};

use super::frame::{absent, frame};
use super::parts::*;
use super::view::View;
use crate::cli::cluster::act::describe_suspension;
use crate::cli::cluster::dashboard::actions::{Fields, Verb};
use crate::cli::cluster::dashboard::address::{self, Search};
use crate::cli::cluster::dashboard::cause::culprit;
use crate::cli::cluster::dashboard::picture;
use crate::cli::cluster::dashboard::rows::{Row, short_name};
use crate::cli::cluster::dashboard::tone::Tone;
use crate::cli::cluster::output::{age, count, some_of};
use crate::cli::cluster::snapshot::{Gate, GateState, sync_status};
use crate::cli::cluster::status::{GateReport, Report, Selection, WaveReport, describe_rollout};
use crate::cli::cluster::verdicts::Verdicts;
use crate::model::GateKey;

const MOST_NAMES: usize = 4;

pub fn gate(view: &View, key: &GateKey) -> Markup {
    let (snapshot, title) = (view.snapshot(), key.to_string());
    let selection = Selection { namespace: Some(key.namespace.to_string()), name: Some(key.name.to_string()) };
    let whole = Report::of(snapshot, &selection, &view.site.shell, view.now());
    let (gate, report) = match snapshot.gate(key) {
        Ok(gate) if let Some(report) = whole.gates.first() => (gate, report),
        found => return absent(view, &title, &found.err().map(|failure| failure.message).unwrap_or_default()),
    };
    let verdicts = Verdicts::of(gate, snapshot, view.now());
    let rows = Row::all(&verdicts);
    let content = html! {
        div.heading {
            h1 { (title) " " (gate_badge(report)) }
            div.buttons {
                (remedies(view, gate))
                @if report.suspensions.iter().all(|it| !it.applications.is_empty()) { (button(view, Verb::Suspend, key, Fields::default())) }
            }
        }
        (tabs(key, false))
        (facts(view, gate, report))
        section {
            div.heading { (states(view, &rows)) (search_box(view, "Find an Application")) }
            (picture::draw(&picture::fold(&verdicts, &rows, &view.search, None)))
        }
        (applications(view, key, &rows))
        (waves(view, key, &report.waves))
        section hidden[report.next.is_empty()] { h2 { "In a terminal" } (next(&report.next)) }
    };
    frame(view, &title, &[(title.clone(), address::gate(key))], &whole.warnings, &content)
}

fn facts(view: &View, gate: &Gate, report: &GateReport) -> Markup {
    let fact = |title: &str, text: Markup| html! { dt { (title) } dd { (text) } };
    let lasting = if report.state == GateState::Ready { "Ready for " } else { "not Ready for " };
    html! {
        dl.facts {
            (fact("Waves", html! {
                (report.healthy_waves()) " of " (report.waves.len()) " Healthy"
                @if report.since.is_some() { ", " (lasting) (view.age(report.since)) }
            }))
            @if let Some(message) = &report.message {
                (fact("Cause", html! { (message) @if let Some(application) = culprit(gate) { " → " (application_link(application)) } }))
            }
            @for rollout in gate.rollouts() { (fact("Rollout", html! { (describe_rollout(rollout, view.now())) })) }
            @for suspension in &report.suspensions { (fact("Suspended", html! { (describe_suspension(suspension)) })) }
            @if report.tolerated_count() > 0 {
                (fact("Tolerated", html! { (some_of(report.tolerated.iter().map(|it| &it.application), MOST_NAMES, report.tolerated_count())) }))
            }
            @if let Some(cause) = &report.not_enforced { (fact("Not enforced", html! { (cause) })) }
            @for problem in report.problems.iter().take(MOST_NAMES) {
                (fact("Problem", html! { @if let Some(it) = &problem.application { (application_link(it)) ": " } (problem.message) }))
            }
            @for sync in report.manual_syncs.iter().take(MOST_NAMES) {
                (fact("Bypass", html! {
                    (application_link(&sync.application)) @if sync.reason.is_some() { " was forced" } @else { " was synced" }
                    @if let Some(by) = &sync.by { " by " (by) }
                    @if let Some(reason) = &sync.reason { ": " (reason) }
                }))
            }
        }
    }
}

/// The picture's legend, whose entries narrow the page to their state.
fn states(view: &View, rows: &[Row<'_>]) -> Markup {
    let search = &view.search;
    let narrowed = |state: Option<Tone>| format!("{}{}", view.path(), Search { state, ..search.clone() }.query());
    html! {
        nav.states aria-label="Applications by state" {
            @for tone in Tone::ALL {
                @let is_chosen = search.state == Some(tone);
                a href=(narrowed(Some(tone).filter(|_| !is_chosen))) aria-current=[is_chosen.then_some("true")] {
                    (sign(tone)) (rows.iter().filter(|row| row.tone == tone).count()) " " (tone.name())
                }
            }
        }
    }
}

fn applications(view: &View, gate: &GateKey, rows: &[Row<'_>]) -> Markup {
    let found: Vec<&Row<'_>> = rows.iter().filter(|row| row.matches(&view.search)).collect();
    let lines = html! {
        @for row in found.iter().take(view.most_rows()) {
            tr {
                td {
                    a href=(address::application(&row.key)) { (short_name(&row.key, &gate.namespace)) }
                    @if row.is_observed { span.faint { " observed" } }
                }
                td { (row.wave.unwrap_or_default()) }
                td { (badge(row.tone, &row.word)) }
                td.number { (view.age(row.since)) }
                td { @if let Some(app) = row.app { (sync_status(app)) ", " (format!("{:?}", app.health)) } }
                td { @if let Some(target) = row.app.and_then(|app| app.target()) { (revision(&target.revision_list())) } }
                td.prose { (row.message) }
            }
        }
    };
    html! {
        section #applications {
            h2 {
                "Applications "
                span.faint {
                    @if view.search.is_empty() { (rows.len()) } @else {
                        (found.len()) " of " (rows.len())
                        @if let Some(wave) = &view.search.wave { ", in the wave " (wave) }
                        " · " a href=(view.path()) { "Clear" }
                    }
                }
            }
            @if rows.is_empty() {
                p.faint { "None that you can see. An Application joins with the label " code { "wavegate.io/gate: " (gate.name) } "." }
            } @else if !found.is_empty() {
                (table(&["Application", "Wave", "State", "For", "In Argo CD", "Target", "Cause"], &lines))
            }
            (more(view, found.len()))
        }
    }
}

fn waves(view: &View, gate: &GateKey, waves: &[WaveReport]) -> Markup {
    let mut shown: Vec<&WaveReport> = waves.iter().collect();
    if shown.len() > view.most_rows() {
        shown.sort_by_key(|wave| Tone::of_wave(wave.phase));
    }
    let lines = html! {
        @for wave in shown.iter().take(view.most_rows()) {
            tr {
                td { a href=(address::part_of(gate, Some(&wave.name), None)) { (wave.name) } }
                td { (badge(Tone::of_wave(wave.phase), format_args!("{:?}", wave.phase))) }
                td.number { (wave.passing) "/" (wave.total) @if wave.tolerated > 0 { ", " (wave.tolerated) " tolerated" } }
                td { @if let Some(after) = &wave.after { (some_of(after, MOST_NAMES, after.len())) } }
                td.prose {
                    @if let Some(until) = wave.soaks_until { "soaks for another " (age(view.now(), until)) }
                    @else if let Some(until) = wave.times_out_at { "times out in " (age(view.now(), until)) }
                    @else if let Some(message) = wave.message.as_ref().filter(|_| wave.approval.is_none()) { (message) }
                    @if let Some(approval) = &wave.approval {
                        @if let Some(by) = &approval.approved_by { " approved by " (by) } @else {
                            @let more = approval.more_targets.and_then(|more| usize::try_from(more).ok()).unwrap_or_default();
                            " needs an approval of " (count(approval.targets.len().saturating_add(more), "change")) " "
                            (approve_button(view, gate, &wave.name))
                        }
                    }
                    @for check in &wave.checks {
                        div {
                            (badge(Tone::of_check(check.phase), format_args!("{:?}", check.phase)))
                            " check " (check.name) " " span.faint { (check.message) }
                        }
                    }
                }
            }
        }
    };
    html! {
        section #waves hidden[waves.is_empty()] {
            h2 { "Waves " span.faint { (waves.len()) } }
            (table(&["Wave", "Phase", "Passing", "After", "Note"], &lines))
            (more(view, waves.len()))
        }
    }
}
