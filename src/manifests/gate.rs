//! A gate of the input, laid out.

use super::application::{Application, position};
use super::layouts::lay_out;
use super::precedence::{Precedence, awaited};
use crate::api::WaveGateSpec;
use crate::engine::layout::{Entry, Layout, Rules};
use crate::model::{Catalog, GateKey, Text};

pub struct Gate {
    pub key: GateKey,
    /// The implied gate has none.
    pub object: Option<usize>,
    /// False where the spec cannot be read. Such a gate has no waves.
    pub is_readable: bool,
    pub spec: WaveGateSpec,
    pub layout: Layout,
    pub waves: Vec<Wave>,
    pub(super) precedence: Precedence,
    /// By batch.
    pub(super) is_awaited: Vec<bool>,
}

pub struct Wave {
    pub name: Text,
    /// Those that it syncs or observes, without the members that have no clear place.
    pub applications: Vec<usize>,
    /// The layout's entry of each.
    pub entries: Vec<usize>,
}

impl Wave {
    /// In an order by annotations: the wave of the parents that no number orders.
    pub fn is_root(&self) -> bool {
        &*self.name == "root"
    }
}

impl Gate {
    /// For the implied gate, whose spec has no faults: the budget that leaves it without waves.
    pub fn excess(&self) -> Option<&str> {
        self.layout.problems.iter().find(|problem| problem.application.is_none()).map(|problem| &*problem.message)
    }

    pub(super) fn new(
        key: GateKey,
        object: Option<usize>,
        spec: Option<WaveGateSpec>,
        catalog: &Catalog,
        applications: &[Application],
    ) -> Self {
        let layout = spec.as_ref().map(|spec| lay_out(&Rules::of(key.clone(), spec), catalog)).unwrap_or_default();
        let waves = layout.waves.iter().map(|wave| {
            let has_place = |entry: &Entry| entry.held.is_none() || entry.lacks_dependency();
            let placed = wave.entries.iter().filter(|entry| has_place(&layout.entries[**entry]));
            let (applications, entries) =
                placed.filter_map(|entry| Some((position(applications, &layout.entries[*entry].key)?, *entry))).unzip();
            Wave { name: wave.name.clone(), applications, entries }
        });
        Self {
            key,
            object,
            is_readable: spec.is_some(),
            spec: spec.unwrap_or_default(),
            waves: waves.collect(),
            precedence: Precedence::of(&layout),
            is_awaited: awaited(&layout, true),
            layout,
        }
    }
}
