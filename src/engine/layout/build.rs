//! The layout, and how it is built from a gate's rules and the catalog.

use std::collections::{BTreeMap, BTreeSet};

use super::batches::Builder;
use super::budget;
use super::dependencies::{Dependencies, Mistake, Resolver};
use super::family::Family;
use super::leaving::Leaving;
use super::parts::{Batch, Entry, Holds, Place, Problem, Role, WaveLayout};
use super::placement::{derive, missing, observe, place_members, rolling_sync_conflict};
use super::rules::Rules;
use super::sight::Sight;
use crate::api::{Reason, keys};
use crate::model::{Catalog, GateKey, Term, TermId};

const LONGEST_LABEL_VALUE: usize = 63;

/// Where everything stands in one gate. It changes only with the spec or with an Application's shape.
#[derive(Debug, Default, PartialEq)]
pub struct Layout {
    /// Lowest first.
    pub waves: Vec<WaveLayout>,
    pub entries: Vec<Entry>,
    /// Each after all that it needs.
    pub batches: Vec<Batch>,
    pub dependencies: Dependencies,
    /// Empty unless the gate deletes in order.
    pub leaving: Leaving,
    pub problems: Vec<Problem>,
    /// What holds nothing up, and is likely a mistake.
    pub warnings: Vec<Problem>,
    /// An object of which one of these is true may be, or become, an entry or an entry's owner.
    pub watched: Vec<TermId>,
    /// The gate gives no `applicationNamespaces`, and the platform has made that mean none.
    pub own_namespace_only: bool,
    /// The gate is malformed as a whole, or over its budget. The layout then has no Applications.
    pub is_held: bool,
}

impl Layout {
    pub fn of(rules: &Rules, catalog: &Catalog) -> Self {
        let mut layout = Self::within_budget(rules, catalog).unwrap_or_else(|fault| Self::held(rules, &fault));
        layout.own_namespace_only = catalog.own_namespace_only && !rules.scope.is_given();
        layout.problems.extend(name_problem(&rules.gate));
        layout.problems.sort_by_key(|problem| problem.reason);
        layout.entries.shrink_to_fit();
        layout.watched.shrink_to_fit();
        layout
    }

    fn within_budget(rules: &Rules, catalog: &Catalog) -> Result<Self, String> {
        if let Some(fault) = &rules.fault {
            return Err(fault.to_string());
        }
        let sight = Sight::new(rules, catalog);
        let layout = Self::arrange(&sight)?;
        if sight.effort.is_spent() {
            let limit = budget::STEPS / 1_000_000;
            return Err(format!(
                "its globs and selectors take more than a gate's budget of {limit} million steps to match"
            ));
        }
        excess(&rules.gate, layout.watched.len(), catalog).map_or(Ok(layout), Err)
    }

    /// Has no Applications, and no wave that can pass.
    fn held(rules: &Rules, fault: &str) -> Self {
        let names = rules.waves.iter().map(|wave| wave.name.as_str()).chain(rules.is_derived().then_some("0"));
        let wave = |(batch, name): (usize, &str)| WaveLayout {
            name: name.into(),
            batch,
            fault: Some(fault.to_owned()),
            ..WaveLayout::default()
        };
        let batch = |wave: u32| Batch { wave, holds: Holds::Wave, needs: wave.checked_sub(1).into_iter().collect() };
        let message = format!("{fault}; correct the gate");
        // With fewer Applications it may fit its budget again.
        let watched = [Term::MemberOf(&rules.gate), Term::LivesIn(&rules.gate.namespace), Term::Visible];
        Self {
            batches: (0..names.clone().count() as u32).map(batch).collect(),
            waves: names.enumerate().map(wave).collect(),
            problems: vec![Problem { reason: Reason::InvalidSpec, application: None, wave: None, message }],
            watched: watched.iter().map(Term::id).collect(),
            is_held: true,
            ..Self::default()
        }
    }

