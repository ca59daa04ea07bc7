//! The part of a gate that a wait is about: what was asked for, all that it depends on, and their owners.

use super::progress::matters;
use crate::cli::cluster::options::Named;
use crate::cli::cluster::output::some_of;
use crate::engine::layout::{Holds, Layout, Role};
use crate::model::{GateKey, Kind};

/// What `--app` and `--wave` name. Nothing stands for the whole gate.
#[derive(Clone, Default)]
pub struct Wanted {
    pub applications: Vec<Named>,
    pub waves: Vec<String>,
}

impl Wanted {
    pub fn is_whole(&self) -> bool {
        self.applications.is_empty() && self.waves.is_empty()
    }

    /// Such as `api, the wave edge`.
    pub fn describe(&self) -> String {
        let applications = self.applications.iter().map(Named::to_string);
        let all = applications.chain(self.waves.iter().map(|wave| format!("the wave {wave}")));
        some_of(all, 3, self.applications.len() + self.waves.len())
    }
}

/// What a wait asks of one entry.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    Nothing,
    /// To have read Git, and to have applied its children.
    Delivery,
    /// To pass, unless its wave does without it.
    WithItsWave,
    Itself,
}

pub struct Part {
    /// By entry.
    pub needs: Vec<Need>,
    /// By wave: it has to pass as a whole.
    pub waves: Vec<bool>,
    pub is_whole: bool,
    /// Why something that was asked for is not in the gate.
    pub absence: Option<String>,
}

impl Part {
    pub fn of(wanted: &Wanted, gate: &GateKey, layout: &Layout) -> Self {
        let (needs, waves) = (vec![Need::Nothing; layout.entries.len()], vec![wanted.is_whole(); layout.waves.len()]);
        let mut part = Self { needs, waves, is_whole: wanted.is_whole(), absence: None };
        if part.is_whole {
            for (need, entry) in part.needs.iter_mut().zip(&layout.entries).filter(|(_, entry)| matters(entry)) {
                *need = if entry.wave.is_some() { Need::WithItsWave } else { Need::Delivery };
            }
            return part;
        }
        let mut batches = vec![Need::Nothing; layout.batches.len()];
        for name in &wanted.waves {
            match find_wave(name, layout) {
                Ok(wave) => batches[layout.waves[wave].batch] = Need::WithItsWave,
                Err(absence) => part.absence = Some(absence),
            }
        }
        for named in &wanted.applications {
            match find_application(named, gate, layout) {
                Ok(entry) => {
                    part.needs[entry] = Need::Itself;
                    let entry = &layout.entries[entry];
                    let below = entry.wave.iter().flat_map(|_| &layout.batches[entry.batch as usize].needs);
                    below.for_each(|need| batches[*need as usize] = Need::Itself);
                }
                Err(absence) => part.absence = Some(absence),
            }
        }
        part.descend(batches, layout);
        part.add_owners(layout);
        part
    }

    fn raise(&mut self, entry: usize, need: Need) {
        self.needs[entry] = self.needs[entry].max(need);
    }

    /// Each batch stands after all that it needs, so one pass from the top reaches everything.
    fn descend(&mut self, mut batches: Vec<Need>, layout: &Layout) {
        for (index, batch) in layout.batches.iter().enumerate().rev() {
            let need = if batch.holds == Holds::Wave { batches[index].min(Need::WithItsWave) } else { batches[index] };
            if need == Need::Nothing {
                continue;
            }
            batch.needs.iter().for_each(|lower| batches[*lower as usize] = batches[*lower as usize].max(need));
            // A parent's health is that of all its children, and counts only in the wave of the last.
            let of_entry = |entry: usize| if layout.entries[entry].passes_later { Need::Delivery } else { need };
            match batch.holds {
                Holds::App(entry) => self.raise(entry as usize, of_entry(entry as usize)),
                Holds::Parent(entry) => self.raise(entry as usize, need),
                Holds::Wave => {
                    let wave = &layout.waves[batch.wave as usize];
                    self.waves[batch.wave as usize] = true;
                    wave.entries.iter().for_each(|entry| self.raise(*entry, of_entry(*entry)));
                    wave.parents.iter().for_each(|parent| self.raise(*parent, need));
                }
                Holds::Nothing => {}
            }
        }
    }

    /// Any owner may be about to create what is absent.
    fn add_owners(&mut self, layout: &Layout) {
        for child in 0..layout.entries.len() {
            if self.needs[child] > Need::Nothing || self.absence.is_some() {
                let above = |entry: &usize| layout.entries[*entry].owner.proven();
                std::iter::successors(above(&child), above).for_each(|owner| self.raise(owner, Need::Delivery));
            }
        }
    }
}

fn find_wave(name: &str, layout: &Layout) -> Result<usize, String> {
    layout.waves.iter().position(|wave| *wave.name == *name).ok_or_else(|| {
        let names = some_of(layout.waves.iter().map(|wave| &wave.name), 10, layout.waves.len());
        format!("the gate has no wave {name:?}; it has these: {names}")
    })
}

/// A bare name means the one in the gate's namespace, or else the gate's only Application of that name.
fn find_application(named: &Named, gate: &GateKey, layout: &Layout) -> Result<usize, String> {
    let entries = layout.entries.iter().enumerate();
    let keys = entries
        .filter(|(_, it)| it.role != Role::Owner && it.key.kind == Kind::Application)
        .map(|(at, it)| (at, &it.key));
    let written = named.to_string();
    let namesakes: Vec<_> = keys.clone().filter(|(_, key)| key.is_called(&written)).collect();
    match (&namesakes[..], namesakes.iter().find(|(_, key)| key.namespace == gate.namespace)) {
        ([(entry, _)], _) | (_, Some((entry, _))) => Ok(*entry),
        ([], _) => {
            let nearest = keys.map(|(_, key)| (strsim::damerau_levenshtein(&named.name, &key.name), key)).min();
            let hint = nearest.filter(|(edits, _)| *edits <= 2).map(|(_, key)| format!("; did you mean {key}?"));
            Err(format!("the gate has no Application {written}{}", hint.unwrap_or_default()))
        }
        (several, None) => {
            let names = some_of(several.iter().map(|(_, key)| key), 3, several.len());
            Err(format!("the gate has several Applications called {written}; write one of {names}"))
        }
    }
}
