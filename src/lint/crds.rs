//! `crd-order`, `crd-from-child` and `skip-dry-run`.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{Report, Rule, Severity, knowledge};
use crate::api::keys;
use crate::manifests::{Application, Bundle, Object, Order, Phase, Relation, Repository};

const SKIP_DRY_RUN: &str = "SkipDryRunOnMissingResource=true";

/// A group and a kind.
pub type Kind<'a> = (&'a str, &'a str);

pub fn kind_of(object: &Object) -> Kind<'_> {
    (&object.group, &object.kind)
}

/// The CRDs among these objects, by the kind that each defines. Of two, the one that is applied first.
pub fn definitions<'a>(objects: impl Iterator<Item = &'a Object>) -> HashMap<Kind<'a>, &'a Object> {
    let mut definitions = HashMap::new();
    for crd in objects.filter(|object| object.is_crd()) {
        let spec = &crd.node["spec"];
        let known: &mut &Object =
            definitions.entry((spec["group"].text(), spec["names"]["kind"].text())).or_insert(crd);
        if crd.step < known.step {
            *known = crd;
        }
    }
    definitions
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Evidence {
    /// It is only called like a known operator, or another Application may bring the CRDs.
    Hint,
    /// It installs a known operator's chart.
    Chart,
    /// The CRD is among its manifests.
    Manifest,
}

/// Which Applications install which CRDs.
pub struct Providers<'a> {
    /// By cluster and kind. A chart's entry has no kind, and stands for its whole group.
    by_kind: HashMap<(&'a str, Kind<'a>), Vec<(&'a Application, Evidence)>>,
    defined: HashMap<Kind<'a>, &'a Object>,
    /// The objects of the Applications that install a known operator.
    operators: HashSet<usize>,
}

impl<'a> Providers<'a> {
    pub fn of(repository: &'a Repository) -> Self {
        let in_bundle: Vec<_> =
            repository.bundles.iter().map(|bundle| definitions(repository.synced(bundle))).collect();
        let (mut by_kind, mut operators) = (HashMap::<_, Vec<_>>::new(), HashSet::new());
        // Charts can be told to leave their CRDs to such an Application.
        let brings_crds = |application: &&Application| application.key.name.contains("crd");
        let clusters: HashSet<_> = repository.applications.iter().filter(brings_crds).map(|it| &it.cluster).collect();
        for application in &repository.applications {
            let may_not = clusters.contains(&application.cluster) && !brings_crds(&application);
            let mut provide = |kind, evidence| {
                by_kind.entry((&*application.cluster, kind)).or_default().push((application, evidence));
            };
            for kind in application.bundle.iter().flat_map(|bundle| in_bundle[*bundle].keys()) {
                provide(*kind, Evidence::Manifest);
            }
            for (groups, evidence) in known_operators(repository, application) {
                operators.insert(application.object);
                groups.iter().for_each(|group| provide((group, ""), if may_not { Evidence::Hint } else { evidence }));
            }
        }
        Self { by_kind, defined: definitions(repository.manifests.objects.iter()), operators }
    }

    /// The Applications that install this kind where `user` deploys.
    pub fn of_kind(&self, user: &'a Application, kind: Kind<'a>) -> Vec<(&'a Application, Evidence)> {
        let keys = [kind, (kind.0, "")].map(|kind| (&*user.cluster, kind));
        keys.iter().filter_map(|key| self.by_kind.get(key)).flatten().copied().collect()
    }

    pub fn is_custom(&self, object: &'a Object) -> bool {
        knowledge::is_custom(&object.group) || self.defined.contains_key(&kind_of(object))
    }

    pub fn is_known_operator(&self, application: &Application) -> bool {
        self.operators.contains(&application.object)
    }

    /// The custom resources of a bundle whose CRDs it does not bring, by kind.
    pub fn needed(&self, repository: &'a Repository, bundle: &'a Bundle) -> BTreeMap<Kind<'a>, Vec<&'a Object>> {
        let own = definitions(repository.synced(bundle));
        let mut needed = BTreeMap::<_, Vec<_>>::new();
        // Argo CD's own kinds exist wherever it runs.
        for object in repository.synced(bundle).filter(|object| self.is_custom(object) && !object.is_argo_cds()) {
            if !own.contains_key(&kind_of(object)) {
                needed.entry(kind_of(object)).or_default().push(object);
            }
        }
        needed
    }
}

fn known_operators(repository: &Repository, application: &Application) -> Vec<(&'static [&'static str], Evidence)> {
    let sources = repository.object(application.object).sources();
    let charts: Vec<&str> = sources.iter().filter_map(|source| source["chart"].as_str()).collect();
    let skips_crds = sources.iter().any(|source| source["helm"]["skipCrds"].is_true());
    let is_unseen = application.bundle.is_none_or(|bundle| repository.bundles[bundle].objects.is_empty());
    let (names, evidence) = if charts.is_empty() && is_unseen {
        (vec![&*application.key.name], Evidence::Hint)
    } else {
        (charts, Evidence::Chart)
    };
    let groups = names.into_iter().filter_map(|name| knowledge::operator_groups(name.rsplit('/').next()?));
    groups.map(|groups| (if skips_crds { &[][..] } else { groups }, evidence)).collect()
}