    fn arrange(sight: &Sight<'_>) -> Result<Self, String> {
        let Sight { rules, catalog, .. } = sight;
        let mut family = Family::new(sight);
        for member in catalog.members_of(&rules.gate).filter(|member| sight.exclusion(member).is_none()) {
            family.add(member);
        }
        let members = family.apps.len();
        family.climb(0, false);

        let (waves, placements) =
            if rules.is_derived() { derive(rules, &family, members) } else { place_members(&family, members) };
        let mut observed = observe(&mut family);

        let mut placed: Vec<Option<usize>> = placements.iter().map(|(wave, _)| *wave).collect();
        placed.resize(family.apps.len(), None);
        observed.iter().for_each(|(entry, wave)| placed[*entry] = Some(*wave));
        let Resolver { found: dependencies, mistakes, warnings, .. } = Resolver::run(&mut family, members, &placed)?;
        family.climb(placed.len(), true);
        let aside = place_aside(&dependencies, &placed);
        observed.extend(aside.clone());

        let mut layout = Self { waves, dependencies, ..Self::default() };
        layout.entries = (family.apps.iter().zip(&family.owners).enumerate())
            .map(|(index, (app, owner))| Entry {
                key: app.key.clone(),
                role: if index < members { Role::Member } else { Role::Owner },
                wave: None,
                place: 0,
                batch: 0,
                passes_later: false,
                held: None,
                owner: owner.clone(),
                serves: None,
            })
            .collect();
        layout.report_faults();
        for (member, (wave, mistake)) in placements.into_iter().enumerate() {
            layout.entries[member].wave = wave;
            if let Some((reason, message)) = mistake.or_else(|| rolling_sync_conflict(&family, member)) {
                layout.entries[member].held = Some(reason);
                layout.report(member, reason, message);
            }
        }
        for (entry, wave) in observed {
            (layout.entries[entry].role, layout.entries[entry].wave) = (Role::Observed, Some(wave));
        }
        layout.fill_waves(&family);
        layout.relate_parents(&family);
        for (wave, rule) in layout.waves.iter_mut().zip(&rules.waves) {
            wave.missing = missing(rule, wave, &family);
        }
        layout.put_in_order(&aside.into_keys().collect(), mistakes, warnings);
        if rules.deletes_in_order {
            layout.take_out(Leaving::of(&family, &layout.entries, &layout.dependencies));
        }

        let known = family.apps.iter().map(|app| app.key.clone()).chain(rules.named_keys());
        family.terms.extend(known.map(|key| Term::Is(&key).id()));
        layout.watched = family.terms.into_iter().collect();
        Ok(layout)
    }

    /// For each wave, whether this one comes after it, directly or not.
    pub fn waves_below(&self, wave: usize) -> Vec<bool> {
        let mut is_below = vec![false; self.waves.len()];
        for upper in (0..=wave).rev() {
            if upper == wave || is_below[upper] {
                self.waves[upper].after.iter().for_each(|lower| is_below[*lower] = true);
            }
        }
        is_below
    }

    /// Whether each wave comes after the one before it, and no Application names another.
    pub fn is_line(&self) -> bool {
        self.dependencies.named.is_empty() && self.are_waves_in_line()
    }

    fn are_waves_in_line(&self) -> bool {
        self.waves.iter().enumerate().all(|(index, wave)| wave.after.last().copied() == index.checked_sub(1))
    }

    fn put_in_order(&mut self, aside: &BTreeSet<usize>, mistakes: Vec<Mistake>, warnings: Vec<Mistake>) {
        let (batches, cycles) = Builder::run(&mut self.waves, &mut self.entries, &self.dependencies, aside);
        self.batches = batches;
        for (member, reason, message) in mistakes.into_iter().chain(cycles) {
            self.entries[member].held = Some(reason);
            self.report(member, reason, message);
        }
        self.warnings = warnings.into_iter().map(|warning| self.problem(warning)).collect();
    }

    /// Their batches stay, empty, and with them the edges by which the deletions are ordered.
    fn take_out(&mut self, leaving: Leaving) {
        for wave in &mut self.waves {
            wave.entries.retain(|entry| !leaving.is_out(*entry));
            wave.parents.retain(|entry| !leaving.is_out(*entry));
        }
        for batch in &mut self.batches {
            if matches!(batch.holds, Holds::App(entry) | Holds::Parent(entry) if leaving.is_out(entry as usize)) {
                batch.holds = Holds::Nothing;
            }
        }
        let out: Vec<usize> = leaving.leavers.keys().copied().filter(|entry| leaving.is_out(*entry)).collect();
        out.iter().for_each(|entry| (self.entries[*entry].wave, self.entries[*entry].held) = (None, None));
        let keys: BTreeSet<_> = out.iter().map(|entry| &self.entries[*entry].key).collect();
        for list in [&mut self.problems, &mut self.warnings] {
            list.retain(|problem| problem.application.as_ref().is_none_or(|key| !keys.contains(key)));
        }
        self.leaving = leaving;
    }

    fn problem(&self, (entry, reason, message): Mistake) -> Problem {
        let Entry { key, wave, .. } = &self.entries[entry];
        Problem { reason, application: Some(key.clone()), wave: *wave, message }
    }

