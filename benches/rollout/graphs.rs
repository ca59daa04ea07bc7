//! WaveGate by itself beside the stand-in, with every Application of a graph changed.

use crate::Settings;
use crate::clock::{self, latest};
use crate::contender::*;
use crate::entrant::Entrant;
use crate::fleet::{Fleet, Member};
use crate::lab::Lab;
use crate::report::{Column, KIB, MIB, Measure, Report, Unit};
use crate::shape::{LANE, Shape};

const OTHER_LANES: Measure = Measure("Commit to every lane but the first Healthy", Unit::Seconds);

fn enter<'a>(lab: &'a Lab, shape: Shape, size: usize, settings: &Settings) -> Entrant<'a> {
    Entrant::enter(lab, Fleet { shape, ..Fleet::single("shop", Contender::WaveGate, size) }, settings)
}

pub fn deep(settings: &Settings, report: &mut Report) {
    let sizes = [1000, 10_000].map(|full| settings.size(full));
    let columns = sizes.map(|size| {
        let lab = bare_lab();
        let mut entrant = enter(&lab, Shape::Layers, size, settings);
        let edges: usize = entrant.stand_in.fleet().members().iter().map(|it| it.dependencies.len()).sum();
        entrant.column.title = format!("{size} Applications, {edges} edges");
        (0..settings.repeats(1)).for_each(|_| entrant.change_all());
        entrant.column
    });
    report.table("A graph 50 deep", &columns);

    let large = &columns[1];
    let what = |what: &str| format!("{}: {what}", large.title);
    report.under(&what("peak memory"), Unit::Bytes, 60.0 * MIB, large.most(PEAK_MEMORY));
    report.under(&what("size of status"), Unit::Bytes, 64.0 * KIB, large.most(STATUS_SIZE));
    let cpu = |index: usize| Some(columns[index].median(CPU)? / sizes[index] as f64);
    let ratio = cpu(1).zip(cpu(0)).map(|(large, small)| large / small);
    report.at_most(&what(&format!("CPU per Application against {}", sizes[0])), Unit::Ratio, 1.5, ratio);
}

/// Changes every Application, and times all lanes but the first. Leaves the gate Ready.
fn roll_out_lanes(lab: &Lab, entrant: &mut Entrant<'_>, is_broken: bool, column: &mut Column) {
    let Entrant { stand_in, running, column: untimed } = entrant;
    stand_in.set_broken(|member| is_broken && member.place == 0);
    stand_in.commit(|_| true);
    stand_in.notify(|_| true);
    lab.wait_within(running.limit(stand_in), "the other lanes to finish", || {
        let traces = stand_in.timeline().traces;
        traces[0].started.is_some() && traces[LANE..].iter().all(|trace| trace.healthy.is_some())
    });
    let timeline = stand_in.timeline();
    let finished = latest(timeline.traces[LANE..].iter().filter_map(|trace| Some(trace.healthy?.at)));
    let seconds = finished.expect("there are other lanes") - timeline.committed_at;
    clock::say(format!("{}: the other lanes took {seconds:.1} s", column.title));
    column.add(OTHER_LANES, seconds);
    column.count(OPERATIONS, timeline.total(|it| it.operations));
    column.judge(timeline.is_in_order());
    if is_broken {
        let is_first_lane = |member: &Member| member.place < LANE;
        stand_in.set_broken(|_| false);
        running.roll_out(stand_in, is_first_lane, is_first_lane, untimed);
    } else {
        running.warm_up(stand_in, untimed);
    }
}

pub fn lanes(settings: &Settings, report: &mut Report) {
    let (lab, lanes) = (bare_lab(), settings.size(100));
    let mut entrant = enter(&lab, Shape::Lanes, lanes * LANE, settings);
    let (mut sound, mut broken) = (Column::new("No lane broken"), Column::new("The first lane broken"));
    for _ in 0..settings.repeats(3) {
        roll_out_lanes(&lab, &mut entrant, false, &mut sound);
        roll_out_lanes(&lab, &mut entrant, true, &mut broken);
    }
    let load = format!("{lanes} lanes of {LANE}");
    report.table(&load, [&sound, &broken]);
    let ratio = broken.median(OTHER_LANES).zip(sound.median(OTHER_LANES)).map(|(broken, sound)| broken / sound);
    report.at_most(&format!("{load}: time of the others beside a broken one"), Unit::Ratio, 1.2, ratio);
}
