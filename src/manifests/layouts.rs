//! Laying out the input's gates as the controller would.

use crate::api::{Reason, Wave, WaveGateSpec};
use crate::engine::layout::{Layout, Problem, Rules, Sight};
use crate::model::{Catalog, GateKey, GateOutline, Key};

/// Adds what other gates need to know of this one.
pub fn outline(key: &GateKey, spec: &WaveGateSpec, visible: bool, catalog: &mut Catalog) {
    let application_namespaces = spec.application_namespaces.clone();
    catalog.gates.insert(key.clone(), GateOutline { visible, application_namespaces });
    if catalog.members_of(key).any(|member| member.key.namespace != key.namespace) {
        let rules = Rules::of(key.clone(), spec);
        let sight = Sight::new(&rules, catalog);
        let excluded = catalog.members_of(key).filter(|member| sight.exclusion(member).is_some());
        let orphans: Vec<Key> = excluded.map(|member| member.key.clone()).collect();
        catalog.orphans.extend(orphans);
    }
}

/// All members in one wave, so that whatever is wrong with it is wrong under any waves.
pub fn edges_alone(key: &GateKey, catalog: &Catalog) -> Layout {
    let wave = Wave { name: "all".to_owned(), namespaces: vec!["*".to_owned()], ..Wave::default() };
    let application_namespaces = Some(vec!["*".to_owned()]);
    let spec = WaveGateSpec { waves: vec![wave], application_namespaces, ..WaveGateSpec::default() };
    Layout::of(&Rules::of(key.clone(), &spec), catalog)
}

/// In a cluster, a foreign member that the gate leaves out is not the gate's problem. In one input with it, it is.
pub fn lay_out(rules: &Rules, catalog: &Catalog) -> Layout {
    let (mut layout, sight) = (Layout::of(rules, catalog), Sight::new(rules, catalog));
    layout.problems.extend(catalog.members_of(&rules.gate).filter_map(|member| {
        let message = sight.exclusion(member)?.message();
        Some(Problem { reason: Reason::NoWave, application: Some(member.key.clone()), wave: None, message })
    }));
    layout
}
