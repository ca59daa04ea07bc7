//! The rules of `docs/architecture.md`, asserted on each step of a debug build. The simulation judges them again, from
//! the workloads alone.

use std::cmp::Reverse;

use super::graph::{AppId, Flow, PerBatch};
use super::record::Record;
use super::standing::Standing;
use super::time::Tick;
use super::view::View;
use crate::model::{Action, Verb, Work};

pub fn check(view: &View<'_>, record: &Record, standing: &Standing, actions: &[(AppId, Action)]) {
    let mut oldest = None;
    for (app, action) in actions {
        match &action.verb {
            Verb::Operate { work: Work::Sync(target), .. } => {
                let pin = record.pending(*app);
                assert!(pin.is_some_and(|pin| pin.target.digest == target.digest), "rule 3: only a pin is synced");
                let oldest = oldest.get_or_insert_with(|| oldest_below(view, record, standing));
                assert!(
                    pin.zip(view.graph.batch_of(*app)).is_some_and(|(pin, it)| oldest[it] >= pin.recorded),
                    "rule 1"
                );
            }
            Verb::Operate { work: Work::Rollback(id), .. } => {
                let baseline = record.task_out(*app).and_then(|task| task.baseline);
                assert!(baseline == Some(*id) && standing.to_return.contains(app), "rule 4");
            }
            Verb::ConfirmDeletion => {
                assert!(
                    view.rules.deletes_in_order && view.graph.is_member(*app) && view.app(*app).awaits_confirmation()
                );
            }
            _ => {}
        }
    }
    for (id, batch) in standing.batches.iter_enumerated() {
        assert!(batch.held_by.is_none_or(|lower| lower < id && !standing.batches[lower].passes()), "rule 2");
        assert!(!batch.is_healthy() || record.clocks[id].timeout.started_at.is_none(), "rule 5");
        assert!(batch.blockers.iter().all(|app| standing.waits[*app].is_some()), "rule 7");
    }
}

/// For each batch, the oldest confirmation among all that it depends on, or 0 if one of those does not pass.
fn oldest_below(view: &View<'_>, record: &Record, standing: &Standing) -> PerBatch<Tick> {
    let mut found = view.graph.per_batch(|_| 0);
    view.graph.flow_up(|id, below: Option<Reverse<Tick>>| {
        found[id] = below.map_or(Tick::MAX, |oldest| oldest.0);
        let batch = &standing.batches[id];
        let counted = view.graph.apps_of(id).filter(|app| !batch.is_skipped && !standing.is_tolerated(*app));
        let pins = counted.map(|app| record.pins.as_ref()?.pin(app).filter(|_| batch.passes()));
        pins.map(|pin| Some(Reverse(pin.map_or(0, |pin| pin.confirmed)))).fold(below, Flow::join)
    });
    found
}
