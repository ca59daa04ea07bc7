//! The everyday commit: it changes one Application of a thousand that share a repository.

use std::cmp::Ordering;

use crate::Settings;
use crate::clock::latest;
use crate::contender::*;
use crate::entrant::Entrant;
use crate::fleet::Fleet;
use crate::report::{Column, Measure, Report, Unit};
use crate::shape::{Shape, WAVES};
use crate::timeline::Timeline;

const ANSWERED_BELOW: Measure = Measure("Lower Applications that answered before its sync", Unit::Count);
const ANSWERED_BESIDE: Measure = Measure("Others that answered before its sync", Unit::Count);
const LAG: Measure = Measure("Its own answer, or the last from below, to its sync", Unit::Seconds);

fn title(size: usize, rest: &str) -> String {
    format!("A commit that changes one Application of {size}, {rest}")
}

pub fn all_hear(settings: &Settings, report: &mut Report) {
    let (lab, size) = (bare_lab(), settings.size(1000));
    let mut entrants = Entrant::enter_all(&lab, Shape::Waves, size, settings);
    for _ in 0..settings.repeats(1) {
        for Entrant { stand_in, running, column } in &mut entrants {
            running.roll_out(stand_in, |member| member.place == size - 1, |_| true, column);
        }
    }
    report.table(&title(size, "of which all hear"), entrants.iter().map(|entrant| &entrant.column));
}

pub fn dependent(settings: &Settings, report: &mut Report) {
    let size = settings.size(1000);
    let run = |mut entrants: Vec<Entrant<'_>>| -> Vec<Column> {
        for _ in 0..settings.repeats(3) {
            entrants.iter_mut().for_each(|entrant| entrant.change_one(size - 1));
        }
        entrants.into_iter().map(|entrant| entrant.column).collect()
    };
    let mut columns = run(Entrant::enter_all(&bare_lab(), Shape::Services, size, settings));
    // In a lab of its own, so that the controller does not watch both fleets.
    let owned = Fleet { shape: Shape::Services, has_parent: true, ..Fleet::single("shop", Contender::WaveGate, size) };
    let with_parent = run(vec![Entrant::enter(&bare_lab(), owned, settings)]).remove(0);
    columns.insert(1, with_parent);
    columns[1].title = "WaveGate, with a parent".into();

    report.table(&title(size, "which depends on 3 others and alone hears of it"), &columns);
    let what = |what: &str| format!("One of {size} that depends on 3: {what}");
    report.at_most(&what("refreshes"), Unit::Count, 3.0, columns[0].most(REFRESHES));
    report.against(&what("commit to Healthy"), DURATION, 0.25, &columns[0], columns.get(2));
}

/// Adds what came before the one sync of a rollout.
fn add_waits(timeline: &Timeline, place: usize, column: &mut Column) {
    let changed = &timeline.traces[place];
    let started = changed.started.expect("the changed Application was synced");
    let answers = |side: Ordering| {
        let others = timeline.traces.iter().filter(move |it| !it.is_changed && it.wave.cmp(&changed.wave) == side);
        others.filter_map(|it| it.heard).filter(|heard| heard.version < started.version)
    };
    column.count(ANSWERED_BELOW, answers(Ordering::Less).count());
    column.count(ANSWERED_BESIDE, answers(Ordering::Equal).chain(answers(Ordering::Greater)).count());
    let last_needed = latest(answers(Ordering::Less).chain(changed.heard).map(|heard| heard.at));
    column.add(LAG, started.at - last_needed.expect("the changed Application heard of the commit"));
}

/// The stand-in answers at once, which would hide a needless wait. So in one more rollout, all that do not lie below
/// the change answer nothing until its sync has started. Returns that rollout's column.
fn in_waves(
    place: usize,
    which: &str,
    entrants: &mut [Entrant<'_>],
    settings: &Settings,
    report: &mut Report,
) -> Column {
    for _ in 0..settings.repeats(3) {
        entrants.iter_mut().for_each(|entrant| entrant.change_one(place));
        add_waits(&entrants[0].stand_in.timeline(), place, &mut entrants[0].column);
    }
    let Entrant { stand_in, running, .. } = &mut entrants[0];
    let (size, mut silent) = (stand_in.fleet().size(), Column::new("WaveGate, while only those below answer"));
    stand_in.silence(|member| member.place != place && member.wave >= Shape::Waves.wave(place, size));
    running.roll_out(stand_in, |member| member.place == place, |member| member.place == place, &mut silent);
    add_waits(&stand_in.timeline(), place, &mut silent);

    let title = title(size, &format!("which is in the {which} of 5 waves and alone hears of it"));
    report.table(&title, entrants.iter().map(|entrant| &entrant.column).chain([&silent]));
    let what = format!("One of {size} in the {which} wave: delay of its sync while only those below answer");
    report.under(&what, Unit::Seconds, 1.0, silent.most(LAG));
    silent
}

pub fn lowest(settings: &Settings, report: &mut Report) {
    let (lab, size) = (bare_lab(), settings.size(1000));
    let ours = Entrant::enter(&lab, Fleet::single("shop", Contender::WaveGate, size), settings);
    in_waves(0, "lowest", &mut [ours], settings, report);
}

pub fn highest(settings: &Settings, report: &mut Report) {
    let (lab, size) = (bare_lab(), settings.size(1000));
    let mut entrants = Entrant::enter_all(&lab, Shape::Waves, size, settings);
    let silent = in_waves(size - 1, "highest", &mut entrants, settings, report);
    let what = format!("One of {size} in the highest wave: lower Applications that its sync waits for");
    report.exactly(&what, size - size / WAVES, silent.median(ANSWERED_BELOW));
}
