//! What a member's team may be told. Whoever may see an Application reads its Events and its operation, and Argo CD
//! grants that by project, to people who may have no right to the gate or to its other Applications.

use crate::engine::view::View;
use crate::model::{App, Kind};

#[derive(Clone, Copy)]
pub struct Team<'a> {
    pub view: &'a View<'a>,
    pub member: &'a App,
}

impl Team<'_> {
    /// Whether it may know the gate's waves and suspensions. The gate's name is in the member's labels.
    pub fn sees_gate(&self) -> bool {
        let gate = &self.view.rules.gate;
        self.member.key.namespace == gate.namespace
            || self.view.facts.catalog.gates.get(gate).is_some_and(|it| it.visible)
    }

    fn sees(&self, other: &App) -> bool {
        other.shape.visible
            || (&other.key.namespace, &other.project) == (&self.member.key.namespace, &self.member.project)
    }

    /// Whether the member's own `depends-on` spells out its name. A glob could match what the team has never heard of.
    fn has_named(&self, other: &App) -> bool {
        let mut entries = self.member.shape.depends_on.iter().flat_map(|text| text.split(',')).map(str::trim);
        entries.any(|entry| {
            other.key.is_called(entry) && (entry.contains('/') || other.key.namespace == self.member.key.namespace)
        })
    }

    /// Its name and its state, as far as the team may know them. Its own messages are never quoted.
    pub fn application(&self, other: &App, state: Option<&str>) -> String {
        let kind = if other.key.kind == Kind::Application { "Application" } else { "ApplicationSet" };
        match state {
            Some(state) if self.sees(other) => format!("{kind} {} ({state})", other.key),
            _ if self.sees(other) || self.has_named(other) => format!("{kind} {}", other.key),
            _ => format!("an {kind} of another team"),
        }
    }

    pub fn wave(&self, name: &str) -> String {
        if self.sees_gate() { format!("wave {name:?}") } else { "a wave of its gate".to_owned() }
    }
}
