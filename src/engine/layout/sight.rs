//! Which Applications exist for a gate. It takes the consent of both sides.

use std::sync::Arc;

use super::budget;
use super::effort::Effort;
use super::rules::Rules;
use super::scope::{Exclusion, Scope};
use crate::model::{App, Catalog, GateKey, Key};

pub struct Sight<'a> {
    pub(super) rules: &'a Rules,
    pub(super) catalog: &'a Catalog,
    pub(super) effort: Effort,
}

impl<'a> Sight<'a> {
    pub fn new(rules: &'a Rules, catalog: &'a Catalog) -> Self {
        Self { rules, catalog, effort: Effort::of(budget::STEPS) }
    }

    /// Whether the gate may know of it at all, owners aside.
    pub(super) fn sees(&self, app: &App) -> bool {
        app.is_visible_to(&self.rules.gate) && self.covers(app)
    }

    /// Why the gate does not take an Application that has its label.
    pub fn exclusion(&self, labelled: &App) -> Option<Exclusion> {
        let rules = self.rules;
        let has_wave = || {
            rules.is_derived()
                || !rules.naming(labelled).is_empty()
                || rules.matching(labelled, &self.effort).next().is_some()
        };
        let exclusion = if labelled.key.namespace == rules.gate.namespace || rules.fault.is_some() {
            None
        } else if !self.covers(labelled) {
            Some(Exclusion::Unlisted)
        } else if self.disregards(labelled) {
            Some(Exclusion::NeverAccepted)
        } else {
            // A namespace that the gate lists is trusted like its own, so a mistake there stalls it.
            (!rules.scope.is_given() && !has_wave()).then_some(Exclusion::NoWave)
        };
        exclusion.filter(|_| !self.effort.is_spent())
    }

    /// Nothing, unless that gate lies in this one's namespace or is visible. It then vouches for its members.
    pub fn members_of_other(&self, gate: &'a GateKey) -> impl Iterator<Item = &'a Arc<App>> {
        let catalog = self.catalog;
        let outline = catalog.gates.get(gate).filter(|it| it.visible || gate.namespace == self.rules.gate.namespace);
        let scope = outline.and_then(|outline| Scope::of(outline.application_namespaces.as_deref()).ok());
        let members = scope.is_some().then(|| catalog.members_of(gate)).into_iter().flatten();
        let scope = scope.unwrap_or_default();
        members.filter(move |app| {
            let is_stranger = app.key.namespace != gate.namespace && catalog.orphans.contains(&app.key);
            !is_stranger && scope.covers_within(gate, app, catalog.own_namespace_only, &self.effort)
        })
    }

    /// Anyone can aim an Application at any destination, but Argo CD accepts only what its project allows.
    pub(super) fn disregards(&self, app: &App) -> bool {
        self.rules.distrusts(app) && !self.is_named(app)
    }

    fn covers(&self, app: &App) -> bool {
        self.rules.scope.covers_within(&self.rules.gate, app, self.catalog.own_namespace_only, &self.effort)
    }

    /// Anyone can also copy a bare name, which then means the original.
    fn is_named(&self, app: &App) -> bool {
        let (rules, name) = (self.rules, &app.key.name);
        let is_copy = || {
            let mut members = self.catalog.members_of(&rules.gate).take_while(|_| self.effort.spend(8));
            self.catalog.get(&Key::application(rules.gate.namespace.clone(), name)).is_some()
                || members.any(|member| member.key.name == *name && !rules.distrusts(member))
        };
        rules.waves_listing(&app.key.to_string()).next().is_some() || !rules.naming(app).is_empty() && !is_copy()
    }
}
