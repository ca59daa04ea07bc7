//! Repair is not a change (rule 6): it waits for no approval and for no dependency's health, only for their repair.

use jiff::{SignedDuration, Timestamp};

use super::writes::Writes;
use crate::engine::graph::{AppId, PerApp};
use crate::engine::observe::{Need, Observation};
use crate::engine::standing::Standing;
use crate::engine::time::{after, backoff};
use crate::engine::view::View;
use crate::engine::wait::Wait;
use crate::model::{Health, Work};

/// How long a dependency that was healed has to turn Healthy before the repair goes on above it.
const LONGEST_REPAIR: SignedDuration = SignedDuration::from_mins(1);
/// Of the Applications of a destination that is wiped, Argo CD may report an upper one first.
const NEWS_OF_A_WIPE: SignedDuration = SignedDuration::from_secs(3);
/// One that needs more heals in a row than this is not getting anywhere, and holds no other.
const AWAITED_HEALS: u32 = 2;

pub fn heal(writes: &mut Writes<'_>, standing: &Standing, waits: &mut PerApp<Option<Wait>>) {
    let (view, graph) = (writes.view, writes.view.graph);
    graph.flow_up(|batch, in_repair_below: Option<AppId>| {
        let is_returning = standing.batches[batch].is_held && !standing.to_return.is_empty();
        let may_heal = !is_returning && graph.wave(graph.wave_of_batch(batch)).fault.is_none();
        let mut in_repair = in_repair_below;
        for app in graph.apps_of(batch).filter(|app| may_heal && view.app(*app).policy.self_heal) {
            let work = work(view, app).filter(|_| view.has_come(end_of_backoff(view.of(app), view.now)));
            in_repair = in_repair.or(is_in_repair(writes, app, work.is_some()).then_some(app));
            let Some(work) = work else { continue };
            let wait = match in_repair_below {
                Some(lower) => Some(Wait::Repair(lower)).filter(|_| waits[app] == Some(Wait::Drifted)),
                None if graph.has_needs(batch) && may_be_wiped_too(view, app) => None,
                None => {
                    let target = view.of(app).applied().unwrap_or_default();
                    let wait = writes.operate(app, work, target, "it has drifted, and asks for selfHeal");
                    wait.filter(|it| *it == Wait::WriteRefused)
                }
            };
            // One that ignores drift passes all the same.
            waits[app] = waits[app].map(|own| wait.unwrap_or(own));
        }
        in_repair
    });
}

/// With a change pending, only new damage is mended, and from the last full sync.
fn work(view: &View<'_>, app: AppId) -> Option<Work> {
    let observation = view.of(app);
    if observation.need == Need::Heal {
        // A child whose deletion is held stays a leftover, however often it is pruned.
        let has_drifted = observation.app.compared().is_some_and(|compared| compared.diff.changed.is_some());
        return (has_drifted || !view.graph.owns_a_deletion(app)).then_some(Work::Heal);
    }
    let entry = observation.damage.way_to_restore(&observation.app)?;
    let is_pending = observation.need == Need::Sync || observation.marks().hold.is_some();
    (is_pending && observation.marks().failure.is_none() && !observation.is_busy()).then_some(Work::Restore(entry))
}

fn end_of_backoff(observation: &Observation, now: Timestamp) -> Timestamp {
    let pause = |before: u32| backoff(SignedDuration::from_secs(2), 3, before, SignedDuration::from_mins(5));
    observation.last_heal(now).map_or(now, |(at, before)| after(at, pause(before)))
}

/// Whether it has just lost everything, and word of its dependencies may be yet to come.
fn may_be_wiped_too(view: &View<'_>, app: AppId) -> bool {
    let found_at = view.of(app).damage.found_at().filter(|_| view.app(app).health == Health::Missing);
    found_at.is_some_and(|at| !view.has_come(after(at, NEWS_OF_A_WIPE)))
}

fn is_in_repair(writes: &Writes<'_>, app: AppId, is_due: bool) -> bool {
    let (view, observation) = (writes.view, writes.view.of(app));
    let last = observation.last_heal(view.now);
    let heals = last.map_or(0, |(_, before)| before.saturating_add(1));
    if is_due {
        let is_hindered = observation.is_suspended || observation.is_operating() || writes.refusal(app).is_some();
        return heals < AWAITED_HEALS && !is_hindered && view.closed_window(app).is_none();
    }
    let is_unwell = observation.is_busy() || observation.app.health != Health::Healthy;
    last.is_some_and(|(at, _)| heals <= AWAITED_HEALS && is_unwell && !view.has_come(after(at, LONGEST_REPAIR)))
}