pub fn check<'a>(repository: &'a Repository, providers: &Providers<'a>, report: &mut Report) {
    for object in repository.manifests.objects.iter().filter(|object| object.set.is_none()) {
        check_skip(object, report);
    }
    for bundle in &repository.bundles {
        check_within(repository, bundle, report);
        for (kind, resources) in providers.needed(repository, bundle) {
            if bundle.owners.is_empty() {
                check_beside(repository, providers, bundle, (kind, &resources), report);
            }
            // The first Application at fault stands for all that share these files.
            let mut users = bundle.owners.iter().filter_map(|owner| repository.application(*owner));
            users.any(|user| check_across(repository, providers, user, (kind, &resources), report));
        }
    }
}

fn check_skip(object: &Object, report: &mut Report) {
    let in_template = object.node["spec"]["template"]["spec"]["syncPolicy"]["syncOptions"].items();
    let option = (object.sync_option(SKIP_DRY_RUN).or_else(|| object.policy_option(SKIP_DRY_RUN)))
        .or_else(|| in_template.iter().find(|option| option.text() == SKIP_DRY_RUN));
    if let Some(option) = option {
        let message = format!("{object} skips the dry run, which hides a missing CRD until the sync is under way");
        let fix = "sync the CRD from an Application in a lower wave of a gate, and remove the option";
        report.add((Rule::SkipDryRun, Severity::Note), object, object.place_of(option), message, fix);
    }
}

fn check_within(repository: &Repository, bundle: &Bundle, report: &mut Report) {
    let definitions = definitions(repository.synced(bundle));
    let mut noted = HashSet::new();
    for resource in repository.synced(bundle) {
        let Some(crd) = definitions.get(&kind_of(resource)) else { continue };
        let fix = match (resource.step.phase, crd.step.phase) {
            (Phase::PreSync, Phase::Sync | Phase::PostSync) | (Phase::Sync, Phase::PostSync) => {
                "apply the CRD in an earlier phase, or from an Application in a lower wave".to_owned()
            }
            _ => format!("give it a sync-wave above {}, or the CRD a lower one", crd.step.wave),
        };
        if resource.step < crd.step {
            let message = format!("{resource} is in {}, before its CRD {} in {}", resource.step, crd.name(), crd.step);
            report.add(
                (Rule::CrdOrder, Severity::error_if(!bundle.is_inexact)),
                resource,
                resource.wave_place(),
                message,
                fix,
            );
        } else if resource.step == crd.step && !bundle.is_inexact && noted.insert(kind_of(resource)) {
            let message =
                format!("{resource} shares {} with its CRD, so its operator may not be running yet", crd.step);
            report.add((Rule::CrdOrder, Severity::Note), resource, resource.wave_place(), message, fix);
        }
    }
}

