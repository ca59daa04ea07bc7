//! A plan as text and as a diagram.

use std::collections::HashSet;

use anstyle::{AnsiColor, Style};

use super::description::{Aside, GatePlan, Namespace, Plan, WavePlan};
use crate::cli::offline::{count, escape};
use crate::cli::terminal::plain;
use crate::manifests::Application;

const BOLD: Style = Style::new().bold();
const RED: Style = AnsiColor::Red.on_default();
/// One long name should not widen every line.
const MAX_COLUMN: usize = 48;

fn title(gate: &GatePlan) -> String {
    if gate.implied { "Order by sync-wave".to_owned() } else { format!("Gate {}/{}", gate.namespace, gate.name) }
}

fn place(namespace: &Namespace) -> String {
    match &*namespace.cluster {
        Application::LOCAL_CLUSTER => namespace.name.clone(),
        cluster => format!("{} on {cluster}", namespace.name),
    }
}

/// Each namespace of a wave, with its Applications.
fn rows(wave: &WavePlan) -> Vec<(String, String)> {
    let observed: HashSet<&String> = wave.observed.iter().collect();
    let name = |name: &String| if observed.contains(name) { format!("{name} (observed)") } else { name.clone() };
    let row = |namespace: &Namespace| {
        (place(namespace), namespace.applications.iter().map(name).collect::<Vec<_>>().join(", "))
    };
    wave.namespaces.iter().map(row).collect()
}

fn heading(index: usize, wave: &WavePlan) -> String {
    let settings = if wave.settings.is_empty() { String::new() } else { format!(" ({})", wave.settings.join(", ")) };
    format!("{}. wave {}{settings}", index + 1, wave.name)
}

pub fn text(plan: &Plan) -> String {
    if plan.gates.is_empty() {
        return "The input has no Applications and no gates.\n".to_owned();
    }
    let mut parts: Vec<String> = plan.gates.iter().map(gate_text).collect();
    parts.extend(asides("In no gate", &plan.ungated));
    parts.join("\n")
}

fn gate_text(gate: &GatePlan) -> String {
    let applications = gate.waves.iter().map(|wave| wave.applications.len()).sum();
    let (waves, applications) = (count(gate.waves.len(), "wave"), count(applications, "Application"));
    let mut text = format!("{BOLD}{}{BOLD:#}: {waves}, {applications}\n", plain(&title(gate)));
    if gate.implied {
        text += "The input has no gate to enforce it. `wavegate init` writes one.\n";
    }
    let places = gate.waves.iter().flat_map(|wave| &wave.namespaces).map(|namespace| plain(&place(namespace)));
    let width =
        places.map(|place| place.chars().count()).max().unwrap_or_default().clamp("NAMESPACE".len(), MAX_COLUMN);
    if !gate.waves.is_empty() {
        text += &format!("\n     {:width$}  APPLICATIONS\n", "NAMESPACE");
    }
    for (index, wave) in gate.waves.iter().enumerate() {
        text += &format!("{BOLD}{}{BOLD:#}\n", plain(&heading(index, wave)));
        for (place, applications) in rows(wave) {
            text += &format!("   - {:width$}  {}\n", plain(&place), plain(&applications));
        }
        for problem in &wave.problems {
            text += &format!("   {RED}! never passes: {}{RED:#}\n", plain(problem));
        }
    }
    text.extend(asides("Held", &gate.held).map(|held| format!("\n{held}")));
    text
}

fn asides(heading: &str, asides: &[Aside]) -> Option<String> {
    let lines = asides.iter().map(|aside| format!("   - {}: {}\n", plain(&aside.application), plain(&aside.reason)));
    (!asides.is_empty()).then(|| format!("{BOLD}{heading}{BOLD:#}\n{}", lines.collect::<String>()))
}

/// Identifiers are numbers, so that names appear only in labels.
pub fn mermaid(plan: &Plan) -> String {
    let node = |id: &str, heading: &str, lines: Vec<String>| {
        let lines: String = lines.iter().map(|line| format!("<br/>{}", escape::mermaid(line))).collect();
        format!("{id}[\"<b>{}</b>{lines}\"]\n", escape::mermaid(heading))
    };
    let names = |asides: &[Aside]| asides.iter().map(|aside| aside.application.clone()).collect();
    let mut chart = "flowchart TB\n".to_owned();
    for (number, gate) in plan.gates.iter().enumerate() {
        chart += &format!("  subgraph g{number}[\"{}\"]\n    direction TB\n", escape::mermaid(&title(gate)));
        for (index, wave) in gate.waves.iter().enumerate() {
            let lines = rows(wave).into_iter().map(|(place, applications)| format!("{applications} in {place}"));
            let lines = lines.chain(wave.problems.iter().cloned()).collect();
            let heading = [format!("wave {}", wave.name)].into_iter().chain(wave.settings.iter().cloned());
            chart +=
                &format!("    {}", node(&format!("g{number}w{index}"), &heading.collect::<Vec<_>>().join(", "), lines));
        }
        for index in 1..gate.waves.len() {
            chart += &format!("    g{number}w{} --> g{number}w{index}\n", index - 1);
        }
        if !gate.held.is_empty() {
            chart += &format!("    {}", node(&format!("g{number}held"), "held", names(&gate.held)));
        }
        chart += "  end\n";
    }
    if !plan.ungated.is_empty() {
        chart += &format!("  {}", node("ungated", "in no gate", names(&plan.ungated)));
    }
    chart
}
