//! What surrounds every page.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::parts::{more_than, next, notice};
use super::view::View;
use crate::cli::cluster::advice::Shell;
use crate::cli::cluster::dashboard::tone::Tone;
use crate::cli::cluster::history::time;
use crate::cli::cluster::snapshot::NO_LEADER;
use crate::cli::terminal::plain;

const MOST_WARNINGS: usize = 3;

/// The document that every address gives. It needs no token, so it tells nothing of the cluster.
pub fn empty() -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "WaveGate" }
                link rel="icon" href="/icon.svg";
                link rel="stylesheet" href="/dashboard.css";
                script type="module" src="/dashboard.js" {}
            }
            body {
                p #trouble.notice.broken role="alert" hidden {}
                noscript { p.notice.broken { "The dashboard needs JavaScript." } }
                div #page {}
            }
        }
    }
}

/// `trail` has the text and the address of each page between the front page and this one.
pub fn frame(view: &View, title: &str, trail: &[(String, String)], warnings: &[String], content: &Markup) -> Markup {
    let (site, outage) = (&view.site, &view.reading.outage);
    let for_anyone = Shell { flags: Vec::new(), ..site.shell };
    let warnings: Vec<&String> = warnings.iter().filter(|warning| *warning != NO_LEADER).collect();
    let most_warnings = if view.search.all { usize::MAX } else { MOST_WARNINGS };
    let page = html! {
        a.skip href="#content" { "Skip to the content" }
        header {
            nav aria-label="Breadcrumbs" {
                a.brand href="/" { img src="/icon.svg" alt="" width="20" height="20"; "WaveGate" }
                @for (text, address) in trail { a href=(address) { (text) } }
            }
            span.faint { (site.server) @if site.read_only { " · read-only" } }
        }
        div.notices role="status" {
            @if let Some(outage) = outage {
                (notice(Tone::Broken, "No connection", outage))
                p.faint { "This is how things stood at " (time(view.now())) ". It goes on once the cluster answers." }
            } @else if view.snapshot().lacks_leader(view.now()) {
                (notice(Tone::Broken, "No controller", "none holds the Lease, so statuses are stale and every member is held"))
                (next(&[site.shell.find_controller()]))
            }
            @for warning in warnings.iter().take(most_warnings) { (notice(Tone::Held, "Warning", warning)) }
            (more_than(view, most_warnings, warnings.len()))
        }
        main #content.stale[outage.is_some()] data-title=(title) tabindex="-1" { (content) }
        footer.faint { "To share this page, pass on the command: " code { (for_anyone.ours(&["dashboard", &view.address])) } }
    };
    // Escaping leaves control codes, and the marks that reorder text.
    PreEscaped(plain(&page.into_string()))
}

/// For what does not exist, or not yet.
pub fn absent(view: &View, title: &str, cause: &str) -> Markup {
    let content = html! { h1 { (title) } (notice(Tone::Waiting, "Not found", cause)) };
    frame(view, title, &[], &view.snapshot().gaps(), &content)
}
