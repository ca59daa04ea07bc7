//! Gates that wait for each other's Applications.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use crate::engine::facts::Waits;
use crate::engine::graph::{AppId, Flow};
use crate::engine::layout::Role;
use crate::engine::standing::Explainer;
use crate::engine::view::View;
use crate::engine::wait::Wait;
use crate::model::{GateKey, Key};

pub fn waits_for_other_gates(Explainer { view, standing, waits, .. }: Explainer<'_>) -> Option<Waits> {
    let needs_its_gate = |app: &AppId, role: Role| {
        view.graph.place(*app).role == role && matches!(waits[*app], Some(Wait::OutOfSync | Wait::Turn | Wait::Drifted))
    };
    let is_awaited = |app: &AppId| needs_its_gate(app, Role::Observed) && view.app(*app).shape.gate.is_some();
    view.graph.apps().take(waits.len()).find(is_awaited)?;
    let mut held = BTreeMap::new();
    view.graph.flow_up(|id, below: Option<Reverse<AppId>>| {
        let cause = below.map(|it| view.app(it.0)).and_then(|app| Some((app.key.clone(), app.shape.gate.clone()?)));
        let members = view.graph.apps_of(id).filter(|app| needs_its_gate(app, Role::Member));
        held.extend(members.filter_map(|app| Some((view.app(app).key.clone(), cause.clone()?))));
        let awaited = view.graph.apps_of(id).filter(|app| !standing.batches[id].is_skipped && is_awaited(app));
        awaited.map(|app| Some(Reverse(app))).fold(below, Flow::join)
    });
    (!held.is_empty()).then_some(Waits(held))
}

/// Names only what this gate may see: its own members, what it observes, and the gate in that one's label.
pub fn describe_cycle(view: &View<'_>, own: &Waits) -> Option<String> {
    let (this, mut visited) = (&view.rules.gate, BTreeSet::new());
    let next =
        |(awaited, gate): &&(Key, GateKey)| if gate == this { own } else { view.facts.waits.get(gate)? }.0.get(awaited);
    let cycle = own.0.values().find_map(|first| {
        let path: Vec<_> = std::iter::successors(Some(first), next).take_while(|step| visited.insert(*step)).collect();
        let again = next(path.last()?)?;
        let mut cycle = path[path.iter().position(|step| *step == again)?..].to_vec();
        let own_member = cycle.iter().position(|(_, gate)| gate == this)?;
        cycle.rotate_left(own_member + 1);
        Some(cycle)
    })?;
    let others = cycle.iter().position(|(_, gate)| gate == this)?;
    let through = match others.saturating_sub(1) {
        0 => String::new(),
        1 => ", through one more gate,".to_owned(),
        more => format!(", through {more} more gates,"),
    };
    let ((first, holder), (awaited, _)) = (cycle[0], cycle[others]);
    Some(format!(
        "gates wait for each other in a cycle: {this} waits for Application {first}, which gate {holder} holds while it \
         waits{through} for Application {awaited}, which {this} holds; reorder the waves of one of them"
    ))
}
