//! A plan as text.

use std::collections::HashSet;

use anstyle::{AnsiColor, Style};

use super::description::{Aside, GatePlan, Namespace, Omission, Plan, WavePlan};
use crate::cli::offline::count;
use crate::cli::terminal::plain;
use crate::manifests::Application;
use crate::model::clip;

const BOLD: Style = Style::new().bold();
const RED: Style = AnsiColor::Red.on_default();
/// One long name should not widen every line.
const MAX_COLUMN: usize = 48;
const MOST_OMISSIONS: usize = 10;

pub fn title(gate: &GatePlan) -> String {
    if gate.implied { "Order by sync-wave".to_owned() } else { format!("Gate {}/{}", gate.namespace, gate.name) }
}

fn place(namespace: &Namespace) -> String {
    match &*namespace.cluster {
        Application::LOCAL_CLUSTER => namespace.name.clone(),
        cluster => format!("{} on {cluster}", namespace.name),
    }
}

/// Each namespace of a wave, with its Applications.
pub fn rows(wave: &WavePlan) -> Vec<(String, String)> {
    let observed: HashSet<&String> = wave.observed.iter().collect();
    let name = |name: &String| if observed.contains(name) { format!("{name} (observed)") } else { name.clone() };
    let row = |namespace: &Namespace| {
        (place(namespace), namespace.applications.iter().map(name).collect::<Vec<_>>().join(", "))
    };
    wave.namespaces.iter().map(row).collect()
}

/// Says what it comes after only where that is not just the wave before it.
fn heading(index: usize, gate: &GatePlan) -> String {
    let wave = &gate.waves[index];
    let before = index.checked_sub(1).map(|before| &gate.waves[before].name);
    let after = match &wave.after[..] {
        after if after.iter().eq(before) => None,
        [] => Some("after no wave".to_owned()),
        after => Some(format!("after {}", after.join(" and "))),
    };
    let settings: Vec<String> = after.into_iter().chain(settings(wave)).collect();
    let settings = if settings.is_empty() { String::new() } else { format!(" ({})", settings.join(", ")) };
    format!("{}. wave {}{settings}", index + 1, wave.name)
}

pub fn settings(wave: &WavePlan) -> impl Iterator<Item = String> {
    wave.gates.iter().map(|gate| format!("gate {gate}")).chain(wave.settings.iter().cloned())
}

pub fn render(plan: &Plan) -> String {
    let mut parts: Vec<String> = plan.gates.iter().map(gate_text).collect();
    if plan.gates.is_empty() {
        let seen = if plan.complete { "has" } else { "shows" };
        parts.push(format!("The input {seen} no Applications and no gates.\n"));
    }
    parts.extend(asides("In no gate", &plan.ungated));
    if !plan.cycles.is_empty() {
        let lines: String = plan.cycles.iter().map(|path| format!("   {RED}! {}{RED:#}\n", plain(path))).collect();
        parts.push(format!("{BOLD}Gates that wait for each other{BOLD:#}\n{lines}"));
    }
    if !plan.complete {
        let line = |it: &Omission| format!("   - {}\n", plain(&format!("{}:{}: {}", it.file, it.line, it.reason)));
        let mut lines: String = plan.omissions.iter().take(MOST_OMISSIONS).map(line).collect();
        if plan.omissions.len() > MOST_OMISSIONS {
            lines += &format!("   - and {} more, which -o json lists\n", plan.omissions.len() - MOST_OMISSIONS);
        }
        parts.push(format!("{BOLD}Incomplete{BOLD:#}: Applications may be missing or wrong\n{lines}"));
    }
    parts.join("\n")
}

/// Says so where one order has been made of several.
pub fn merged_roots(gate: &GatePlan) -> Option<String> {
    let names: Vec<&str> = gate.roots.iter().map(|root| &*root.name).collect();
    let listed = clip(&names.join(", "), 200);
    (names.len() > 1)
        .then(|| format!("It merges {} roots, whose numbers Argo CD never compares: {listed}.", names.len()))
}

fn gate_text(gate: &GatePlan) -> String {
    let applications = gate.waves.iter().map(|wave| wave.applications.len()).sum();
    let (waves, applications) = (count(gate.waves.len(), "wave"), count(applications, "Application"));
    let mut text = format!("{BOLD}{}{BOLD:#}: {waves}, {applications}\n", plain(&title(gate)));
    if gate.implied {
        let each = if gate.roots.len() > 1 { " for each root" } else { "" };
        text.extend(merged_roots(gate).map(|merged| plain(&merged) + "\n"));
        text += &format!("The input has no gate to enforce it. `wavegate init` writes one{each}.\n");
    }
    let places = gate.waves.iter().flat_map(|wave| &wave.namespaces).map(|namespace| plain(&place(namespace)));
    let width =
        places.map(|place| place.chars().count()).max().unwrap_or_default().clamp("NAMESPACE".len(), MAX_COLUMN);
    if !gate.waves.is_empty() {
        text += &format!("\n     {:width$}  APPLICATIONS\n", "NAMESPACE");
    }
    for (index, wave) in gate.waves.iter().enumerate() {
        text += &format!("{BOLD}{}{BOLD:#}\n", plain(&heading(index, gate)));
        for (place, applications) in rows(wave) {
            text += &format!("   - {:width$}  {}\n", plain(&place), plain(&applications));
        }
        for problem in &wave.problems {
            text += &format!("   {RED}! never passes: {}{RED:#}\n", plain(problem));
        }
        text.extend(
            wave.unknown.iter().map(|lack| format!("   ? may be filled by what is missing: {}\n", plain(lack))),
        );
    }
    let parts = [dependencies(gate), deletion(gate), asides("Held", &gate.held), asides("Warnings", &gate.warnings)];
    text.extend(parts.into_iter().flatten().map(|part| format!("\n{part}")));
    text
}

fn deletion(gate: &GatePlan) -> Option<String> {
    let deletion = gate.deletion.as_ref()?;
    let lines = [("from the top down", &deletion.order), ("not held, for lack of Delete=confirm", &deletion.not_held)];
    let lines = lines.into_iter().filter(|(_, names)| !names.is_empty());
    let lines: String = lines.map(|(how, names)| format!("   - {how}: {}\n", plain(&names.join(", ")))).collect();
    Some(format!("{BOLD}Deletion{BOLD:#}\n{lines}"))
}

fn dependencies(gate: &GatePlan) -> Option<String> {
    let named = gate.dependencies.iter().map(|member| {
        let names: Vec<&str> = member.depends_on.iter().chain(&member.globs).map(String::as_str).collect();
        (plain(&member.application), format!("depends on {}", names.join(", ")))
    });
    let matched = gate.globs.iter().map(|glob| {
        let matches = if glob.matches.is_empty() { "nothing".to_owned() } else { glob.matches.join(", ") };
        (plain(&glob.glob), format!("matches {matches}"))
    });
    let rows: Vec<(String, String)> = named.chain(matched).collect();
    let width = rows.iter().map(|(subject, _)| subject.chars().count()).max()?.min(MAX_COLUMN);
    let lines: String =
        rows.iter().map(|(subject, rest)| format!("   - {subject:width$}  {}\n", plain(rest))).collect();
    Some(format!("{BOLD}Dependencies{BOLD:#}\n{lines}"))
}

fn asides(heading: &str, asides: &[Aside]) -> Option<String> {
    let lines = asides.iter().map(|aside| format!("   - {}: {}\n", plain(&aside.application), plain(&aside.reason)));
    (!asides.is_empty()).then(|| format!("{BOLD}{heading}{BOLD:#}\n{}", lines.collect::<String>()))
}
