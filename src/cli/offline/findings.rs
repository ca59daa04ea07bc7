//! Findings in each output format.

use annotate_snippets::{AnnotationKind, Level, Origin, Renderer, Snippet};
use serde::Serialize;

use super::escape;
use crate::cli::terminal::plain;
use crate::lint::{Finding, Rule, Severity};
use crate::manifests::{File, Gap, Repository};
use crate::model::clip;

/// A minified file is one line, so an excerpt has at most this many bytes to either side of its place.
const REACH: usize = 100;
const MAX_MESSAGE: usize = 1000;

#[derive(Serialize)]
struct Row<'a> {
    rule: Rule,
    severity: Severity,
    file: &'a str,
    line: usize,
    message: String,
    fix: String,
}

impl<'a> Row<'a> {
    fn new(finding: &Finding, repository: &'a Repository) -> Self {
        let file = &repository.manifests.files[finding.place.file];
        Self {
            rule: finding.rule,
            severity: finding.severity,
            file: &file.name,
            line: file.line(finding.place.at),
            message: clip(&finding.message, MAX_MESSAGE),
            fix: clip(&finding.fix, MAX_MESSAGE),
        }
    }
}

fn rows<'a>(findings: &'a [Finding], repository: &'a Repository) -> impl Iterator<Item = Row<'a>> {
    findings.iter().map(|finding| Row::new(finding, repository))
}

pub fn json(findings: &[Finding], repository: &Repository) -> String {
    escape::json(&rows(findings, repository).collect::<Vec<_>>()) + "\n"
}

/// Workflow commands, which GitHub shows on a pull request's lines.
pub fn github(findings: &[Finding], repository: &Repository) -> String {
    let command = |Row { rule, severity, file, line, message, fix }| {
        let level = if severity == Severity::Note { "notice" } else { severity.name() };
        let (file, message, fix) =
            (escape::github_property(file), escape::github_message(&message), escape::github_message(&fix));
        format!("::{level} file={file},line={line},title={rule}::{message}%0AFix: {fix}\n")
    };
    rows(findings, repository).map(command).collect()
}

/// With its place and its fix.
pub fn sentence(finding: &Finding, repository: &Repository) -> String {
    let Row { file, line, message, fix, .. } = Row::new(finding, repository);
    format!("{file}:{line}: {message}; {fix}")
}

/// One line each.
pub fn lines(findings: &[Finding], repository: &Repository) -> String {
    let line = |it: &Finding| plain(&format!("{}: {}", it.severity.name(), sentence(it, repository))) + "\n";
    findings.iter().map(line).collect()
}

/// A gap's message, after its place.
pub fn located(gap: &Gap, repository: &Repository) -> String {
    let file = &repository.manifests.files[gap.place.file];
    format!("{}:{}: {}", file.name, file.line(gap.place.at), clip(&gap.message, MAX_MESSAGE))
}

/// With excerpts, as a compiler shows them.
pub fn text(findings: &[Finding], repository: &Repository) -> String {
    let renderer = Renderer::styled().term_width(2 * REACH + 20);
    let render = |finding: &Finding| {
        let row = Row::new(finding, repository);
        let level = match row.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
            Severity::Note => Level::NOTE,
        };
        let title = level.primary_title(plain(&row.message)).id(row.rule.name());
        let (before, rest) = excerpt(&repository.manifests.files[finding.place.file], finding.place.at);
        let group = if before.is_empty() && rest.is_empty() {
            title.element(Origin::path(plain(row.file)).line(row.line))
        } else {
            let marked = AnnotationKind::Primary.span(before.len()..before.len() + rest.len());
            title.element(Snippet::source(before + &rest).path(plain(row.file)).line_start(row.line).annotation(marked))
        };
        renderer.render(&[group.element(Level::HELP.with_name("fix").message(plain(&row.fix)))]) + "\n\n"
    };
    findings.iter().map(render).collect()
}

fn excerpt(file: &File, at: usize) -> (String, String) {
    let (before, rest) = file.around(at);
    let before = &before[before.ceil_char_boundary(before.len().saturating_sub(REACH))..];
    (plain(before), plain(rest[..rest.floor_char_boundary(REACH)].trim_end()))
}
