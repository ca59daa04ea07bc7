//! The review of an action, and then its outcome.

use maud::{Markup, html};

use super::frame::frame;
use super::parts::{application_link, notice, table};
use super::view::View;
use crate::api::ApprovalStatus;
use crate::cli::cluster::dashboard::actions::{Action, Transcript, Verb};
use crate::cli::cluster::dashboard::address;
use crate::cli::cluster::dashboard::tone::Tone;
use crate::cli::cluster::snapshot::application_key;

pub fn action(view: &View, action: &Action, transcript: &Transcript, is_review: bool) -> Markup {
    let Action { verb, gate, fields } = action;
    let subject = fields.wave.as_ref().or(fields.app.as_ref()).map(|it| format!("{it} in ")).unwrap_or_default();
    let title = format!("{} {subject}{gate}", verb.title());
    let content = html! {
        div.heading { h1 { (title) } }
        div #outcome.action tabindex="-1" {
            @for line in &transcript.lines { p.item[line.starts_with(' ')] { (line) } }
            @if let Some(approval) = &transcript.approval { (targets(view, approval)) }
            @for warning in &transcript.warnings { (notice(Tone::Held, "Warning", warning)) }
            @if let Some(failure) = &transcript.failure {
                (notice(Tone::Broken, if is_review { "This cannot be done" } else { "It did not succeed" }, failure))
            }
            @if transcript.may_go_ahead {
                form method="post" {
                    @let token = transcript.approval.as_ref().map(|approval| &*approval.token);
                    @let given = [("wave", fields.wave.as_deref()), ("token", token), ("app", fields.app.as_deref()), ("all", fields.all.then_some("true"))];
                    @for (name, value) in given { @if let Some(value) = value { input type="hidden" name=(name) value=(value); } }
                    @if *verb == Verb::Suspend { label { "Reason, for whoever finds it suspended" input name="reason" autocomplete="off"; } }
                    div.buttons {
                        button.button.primary type="submit" { (verb.title()) }
                        a.button href=(address::gate(gate)) { "Cancel" }
                    }
                }
            } @else {
                div.buttons { a.button href=(address::gate(gate)) { "Back to the gate" } }
            }
            p.faint { "In a terminal: " code { (action.command(&view.site.shell)) } }
        }
    };
    frame(view, &title, &[(gate.to_string(), address::gate(gate))], &[], &content)
}

fn targets(view: &View, approval: &ApprovalStatus) -> Markup {
    let lines = html! {
        @for target in &approval.targets {
            tr {
                td { (application_link(&target.application)) }
                td { code { (target.revision) } }
                td {
                    @if let Some(url) = view.in_argocd(&application_key(&target.application)) {
                        a href=(url) target="_blank" rel="noreferrer" { "Open in Argo CD ↗" }
                    }
                }
            }
        }
    };
    html! {
        (table(&["Application", "Revision", ""], &lines))
        @if let Some(more) = approval.more_targets { p { "and " (more) " more, which the gate's page lists" } }
    }
}
