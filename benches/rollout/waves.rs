//! Both contenders beside the stand-in, each with one fleet in five waves.

use crate::contender::*;
use crate::entrant::Entrant;
use crate::fleet::Fleet;
use crate::lab::{Component, Lab};
use crate::report::{Column, KIB, MIB, Report, Unit};
use crate::shape::Shape;
use crate::{Settings, clock, scale};

fn say_server_memory(lab: &Lab) {
    let memory = Unit::Bytes.show(peak_memory(lab.pid(Component::ApiServer)));
    clock::say(format!("the API server used up to {memory}"));
}

/// WaveGate's column comes first.
fn alternate(size: usize, settings: &Settings, report: &mut Report) -> Vec<Column> {
    let lab = bare_lab();
    let mut entrants = Entrant::enter_all(&lab, Shape::Waves, size, settings);
    for _ in 0..settings.repeats(3) {
        entrants.iter_mut().for_each(Entrant::change_all);
    }
    say_server_memory(&lab);
    let columns: Vec<_> = entrants.into_iter().map(|entrant| entrant.column).collect();
    report.table(&format!("{size} Applications in 5 waves"), &columns);
    columns
}

fn record_targets(size: usize, ours: &Column, report: &mut Report) {
    let what = |what: &str| format!("{size} Applications: {what}");
    report.under(
        &what("writes of WaveRollouts in a rollout"),
        Unit::Count,
        size as f64 / 50.0,
        ours.most(RECORD_WRITES),
    );
    report.at_most(&what("largest WaveRollout"), Unit::Bytes, 512.0 * KIB, ours.most(RECORD_SIZE));
}

pub fn hundred(settings: &Settings, report: &mut Report) {
    alternate(settings.size(100), settings, report);
}

pub fn thousand(settings: &Settings, report: &mut Report) {
    let size = settings.size(1000);
    let columns = alternate(size, settings, report);
    let (ours, theirs) = (&columns[0], columns.get(1));
    let what = |what: &str| format!("{size} Applications: {what}");
    report.against(&what("next wave's first sync"), FIRST_SYNC, 0.25, ours, theirs);
    report.against(&what("next wave's last sync"), LAST_SYNC, 0.5, ours, theirs);
    report.against(&what("CPU for one rollout"), CPU, 0.1, ours, theirs);
    report.against(&what("peak memory"), PEAK_MEMORY, 0.2, ours, theirs);
    report.at_most(&what("needless refreshes"), Unit::Count, 0.0, ours.most(NEEDLESS));
    record_targets(size, ours, report);
    report.cpu_per_application.extend(ours.median(CPU).map(|cpu| (1000, cpu / size as f64)));
}

/// Each contender has a lab to itself, so that the API server holds one such fleet at a time.
pub fn ten_thousand(settings: &Settings, report: &mut Report) {
    let size = settings.size(10_000);
    let run = |&contender: &Contender| {
        let lab = bare_lab();
        let mut entrant = Entrant::enter(&lab, Fleet::single("shop", contender, size), settings);
        (0..settings.repeats(1)).for_each(|_| entrant.change_all());
        say_server_memory(&lab);
        let Entrant { stand_in, running, mut column } = entrant;
        if contender == Contender::WaveGate {
            running.rest(settings.rest, &mut column);
            running.relist(stand_in, &mut column);
        }
        column
    };
    let columns: Vec<_> = settings.contenders().iter().map(run).collect();
    report.table(&format!("{size} Applications in 5 waves"), &columns);

    let (ours, load) = (&columns[0], format!("{size} Applications"));
    report.at_most(
        &format!("{load}: peak memory, a relist included"),
        Unit::Bytes,
        50.0 * MIB,
        ours.most(RELIST_MEMORY),
    );
    report.at_most(&format!("{load}: size of status"), Unit::Bytes, 64.0 * KIB, ours.most(STATUS_SIZE));
    report.at_most(&format!("{load}: needless refreshes"), Unit::Count, 0.0, ours.most(NEEDLESS));
    let rate = ours.median(STATUS_WRITES).zip(ours.median(DURATION)).map(|(writes, seconds)| writes / seconds);
    let rate = rate.map(|rate| (rate * 10.0).round() / 10.0);
    report.at_most(&format!("{load}: status writes a second in a rollout"), Unit::Count, 2.0, rate);
    record_targets(size, ours, report);
    scale::rest_targets(&load, ours, report);
    report.cpu_per_application.extend(ours.median(CPU).map(|cpu| (10_000, cpu / size as f64)));
}
