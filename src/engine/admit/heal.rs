//! Putting back what has drifted from a target that was synced.

use jiff::SignedDuration;

use super::writes::Writes;
use crate::engine::graph::{BatchId, PerApp};
use crate::engine::observe::Need;
use crate::engine::time::{after, backoff};
use crate::engine::wait::Wait;
use crate::model::Work;

pub fn heal(writes: &mut Writes<'_>, batch: BatchId, waits: &mut PerApp<Option<Wait>>) {
    let view = writes.view;
    for app in view.graph.apps_of(batch) {
        let observation = view.of(app);
        let wants_heal = observation.need == Need::Heal && observation.app.policy.self_heal;
        let Some(target) = observation.applied().filter(|_| wants_heal) else { continue };
        let pause = |before: u32| backoff(SignedDuration::from_secs(2), 3, before, SignedDuration::from_mins(5));
        if observation.last_heal(view.now).is_none_or(|(at, before)| view.has_come(after(at, pause(before)))) {
            let wait = writes.operate(app, Work::Heal, target, "it has drifted, and asks for selfHeal");
            // One that ignores drift passes all the same.
            waits[app] = waits[app].map(|drifted| wait.filter(|it| *it == Wait::WriteRefused).unwrap_or(drifted));
        }
    }
}
