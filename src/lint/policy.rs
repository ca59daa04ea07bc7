//! `wave-policy`.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::crds::Providers;
use super::{Report, Rule, Severity, knowledge, references};
use crate::engine::layout::Layout;
use crate::manifests::{Application, Bundle, Object, Phase, Repository, earlier_of};

const USUAL_ORDER: &str =
    "the usual order is CRDs and RBAC, operators, their resources, config, workloads, edge routing";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Layer {
    Foundation,
    Operator,
    Resource,
    Config,
    Workload,
    Edge,
}

impl Layer {
    fn of<'a>(object: &'a Object, providers: &Providers<'a>) -> Option<Self> {
        if knowledge::is_long_lived(object) {
            let is_operator = object.name().split('-').any(|word| word == "operator")
                || ["-controller", "-controller-manager"].iter().any(|end| object.name().ends_with(end))
                || knowledge::operator_groups(object.name()).is_some();
            return Some(if is_operator { Self::Operator } else { Self::Workload });
        }
        match (&*object.group, &*object.kind) {
            _ if knowledge::is_edge(object) => Some(Self::Edge),
            ("apiextensions.k8s.io" | "rbac.authorization.k8s.io", _) | ("", "ServiceAccount") => {
                Some(Self::Foundation)
            }
            ("", "ConfigMap" | "Secret") | (_, "ExternalSecret" | "SealedSecret") => Some(Self::Config),
            // These describe Applications or watch workloads, and may stand anywhere.
            ("argoproj.io" | "wavegate.io" | "monitoring.coreos.com" | "keda.sh" | "autoscaling.k8s.io", _) => None,
            _ => providers.is_custom(object).then_some(Self::Resource),
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Foundation => "CRDs and RBAC",
            Self::Operator => "operators",
            Self::Resource => "operators' resources",
            Self::Config => "config",
            Self::Workload => "workloads",
            Self::Edge => "edge routing",
        }
    }
}

/// Something with a layer and a wave's name. The rank is a resource's sync-wave, or an Application's batch.
struct Entry<'a> {
    object: &'a Object,
    layer: Layer,
    rank: i64,
    wave: String,
}

pub fn check<'a>(repository: &'a Repository, providers: &Providers<'a>, report: &mut Report) {
    for bundle in repository.bundles.iter().filter(|bundle| !bundle.is_inexact) {
        check_bundle(repository, providers, bundle, report);
    }
    let layers: Vec<_> = repository.bundles.iter().map(|bundle| main_layer(repository, providers, bundle)).collect();
    for (index, gate) in repository.orders().enumerate() {
        // Siblings are compared, since each parent may bring a whole stack of its own.
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for wave in &gate.waves {
            for (application, entry) in wave.applications.iter().zip(&wave.entries) {
                let (application, rank) = (&repository.applications[*application], gate.layout.entries[*entry].batch);
                let is_ordered_here = application.positions.first().is_some_and(|position| position.gate == index);
                if let Some(layer) = application_layer(application, providers, &layers).filter(|_| is_ordered_here) {
                    let (object, wave) = (repository.object(application.object), format!("wave {}", wave.name));
                    let entry = Entry { object, layer, rank: rank.into(), wave };
                    groups.entry((application.parent, &application.cluster)).or_default().push(entry);
                }
            }
        }
        match gate.layout.is_line() {
            true => groups.values().for_each(|entries| report_inversions(entries, report)),
            false => groups.values().for_each(|entries| report_inverted_paths(entries, &gate.layout, report)),
        }
    }
}

fn application_layer(application: &Application, providers: &Providers, layers: &[Option<Layer>]) -> Option<Layer> {
    if providers.is_known_operator(application) { Some(Layer::Operator) } else { layers[application.bundle?] }
}

/// What an Application is for: one with a workload also brings that workload's RBAC, config and routes.
fn main_layer<'a>(repository: &'a Repository, providers: &Providers<'a>, bundle: &'a Bundle) -> Option<Layer> {
    // A few manifests beside a chart say nothing of what the chart is.
    if bundle.is_partial || repository.synced(bundle).any(Object::is_application) {
        return None;
    }
    let layers: Vec<Layer> = repository.synced(bundle).filter_map(|object| Layer::of(object, providers)).collect();
    if layers.contains(&Layer::Workload) && repository.synced(bundle).any(Object::is_crd) {
        return Some(Layer::Operator);
    }
    let telling = [Layer::Operator, Layer::Workload, Layer::Edge, Layer::Resource, Layer::Config, Layer::Foundation];
    telling.into_iter().find(|layer| layers.contains(layer))
}

