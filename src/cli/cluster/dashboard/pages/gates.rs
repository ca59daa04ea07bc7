//! The front page: every gate, with those that need a person first.

use maud::{Markup, html};

use super::frame::frame;
use super::parts::{application_link, badge, gate_badge, more, next, remedies, search_box, sign, table};
use super::view::View;
use crate::cli::cluster::advice::advice;
use crate::cli::cluster::dashboard::address;
use crate::cli::cluster::dashboard::cause::culprit;
use crate::cli::cluster::dashboard::tone::Tone;
use crate::cli::cluster::output::count;
use crate::cli::cluster::snapshot::sync_status;
use crate::cli::cluster::status::{GateReport, Report, Selection};
use crate::model::{App, GateKey, Health, Kind};

const GROUPS: [&str; 3] = ["Needs a person", "Under way", "Ready"];
/// A gate with more waves gets only their count.
const MOST_SIGNS: usize = 12;

fn tone(gate: &GateReport) -> Tone {
    if gate.tolerated_count() > 0 { Tone::Broken } else { Tone::of_gate(gate.state).or_broken(gate.reason.as_deref()) }
}

fn group(gate: &GateReport) -> &'static str {
    match tone(gate) {
        Tone::Broken | Tone::Held => GROUPS[0],
        Tone::Moving | Tone::Waiting => GROUPS[1],
        Tone::Healthy => GROUPS[2],
    }
}

pub fn gates(view: &View) -> Markup {
    let selection = Selection { namespace: view.site.namespace.clone(), name: None };
    let report = Report::of(view.snapshot(), &selection, &view.site.shell, view.now());
    let is_found = |gate: &&GateReport| view.search.finds(&[&format!("{}/{}", gate.namespace, gate.name)]);
    let content = html! {
        div.heading { h1 { "Gates" } (search_box(view, "Find a gate or an Application")) }
        div { @if report.gates.is_empty() { (no_gates(view)) } }
        @for title in GROUPS {
            @let gates: Vec<&GateReport> = report.gates.iter().filter(|gate| group(gate) == title).filter(is_found).collect();
            section hidden[gates.is_empty()] {
                @if !gates.is_empty() { h2 { (title) " " span.faint { (gates.len()) } } }
                ul.gates { @for gate in gates.iter().take(view.most_rows()) { (card(view, gate)) } }
                (more(view, gates.len()))
            }
        }
        section #orphans hidden[report.orphans.is_empty()] {
            @if !report.orphans.is_empty() {
                h2 { "Held by a label that names no gate" }
                (table(&["Application", "Its label names"], &html! {
                    @for orphan in report.orphans.iter().take(view.most_rows()) {
                        tr { td { (sign(Tone::Broken)) (application_link(&orphan.application)) } td { (orphan.gate) } }
                    }
                }))
                (more(view, report.orphans.len()))
            }
        }
        @if !view.search.is_empty() { (applications(view)) }
    };
    let needy = report.gates.iter().filter(|gate| group(gate) == GROUPS[0]).count();
    let title = if needy > 0 { format!("({needy}) Gates") } else { "Gates".to_owned() };
    frame(view, &title, &[], &report.warnings, &content)
}

fn no_gates(view: &View) -> Markup {
    let (site, elsewhere) = (&view.site, view.snapshot().gates.len());
    let help = match elsewhere {
        0 => advice(site.shell.ours(&["init", "--help"]), "write one for the Applications in a checkout"),
        _ => {
            advice(site.shell.ours(&["dashboard"]), format!("see the {} in other namespaces", count(elsewhere, "gate")))
        }
    };
    html! {
        div.empty {
            h2 { "No gates" @if let Some(namespace) = &site.namespace { " in " (namespace) } }
            p { "A gate appears here as soon as it is created." }
            (next(&[help]))
        }
    }
}

fn card(view: &View, report: &GateReport) -> Markup {
    let key = GateKey::new(&*report.namespace, &*report.name);
    let gate = view.snapshot().gates.get(&key);
    html! {
        li.(tone(report).name()) {
            div.summary {
                a.name href=(address::gate(&key)) { (key) }
                (gate_badge(report))
                @if let Some(reason) = report.reason.as_ref().filter(|_| tone(report) == Tone::Broken) { (badge(Tone::Broken, reason)) }
                span.faint { @if report.since.is_some() { "for " (view.age(report.since)) } }
                span.waves {
                    @for wave in report.waves.iter().filter(|_| report.waves.len() <= MOST_SIGNS) {
                        span title=(format!("{}: {:?}", wave.name, wave.phase)) { (sign(Tone::of_wave(wave.phase).or_broken(wave.reason.as_deref()))) }
                    }
                    span.faint { (report.healthy_waves()) " of " (count(report.waves.len(), "wave")) " Healthy" }
                }
            }
            @if let Some(message) = &report.message { p { (message) } }
            @if report.tolerated_count() > 0 { p { "It goes on without " (count(report.tolerated_count(), "failed member")) "." } }
            @if let Some(cause) = &report.not_enforced { p.faint { "The order is not enforced. " (cause) } }
            div.buttons {
                @if let Some(application) = gate.and_then(culprit) {
                    span { "Look at " (application_link(application)) }
                }
                @if let Some(gate) = gate { (remedies(view, gate)) }
            }
        }
    }
}

fn applications(view: &View) -> Markup {
    let is_found = |app: &&App| view.search.finds(&[&app.key.to_string(), app.shape.destination.namespace_or_scope()]);
    let all = view.snapshot().catalog.all().map(|app| &**app).filter(|app| app.key.kind == Kind::Application);
    let mut found: Vec<&App> = all.filter(is_found).collect();
    found.sort_by_key(|app| (app.health == Health::Healthy, &app.key));
    html! {
        section #applications {
            h2 { "Applications " span.faint { (found.len()) } }
            @if found.is_empty() {
                p.faint { "None has that in its name or its destination." }
            } @else {
                (table(&["Application", "Gate", "Namespace", "Sync", "Health"], &html! {
                    @for app in found.iter().take(view.most_rows()) {
                        tr {
                            td { (application_link(&app.key.to_string())) }
                            td { @if let Some(gate) = &app.shape.gate { a href=(address::gate(gate)) { (gate) } } }
                            td { (app.shape.destination.namespace_or_scope()) }
                            td { (sync_status(app)) }
                            td { (format!("{:?}", app.health)) }
                        }
                    }
                }))
                (more(view, found.len()))
            }
        }
    }
}
