//! Samples, and the Markdown that shows them.

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::{fs, thread};

use crate::{Settings, clock, lab};

/// A row of a table: its label, and the unit of its samples.
#[derive(Clone, Copy, PartialEq)]
pub struct Measure(pub &'static str, pub Unit);

#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    Seconds,
    Bytes,
    Count,
    /// Of one core.
    Share,
    Ratio,
}

impl Unit {
    pub fn show(self, value: f64) -> String {
        match self {
            Self::Seconds if value.abs() < 0.01 => format!("{:.1} ms", value * 1e3),
            Self::Seconds if value.abs() < 1.0 => format!("{:.0} ms", value * 1e3),
            Self::Seconds => format!("{value:.1} s"),
            Self::Bytes if value < MIB => format!("{:.1} KiB", value / KIB),
            Self::Bytes => format!("{:.1} MiB", value / MIB),
            Self::Count => value.to_string(),
            Self::Share => format!("{:.1}% of a core", value * 100.0),
            Self::Ratio => format!("{value:.2}×"),
        }
    }
}

pub const KIB: f64 = 1024.0;
pub const MIB: f64 = KIB * KIB;

/// The samples of one contender under one load.
pub struct Column {
    pub title: String,
    rows: Vec<(Measure, Vec<f64>)>,
    rollouts: u32,
    in_order: u32,
    /// Why it has fewer samples than it should.
    pub gave_up: Option<String>,
}

impl Column {
    pub fn new(title: impl ToString) -> Self {
        Self { title: title.to_string(), rows: Vec::new(), rollouts: 0, in_order: 0, gave_up: None }
    }

    pub fn add(&mut self, measure: Measure, value: f64) {
        match self.rows.iter_mut().find(|(known, _)| *known == measure) {
            Some((_, samples)) => samples.insert(samples.partition_point(|sample| *sample < value), value),
            None => self.rows.push((measure, vec![value])),
        }
    }

    pub fn count(&mut self, measure: Measure, value: usize) {
        self.add(measure, value as f64);
    }

    pub fn judge(&mut self, in_order: bool) {
        self.rollouts += 1;
        self.in_order += u32::from(in_order);
    }

    /// In ascending order.
    fn samples(&self, measure: Measure) -> Option<&[f64]> {
        self.rows.iter().find(|(known, _)| *known == measure).map(|(_, samples)| samples.as_slice())
    }

    pub fn median(&self, measure: Measure) -> Option<f64> {
        self.samples(measure).map(|all| all[(all.len() - 1) / 2].midpoint(all[all.len() / 2]))
    }

    pub fn most(&self, measure: Measure) -> Option<f64> {
        self.samples(measure)?.last().copied()
    }

    fn cell(&self, measure: Measure) -> Option<String> {
        let figures = [self.median(measure)?, self.samples(measure)?[0], self.most(measure)?];
        let [median, least, most] = figures.map(|figure| measure.1.show(figure));
        Some(if least == most { median } else { format!("{median} ({least} to {most})") })
    }
}

pub struct Report {
    targets: Vec<[String; 4]>,
    /// WaveGate's CPU time for one Application in a rollout, by the scenario's full size.
    pub cpu_per_application: BTreeMap<usize, f64>,
    is_sound: bool,
}

impl Report {
    pub fn begin(settings: &Settings) -> Self {
        clock::say("starting");
        let cores = thread::available_parallelism().expect("count the cores");
        let memory = crate::contender::bytes_in("/proc/meminfo", "MemTotal:") / MIB / KIB;
        let load = fs::read_to_string("/proc/loadavg").expect("read the load");
        println!(
            "Argo CD {} and Kubernetes {} on {cores} cores and {memory:.0} GiB, at a load of {} beforehand.",
            lab::argocd_version(),
            lab::kubernetes_version(),
            load.split(' ').next().unwrap_or_default(),
        );
        println!("A cell has the median, then the least and the most.");
        if cfg!(debug_assertions) || settings.shrink > 1 {
            println!("\n**A trial, with a debug build or shrunk scenarios: these figures do not count.**");
        }
        Self { targets: Vec::new(), cpu_per_application: BTreeMap::new(), is_sound: true }
    }

