//! A gate's rollouts, or one of them in full.

use maud::{Markup, html};

use super::frame::{absent, frame};
use super::parts::{application_link, badge, more, notice, revision, table, tabs};
use super::timeline::{legend, timeline};
use super::view::View;
use crate::cli::cluster::dashboard::address;
use crate::cli::cluster::dashboard::tone::Tone;
use crate::cli::cluster::history::{Filter, Rollout, time};
use crate::cli::cluster::output::{age, count};
use crate::model::GateKey;

pub fn history(view: &View, key: &GateKey, only: Option<&str>) -> Markup {
    let title = format!("History of {key}");
    let gate = match view.snapshot().gate(key) {
        Ok(gate) => gate,
        Err(failure) => return absent(view, &title, &failure.message),
    };
    let report = view.history(gate, &Filter { rollout: only.map(str::to_owned), ..Filter::default() });
    let content = html! {
        div.heading { h1 { (key) } }
        (tabs(key, true))
        @match &report {
            Err(cause) => (notice(Tone::Waiting, "No history", cause)),
            Ok(report) if report.rollouts.is_empty() => div.empty { h2 { "No rollout on record" } p { "The next one appears here as it begins." } },
            Ok(report) => {
                (legend())
                @for rollout in report.rollouts.iter().take(view.most_rows()) { (record(view, key, rollout, only.is_some())) }
                (more(view, report.rollouts.len()))
            }
        }
    };
    let trail = [(key.to_string(), address::gate(key)), ("History".to_owned(), address::history(key, None))];
    frame(view, &title, &trail, &[], &content)
}

fn record(view: &View, gate: &GateKey, rollout: &Rollout, is_in_full: bool) -> Markup {
    let length = age(rollout.started_at, rollout.finished_at.unwrap_or(view.now()));
    html! {
        article.rollout {
            div.summary {
                h2 { a href=(address::history(gate, Some(rollout.number))) { "Rollout " (rollout.number) } }
                (badge(Tone::of_rollout(rollout.phase), format_args!("{:?}", rollout.phase)))
                span.list { @for it in &rollout.revisions { (revision(it)) } }
                span.faint {
                    (count(usize::try_from(rollout.applications).unwrap_or_default(), "Application"))
                    " · started " (time(rollout.started_at))
                    @if rollout.finished_at.is_some() { " · took " } @else { " · open for " } (length)
                }
            }
            (timeline(rollout, view.now(), view.most_rows()))
            @if !rollout.kept.is_empty() { p { "Kept, as another branch has built on them: " (rollout.kept.join(", ")) } }
            @if is_in_full { (tasks(view, rollout)) }
        }
    }
}

fn tasks(view: &View, rollout: &Rollout) -> Markup {
    let mut tasks: Vec<_> = rollout.tasks.iter().collect();
    if tasks.len() > view.most_rows() {
        tasks.sort_by_key(|task| Tone::of_task(task.state));
    }
    let lines = html! {
        @for task in tasks.iter().take(view.most_rows()) {
            tr {
                td { (application_link(&task.application)) }
                td { (task.wave.as_deref().unwrap_or_default()) }
                td { (badge(Tone::of_task(task.state), format_args!("{:?}", task.state))) @if task.late { " late" } }
                td { (revision(&task.revision)) }
                td.prose { (task.message.as_deref().unwrap_or_default()) }
            }
        }
    };
    html! { (table(&["Application", "Wave", "State", "Revision", "Message"], &lines)) (more(view, tasks.len())) }
}
