//! A small shop on a real Argo CD, rolled out without a gate, with one, with a broken namespace, and with a broken
//! branch of a graph.

mod screen;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, panic, thread};

use clap::Parser;
use wavegate_lab as lab;

use crate::lab::{Json, Lab, Options, Owner, Scene};
use crate::screen::Timeline;

const WAVES: [(&str, &[&str]); 4] =
    [("operator", &["operator"]), ("database", &["db-eu", "db-us"]), ("api", &["api"]), ("edge", &["edge"])];

const SITE: [(&str, &[&str]); 6] = [
    ("postgres", &[]),
    ("cache", &[]),
    ("web", &["postgres"]),
    ("worker", &["postgres", "cache"]),
    ("cdn", &["web"]),
    ("mailer", &["worker"]),
];

/// Starts Kubernetes and Argo CD on loopback, and shows what a WaveGate does to a small shop's rollouts.
#[derive(Parser)]
#[command(name = "demo")]
struct Arguments {
    /// Keep the lab up afterwards, to explore it with kubectl
    #[arg(long)]
    keep: bool,
    /// Save a picture of the dashboard, as the README has it. This needs Chromium, or apt to fetch it
    #[arg(long, value_name = "FILE")]
    screenshot: Option<PathBuf>,
}

fn main() -> ExitCode {
    let program = env::args_os().next().unwrap_or_default();
    if lab::PROGRAM_NAMES.iter().any(|name| Path::new(&program).ends_with(name)) {
        return wavegate::main();
    }
    let arguments = Arguments::parse();
    // The lab reports what it lacks by panicking, in words meant for the reader.
    panic::set_hook(Box::new(|panic| screen::error(panic.payload_as_str().unwrap_or("the demo failed"))));

    screen::title("WaveGate demo");
    screen::say(
        "Kubernetes and Argo CD are real, and run on this machine without containers. Only the pods are pretend.",
    );
    let lab = Lab::launch(Options::default());
    anstream::println!();
    let mut shop = open_the_shop(&lab);
    without_a_gate(&shop);
    adopt_the_gate(&lab, &mut shop);
    with_a_gate(&lab, &shop);
    with_a_broken_namespace(&lab, &shop);
    with_the_fix(&lab, &shop);
    with_a_broken_branch(&lab);
    if let Some(file) = &arguments.screenshot {
        take_screenshot(&lab, file);
    }
    if arguments.keep {
        keep(&lab, &shop);
    }
    screen::say("To explore this cluster with kubectl, run: cargo run --example demo -- --keep");
    ExitCode::SUCCESS
}

fn open_the_shop(lab: &Lab) -> Scene<'_> {
    screen::title("The shop");
    screen::say(
        "Five Applications under an app-of-apps, each in its own namespace, with auto-sync and self-heal on.\n\
         Their sync-wave annotations ask for this order:",
    );
    screen::order(&WAVES);
    let mut shop = lab.named_scene("shop", &WAVES);
    shop.owner = Owner::Parent;
    for (member, seconds) in shop.members.iter_mut().zip([1.5, 1.5, 2.5, 1.0, 0.5]) {
        member.ready_after = seconds;
    }
    shop.unlabel();
    shop.create();
    shop.judge.wait(1);
    screen::say("Version 1 is running. Every timed line below comes from a watch of the Deployments.");
    shop
}

fn without_a_gate(shop: &Scene) {
    screen::title("1. Without a gate");
    screen::say("Commit version 2. A webhook tells every Application.");
    let mut timeline = Timeline::new(&shop.judge);
    shop.commit(2);
    shop.notify_all();
    timeline.follow(&shop.names(), 2);
    timeline.verdict();
}

fn adopt_the_gate(lab: &Lab, shop: &mut Scene) {
    screen::title("2. With a gate");
    screen::say("Apply this gate, and label the Applications `wavegate.io/gate: shop` in Git.");
    screen::gate(&shop.gate);
    lab.apply(&shop.gate);
    for member in &mut shop.members {
        member.application = lab::member_of("shop", member.application.take());
    }
    shop.write_applications();
    shop.repo.commit();
    lab.notify(&shop.owner_name());
    for name in shop.names() {
        lab.wait_object(&lab::app(name), "the label", |app| app["metadata"]["labels"]["wavegate.io/gate"] == "shop");
    }
    shop.wait_condition("Enforced", "True", "");
    shop.wait(2);
}

