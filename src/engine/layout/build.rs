//! Builds a layout from a gate's rules and the catalog.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::family::Family;
use super::rules::WaveRule;
use super::{Layout, Missing, Place, Problem, Role, Rules, Slot, WaveLayout, derived};
use crate::api::Reason;
use crate::model::{App, Catalog, Key, SyncWave, Term};

/// A member's wave, and the mistake that holds it.
type Placement = (Option<usize>, Option<(Reason, String)>);

impl Layout {
    pub fn of(rules: &Rules, catalog: &Catalog) -> Self {
        let mut family = Family::new(&rules.gate, catalog);
        for member in catalog.members_of(&rules.gate) {
            family.add(member);
        }
        let members = family.apps.len();
        family.climb(0, false);

        let (waves, placements) =
            if rules.is_derived() { derive(rules, &family, members) } else { place_members(rules, &family, members) };
        let observed = observe(rules, catalog, &mut family);

        let mut layout = Self { waves, ..Self::default() };
        layout.slots = (family.apps.iter().zip(&family.owners).enumerate())
            .map(|(index, (app, owner))| Slot {
                key: app.key.clone(),
                role: if index < members { Role::Member } else { Role::Owner },
                wave: None,
                place: 0,
                passes_later: false,
                held: None,
                owner: owner.clone(),
                serves: None,
            })
            .collect();
        layout.report_faults();
        for (member, (wave, mistake)) in placements.into_iter().enumerate() {
            layout.slots[member].wave = wave;
            if let Some((reason, message)) = mistake.or_else(|| rolling_sync_conflict(&family, member)) {
                layout.slots[member].held = Some(reason);
                layout.report(member, reason, message);
            }
        }
        for (slot, wave) in observed {
            (layout.slots[slot].role, layout.slots[slot].wave) = (Role::Observed, Some(wave));
        }
        layout.fill_waves(&family);
        layout.relate_parents(&family);
        for (wave, rule) in layout.waves.iter_mut().zip(&rules.waves) {
            wave.missing = missing(rule, wave, &family);
        }

        let known = family.apps.iter().map(|app| app.key.clone()).chain(rules.named_keys());
        family.terms.extend(known.map(|key| Term::Is(&key).id()));
        layout.watched = family.terms.into_iter().collect();
        layout.problems.sort_by_key(|problem| problem.reason);
        layout
    }

    fn report(&mut self, slot: usize, reason: Reason, message: String) {
        let Slot { key, wave, .. } = &self.slots[slot];
        self.problems.push(Problem { reason, application: Some(key.clone()), wave: *wave, message });
    }

    fn report_faults(&mut self) {
        for (index, wave) in self.waves.iter().enumerate() {
            self.problems.extend(wave.fault.iter().map(|fault| Problem {
                reason: Reason::InvalidSpec,
                application: None,
                wave: Some(index),
                message: format!("{fault}; correct the gate"),
            }));
        }
    }

    fn fill_waves(&mut self, family: &Family<'_>) {
        for (index, slot) in self.slots.iter().enumerate() {
            slot.wave.into_iter().for_each(|wave| self.waves[wave].slots.push(index));
        }
        let place_of = |slot: usize| {
            let destination = &family.apps[slot].shape.destination;
            let namespace = match destination.namespace.is_empty() {
                true => destination.namespace_or_scope().into(),
                false => destination.namespace.clone(),
            };
            Place { namespace, cluster: destination.cluster().clone() }
        };
        for wave in &mut self.waves {
            wave.slots.sort_by_key(|slot| &family.apps[*slot].key);
            wave.places = wave.slots.iter().map(|slot| place_of(*slot)).collect::<BTreeSet<_>>().into_iter().collect();
            for slot in &wave.slots {
                self.slots[*slot].place = wave.places.binary_search(&place_of(*slot)).unwrap_or_default();
            }
        }
    }

    fn relate_parents(&mut self, family: &Family<'_>) {
        let mut last_descendant: BTreeMap<usize, usize> = BTreeMap::new();
        for child in 0..self.slots.len() {
            let Some(wave) = self.slots[child].wave else { continue };
            let mut proven = family.owners[child].proven();
            while let Some(ancestor) = proven {
                let serves = &mut self.slots[ancestor].serves;
                *serves = Some(serves.map_or(wave, |lowest| lowest.min(wave)));
                proven = family.owners[ancestor].proven();
            }
            for ancestor in family.ancestors(child) {
                let Slot { key, role, wave: Some(above), .. } = &self.slots[ancestor] else { continue };
                if *above < wave {
                    let last = last_descendant.entry(ancestor).or_default();
                    *last = wave.max(*last);
                } else if *above > wave && *role == Role::Member {
                    let message = format!(
                        "its parent {key} is in the higher wave {:?}, and so could never deliver its spec; \
                         move the parent to a wave below its children",
                        self.waves[*above].name
                    );
                    self.report(child, Reason::ParentAboveChild, message);
                }
            }
        }
        for (parent, wave) in last_descendant {
            self.slots[parent].passes_later = true;
            self.waves[wave].parents.push(parent);
        }
    }
}

fn malformed_sync_wave(whose: &str, app: &App) -> (Reason, String) {
    let value = match &app.shape.sync_wave {
        SyncWave::Malformed(text) => format!(" {text:?}"),
        _ => String::new(),
    };
    let message =
        format!("{whose} sync-wave annotation{value} is not an integer, so it is held; correct the annotation");
    (Reason::InvalidSyncWave, message)
}

