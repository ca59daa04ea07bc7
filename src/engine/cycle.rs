//! Gates that wait for each other's Applications.

use std::collections::{BTreeSet, VecDeque};

use super::Engine;
use super::cause::Cause;
use super::layout::Role;
use crate::model::{GateKey, Key};

/// Published by a gate only while it waits for another gate's member.
#[derive(Clone, Debug, PartialEq)]
pub struct Waits {
    /// The Applications that only their own gate can move on.
    on: Vec<(Key, GateKey)>,
    /// The members that it holds back meanwhile.
    holds: BTreeSet<Key>,
}

impl Engine<'_> {
    pub(super) fn waits(&self) -> Option<Waits> {
        let frontier = self.frontier?;
        let needs_its_gate = |slot: &&usize, role: Role| {
            self.layout.slots[**slot].role == role
                && matches!(self.trackers[**slot].cause, Some(Cause::OutOfSync | Cause::Turn | Cause::Drifted))
        };
        let on: Vec<(Key, GateKey)> = (self.waves[frontier].blockers.iter())
            .filter(|slot| needs_its_gate(slot, Role::Observed))
            .map(|slot| &self.trackers[*slot].app)
            .filter_map(|app| Some((app.key.clone(), app.shape.gate.clone()?)))
            .collect();
        let above = self.layout.waves[frontier + 1..].iter().flat_map(|wave| &wave.slots);
        let held = above.filter(|slot| needs_its_gate(slot, Role::Member));
        (!on.is_empty()).then(|| Waits { on, holds: held.map(|slot| self.layout.slots[*slot].key.clone()).collect() })
    }

    /// Names only what this gate may see: its own members, what it observes, and the gate in that one's label.
    pub(super) fn describe_cycle(&self, own: &Waits) -> Option<String> {
        let this = &self.rules.gate;
        let mut visited = BTreeSet::new();
        let mut queue: VecDeque<_> = own.on.iter().map(|first| (first, first, 0)).collect();
        while let Some((first, (awaited, gate), others)) = queue.pop_front() {
            if gate == this && own.holds.contains(awaited) {
                let through = match others - 1 {
                    0 => String::new(),
                    1 => ", through one more gate,".to_owned(),
                    more => format!(", through {more} more gates,"),
                };
                return Some(format!(
                    "gates wait for each other in a cycle: {this} waits for Application {}, which gate {} holds while it \
                     waits{through} for Application {awaited}, which {this} holds; reorder the waves of one of them",
                    first.0, first.1
                ));
            }
            let holder = self.facts.waits.get(gate).filter(|waits| gate != this && waits.holds.contains(awaited));
            if let Some(waits) = holder.filter(|_| visited.insert(gate)) {
                queue.extend(waits.on.iter().map(|next| (first, next, others + 1)));
            }
        }
        None
    }
}
