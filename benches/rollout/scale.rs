//! WaveGate by itself beside the stand-in: with no gates, with many, and with a large one beside a small one.

use crate::audit::Audit;
use crate::contender::*;
use crate::fleet::{Fleet, Member};
use crate::lab::{http_get, poll};
use crate::report::{Column, MIB, Measure, Report, Unit};
use crate::stand_in::StandIn;
use crate::{Settings, clock};

const WAVEGATE: Contender = Contender::WaveGate;
const LARGE_SYNCS: Measure = Measure("Syncs of the large gate meanwhile", Unit::Count);

pub fn rest_targets(load: &str, column: &Column, report: &mut Report) {
    report.at_most(&format!("{load}: writes at rest"), Unit::Count, 0.0, column.most(WRITES_AT_REST));
    report.at_most(&format!("{load}: CPU at rest"), Unit::Share, 0.005, column.most(CPU_AT_REST));
}

pub fn idle(settings: &Settings, report: &mut Report) {
    let lab = bare_lab();
    let (running, mut column) = (Running::start(&lab, WAVEGATE, settings.limit), Column::new(WAVEGATE));
    lab.wait("the controller to lead", || {
        http_get(&lab.controller().address, "/metrics").is_ok_and(|(_, text)| text.contains("wavegate_leader 1"))
    });
    running.rest(settings.rest, &mut column);
    report.table("No gates", [&column]);
    report.at_most("No gates: resident memory", Unit::Bytes, 15.0 * MIB, column.most(MEMORY_AT_REST));
    rest_targets("No gates", &column, report);
}

pub fn gates(settings: &Settings, report: &mut Report) {
    let lab = bare_lab();
    let groups = settings.size(10_000) / 10;
    let mut stand_in = StandIn::create(&lab, Fleet { groups, ..Fleet::single("team", WAVEGATE, 10) });
    let running = Running::start(&lab, WAVEGATE, settings.limit);
    let several = groups.div_ceil(20);
    let (mut one, mut many) = (Column::new("One gate rolls out"), Column::new(format!("{several} at once")));
    running.warm_up(&stand_in, &mut one);
    for _ in 0..settings.repeats(3) {
        for (count, column) in [(1, &mut one), (several, &mut many)] {
            let is_changed = |member: &Member| member.group < count;
            running.roll_out(&mut stand_in, is_changed, is_changed, column);
        }
    }
    running.rest(settings.rest, &mut one);
    let load = format!("{groups} gates of 10 Applications");
    report.table(&load, [&one, &many]);
    report.at_most(&format!("{load}: peak memory"), Unit::Bytes, 50.0 * MIB, many.most(PEAK_MEMORY));
    rest_targets(&load, &one, report);
}

pub fn neighbour(settings: &Settings, report: &mut Report) {
    let (lab, size) = (bare_lab(), settings.size(10_000));
    let mut small = StandIn::create(&lab, Fleet::single("small", WAVEGATE, 10));
    // The process is never quiet beside the large gate, so this takes only the hand-overs.
    let roll_out = |small: &mut StandIn<'_>, column: &mut Column| {
        let audit = Audit::from_now(&lab);
        small.commit(|_| true);
        small.notify(|_| true);
        lab.wait_within(60, "the small gate's rollout", || small.is_done());
        let (timeline, requests) = (small.timeline(), audit.requests());
        for handover in timeline.handovers() {
            column.add(FIRST_SYNC, handover.first);
            handover.until_sent(&requests).into_iter().for_each(|seconds| column.add(UNTIL_SENT, seconds));
        }
        column.judge(timeline.is_in_order());
    };

    let (running, mut alone) = (Running::start(&lab, WAVEGATE, settings.limit), Column::new("Alone"));
    running.warm_up(&small, &mut alone);
    (0..settings.repeats(5)).for_each(|_| roll_out(&mut small, &mut alone));
    running.stop();

    let mut large = StandIn::create_out_of_sync(&lab, Fleet::single("large", WAVEGATE, size));
    let mut beside = Column::new("Beside the large gate's rollout");
    let running = Running::start(&lab, WAVEGATE, settings.limit);
    let is_under_way = poll(running.limit(&large), || (large.timeline().deployed() > 0).then_some(()));
    is_under_way.unwrap_or_else(|| lab.fail("the large gate's rollout did not start"));
    for _ in 0..settings.repeats(5) {
        if large.is_done() {
            clock::say("the large gate's rollout has ended");
            break;
        }
        let before = large.timeline().deployed();
        roll_out(&mut small, &mut beside);
        beside.count(LARGE_SYNCS, large.timeline().deployed() - before);
    }
    if !large.timeline().is_in_order() {
        lab.fail("the large gate's rollout was out of order");
    }

    report.table(&format!("A gate of 10 Applications beside one of {size}"), [&alone, &beside]);
    let delay = beside.median(UNTIL_SENT).zip(alone.median(UNTIL_SENT)).map(|(beside, alone)| beside - alone);
    report.at_most("A small gate's hand-over: delay by a large gate", Unit::Seconds, 0.1, delay);
}
