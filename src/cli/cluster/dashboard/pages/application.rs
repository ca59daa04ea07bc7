//! One Application: its `why`, its place in its gate, and its revisions.

use std::collections::BTreeSet;

use maud::{Markup, html};

use super::frame::{absent, frame};
use super::parts::{application_link, approve_button, badge, button, is_approval_due, more, next, revision, table};
use super::view::View;
use crate::cli::cluster::dashboard::actions::{Fields, Verb};
use crate::cli::cluster::dashboard::address::{self, Search};
use crate::cli::cluster::dashboard::cause;
use crate::cli::cluster::dashboard::picture::{self, Focus};
use crate::cli::cluster::dashboard::rows::Row;
use crate::cli::cluster::dashboard::tone::Tone;
use crate::cli::cluster::history::{Filter, deed, time};
use crate::cli::cluster::snapshot::{Gate, sync_status};
use crate::cli::cluster::verdicts::Verdicts;
use crate::cli::cluster::why::{Explanation, Link};
use crate::model::{App, Key};

pub fn application(view: &View, key: &Key) -> Markup {
    let (snapshot, title) = (view.snapshot(), key.to_string());
    let app = match snapshot.application(key) {
        Ok(app) => app,
        Err(failure) => return absent(view, &title, &failure.message),
    };
    let explanation = Explanation::of(app, snapshot, &view.site.shell, view.now());
    let gate = app.shape.gate.as_ref().and_then(|gate| snapshot.gates.get(gate)).filter(|_| !snapshot.is_orphan(app));
    let content = html! {
        div.heading {
            h1 { (title) }
            div.buttons {
                @if let Some(gate) = gate { (buttons(view, gate, key, &explanation)) }
                @if let Some(url) = view.in_argocd(key) {
                    a.button href=(url) target="_blank" rel="noreferrer" { "Open in Argo CD ↗" }
                } @else {
                    span.faint { "For a link into Argo CD, give " code { "--argocd-url" } }
                }
            }
        }
        section #why {
            h2 { @if explanation.held { "What holds it" } @else { "Nothing holds it" } }
            ol.chain {
                @for (position, link) in explanation.chain.iter().enumerate() {
                    (step(view, link, explanation.held && position + 1 == explanation.chain.len()))
                }
            }
            (next(&explanation.next))
        }
        div { @if let Some(gate) = gate { (in_gate(view, gate, key, &explanation)) } }
        (revisions(view, app, gate))
    };
    let above = gate.map(|gate| (gate.key.to_string(), address::gate(&gate.key)));
    let trail: Vec<_> = above.into_iter().chain([(key.name.to_string(), address::application(key))]).collect();
    frame(view, &title, &trail, &explanation.warnings, &content)
}

fn buttons(view: &View, gate: &Gate, key: &Key, explanation: &Explanation) -> Markup {
    let is_suspended = gate.suspensions().iter().flat_map(|it| &it.applications).any(|name| key.is_called(name));
    let last = explanation.chain.last().filter(|link| link.gate == Some(gate.key.to_string()));
    let wave = last.and_then(|link| gate.wave(link.wave.as_ref()?));
    let awaited = wave.filter(|wave| is_approval_due(wave));
    let fields = Fields { app: Some(key.to_string()), ..Fields::default() };
    html! {
        @if let Some(wave) = awaited { (approve_button(view, &gate.key, &wave.name)) }
        (button(view, if is_suspended { Verb::Resume } else { Verb::Suspend }, &gate.key, fields))
    }
}

fn step(view: &View, link: &Link, is_root: bool) -> Markup {
    let places = [
        ("ApplicationSet", &link.application_set),
        ("namespace", &link.namespace),
        ("wave", &link.wave),
        ("gate", &link.gate),
    ];
    let places: Vec<String> =
        places.into_iter().filter_map(|(title, name)| Some(format!("{title} {}", name.as_ref()?))).collect();
    html! {
        li.root[is_root] {
            div.summary {
                @if let Some(application) = &link.application { strong { (application_link(application)) } }
                @if let Some(reason) = &link.reason { (badge(Tone::of_reason(reason), reason)) }
                @if link.since.is_some() { span.faint { "for " (view.age(link.since)) } }
                @if is_root { span.tag { "root cause" } }
            }
            p { (link.message) }
            @if let Some(said) = &link.argocd { p { "Argo CD says: " (said) } }
            @for resource in &link.resources {
                p {
                    code { (resource.kind) " " @if !resource.namespace.is_empty() { (resource.namespace) "/" } (resource.name) }
                    " is " (resource.state) @if !resource.message.is_empty() { ": " (resource.message) }
                }
            }
            p.faint {
                (places.join(", "))
                @if let Some((sync, health)) = link.sync.zip(link.health.as_ref()) { " · " (sync) ", " (health) }
                @if let Some(target) = &link.revision { " · target " (revision(target)) }
                @if let Some(newer) = &link.newer_revision { ", then " (revision(newer)) }
            }
        }
    }
}

