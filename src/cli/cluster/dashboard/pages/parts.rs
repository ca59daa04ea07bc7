//! What several pages have.

use std::fmt::Display;

use maud::{Markup, html};

use super::view::View;
use crate::api::{ApprovalStatus, ApprovalTarget, Reason, WavePhase, WaveStatus};
use crate::cli::cluster::advice::Advice;
use crate::cli::cluster::dashboard::actions::{Action, Fields, Verb};
use crate::cli::cluster::dashboard::address::{self, Search};
use crate::cli::cluster::dashboard::tone::Tone;
use crate::cli::cluster::snapshot::{Gate, GateState, application_key};
use crate::cli::cluster::status::GateReport;
use crate::model::{GateKey, short_revisions};

/// Of a gate's waves that wait at once. The table of waves has them all.
const MOST_APPROVALS: usize = 3;

pub fn sign(tone: Tone) -> Markup {
    html! { span.sign.(tone.name()) aria-hidden="true" { (tone.sign()) } }
}

pub fn badge(tone: Tone, word: impl Display) -> Markup {
    html! { span.badge.(tone.name()) { (sign(tone)) (word) } }
}

pub fn gate_badge(gate: &GateReport) -> Markup {
    match gate.stale {
        true => badge(Tone::Waiting, format_args!("{:?} (stale)", gate.state)),
        false => badge(Tone::of_gate(gate.state), format_args!("{:?}", gate.state)),
    }
}

pub fn notice(tone: Tone, title: &str, text: &str) -> Markup {
    html! { p.notice.(tone.name()) { strong { (title) ": " } (text) } }
}

/// Of `namespace/name`.
pub fn application_link(written: &str) -> Markup {
    html! { a href=(address::application(&application_key(written))) { (written) } }
}

pub fn revision(list: &str) -> Markup {
    html! { code title=(list) { (short_revisions(list)) } }
}

pub fn table(titles: &[&str], rows: &Markup) -> Markup {
    html! {
        div.table { table {
            thead { tr { @for title in titles { th scope="col" { (title) } } } }
            tbody { (rows) }
        } }
    }
}

pub fn next(advice: &[Advice]) -> Markup {
    html! { ul.next { @for it in advice { li { code { (it.command) } span.faint { (it.effect) } } } } }
}

pub fn search_box(view: &View, what: &str) -> Markup {
    html! {
        input #search type="search" value=(view.search.words) aria-label=(what) aria-keyshortcuts="/"
            placeholder={ (what) " ( / )" } autocomplete="off" spellcheck="false";
    }
}

/// Beneath a list that may have been cut.
pub fn more(view: &View, total: usize) -> Markup {
    more_than(view, view.most_rows(), total)
}

pub fn more_than(view: &View, shown: usize, total: usize) -> Markup {
    let whole = format!("{}{}", view.path(), Search { all: true, ..view.search.clone() }.query());
    html! { @if total > shown { p.faint { (shown) " of " (total) ". " a href=(whole) { "Show all" } } } }
}

/// It leads to the action's review.
pub fn button(view: &View, verb: Verb, gate: &GateKey, fields: Fields) -> Markup {
    let subject = fields.wave.as_ref().map(|wave| format!(" {wave}")).unwrap_or_default();
    let wave = fields.wave.as_ref().and_then(|wave| view.snapshot().gates.get(gate)?.wave(wave));
    let is_due = wave.is_some_and(is_approval_due);
    let address = Action::new(verb, gate, fields).address();
    html! { @if !view.site.read_only { a.button.primary[is_due] href=(address) { (verb.title()) (subject) "…" } } }
}

pub fn approve_button(view: &View, gate: &GateKey, wave: &str) -> Markup {
    button(view, Verb::Approve, gate, Fields { wave: Some(wave.to_owned()), ..Fields::default() })
}

/// An approval can also be given ahead, while the waves below still have to pass.
pub fn is_approval_due(wave: &WaveStatus) -> bool {
    let awaited = wave.approval.as_ref().filter(|approval| approval.approved_by.is_none());
    let deletes = |approval: &ApprovalStatus| approval.targets.iter().any(|it| it.revision == ApprovalTarget::DELETED);
    let is_blocker = wave.blockers.iter().any(|blocker| blocker.reason == Reason::AwaitingApproval.as_str());
    awaited.is_some_and(|approval| wave.phase == WavePhase::AwaitingApproval || is_blocker || deletes(approval))
}

/// The buttons that may end what the gate waits for.
pub fn remedies(view: &View, gate: &Gate) -> Markup {
    let awaited = gate.status.waves.iter().filter(|wave| is_approval_due(wave));
    let suspensions = gate.suspensions();
    let all = suspensions.iter().all(|suspension| !suspension.applications.is_empty());
    let holds_manual_sync = gate.status.manual_syncs.iter().any(|sync| sync.holds.is_some());
    html! {
        @for wave in awaited.take(MOST_APPROVALS) { (approve_button(view, &gate.key, &wave.name)) }
        @if !suspensions.is_empty() { (button(view, Verb::Resume, &gate.key, Fields { all, ..Fields::default() })) }
        @if gate.state() == GateState::Stalled || gate.tolerated() > 0 || holds_manual_sync {
            (button(view, Verb::Retry, &gate.key, Fields::default()))
        }
    }
}

pub fn tabs(gate: &GateKey, is_history: bool) -> Markup {
    html! {
        nav.tabs aria-label="Pages of the gate" {
            a href=(address::gate(gate)) aria-current=[(!is_history).then_some("page")] { "Now" }
            a href=(address::history(gate, None)) aria-current=[is_history.then_some("page")] { "History" }
        }
    }
}