fn with_a_gate(lab: &Lab, shop: &Scene) {
    screen::say(
        "Commit version 3. This is the hard case: only the edge hears of it, and all below still looks Healthy.",
    );
    let mut timeline = Timeline::new(&shop.judge);
    shop.commit(3);
    shop.notify_top();
    timeline.follow(&shop.names(), 3);
    assert!(timeline.verdict(), "the gate should have kept the order");
    shop.wait(3);
    show_gates(lab);
}

fn with_a_broken_namespace(lab: &Lab, shop: &Scene) {
    screen::title("3. With a broken namespace");
    screen::say("Commit version 4, whose pods in db-us never turn ready.");
    let mut timeline = Timeline::new(&shop.judge);
    shop.commit_broken(4, &["db-us"]);
    shop.notify_all();
    timeline.follow(&["operator", "db-eu"], 4);
    shop.assert_held(4, &["api", "edge"]);
    timeline.catch_up();
    screen::outcome(true, "Held: db-eu is ready and db-us is not, so api and edge stay on version 3.");
    let gate = shop.wait_blocked("db-us");
    show_gates(lab);
    screen::say("The gate's Ready condition says why:");
    screen::quote(gate.condition("Ready").text("/message"));
}

fn with_the_fix(lab: &Lab, shop: &Scene) {
    screen::title("4. With the fix");
    screen::say("Commit version 5, which mends db-us. Nobody has to touch the gate.");
    let mut timeline = Timeline::new(&shop.judge);
    shop.commit(5);
    shop.notify_all();
    timeline.follow(&shop.names(), 5);
    assert!(timeline.verdict(), "the gate should have kept the order");
    assert_eq!(shop.judge.changed_to(4), ["db-eu", "db-us", "operator"], "version 4 should have gone no higher");
    shop.wait(5);
    show_gates(lab);
}

fn with_a_broken_branch(lab: &Lab) {
    screen::title("5. With dependencies, and a broken branch");
    screen::say("A second gate, `site`, has no waves: its spec is {}. Its Applications name what they depend on.");
    let site = lab.graph_scene("site", &SITE);
    screen::dependencies(&SITE);
    let site = site.installed();

    screen::say("Version 1 is running. Commit version 2, whose pods in cache never turn ready.");
    let mut timeline = Timeline::new(&site.judge).without_waves();
    site.commit_broken(2, &["cache"]);
    site.notify_all();
    timeline.follow(&["postgres", "web", "cdn"], 2);
    site.assert_held(2, &["worker", "mailer"]);
    timeline.catch_up();
    site.judge.assert_in_order();
    screen::outcome(
        true,
        "Only worker and mailer are held. web and cdn do not depend on cache, so they have version 2.",
    );
    site.wait_blocked("cache");
    show_gates(lab);
}

fn show_gates(lab: &Lab) {
    screen::command("kubectl get wavegates", &lab.kubectl(&["get", "wavegates"]).ok());
}

fn take_screenshot(lab: &Lab, file: &Path) {
    let (dashboard, browser) = (lab.dashboard(lab.kubectl(&["wavegate", "dashboard", "site"])), lab.browser());
    browser.resize(1100, 760);
    browser.open(&dashboard.url);
    browser.wait_text(".node.root", "cache");
    browser.wait_text(".node.healthy", "cdn");
    browser.screenshot(file);
    screen::say(&format!("Saved a picture of the dashboard as {}.", file.display()));
}

fn keep(lab: &Lab, shop: &Scene) -> ! {
    let (kubeconfig, dir, repo) = (lab.kubeconfig(), lab.dir().display(), shop.repo.dir.display());
    screen::title("The lab is still up");
    screen::say("In another terminal:");
    screen::quote(&format!(
        "export KUBECONFIG={} PATH={dir}/bin:$PATH\n\
         kubectl get wavegates,applications\n\
         kubectl wavegate status shop\n\
         kubectl wavegate dashboard",
        kubeconfig.display()
    ));
    screen::say("To roll out a commit of your own (a pod whose image says `broken` never turns ready):");
    screen::quote(&format!(
        "cd {repo}\n\
         sed -i s/app:v5/app:v6/ */app.json && git commit -am 'Release version 6'\n\
         kubectl annotate application edge argocd.argoproj.io/refresh=normal"
    ));
    screen::say("Press Ctrl-C to stop the lab and delete its files.");
    loop {
        thread::park();
    }
}