    pub fn table<'a>(&mut self, title: &str, columns: impl IntoIterator<Item = &'a Column>) {
        let columns: Vec<_> = columns.into_iter().collect();
        let row = |label: &str, cell: &dyn Fn(&Column) -> Option<String>| {
            let cells: Vec<_> = columns.iter().map(|column| cell(column).unwrap_or("–".into())).collect();
            println!("| {label} | {} |", cells.join(" | "));
        };
        println!("\n### {title}\n");
        row("", &|column| Some(column.title.clone()));
        row("---", &|_| Some("---".into()));
        let mut shown = Vec::new();
        for (measure, _) in columns.iter().flat_map(|column| &column.rows) {
            if !shown.contains(measure) {
                shown.push(*measure);
                row(measure.0, &|column| column.cell(*measure));
            }
        }
        if columns.iter().any(|column| column.rollouts > 0) {
            row("Rollouts in order", &|it| (it.rollouts > 0).then(|| format!("{} of {}", it.in_order, it.rollouts)));
        }
        for column in columns {
            column.gave_up.iter().for_each(|cause| println!("\n{} {cause}.", column.title));
            self.is_sound &= column.in_order == column.rollouts || column.title.starts_with("RollingSync");
        }
    }

    pub fn at_most(&mut self, what: &str, unit: Unit, limit: f64, measured: Option<f64>) {
        let shown = measured.map(|value| (unit.show(value), value <= limit));
        self.target(what, format!("at most {}", unit.show(limit)), shown);
    }

    pub fn exactly(&mut self, what: &str, count: usize, measured: Option<f64>) {
        let shown = measured.map(|value| (Unit::Count.show(value), value == count as f64));
        self.target(what, count.to_string(), shown);
    }

    pub fn under(&mut self, what: &str, unit: Unit, limit: f64, measured: Option<f64>) {
        let shown = measured.map(|value| (unit.show(value), value < limit));
        self.target(what, format!("under {}", unit.show(limit)), shown);
    }

    /// A target that is a part of RollingSync's median.
    pub fn against(&mut self, what: &str, measure: Measure, limit: f64, ours: &Column, theirs: Option<&Column>) {
        let medians = ours.median(measure).zip(theirs.and_then(|theirs| theirs.median(measure)));
        let shown = medians.map(|(ours, theirs)| {
            let figures = format!("{} against {}", measure.1.show(ours), measure.1.show(theirs));
            (format!("{:.3} ({figures})", ours / theirs), ours <= limit * theirs)
        });
        self.target(what, format!("at most {limit} of RollingSync's"), shown);
    }

    fn target(&mut self, what: &str, target: String, measured: Option<(String, bool)>) {
        let (figure, verdict) = match measured {
            Some((figure, is_met)) => (figure, if is_met { "yes" } else { "**no**" }),
            None => ("not measured".into(), "–"),
        };
        self.targets.push([what.into(), target, figure, verdict.into()]);
    }

    /// A missed target is a result. A rollout of WaveGate's that is out of order is a failure.
    pub fn end(mut self) -> ExitCode {
        if let [Some(small), Some(large)] = [1000, 10_000].map(|size| self.cpu_per_application.get(&size).copied()) {
            self.at_most("CPU per Application, 10,000 against 1,000", Unit::Ratio, 1.5, Some(large / small));
        }
        if !self.targets.is_empty() {
            println!("\n### Targets\n\n| | Target | Measured | Met |\n| --- | --- | --- | --- |");
            self.targets.iter().for_each(|target| println!("| {} |", target.join(" | ")));
        }
        if self.is_sound {
            clock::say("done");
            ExitCode::SUCCESS
        } else {
            clock::say("failed: a rollout of WaveGate's was out of order");
            ExitCode::FAILURE
        }
    }
}
