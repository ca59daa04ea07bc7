//! `maxFailures`: the members that a wave does without.

use std::collections::BTreeMap;

use crate::engine::graph::{AppId, PerApp, PerWave, WaveId};
use crate::engine::record::Record;
use crate::engine::view::View;
use crate::engine::wait::Wait;

pub struct Tolerance {
    /// The members that count against their waves' limits, and those of them whose waves are within that. Both are sorted.
    pub missing: Vec<AppId>,
    pub tolerated: Vec<AppId>,
    /// How many more each wave could do without. Empty where no wave has a limit.
    pub room: PerWave<usize>,
}

/// Whether some member of such a wave is failing, tolerated or not. It may be a leftover's successor.
pub fn has_failure(view: &View<'_>, record: &Record) -> bool {
    let is_failing = |app: AppId| {
        let observation = view.of(app);
        observation.app.has_error() || observation.marks().failure.is_some() || observation.foreign_failure().is_some()
    };
    !record.late.is_empty() || view.graph.apps().any(|app| view.graph.may_be_tolerated(app) && is_failing(app))
}

/// Silence is no failure, and neither is a fix that has yet to be tried.
fn has_failed(view: &View<'_>, record: &Record, app: AppId, wait: Wait) -> bool {
    let is_out_of_reach = view.of(app).has_failed_to_reach();
    matches!(wait, Wait::Failed | Wait::CatchingUp(_))
        || view.app(app).has_error()
        || is_out_of_reach
        || record.late.contains(&app)
}

pub fn tolerance(view: &View<'_>, record: &mut Record, waits: &mut PerApp<Option<Wait>>) -> Tolerance {
    let graph = view.graph;
    record.late.retain(|app| waits[*app].is_some() && graph.may_be_tolerated(*app));
    if graph.waves().all(|wave| graph.wave(wave).pacing.max_failures.is_none()) {
        return Tolerance { missing: Vec::new(), tolerated: Vec::new(), room: PerWave::new() };
    }
    keep_order_in_lost_clusters(view, waits);
    // A member that waits for a failed one of its own wave is missing too.
    let mut missing: PerWave<Vec<AppId>> = graph.waves().map(|_| Vec::new()).collect();
    graph.flow_up(|batch, failed_in: Option<WaveId>| {
        let (wave, mut has_failure) = (graph.wave_of_batch(batch), false);
        for app in graph.apps_of(batch).filter(|app| graph.may_be_tolerated(*app) && graph.place(*app).held.is_none()) {
            let Some(wait) = waits[app] else { continue };
            view.of(app).next_try().into_iter().for_each(|time| view.wake_at(time));
            let has_failed = has_failed(view, record, app, wait);
            missing[wave].extend((has_failed || failed_in == Some(wave)).then_some(app));
            has_failure |= has_failed;
        }
        failed_in.max(has_failure.then_some(wave))
    });

    let mut tolerated: Vec<AppId> = Vec::new();
    let room = missing.iter_enumerated().map(|(wave, missing)| {
        let members = || graph.apps_in(wave).filter(|app| graph.is_member(*app)).count();
        let limit = graph.wave(wave).pacing.max_failures.as_ref().and_then(|limit| limit.of(members()).ok());
        let room = limit.unwrap_or(0).checked_sub(missing.len());
        tolerated.extend(missing.iter().filter(|_| room.is_some()));
        room.unwrap_or(0)
    });
    let room = room.collect();
    let mut missing: Vec<AppId> = missing.into_iter().flatten().collect();
    missing.sort_unstable();
    tolerated.sort_unstable();
    Tolerance { missing, tolerated, room }
}

/// The waves go on without a cluster that is out of reach, but within that cluster they keep their order.
fn keep_order_in_lost_clusters(view: &View<'_>, waits: &mut PerApp<Option<Wait>>) {
    let (graph, cluster_of) = (view.graph, |app: AppId| view.app(app).shape.destination.cluster());
    let mut lost: BTreeMap<_, BTreeMap<WaveId, AppId>> = BTreeMap::new();
    for app in graph.apps().filter(|app| graph.may_be_tolerated(*app) && view.of(*app).is_out_of_reach()) {
        lost.entry(cluster_of(app)).or_default().extend(graph.wave_of(app).map(|wave| (wave, app)));
    }
    for wave in graph.waves().filter(|_| !lost.is_empty()) {
        let is_below = graph.layout.waves_below(wave.into());
        for app in graph.apps_in(wave) {
            let mut lower =
                lost.get(cluster_of(app)).into_iter().flatten().filter(|(its, _)| is_below[usize::from(**its)]);
            if let Some((_, lower)) = lower.next().filter(|_| waits[app] == Some(Wait::Turn)) {
                waits[app] = Some(Wait::CatchingUp(*lower));
            }
        }
    }
}
