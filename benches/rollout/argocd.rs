//! Real Argo CD, 3 waves of 2, timed from watches of the Deployments and the Applications.

use std::collections::HashMap;
use std::thread;
use std::time::Duration;

use serde_json::Value;

use crate::clock::{self, earliest, latest, of_instant};
use crate::contender::{OPERATIONS, REFRESHES};
use crate::lab::{
    APPLICATION, APPLICATION_SET, Change, Component, Json, Lab, Options, Owner, REFRESH, Scene, Step, What, app,
};
use crate::report::{Column, Measure, Report, Unit};
use crate::stand_in::BY_WEBHOOK;
use crate::{Settings, fleet};

const WAVES: usize = 3;
const HANDOVER: Measure = Measure("Hand-over", Unit::Seconds);
const ARGOCD_SHARE: Measure = Measure("… Argo CD's share", Unit::Seconds);
const CONTROLLER_SHARE: Measure = Measure("… the ordering controller's share", Unit::Seconds);
const DURATION: Measure = Measure("Commit to last wave ready", Unit::Seconds);

fn scene<'a>(lab: &'a Lab, name: &str) -> Scene<'a> {
    let [a, b, c, d, e, f] = [0, 1, 2, 3, 4, 5].map(|index| format!("{name}-{index}"));
    lab.named_scene(name, &[("w0", &[&a, &b]), ("w1", &[&c, &d]), ("w2", &[&e, &f])])
}

fn gated<'a>(lab: &'a Lab, name: &str, owner: Owner) -> Scene<'a> {
    let mut scene = scene(lab, name);
    scene.owner = owner;
    scene.install();
    scene
}

fn rolling(lab: &Lab) -> Scene<'_> {
    let mut scene = scene(lab, "rolling");
    scene.unlabel();
    scene.commit(1);
    lab.apply(&fleet::rolling(scene.application_set(), WAVES));
    scene
}

fn is_healthy_at(app: &Value, revision: &str) -> bool {
    let shown = ["sync/status", "health/status", "sync/revision"].map(|field| app.text(&format!("/status/{field}")));
    shown == ["Synced", "Healthy", revision]
}

fn settle(lab: &Lab, scene: &Scene<'_>, version: u32) {
    scene.judge.wait(version);
    let revision = scene.repo.head();
    for name in scene.names() {
        lab.wait_object(&app(name), "its sync to end", |it| is_healthy_at(it, &revision) && it["operation"].is_null());
    }
    // Lets the last status be written, and every limit of one a second run out.
    thread::sleep(Duration::from_secs(1));
}

/// The times at which one of these objects came to pass `check`.
fn onsets(changes: &[Change], names: &[&str], check: impl Fn(&Value) -> bool) -> Vec<f64> {
    let mut passing = HashMap::new();
    let is_onset = |change: &&Change| {
        let passes = check(&change.object);
        passing.insert(change.object.name().to_owned(), passes) == Some(false) && passes
    };
    changes.iter().filter(|it| names.contains(&it.object.name())).filter(is_onset).map(|it| of_instant(it.at)).collect()
}

fn has_operation(app: &Value) -> bool {
    !app["operation"].is_null()
}

fn is_asked_to_refresh(object: &Value) -> bool {
    let value = |key: &str| object["metadata"]["annotations"][key].as_str();
    value(REFRESH).or(value("argocd.argoproj.io/application-set-refresh")).is_some_and(|value| value != BY_WEBHOOK)
}

fn roll_out(lab: &Lab, scene: &Scene<'_>, version: u32, column: &mut Column) {
    let [apps, sets] = [APPLICATION, APPLICATION_SET].map(|kind| lab.record(&kind.within("argocd")));
    let (revision, committed_at) = (scene.commit(version), clock::now());
    // Lowest wave first: in any other order RollingSync lets upper waves through.
    scene.names().iter().for_each(|name| drop(lab.annotate(&app(name), REFRESH, BY_WEBHOOK)));
    settle(lab, scene, version);

    let (apps, sets) = (apps.changes(), sets.changes());
    let steps: Vec<Step> = scene.judge.steps().into_iter().filter(|step| step.version == version).collect();
    let times = |wave: usize, is_wanted: fn(&Step) -> bool| {
        steps.iter().filter(move |step| step.wave == wave && is_wanted(step)).map(|step| of_instant(step.at))
    };
    let ready = |wave| latest(times(wave, |step| step.what == What::Ready)).expect("the wave turned ready");
    let in_order = !steps.iter().any(Step::is_out_of_order);
    column.judge(in_order);
    if !in_order {
        return;
    }
    for wave in 1..WAVES {
        let changed = earliest(times(wave, Step::is_change)).expect("the wave changed");
        let started = earliest(onsets(&apps, &scene.wave(wave), has_operation).into_iter()).expect("a sync started");
        let healthy = onsets(&apps, &scene.wave(wave - 1), |app| is_healthy_at(app, &revision));
        let healthy = latest(healthy.into_iter().filter(|at| *at <= started)).expect("the wave below was Healthy");
        let handover = changed - ready(wave - 1);
        column.add(HANDOVER, handover);
        column.add(ARGOCD_SHARE, handover - (started - healthy));
        column.add(CONTROLLER_SHARE, started - healthy);
    }
    column.add(DURATION, ready(WAVES - 1) - committed_at);
    column.count(OPERATIONS, onsets(&apps, &scene.names(), has_operation).len());
    let of_owner = onsets(&sets, &[&scene.owner_name()], is_asked_to_refresh).len();
    column.count(REFRESHES, onsets(&apps, &scene.names(), is_asked_to_refresh).len() + of_owner);
    clock::say(format!("{}: a rollout took {:.1} s", column.title, ready(WAVES - 1) - committed_at));
}

pub fn run(settings: &Settings, report: &mut Report) {
    let lab = Lab::launch(Options::default());
    clock::say(format!("WaveGate has pid {}", lab.controller().pid()));
    let mut entrants = vec![
        (gated(&lab, "plain", Owner::Nobody), Column::new("WaveGate")),
        (gated(&lab, "generated", Owner::ApplicationSet), Column::new("WaveGate, with an ApplicationSet")),
    ];
    if !settings.wavegate_only {
        clock::say(format!("RollingSync has pid {}", lab.pid(Component::ApplicationSetController)));
        entrants.push((rolling(&lab), Column::new("RollingSync")));
    }
    entrants.iter().for_each(|(scene, _)| settle(&lab, scene, 1));
    for version in 2..2 + settings.repeats(20) {
        entrants.iter_mut().for_each(|(scene, column)| roll_out(&lab, scene, version, column));
    }
    let columns: Vec<_> = entrants.iter().map(|(_, column)| column).collect();
    report.table("Real Argo CD, 3 waves of 2", columns.iter().copied());
    report.against("Hand-over, real Argo CD", HANDOVER, 0.7, columns[0], columns.get(2).copied());
}