/// Resources of one kind.
type Resources<'a, 'b> = (Kind<'a>, &'b [&'a Object]);

/// A folder of Applications and other objects whose parent is not in the input.
fn check_beside<'a>(
    repository: &'a Repository,
    providers: &Providers<'a>,
    bundle: &Bundle,
    (kind, resources): Resources<'a, '_>,
    report: &mut Report,
) {
    let candidates = [kind, (kind.0, "")].map(|kind| providers.by_kind.get(&(Application::LOCAL_CLUSTER, kind)));
    let candidates: Vec<_> = candidates.into_iter().flatten().flatten().collect();
    // Objects are listed in the order of the input.
    let is_beside = |child: &Application| bundle.objects.binary_search(&child.object).is_ok();
    if let Some((child, evidence)) = candidates.first().filter(|_| candidates.iter().all(|(child, _)| is_beside(child)))
    {
        let is_certain = *evidence >= Evidence::Chart && !bundle.is_inexact;
        report_from_child(repository, (child, is_certain), false, resources, report);
    }
}

/// Returns whether it found a fault.
fn check_across<'a>(
    repository: &'a Repository,
    providers: &Providers<'a>,
    user: &'a Application,
    (kind, resources): Resources<'a, '_>,
    report: &mut Report,
) -> bool {
    let parent = repository.object(user.object);
    let skips_all = parent.policy_option(SKIP_DRY_RUN).is_some();
    let (mut child, mut late) = (None, None);
    for (provider, evidence) in providers.of_kind(user, kind) {
        // The user's own child, through which a deeper provider is reached.
        let mut line = std::iter::once(provider).chain(repository.ancestors(provider));
        if let Some(own) = line.find(|link| repository.parent(link).is_some_and(|parent| parent.object == user.object))
        {
            child = child.or(Some((own, evidence)));
            continue;
        }
        let is_own = std::iter::once(user).chain(repository.ancestors(user)).any(|own| own.object == provider.object);
        match repository.compare(provider, user) {
            Some(order) if !is_own && order.relation != Relation::Before => {
                late = late.or(Some((provider, evidence, order)));
            }
            // It comes first, or delivers the user, or nothing in the input says that it does not.
            _ => return false,
        }
    }
    if let Some((child, evidence)) = child {
        let is_certain = evidence >= Evidence::Chart && repository.is_exact(user);
        report_from_child(repository, (child, is_certain), skips_all, resources, report);
        return true;
    }
    let Some((provider, evidence, order)) = late else { return false };
    let is_race = order.relation != Relation::After;
    let (ours, (position, fix)) = (&order.gate.waves[order.second].name, describe_order(&order, provider, user));
    for resource in resources {
        // Beside its CRD, a resource that skips the dry run gets through on a retry.
        let retries = is_race && (skips_all || resource.sync_option(SKIP_DRY_RUN).is_some());
        let is_certain = evidence >= Evidence::Chart && order.is_certain && !retries;
        let message = format!(
            "{resource} is synced by Application {} in wave {ours}, but its CRD comes from Application {}{position}",
            user.key.name, provider.key.name
        );
        report.add((Rule::CrdOrder, Severity::error_if(is_certain)), resource, resource.place(), message, &*fix);
    }
    true
}

/// Where a provider stands that does not come before its user, and how to mend that.
fn describe_order(order: &Order<'_>, provider: &Application, user: &Application) -> (String, String) {
    let (theirs, name) = (&order.gate.waves[order.first].name, &user.key.name);
    let later_wave = format!("put {name} in a later wave than {}", provider.key.name);
    match order.relation {
        Relation::Unordered => {
            let is_neighbour = provider.key.namespace == user.key.namespace;
            let written = if is_neighbour { provider.key.name.to_string() } else { provider.key.to_string() };
            let fix = format!("add {written} to the annotation {} of {name}", keys::DEPENDS_ON);
            (format!(" in wave {theirs}, which it does not depend on"), fix)
        }
        Relation::After if order.first <= order.second || !order.gate.layout.waves_below(order.first)[order.second] => {
            let fix = format!("have {name} depend on {}, and not the other way round", provider.key.name);
            (", which depends on it".to_owned(), fix)
        }
        Relation::After => (format!(" in the later wave {theirs}"), later_wave),
        Relation::Beside | Relation::Before => (" in the same wave".to_owned(), later_wave),
    }
}

fn report_from_child(
    repository: &Repository,
    (child, is_certain): (&Application, bool),
    skips_all: bool,
    resources: &[&Object],
    report: &mut Report,
) {
    let step = repository.object(child.object).step;
    let fix = format!("move it to an Application of its own, in a later wave than {}", child.key.name);
    for resource in resources {
        if !skips_all && resource.sync_option(SKIP_DRY_RUN).is_none() {
            let message = format!(
                "{resource} lies beside Application {}, which installs its CRD: on a new cluster the parent's dry run \
                 fails before any wave runs",
                child.key.name
            );
            report.add(
                (Rule::CrdFromChild, Severity::error_if(is_certain)),
                resource,
                resource.place(),
                message,
                &*fix,
            );
        } else if resource.step < step {
            let message = format!(
                "{resource} is in {}, before Application {} in {step} installs its CRD",
                resource.step, child.key.name
            );
            report.add(
                (Rule::CrdOrder, Severity::error_if(is_certain)),
                resource,
                resource.wave_place(),
                message,
                &*fix,
            );
        }
    }
}
