//! How the demo looks.

use std::time::Instant;

use anstream::{eprintln, println};
use anstyle::{AnsiColor, Style};
use serde_json::Value;

use crate::lab::{self, Json, Judge, Step, What};

const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
const GOOD: Style = AnsiColor::Green.on_default();
const BAD: Style = AnsiColor::Red.on_default();
const CODE: Style = AnsiColor::Cyan.on_default();

pub fn title(text: &str) {
    println!("{BOLD}{text}{BOLD:#}\n{DIM}{}{DIM:#}", "─".repeat(text.len()));
}

pub fn say(text: &str) {
    println!("{text}\n");
}

pub fn error(text: &str) {
    eprintln!("{BAD}error:{BAD:#} {text}");
}

pub fn quote(text: &str) {
    text.lines().for_each(|line| println!("    {CODE}{line}{CODE:#}"));
    println!();
}

pub fn command(command: &str, output: &str) {
    println!("    {DIM}${DIM:#} {command}");
    quote(output);
}

pub fn outcome(good: bool, text: &str) {
    let (style, mark) = if good { (GOOD.bold(), '✓') } else { (BAD.bold(), '✗') };
    println!("\n{style}{mark} {text}{style:#}\n");
}

pub fn order(waves: &[(&str, &[&str])]) {
    quote(&waves.iter().map(|(_, namespaces)| namespaces.join(" + ")).collect::<Vec<_>>().join("  →  "));
}

pub fn dependencies(members: &[(&str, &[&str])]) {
    let line = |(name, needs): &(&str, &[&str])| match needs {
        [] => name.to_string(),
        _ => format!("{name:9} {}: {}", lab::DEPENDS_ON, needs.join(", ")),
    };
    quote(&members.iter().map(line).collect::<Vec<_>>().join("\n"));
}

pub fn gate(gate: &Value) {
    let mut lines = vec![
        format!("apiVersion: {}", gate.text("/apiVersion")),
        format!("kind: {}", gate.text("/kind")),
        format!("metadata: {{name: {}, namespace: {}}}", gate.name(), gate.namespace()),
        "spec:\n  waves:".into(),
    ];
    for wave in gate.items("/spec/waves") {
        let namespaces: Vec<_> = wave.items("/namespaces").iter().filter_map(Value::as_str).collect();
        lines.push(format!("    - {{name: {}, namespaces: [{}]}}", wave.text("/name"), namespaces.join(", ")));
    }
    quote(&lines.join("\n"));
}

/// Prints what happens to the Deployments from now on, as it happens.
pub struct Timeline<'a> {
    judge: &'a Judge<'a>,
    began: Instant,
    first: usize,
    shown: usize,
    shows_waves: bool,
}

impl<'a> Timeline<'a> {
    pub fn new(judge: &'a Judge<'a>) -> Self {
        let first = judge.steps().len();
        Self { judge, began: Instant::now(), first, shown: first, shows_waves: true }
    }

    pub fn without_waves(self) -> Self {
        Self { shows_waves: false, ..self }
    }

    /// Prints until these namespaces are ready at `version`.
    pub fn follow(&mut self, namespaces: &[&str], version: u32) {
        let done = lab::poll(lab::PATIENCE, || {
            let done = namespaces.iter().all(|namespace| self.judge.is_ready(namespace, version));
            self.catch_up();
            done.then_some(())
        });
        assert!(done.is_some(), "version {version} did not reach all of {namespaces:?} within {} s", lab::PATIENCE);
    }

    pub fn catch_up(&mut self) {
        let steps = self.judge.seen();
        steps[self.shown..].iter().for_each(|step| self.print(step));
        self.shown = steps.len();
    }

    fn print(&self, Step { at, namespace, wave, version, what, .. }: &Step) {
        let text = match what {
            What::Changed { ahead_of } if ahead_of.is_empty() => format!("starts v{version}"),
            What::Changed { ahead_of } => {
                format!("{BAD}starts v{version} too early: {} not ready{BAD:#}", ahead_of.join(", "))
            }
            What::Ready => format!("{GOOD}ready on v{version}{GOOD:#}"),
            What::Unready | What::Deleted => return,
        };
        let seconds = at.duration_since(self.began).as_secs_f32();
        let wave = if self.shows_waves { format!("  wave {wave}") } else { String::new() };
        println!("    {DIM}{seconds:4.1} s{wave}{DIM:#}  {namespace:9} {text}");
    }

    /// Says, and returns, whether all that was printed was in order.
    pub fn verdict(&self) -> bool {
        let steps = &self.judge.seen()[self.first..self.shown];
        let changes = steps.iter().filter(|step| step.is_change()).count();
        let early = steps.iter().filter(|step| step.is_out_of_order()).count();
        if early == 0 {
            outcome(true, "In order: each wave started after every namespace below it was ready.");
        } else {
            outcome(
                false,
                &format!("Out of order: {early} of {changes} Deployments changed before the waves below were ready."),
            );
        }
        early == 0
    }
}