    fn report(&mut self, entry: usize, reason: Reason, message: String) {
        self.problems.push(self.problem((entry, reason, message)));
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
        for (index, entry) in self.entries.iter().enumerate() {
            entry.wave.into_iter().for_each(|wave| self.waves[wave].entries.push(index));
        }
        let place_of = |entry: usize| {
            let destination = &family.apps[entry].shape.destination;
            let namespace = match destination.namespace.is_empty() {
                true => destination.namespace_or_scope().into(),
                false => destination.namespace.clone(),
            };
            Place { namespace, cluster: destination.cluster().clone() }
        };
        for wave in &mut self.waves {
            wave.entries.sort_by_key(|entry| &family.apps[*entry].key);
            wave.places = wave.entries.iter().map(|entry| place_of(*entry)).collect();
            wave.places.sort_unstable();
            wave.places.dedup();
            // Most waves are small, and their spare room adds up.
            wave.places.shrink_to_fit();
            wave.entries = wave.entries.to_vec();
            for entry in &wave.entries {
                self.entries[*entry].place = wave.places.binary_search(&place_of(*entry)).unwrap_or_default() as u32;
            }
        }
    }

    fn relate_parents(&mut self, family: &Family<'_>) {
        let mut last_descendant: BTreeMap<usize, usize> = BTreeMap::new();
        // Sync-wave annotations can make thousands of waves, but those are in a line.
        let waves = 0..if self.are_waves_in_line() { 0 } else { self.waves.len() };
        let below: Vec<Vec<bool>> = waves.map(|wave| self.waves_below(wave)).collect();
        let is_below = |lower: usize, upper: usize| below.get(upper).map_or(lower < upper, |waves| waves[lower]);
        for child in 0..self.entries.len() {
            let Some(wave) = self.entries[child].wave else { continue };
            let mut proven = family.owners[child].proven();
            while let Some(ancestor) = proven {
                let serves = &mut self.entries[ancestor].serves;
                *serves = Some(serves.map_or(wave, |lowest| lowest.min(wave)));
                proven = family.owners[ancestor].proven();
            }
            for ancestor in family.ancestors(child) {
                let Entry { key, role, wave: Some(above), .. } = &self.entries[ancestor] else { continue };
                if is_below(*above, wave) {
                    let last = last_descendant.entry(ancestor).or_default();
                    *last = wave.max(*last);
                } else if is_below(wave, *above) && *role == Role::Member {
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
            self.entries[parent].passes_later = true;
            self.waves[wave].parents.push(parent);
        }
    }
}

/// A dependency that no wave holds is observed, and shown in the lowest wave that names it.
fn place_aside(dependencies: &Dependencies, placed: &[Option<usize>]) -> BTreeMap<usize, usize> {
    let mut lowest_of_glob = vec![usize::MAX; dependencies.globs.len()];
    let mut named = Vec::new();
    for (wave, names) in dependencies.named.iter().filter_map(|(member, names)| Some((placed[*member]?, names))) {
        names.globs.iter().for_each(|glob| lowest_of_glob[*glob] = wave.min(lowest_of_glob[*glob]));
        named.push((wave, &names.applications));
    }
    let mut aside = BTreeMap::new();
    for (wave, entries) in
        named.into_iter().chain(lowest_of_glob.into_iter().zip(dependencies.globs.iter().map(|it| &it.1)))
    {
        for entry in entries.iter().filter(|entry| placed.get(**entry).is_none_or(Option::is_none)) {
            aside.entry(*entry).and_modify(|lowest: &mut usize| *lowest = wave.min(*lowest)).or_insert(wave);
        }
    }
    aside
}

/// Why the gate may not follow so many objects.
fn excess(gate: &GateKey, follows: usize, catalog: &Catalog) -> Option<String> {
    let (whose, limit) = if follows > budget::GATE_FOLLOWS {
        ("a gate's", budget::GATE_FOLLOWS)
    } else if follows + catalog.followed_beside(gate) > budget::NAMESPACE_FOLLOWS {
        ("its namespace's", budget::NAMESPACE_FOLLOWS)
    } else {
        return None;
    };
    Some(format!("it would follow {follows} objects, which takes it past {whose} budget of {limit}"))
}

fn name_problem(gate: &GateKey) -> Option<Problem> {
    (gate.name.len() > LONGEST_LABEL_VALUE).then(|| {
        let message = format!(
            "its name has {} characters and the label {} holds {LONGEST_LABEL_VALUE} at most, so no Application can \
             join it; create the gate under a shorter name",
            gate.name.len(),
            keys::GATE
        );
        Problem { reason: Reason::InvalidSpec, application: None, wave: None, message }
    })
}
