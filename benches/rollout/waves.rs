//! Both contenders beside the stand-in, each with one fleet in five waves.

use crate::contender::*;
use crate::fleet::{Fleet, Member};
use crate::lab::{Component, Lab};
use crate::report::{Column, KIB, MIB, Report, Unit};
use crate::stand_in::StandIn;
use crate::{Settings, clock, scale};

struct Entrant<'a> {
    stand_in: StandIn<'a>,
    running: Running<'a>,
    column: Column,
}

impl<'a> Entrant<'a> {
    fn enter(lab: &'a Lab, contender: Contender, size: usize, settings: &Settings) -> Self {
        let stand_in = StandIn::create(lab, Fleet::single("shop", contender, size));
        let (running, mut column) = (Running::start(lab, contender, settings.limit), Column::new(contender));
        running.warm_up(&stand_in, &mut column);
        Self { stand_in, running, column }
    }

    fn enter_all(lab: &'a Lab, size: usize, settings: &Settings) -> Vec<Self> {
        settings.contenders().iter().map(|&contender| Self::enter(lab, contender, size, settings)).collect()
    }

    fn change_all(&mut self) {
        self.running.roll_out(&mut self.stand_in, |_| true, |_| true, &mut self.column);
    }
}

fn say_server_memory(lab: &Lab) {
    let memory = Unit::Bytes.show(peak_memory(lab.pid(Component::ApiServer)));
    clock::say(format!("the API server used up to {memory}"));
}

/// WaveGate's column comes first.
fn alternate(size: usize, settings: &Settings, report: &mut Report) -> Vec<Column> {
    let lab = bare_lab();
    let mut entrants = Entrant::enter_all(&lab, size, settings);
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
        let mut entrant = Entrant::enter(&lab, contender, size, settings);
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

/// The changed Application is in the top wave, where the most lies below it.
pub fn everyday(settings: &Settings, report: &mut Report) {
    let (lab, size) = (bare_lab(), settings.size(1000));
    let mut entrants = Entrant::enter_all(&lab, size, settings);
    let last = entrants[0].stand_in.fleet().members().pop().expect("a fleet has members");
    let is_changed = |member: &Member| member.name == last.name;
    for (all_hear, who) in [(false, "only that one hears"), (true, "all hear")] {
        for _ in 0..settings.repeats(if all_hear { 1 } else { 3 }) {
            for Entrant { stand_in, running, column } in &mut entrants {
                running.roll_out(stand_in, is_changed, |member| all_hear || is_changed(member), column);
            }
        }
        let title = format!("A commit that changes one Application of {size}, of which {who}");
        report.table(&title, entrants.iter().map(|entrant| &entrant.column));
        for entrant in entrants.iter_mut().filter(|entrant| entrant.column.gave_up.is_none()) {
            entrant.column = Column::new(&entrant.column.title);
        }
    }
}
