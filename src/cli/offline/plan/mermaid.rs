//! A plan as a diagram. Identifiers are numbers, so that names appear only in labels.

use std::collections::{HashMap, HashSet};

use super::description::{Aside, GatePlan, Plan, WavePlan};
use super::text::{merged_roots, rows, settings, title};
use crate::cli::offline::escape::mermaid as escape;

fn node(id: &str, heading: &str, lines: impl IntoIterator<Item = String>) -> String {
    let lines: String = lines.into_iter().map(|line| format!("<br/>{}", escape(&line))).collect();
    format!("{id}[\"<b>{}</b>{lines}\"]\n", escape(heading))
}

fn names(asides: &[Aside]) -> impl Iterator<Item = String> {
    asides.iter().map(|aside| aside.application.clone())
}

pub fn render(plan: &Plan) -> String {
    let mut chart = "flowchart TB\n".to_owned();
    for (number, gate) in plan.gates.iter().enumerate() {
        let mut drawing = Drawing { id: format!("g{number}"), gate, nodes: HashMap::new(), text: String::new() };
        drawing.waves();
        drawing.dependencies();
        if let Some(merged) = merged_roots(gate) {
            drawing.text += &format!("    {}", node(&format!("g{number}roots"), "several roots", [merged]));
        }
        if !gate.held.is_empty() {
            drawing.text += &format!("    {}", node(&format!("g{number}held"), "held", names(&gate.held)));
        }
        chart +=
            &format!("  subgraph g{number}[\"{}\"]\n    direction TB\n{}  end\n", escape(&title(gate)), drawing.text);
    }
    if !plan.ungated.is_empty() {
        chart += &format!("  {}", node("ungated", "in no gate", names(&plan.ungated)));
    }
    if !plan.cycles.is_empty() {
        chart += &format!("  {}", node("cycles", "gates that wait for each other", plan.cycles.iter().cloned()));
    }
    if !plan.complete {
        chart +=
            &format!("  {}", node("incomplete", "incomplete", ["Applications may be missing or wrong".to_owned()]));
    }
    chart
}

/// One gate. An arrow leads from what goes first.
struct Drawing<'a> {
    id: String,
    gate: &'a GatePlan,
    /// The identifier of each Application that has a node of its own.
    nodes: HashMap<&'a String, String>,
    text: String,
}

impl<'a> Drawing<'a> {
    fn waves(&mut self) {
        let gate = self.gate;
        let named = gate.dependencies.iter().flat_map(|it| it.depends_on.iter().chain([&it.application]));
        let has_edge: HashSet<&String> = named.chain(gate.globs.iter().flat_map(|glob| &glob.matches)).collect();
        for (index, wave) in gate.waves.iter().enumerate() {
            let id = format!("{}w{index}", self.id);
            let heading =
                [format!("wave {}", wave.name)].into_iter().chain(settings(wave)).collect::<Vec<_>>().join(", ");
            if wave.applications.iter().any(|name| has_edge.contains(name)) {
                self.split_wave(&id, &heading, wave);
            } else {
                let lines = rows(wave).into_iter().map(|(place, applications)| format!("{applications} in {place}"));
                self.text += &format!("    {}", node(&id, &heading, lines.chain(wave.problems.iter().cloned())));
            }
        }
        let positions: HashMap<&String, usize> = gate.waves.iter().map(|wave| &wave.name).zip(0..).collect();
        for (index, wave) in gate.waves.iter().enumerate() {
            for lower in wave.after.iter().filter_map(|name| positions.get(name)) {
                self.text += &format!("    {0}w{lower} --> {0}w{index}\n", self.id);
            }
        }
    }

    fn split_wave(&mut self, id: &str, heading: &str, wave: &'a WavePlan) {
        let observed: HashSet<&String> = wave.observed.iter().collect();
        self.text += &format!("    subgraph {id}[\"{}\"]\n", escape(heading));
        for (index, name) in wave.applications.iter().enumerate() {
            let role = if observed.contains(name) { " (observed)" } else { "" };
            self.text += &format!("      {id}a{index}[\"{}{role}\"]\n", escape(name));
            self.nodes.insert(name, format!("{id}a{index}"));
        }
        if !wave.problems.is_empty() {
            self.text += &format!("      {}", node(&format!("{id}p"), "never passes", wave.problems.iter().cloned()));
        }
        self.text += "    end\n";
    }

    /// A glob is a node, so that a thousand members which each name a thousand take two thousand arrows.
    fn dependencies(&mut self) {
        let Self { id, gate, nodes, text } = self;
        let mut arrows = Vec::new();
        let globs: HashMap<&String, String> =
            gate.globs.iter().enumerate().map(|(index, glob)| (&glob.glob, format!("{id}m{index}"))).collect();
        for glob in &gate.globs {
            *text += &format!("    {}([\"{}\"])\n", globs[&glob.glob], escape(&glob.glob));
            arrows.extend(glob.matches.iter().map(|name| (nodes.get(name), globs.get(&glob.glob))));
        }
        for member in &gate.dependencies {
            let named = member.depends_on.iter().map(|name| nodes.get(name));
            let lower = named.chain(member.globs.iter().map(|glob| globs.get(glob)));
            arrows.extend(lower.map(|lower| (lower, nodes.get(&member.application))));
        }
        for (from, to) in arrows.into_iter().filter_map(|(from, to)| from.zip(to)) {
            *text += &format!("    {from} --> {to}\n");
        }
    }
}
