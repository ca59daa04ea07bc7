//! Scripted histories on the simulation's model, for what depends on exact times or is too rare to meet by chance.

mod beyond;
mod gates;
mod newcomers;
mod order;
mod progress;
mod refusals;
mod rollback;
mod status;
mod windows;

use serde_json::{Value, json};

use super::simulation::{Object, Role, SECOND, Scenario, World};
use crate::api::{EventReason, WavePhase};
use crate::model::{Purpose, Verb};

/// Installed members, by their waves.
fn plain(members: &[usize]) -> World {
    World::calm(Scenario::of(members, json!({}), &[]))
}

fn with(members: &[usize], spec: Value, waves: &[Value]) -> World {
    World::calm(Scenario::of(members, spec, waves))
}

impl World {
    fn phases(&self) -> Vec<WavePhase> {
        self.status().waves.iter().map(|wave| wave.phase).collect()
    }

    fn count(&self, reason: EventReason) -> usize {
        self.driver.events.iter().filter(|(found, _)| *found == reason).count()
    }

    /// The Applications on which we started operations of this purpose, in order.
    fn started(&self, purpose: Purpose) -> Vec<&str> {
        let is_it = |verb: &Verb| matches!(verb, Verb::Operate { stamp, .. } if stamp.purpose == purpose);
        self.driver.done.iter().filter(|action| is_it(&action.verb)).map(|action| &*action.app.key.name).collect()
    }

    fn refreshed(&self) -> Vec<&str> {
        let refreshes = self.driver.done.iter().filter(|action| matches!(action.verb, Verb::Refresh));
        refreshes.map(|action| &*action.app.key.name).collect()
    }

    fn restart(&mut self) {
        self.kill_controller(SECOND);
        self.run_for(2 * SECOND);
    }
}
