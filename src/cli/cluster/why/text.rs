//! `why` for people: each cause stands beneath what it holds.

use jiff::Timestamp;

use super::chain::Explanation;
use super::link::Link;
use crate::cli::cluster::output::*;
use crate::model::short_revisions;

/// Of a longer chain, this many links at each end are shown.
const ENDS: usize = 3;

pub fn render(explanation: &Explanation, now: Timestamp) -> String {
    let mut page = Page::default();
    page.warnings(&explanation.warnings);
    let chain = &explanation.chain;
    let hidden = if chain.len() > 2 * ENDS + 2 { ENDS..chain.len() - ENDS } else { 0..0 };
    let shown = chain.iter().enumerate().filter(|(position, _)| !hidden.contains(position));
    for (depth, (position, link)) in shown.enumerate() {
        let indent = "   ".repeat(depth);
        if position > 0 && position == hidden.end {
            let more = format!("{}⋮  {} more, which -o json lists", "   ".repeat(depth - 1), hidden.len());
            page.row([styled(FAINT, more)]);
        }
        let branch = if depth == 0 { String::new() } else { "   ".repeat(depth - 1) + "└─ " };
        page.row([styled(FAINT, branch).and(heading(link))]);

        let is_root = position + 1 == chain.len();
        let waited = link.since.map(|since| format!(" for {}", age(since, now))).unwrap_or_default();
        let reason = link.reason.as_ref().map(|reason| format!("{reason}{waited}: ")).unwrap_or_default();
        page.row([cell(&indent).and(styled(if is_root { BAD } else { HELD }, reason)).and(cell(&link.message))]);
        if let Some(said) = &link.argocd {
            page.line(format!("{indent}Argo CD says: {said}"));
        }
        for resource in &link.resources {
            let place = if resource.namespace.is_empty() { String::new() } else { format!("{}/", resource.namespace) };
            let said = if resource.message.is_empty() { String::new() } else { format!(": {}", resource.message) };
            page.line(format!("{indent}{} {place}{} is {}{said}", resource.kind, resource.name, resource.state));
        }
    }
    page.advice(&explanation.next);
    page.to_string()
}

fn heading(link: &Link) -> Cell {
    let parts = [
        ("Application", &link.application),
        ("ApplicationSet", &link.application_set),
        ("namespace", &link.namespace),
        ("wave", &link.wave),
        ("gate", &link.gate),
    ];
    let mut parts = parts.into_iter().filter_map(|(title, name)| Some(format!("{title} {}", name.as_ref()?)));
    let subject = styled(STRONG, parts.next().unwrap_or_default());
    let place: String = parts.map(|part| format!(", {part}")).collect();
    let at =
        link.revision.as_deref().map(|revision| format!(", target {}", short_revisions(revision))).unwrap_or_default();
    let then = link.newer_revision.as_deref().map(|it| format!(", then {}", short_revisions(it))).unwrap_or_default();
    let state = link.sync.zip(link.health.as_ref()).map(|(sync, health)| format!(" ({sync}, {health}{at}{then})"));
    subject.and(cell(place)).and(styled(FAINT, state.unwrap_or_default()))
}