fn in_gate(view: &View, gate: &Gate, key: &Key, explanation: &Explanation) -> Markup {
    let verdicts = Verdicts::of(gate, view.snapshot(), view.now());
    let (layout, Some(entry)) = (&verdicts.layout, verdicts.position(key)) else { return html! {} };
    let batch_of = |link: &Link| match &link.application {
        Some(name) => cause::batch_of(name, &verdicts),
        None if link.gate != Some(gate.key.to_string()) => None,
        None => layout.waves.iter().find(|wave| link.wave.as_deref() == Some(&wave.name)).map(|wave| wave.batch),
    };
    let root = explanation.chain.last().filter(|_| explanation.held).and_then(batch_of);
    let rows = Row::all(&verdicts);

    let edges = &layout.dependencies;
    let named = edges.named.get(&entry).into_iter();
    let needs =
        named.flat_map(|it| it.applications.iter().chain(it.globs.iter().flat_map(|glob| &edges.globs[*glob].1)));
    let is_match: Vec<bool> = edges.globs.iter().map(|(_, matches)| matches.contains(&entry)).collect();
    let dependents = edges
        .named
        .iter()
        .filter(|(_, it)| it.applications.contains(&entry) || it.globs.iter().any(|glob| is_match[*glob]));
    let lists: [(&str, BTreeSet<usize>); 2] =
        [("Depends on", needs.copied().collect()), ("Needed by", dependents.map(|(member, _)| *member).collect())];
    html! {
        section {
            h2 { "In its gate" }
            (picture::draw(&picture::fold(&verdicts, &rows, &Search::default(), Some(Focus { entry, root }))))
            dl.facts {
                @for (title, entries) in lists.iter().filter(|(_, entries)| !entries.is_empty()) {
                    dt { (title) }
                    dd.list {
                        @for other in entries.iter().filter(|other| **other != entry).take(view.most_rows()) {
                            (application_link(&layout.entries[*other].key.to_string()))
                        }
                        (more(view, entries.len()))
                    }
                }
            }
        }
    }
}

fn revisions(view: &View, app: &App, gate: Option<&Gate>) -> Markup {
    let details = view.snapshot().details.get(&app.key);
    let mut deployed = details.iter().flat_map(|it| it.deployed.iter().rev()).map(|revisions| revisions.join(","));
    let (newest, earlier): (Option<String>, Vec<String>) = (deployed.next(), deployed.collect());
    let filter = Filter { application: Some(app.key.to_string()), ..Filter::default() };
    let history = gate.and_then(|gate| Some((&gate.key, view.history(gate, &filter).ok()?.rollouts)));
    html! {
        section #revisions {
            h2 { "Revisions" }
            dl.facts {
                dt { "In Git" }
                dd {
                    @if let Some(target) = app.target() { (revision(&target.revision_list())) " " }
                    (sync_status(app)) ", " (format!("{:?}", app.health))
                }
                dt { "Last synced" }
                dd {
                    @if let Some(newest) = &newest { (revision(newest)) } @else { "never" }
                    @if let Some(at) = app.history.as_ref().and_then(|it| it.newest_at) { " at " (time(at)) }
                }
                @if !earlier.is_empty() { dt { "Before that" } dd.list { @for list in &earlier { (revision(list)) } } }
            }
            @if let Some((gate, rollouts)) = history.filter(|(_, rollouts)| !rollouts.is_empty()) {
                (table(&["Rollout", "State", "Revision", "Started", "People"], &html! {
                    @for rollout in &rollouts {
                        @let task = rollout.tasks.first();
                        tr {
                            td { a href=(address::history(gate, Some(rollout.number))) { "Rollout " (rollout.number) } }
                            td { @if let Some(task) = task { (badge(Tone::of_task(task.state), format_args!("{:?}", task.state))) } }
                            td { @if let Some(task) = task { (revision(&task.revision)) } }
                            td { @if let Some(at) = task.and_then(|task| task.started_at) { (time(at)) } }
                            td.prose { (rollout.interventions.iter().map(deed).collect::<Vec<_>>().join(", ")) }
                        }
                    }
                }))
            }
        }
    }
}