fn check_bundle<'a>(repository: &'a Repository, providers: &Providers<'a>, bundle: &'a Bundle, report: &mut Report) {
    let objects = || repository.synced(bundle);
    let by_name: HashMap<_, _> =
        objects().map(|object| ((&*object.kind, object.namespace(), object.name()), object)).collect();
    let mut used = HashSet::new();
    for user in objects() {
        for (kind, name) in references::required(user) {
            used.insert(name);
            if let Some(needed) = by_name.get(&(kind, user.namespace(), name)).filter(|needed| needed.step > user.step)
            {
                let message = format!(
                    "{user} in {} cannot start without {needed} in {}, so a first sync never gets that far",
                    user.step, needed.step
                );
                let fix = format!("apply {needed} no later than {user}");
                report.add((Rule::WavePolicy, Severity::Warning), user, user.wave_place(), message, fix);
            }
        }
        if providers.is_custom(user) && Layer::of(user, providers) == Some(Layer::Resource) {
            user.node["spec"].each_text(&mut |text| {
                used.insert(text);
            });
        }
    }
    // Config and accounts belong just before whatever uses them, which the loop above has checked.
    let is_placed_by_use = |object: &Object, layer| {
        (layer == Layer::Config || object.kind == "ServiceAccount") && used.contains(object.name())
    };
    let entries = objects().filter(|object| object.step.phase == Phase::Sync && object.hook().is_none());
    let entries = entries.filter_map(|object| {
        let layer = Layer::of(object, providers).filter(|layer| !is_placed_by_use(object, *layer))?;
        Some(Entry { object, layer, rank: object.step.wave, wave: object.step.to_string() })
    });
    report_inversions(&entries.collect::<Vec<_>>(), report);
}

/// Reports the earliest entry of each layer that comes before one of a lower layer.
fn report_inversions(entries: &[Entry], report: &mut Report) {
    let mut spans = BTreeMap::<Layer, (&Entry, &Entry)>::new();
    for entry in entries {
        let (first, last) = spans.entry(entry.layer).or_insert((entry, entry));
        if entry.rank < first.rank {
            *first = entry;
        }
        if entry.rank > last.rank {
            *last = entry;
        }
    }
    for (layer, (early, _)) in &spans {
        let mut below = spans.range(..layer).rev().map(|(_, (_, last))| last);
        // crd-order speaks of a resource and its CRD.
        let is_for_crd_order = |late: &Entry| *layer == Layer::Resource && late.object.is_crd();
        if let Some(late) = below.find(|late| late.rank > early.rank && !is_for_crd_order(late)) {
            report_inversion(early, late, report);
        }
    }
}

/// The same on a graph, where a lower rank comes first only if a path says so.
fn report_inverted_paths(entries: &[Entry], layout: &Layout, report: &mut Report) {
    let layers: BTreeSet<Layer> = entries.iter().map(|entry| entry.layer).collect();
    for layer in layers.into_iter().skip(1) {
        let of_layer = entries.iter().filter(|entry| entry.layer == layer);
        let earlier = earlier_of(layout, of_layer.map(|entry| (entry.rank as u32, entry)));
        let mut lower = entries.iter().filter(|entry| entry.layer < layer);
        if let Some((early, late)) = lower.find_map(|late| Some((earlier[late.rank as usize]?, late))) {
            report_inversion(early, late, report);
        }
    }
}

fn report_inversion(early: &Entry, late: &Entry, report: &mut Report) {
    let describe = |entry: &Entry| format!("{} ({}, {})", entry.object, entry.layer.name(), entry.wave);
    let message = format!("{} comes before {}", describe(early), describe(late));
    report.add((Rule::WavePolicy, Severity::Note), early.object, early.object.wave_place(), message, USUAL_ORDER);
}
