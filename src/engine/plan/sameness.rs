//! A newer target that renders the same replaces nothing. The answer only ever keeps things as they are.

use jiff::Timestamp;

use super::review::{has_moved_from_pin, is_being_mended};
use crate::api::TaskState;
use crate::engine::graph::{AppId, PerBatch};
use crate::engine::observe::{Likeness, Need};
use crate::engine::record::{Pins, Record};
use crate::engine::view::View;

/// When an Application that the gate only observes was last deployed, in each batch or below it. A fix may lie there.
pub fn observed_deployments(view: &View<'_>) -> PerBatch<Option<Timestamp>> {
    let mut all = view.graph.per_batch(|_| None);
    view.graph.flow_up(|batch, below: Option<Timestamp>| {
        let observed = view.graph.apps_of(batch).filter(|app| !view.graph.is_member(*app));
        all[batch] = observed.map(|app| view.app(app).history.as_ref()?.newest_at).fold(below, Ord::max);
        all[batch]
    });
    all
}

pub struct Sameness<'a> {
    view: &'a View<'a>,
    record: &'a Record,
    pins: &'a Pins,
    deployments: PerBatch<Option<Timestamp>>,
}

impl<'a> Sameness<'a> {
    /// None without Argo CD's API.
    pub fn new(view: &'a View<'a>, record: &'a Record, pins: &'a Pins) -> Option<Self> {
        view.has_argocd_api().then(|| Self { view, record, pins, deployments: observed_deployments(view) })
    }

    /// Whether it has a change beyond its pin. While the answer is awaited it has not, and with no answer it has.
    pub fn has_newer_change(&self, app: AppId) -> bool {
        let view = self.view;
        if view.of(app).need != Need::Sync || !has_moved_from_pin(view, self.pins, app) {
            return is_being_mended(view, self.pins, app);
        }
        // Once the pin is reached, Argo CD's own diff tells, and that covers Secrets too.
        let Some(pin) = self.pins.pending(app).filter(|pin| pin.spec == view.app(app).spec) else { return true };
        let failed = self.record.live_task(app).filter(|task| task.state == TaskState::Failed);
        let may_be_fixed_below = failed.zip(view.graph.batch_of(app)).is_some_and(|(task, batch)| {
            task.started_at.is_some_and(|started_at| self.deployments[batch] > Some(started_at))
        });
        // A descendant gets no pin before this one has delivered its spec, so its change would show nowhere else.
        let waits_for_it = |other: AppId| {
            let has_news = view.of(other).need == Need::Sync && view.of(other).seen > pin.recorded;
            has_news && self.pins.pin(other).is_none() && view.graph.ancestry(other).any(|(_, owner)| owner == app)
        };
        let is_awaited = || view.graph.place(app).serves.is_some() && view.graph.members().any(waits_for_it);
        // A later round needs its newer target, and only a sync of that lets the round go on.
        self.pins.apps[app].defers
            || may_be_fixed_below
            || failed.is_some() && is_awaited()
            || !matches!(view.likeness(app, &pin.target.revision_list().into()), Likeness::Same | Likeness::Awaited)
    }
}
