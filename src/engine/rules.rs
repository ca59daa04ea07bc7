//! The rules of `docs/architecture.md`, asserted on each step of a debug build. The simulation judges them again, from
//! the workloads alone.

use super::graph::{AppId, Flow, Node};
use super::record::Record;
use super::standing::Standing;
use super::time::Tick;
use super::view::View;
use crate::model::{Action, Verb, Work};

/// The oldest confirmation among all that a node depends on.
#[derive(Clone, Copy)]
struct Oldest(Tick);

impl Default for Oldest {
    fn default() -> Self {
        Self(Tick::MAX)
    }
}

impl Flow for Oldest {
    fn join(self, other: Self) -> Self {
        Self(self.0.min(other.0))
    }
}

pub fn check(view: &View<'_>, record: &Record, standing: &Standing, actions: &[(AppId, Action)]) {
    for (app, action) in actions {
        match &action.verb {
            Verb::Operate { work: Work::Sync(target), .. } => {
                let pin = record.round.as_ref().and_then(|round| round.pending(*app));
                assert!(pin.is_some_and(|pin| pin.target.digest == target.digest), "rule 3: only a pin is synced");
                assert!(pin.is_some_and(|pin| oldest_below(view, record, standing, *app) >= pin.recorded), "rule 1");
            }
            Verb::Operate { work: Work::Rollback(id), .. } => {
                let baseline = record.task_out(*app).and_then(|task| task.baseline);
                assert!(baseline == Some(*id) && standing.to_return.contains(app), "rule 4");
            }
            _ => {}
        }
    }
    for (id, wave) in standing.waves.iter_enumerated() {
        assert!(wave.held_by.is_none_or(|lower| lower < id && !standing.waves[lower].passes()), "rule 2");
        assert!(!wave.is_healthy() || record.waves[id].timeout.started_at.is_none(), "rule 5");
        assert!(wave.blockers.iter().all(|app| standing.waits[*app].is_some()), "rule 7");
    }
}

fn oldest_below(view: &View<'_>, record: &Record, standing: &Standing, syncing: AppId) -> Tick {
    let mut found = 0;
    view.graph.flow_up(|node, below: Oldest| {
        let Node::App(app) = node else { return below };
        found = if app == syncing { below.0 } else { found };
        let wave = view.graph.wave_of(app).map(|wave| &standing.waves[wave]);
        match record.round.as_ref().and_then(|round| round.pin(app)) {
            _ if wave.is_some_and(|wave| wave.is_skipped) => below,
            Some(pin) if wave.is_some_and(|wave| wave.passes()) => below.join(Oldest(pin.confirmed)),
            _ => Oldest(0),
        }
    });
    found
}
