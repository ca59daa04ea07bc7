//! What the gates see of the objects that they require.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use tokio::sync::{Notify, Semaphore};

use super::table::{States, Table};
use crate::model::{GateKey, Required, RequiredKey, Text};

const LOOKUPS_AT_ONCE: usize = 4;

pub struct Requirements {
    pub states: HashMap<RequiredKey, Required>,
    pub(super) table: Table,
    /// Wakes the task of each namespace that has one.
    tasks: HashMap<Text, Arc<Notify>>,
    /// A namespace asks for one at a time, so they take turns.
    pub(super) lookups: Arc<Semaphore>,
}

impl Default for Requirements {
    fn default() -> Self {
        let (states, table, tasks) = Default::default();
        Self { states, table, tasks, lookups: Arc::new(Semaphore::new(LOOKUPS_AT_ONCE)) }
    }
}

impl Requirements {
    /// Where the gate's namespace has no task yet, returns what will wake the one that the caller has to start.
    pub fn subscribe(&mut self, gate: &GateKey, wanted: &BTreeSet<RequiredKey>) -> Option<Arc<Notify>> {
        let mut is_news = false;
        for key in wanted {
            if self.table.wanted.entry(key.clone()).or_default().insert(gate.clone()) {
                self.states.extend(self.table.state_of(key).map(|state| (key.clone(), state)));
                is_news = true;
            }
        }
        if !is_news {
            return None;
        }
        let is_first = !self.tasks.contains_key(&gate.namespace);
        let news = self.tasks.entry(gate.namespace.clone()).or_default();
        news.notify_one();
        is_first.then(|| news.clone())
    }

    pub fn unsubscribe<'a>(&mut self, gate: &GateKey, unwanted: impl IntoIterator<Item = &'a RequiredKey>) {
        let mut is_news = false;
        for key in unwanted {
            let Some(gates) = self.table.wanted.get_mut(key) else { continue };
            is_news |= gates.remove(gate);
            if gates.is_empty() {
                self.table.wanted.remove(key);
                self.states.remove(key);
            }
        }
        if is_news {
            self.table.close_unwanted();
            self.tasks.get(&gate.namespace).into_iter().for_each(|task| task.notify_one());
        }
    }

    /// What the gates of a namespace require and no watch covers. None if they require nothing, which ends its task.
    pub(super) fn unwatched(&mut self, namespace: &Text) -> Option<Vec<RequiredKey>> {
        let wanted = self.table.wanted.iter().filter(|(_, gates)| gates.iter().any(|it| it.namespace == *namespace));
        let mut keys = wanted.map(|(key, _)| key).peekable();
        if keys.peek().is_none() {
            self.tasks.remove(namespace);
            return None;
        }
        Some(keys.filter(|key| !self.table.is_covered(key)).cloned().collect())
    }

    pub(super) fn wake_tasks(&self) {
        self.tasks.values().for_each(|task| task.notify_one());
    }

    /// Returns the gates for which that changes something.
    pub(super) fn publish(&mut self, states: States) -> BTreeSet<GateKey> {
        let mut concerned = BTreeSet::new();
        for (key, state) in states {
            let Some(gates) = self.table.wanted.get(&key) else { continue };
            if self.states.get(&key) != Some(&state) {
                concerned.extend(gates.iter().cloned());
                self.states.insert(key, state);
            }
        }
        concerned
    }
}