/// A member whose number cannot be read might belong lowest, so there it stands.
fn derive(rules: &Rules, family: &Family<'_>, members: usize) -> (Vec<WaveLayout>, Vec<Placement>) {
    let paths = derived::paths(family, members);
    let mut order: Vec<&[i64]> =
        paths.iter().flatten().map(Vec::as_slice).collect::<BTreeSet<_>>().into_iter().collect();
    if order.is_empty() && members > 0 {
        order.push(&[0]);
    }
    let waves = order.iter().map(|path| WaveLayout {
        name: derived::name(path).into(),
        fault: rules.defaults.clone().err(),
        pacing: rules.defaults.clone().unwrap_or_default(),
        ..WaveLayout::default()
    });
    let placements = paths.iter().enumerate().map(|(member, path)| match path {
        Ok(path) => (order.binary_search(&path.as_slice()).ok(), None),
        Err(culprit) if *culprit == member => (Some(0), Some(malformed_sync_wave("its", family.apps[member]))),
        Err(culprit) => {
            let message = format!(
                "the sync-wave annotation of its ancestor {} is not an integer, so it is held; correct the annotation",
                family.apps[*culprit].key
            );
            (Some(0), Some((Reason::InvalidSyncWave, message)))
        }
    });
    (waves.collect(), placements.collect())
}

fn place_members(rules: &Rules, family: &Family<'_>, members: usize) -> (Vec<WaveLayout>, Vec<Placement>) {
    let waves = rules.waves.iter().map(|rule| WaveLayout {
        name: rule.name.as_str().into(),
        fault: rule.fault.clone(),
        pacing: rule.pacing.clone(),
        ..WaveLayout::default()
    });
    (waves.collect(), family.apps[..members].iter().map(|member| place_member(rules, member)).collect())
}

fn place_member(rules: &Rules, app: &App) -> Placement {
    let mut waves = rules.naming(app);
    if waves.is_empty() {
        waves = rules.matching(app).collect();
        let asks_number = |wave: &usize| rules.waves[*wave].criteria.as_ref().is_some_and(|it| it.sync_wave.is_some());
        if app.shape.sync_wave.number().is_none() && waves.iter().any(asks_number) {
            return (waves.first().copied(), Some(malformed_sync_wave("its", app)));
        }
    }
    let mistake = match waves[..] {
        [] => {
            Some((Reason::NoWave, "it matches no wave, so it is held; add it to one, or remove its label".to_owned()))
        }
        [_] => None,
        [first, second, ..] => {
            let (first, second) = (&rules.waves[first].name, &rules.waves[second].name);
            let message = format!("it matches the waves {first:?} and {second:?}, so it is held; name it in only one");
            Some((Reason::SeveralWaves, message))
        }
    };
    (waves.first().copied(), mistake)
}

fn rolling_sync_conflict(family: &Family<'_>, member: usize) -> Option<(Reason, String)> {
    let set = family.apps[family.owners[member].slot()?];
    set.shape.rolling_sync.then(|| {
        let message = format!(
            "the RollingSync of ApplicationSet {} also drives it, so it is held; remove that strategy, or the label",
            set.key
        );
        (Reason::RollingSyncConflict, message)
    })
}

/// Adds the Applications that the waves wait for without syncing them. Returns each with its wave.
fn observe<'a>(rules: &Rules, catalog: &'a Catalog, family: &mut Family<'a>) -> Vec<(usize, usize)> {
    let matched = rules.terms().into_iter().flat_map(|term| catalog.candidates(term));
    let named = rules.named_keys().filter_map(|key| catalog.get(&key));
    let candidates: BTreeMap<&Key, &Arc<App>> = (matched.chain(named))
        .filter(|app| !app.is_member_of(&rules.gate) && rules.could_hold(app))
        .map(|app| (&app.key, app))
        .collect();

    let first_stranger = family.apps.len();
    let mut observed = Vec::new();
    for app in candidates.into_values() {
        let owns_members = family.position(&app.key).is_some_and(|slot| slot < first_stranger);
        let by_match = || rules.matching(app).next().filter(|_| !owns_members);
        if let Some(wave) = rules.naming(app).first().copied().or_else(by_match) {
            observed.push((family.add(app), wave));
        }
    }
    family.climb(first_stranger, true);
    observed
}

fn missing(rule: &WaveRule, wave: &WaveLayout, family: &Family<'_>) -> Vec<Missing> {
    if rule.optional || rule.fault.is_some() {
        return Vec::new();
    }
    let held = wave.slots.iter().map(|slot| &family.apps[*slot].key);
    let present: BTreeSet<String> = match rule.names.is_empty() {
        true => BTreeSet::new(),
        false => held.flat_map(|key| [key.name.to_string(), key.to_string()]).collect(),
    };
    let mut missing: Vec<Missing> =
        rule.names.iter().filter(|name| !present.contains(*name)).cloned().map(Missing::Name).collect();

    if let Some((criteria, globs)) = rule.criteria.as_ref().and_then(|it| Some((it, it.namespaces.as_ref()?))) {
        // An Application that another wave took by name still shows that the namespace is no typo.
        let known = family.apps.iter().filter(|app| app.is_visible_to(family.gate) && criteria.admit(app));
        let bound: BTreeSet<&str> = known.map(|app| app.shape.destination.namespace_or_scope()).collect();
        missing
            .extend(globs.literals.iter().filter(|it| !bound.contains(it.as_str())).cloned().map(Missing::Namespace));
    }
    if missing.is_empty() && wave.slots.is_empty() {
        missing.push(Missing::Anything);
    }
    missing
}
