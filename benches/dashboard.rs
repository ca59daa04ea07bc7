//! Times the dashboard's picture of a gate of 1,000 Applications, in Chromium. docs/dashboard.md has the method.

use std::fs;
use std::path::Path;
use std::process::ExitCode;
use std::time::Instant;

use serde_json::{Value, json};
use wavegate_lab::{self as lab, Browser, Component, DEPENDS_ON, GATE, Lab, Options};

const SIZE: usize = 1000;
const RUNS: usize = 5;
const LIMIT_MS: f64 = 1000.0;

struct Shape {
    name: &'static str,
    title: &'static str,
    waves: usize,
    dependencies: fn(usize) -> Vec<usize>,
    /// This one is Degraded, and what lies above it has a change.
    broken: usize,
}

const SHAPES: [Shape; 3] = [
    Shape { name: "waves", title: "5 waves of 200", waves: 5, dependencies: |_| Vec::new(), broken: 450 },
    Shape {
        name: "lanes",
        title: "100 chains of 10",
        waves: 1,
        dependencies: |place| place.checked_sub(100).into_iter().collect(),
        broken: 450,
    },
    Shape {
        name: "deep",
        title: "50 layers of 20, with 3 edges each",
        waves: 1,
        dependencies: |place| {
            let layer = (place / 20).checked_sub(1);
            layer.iter().flat_map(|layer| [0, 1, 7].map(|step| layer * 20 + (place + step) % 20)).collect()
        },
        broken: 450,
    },
];

impl Shape {
    fn member(&self, place: usize) -> String {
        format!("{}-{place:03}", self.name)
    }

    fn wave(&self, place: usize) -> usize {
        place * self.waves / SIZE
    }

    fn application(&self, place: usize, has_change: bool) -> Value {
        let (name, source) = (self.member(place), json!({"repoURL": "https://git.example.com/shop.git", "path": "."}));
        let mut app = lab::member_of(self.name, lab::application(&name, source.clone(), &name));
        let annotations = &mut app["metadata"]["annotations"];
        annotations["argocd.argoproj.io/sync-wave"] = self.wave(place).to_string().into();
        let dependencies: Vec<String> = (self.dependencies)(place).into_iter().map(|it| self.member(it)).collect();
        if !dependencies.is_empty() {
            annotations[DEPENDS_ON] = dependencies.join(", ").into();
        }
        let sync = if has_change { "OutOfSync" } else { "Synced" };
        let compared = json!({"source": source, "destination": app["spec"]["destination"]});
        app["status"] = json!({
            "reconciledAt": format!("{:.0}", jiff::Timestamp::now()),
            "sync": {"status": sync, "revision": "5d1c0de".repeat(6)[..40], "comparedTo": compared},
            "health": {"status": if place == self.broken { "Degraded" } else { "Healthy" }},
            "resources": [{"group": "apps", "version": "v1", "kind": "Deployment", "name": "app", "status": sync}],
        });
        app
    }

    fn install(&self, lab: &Lab) {
        let mut is_held = Vec::new();
        for place in 0..SIZE {
            let is_above = |lower: &usize| *lower == self.broken || is_held[*lower];
            is_held.push(self.wave(place) > self.wave(self.broken) || (self.dependencies)(place).iter().any(is_above));
            lab.apply(&self.application(place, is_held[place]));
        }
        lab.apply(&lab::gate(self.name, json!({})));
        lab.wait_condition(&GATE.at("argocd", self.name), "Ready", "False", &self.member(self.broken));
    }
}

/// Runs `start` in the page, and returns the milliseconds until a frame with `selector` in it has been painted.
fn until_painted(browser: &Browser, start: &str, selector: &str) -> f64 {
    let script = format!(
        "let began = 0; {start}
        const frame = () => new Promise(requestAnimationFrame);
        while (!document.querySelector('{selector}')) await frame();
        await frame(); await frame();
        return performance.now() - began;"
    );
    browser.script(&script).as_f64().expect("a time")
}

/// User and kernel time in milliseconds, which other work on the machine hardly changes.
fn cpu_time(pid: u32) -> f64 {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).expect("read the process's times");
    let fields = stat.rsplit_once(')').expect("a name in brackets").1.split_whitespace();
    fields.skip(11).take(2).map(|ticks| ticks.parse::<f64>().expect("ticks of 10 ms") * 10.0).sum()
}

fn spread(mut samples: Vec<f64>) -> String {
    samples.sort_by(f64::total_cmp);
    format!("{:.0} ms ({:.0} to {:.0})", samples[samples.len() / 2], samples[0], samples[samples.len() - 1])
}

fn main() -> ExitCode {
    // `cargo bench` passes this, and `cargo test --all-targets` does not.
    if !std::env::args().any(|argument| argument == "--bench") {
        return ExitCode::SUCCESS;
    }
    let without = Component::ALL.into_iter().filter(|it| ![Component::Etcd, Component::ApiServer].contains(it));
    let lab = Lab::launch(Options { without: without.collect(), ..Options::default() });
    let (browser, folder) = (lab.browser(), Path::new(env!("CARGO_TARGET_TMPDIR")).join("dashboard"));
    fs::create_dir_all(&folder).expect("create a folder for the screenshots");
    let mut slowest: f64 = 0.0;
    println!(
        "| 1,000 Applications in | The command prints its URL | The picture is drawn | The command's CPU for that | A search redraws it |\n|---|---|---|---|---|"
    );
    for shape in &SHAPES {
        shape.install(&lab);
        let [mut starts, mut pictures, mut cpu, mut searches] = [const { Vec::new() }; 4];
        for _ in 0..RUNS {
            // A new process has no layout to reuse.
            let began = Instant::now();
            let dashboard = lab.dashboard(lab.wavegate(&["dashboard", shape.name]));
            starts.push(began.elapsed().as_secs_f64() * 1000.0);
            let cpu_before = cpu_time(dashboard.process.pid());
            browser.open(&dashboard.url);
            pictures.push(until_painted(&browser, "", ".picture .root"));
            cpu.push(cpu_time(dashboard.process.pid()) - cpu_before);
            assert!(browser.texts(".picture .root").concat().contains(&shape.member(shape.broken)));
            browser.screenshot(&folder.join(format!("{}.png", shape.name)));

            let wanted = shape.member(107);
            let typing = format!(
                "began = performance.now(); const box = document.getElementById('search'); box.value = '{wanted}';
                box.dispatchEvent(new Event('input', {{bubbles: true}}));"
            );
            searches.push(until_painted(&browser, &typing, ".picture .picked"));
            assert_eq!(browser.texts(".picture .picked .name"), [wanted]);
            browser.screenshot(&folder.join(format!("{}-search.png", shape.name)));
        }
        slowest = pictures.iter().chain(&searches).copied().fold(slowest, f64::max);
        println!("| {} | {} |", shape.title, [starts, pictures, cpu, searches].map(spread).join(" | "));
        lab.clear();
    }
    println!("\nThe slowest drawing took {slowest:.0} ms, and the limit is {LIMIT_MS} ms.");
    if slowest < LIMIT_MS { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
