//! What depends on what, worked out from the gate's spec and the annotations without the engine's help.

use super::scenario::Scenario;
use crate::api::WaveGateSpec;

/// Objects, as bits by their indices. Only a line of waves may have more than fit.
pub type Set = u32;

pub fn has(set: Set, object: usize) -> bool {
    object < Set::BITS as usize && set >> object & 1 == 1
}

pub fn set_of(objects: impl Iterator<Item = usize>) -> Set {
    objects.filter(|object| *object < Set::BITS as usize).fold(0, |set, object| set | 1 << object)
}

#[derive(Default)]
pub struct Edges {
    /// For each object: what its annotation names, what that comes to through other annotations, and all that it
    /// depends on in any way.
    pub named: Vec<Set>,
    pub chained: Vec<Set>,
    pub below: Vec<Set>,
    /// Without what it depends on only through one that comes and goes.
    pub surely_below: Vec<Set>,
    /// For each wave, the objects of those that it comes after, directly or not.
    pub after: Vec<Set>,
    /// For each wave, whether one of its Applications is at either end of an annotation's edge.
    pub is_split: Vec<bool>,
    /// Each object's wave, where there are too many objects for a set.
    pub line: Option<Vec<Option<usize>>>,
}

impl Edges {
    pub fn new(scenario: &Scenario, spec: &WaveGateSpec, waves: &[Option<usize>], named: Vec<Set>) -> Self {
        let (objects, count) =
            (0..waves.len(), waves.iter().flatten().max().map_or(0, |top| top + 1).max(spec.waves.len()));
        let in_wave = |wave: usize| set_of(objects.clone().filter(|object| waves[*object] == Some(wave)));
        let mut after: Vec<Set> = Vec::new();
        for wave in 0..count {
            let lower: Vec<usize> = match spec.waves.get(wave).and_then(|wave| wave.after.as_ref()) {
                Some(names) => (0..wave).filter(|lower| names.contains(&spec.waves[*lower].name)).collect(),
                None => wave.checked_sub(1).into_iter().collect(),
            };
            after.push(lower.into_iter().fold(0, |set, lower| set | after[lower] | in_wave(lower)));
        }
        let direct: Vec<Set> =
            objects.clone().map(|object| named[object] | waves[object].map_or(0, |wave| after[wave])).collect();
        // One that comes and goes leaves its wave split or not by turns.
        let is_sure = |object: &usize| !scenario.objects[*object].comes_or_goes();
        let ends =
            objects.clone().filter(|it| named[*it] != 0).filter(is_sure).fold(0, |set, it| set | named[it] | 1 << it);
        let is_split = (0..count).map(|wave| in_wave(wave) & ends != 0).collect();
        let line = (waves.len() > Set::BITS as usize).then(|| waves.to_vec());
        let (chained, surely_below) = (closure(named.clone(), |_| true), closure(direct.clone(), is_sure));
        Self { line, chained, below: closure(direct, |_| true), surely_below, named, after, is_split }
    }

    pub fn is_below(&self, lower: usize, upper: usize) -> bool {
        self.line.as_ref().map_or(has(self.below[upper], lower), |waves| waves[lower] < waves[upper])
    }

    pub fn is_surely_below(&self, lower: usize, upper: usize) -> bool {
        self.is_below(lower, upper) && (self.line.is_some() || has(self.surely_below[upper], lower))
    }

    /// These, and all that depends on them.
    pub fn at_or_above(&self, set: Set) -> Set {
        set | set_of((0..self.below.len()).filter(|object| self.below[*object] & set != 0))
    }
}

fn closure(mut sets: Vec<Set>, leads_on: impl Fn(&usize) -> bool) -> Vec<Set> {
    for through in (0..sets.len()).filter(leads_on) {
        for object in 0..sets.len() {
            if has(sets[object], through) {
                sets[object] |= sets[through];
            }
        }
    }
    sets
}
