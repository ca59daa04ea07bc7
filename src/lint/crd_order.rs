//! `crd-order`, `crd-from-child` and `skip-dry-run`.

use std::collections::{BTreeMap, HashSet};

use super::crds::{Evidence, Kind, Providers, definitions, kind_of};
use super::{Report, Rule, Severity, and_more, health};
use crate::api::keys;
use crate::manifests::{Application, Bundle, Object, Order, Phase, Relation, Repository, Value};

const SKIP_DRY_RUN: &str = "SkipDryRunOnMissingResource=true";

pub fn check<'a>(repository: &'a Repository, providers: &Providers<'a>, report: &mut Report) {
    for object in repository.manifests.objects.iter().filter(|object| object.set.is_none()) {
        check_skip(object, report);
    }
    let mut late = Vec::new();
    for bundle in &repository.bundles {
        check_within(repository, bundle, report);
        for (kind, resources) in providers.needed(repository, bundle) {
            if bundle.owners.is_empty() {
                check_beside(repository, providers, bundle, (kind, &resources), report);
            }
            // The first Application at fault stands for all that share these files.
            let mut users = bundle.owners.iter().filter_map(|owner| repository.application(*owner));
            users.any(|user| check_across(repository, providers, user, (kind, &resources), &mut late, report));
        }
    }
    report_late(repository, late, report);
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
    let (mut early, mut noted) = (HashSet::new(), HashSet::new());
    for resource in repository.synced(bundle) {
        let Some(crd) = definitions.get(&kind_of(resource)) else { continue };
        let fix = match (resource.step.phase, crd.step.phase) {
            (Phase::PreSync, Phase::Sync | Phase::PostSync) | (Phase::Sync, Phase::PostSync) => {
                "apply the CRD in an earlier phase, or from an Application in a lower wave".to_owned()
            }
            _ => format!("give it a sync-wave above {}, or the CRD a lower one", crd.step.wave),
        };
        if resource.step < crd.step && !report.ignores(Rule::CrdOrder, resource) && early.insert(kind_of(resource)) {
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
    let candidates = providers.on_cluster(Application::LOCAL_CLUSTER, kind);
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
    found: &mut Vec<Late<'a>>,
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
    let resources = resources.iter().copied().filter(|resource| !report.ignores(Rule::CrdOrder, resource)).collect();
    found.push(Late { user, provider, evidence, order, resources });
    true
}

/// Resources of one kind whose CRD comes from an Application that does not go first.
struct Late<'a> {
    user: &'a Application,
    provider: &'a Application,
    evidence: Evidence,
    order: Order<'a>,
    resources: Vec<&'a Object>,
}

impl Late<'_> {
    /// Whether the user's first sync fails for good. `parents_wait` for their children's health.
    fn fails(&self, repository: &Repository, parents_wait: bool) -> bool {
        let user = repository.object(self.user.object);
        let is_race = self.order.relation != Relation::After;
        let skips = |it: &&Object| user.policy_option(SKIP_DRY_RUN).or(it.sync_option(SKIP_DRY_RUN)).is_some();
        let limit = &user.node["spec"]["syncPolicy"]["retry"]["limit"].value;
        // Outside a gate nothing holds the provider back, and an automatic sync is tried again while it installs.
        let is_retried = user.is_automated() || matches!(limit, Value::Integer(..0));
        let catches_up = self.order.gate.object.is_none() && is_retried && (is_race || !parents_wait);
        let gets_through = catches_up || (is_race && self.resources.iter().all(skips));
        self.evidence >= Evidence::Chart && self.order.is_certain && !gets_through
    }
}

/// One finding for each pair that fails, and one for all that merely race with the same provider.
fn report_late(repository: &Repository, found: Vec<Late>, report: &mut Report) {
    let parents_wait = !found.is_empty() && health::is_configured(repository, ("argoproj.io", "Application"));
    let mut causes = BTreeMap::<_, Vec<Late>>::new();
    for late in found.into_iter().filter(|late| !late.resources.is_empty()) {
        let failing = late.fails(repository, parents_wait).then_some(late.user.object);
        causes.entry((late.provider.object, failing)).or_default().push(late);
    }
    for ((_, failing), all) in causes {
        let Late { user, provider, order, resources, .. } = &all[0];
        let own = all.iter().filter(|late| late.user.object == user.object).map(|late| late.resources.len()).sum();
        let (resource, (position, fix)) = (resources[0], describe_order(order, provider, user));
        let wave = match order.relation {
            Relation::Apart => String::new(),
            _ => format!(" in wave {}", order.gate.waves[order.second].name),
        };
        let others = match all.iter().map(|late| late.user.object).collect::<HashSet<_>>().len() - 1 {
            0 => String::new(),
            1 => "; 1 more Application needs it too".to_owned(),
            more => format!("; {more} more Applications need it too"),
        };
        let message = format!(
            "{resource}{} is synced by Application {}{wave}, but its CRD comes from Application {}{position}{others}",
            and_more(own),
            user.key.name,
            provider.key.name
        );
        report.add((Rule::CrdOrder, Severity::error_if(failing.is_some())), resource, resource.place(), message, fix);
    }
}

/// Where a provider stands that does not come before its user, and how to mend that.
fn describe_order(order: &Order<'_>, provider: &Application, user: &Application) -> (String, String) {
    let (theirs, name) = (&order.gate.waves[order.first].name, &user.key.name);
    let later_wave = format!("put {name} in a later wave than {}", provider.key.name);
    match order.relation {
        Relation::Apart => {
            let provider = &provider.key.name;
            let fix =
                format!("make {name} a member of a gate, and add {provider} to its annotation {}", keys::DEPENDS_ON);
            (format!(" under another root, so nothing orders {name} after {provider}"), fix)
        }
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
    let is_dry_run = |resource: &Object| !skips_all && resource.sync_option(SKIP_DRY_RUN).is_none();
    let heard = |rule| resources.iter().copied().filter(|it| !report.ignores(rule, it)).collect::<Vec<_>>();
    let (mut beside, mut before) = (heard(Rule::CrdFromChild), heard(Rule::CrdOrder));
    beside.retain(|resource| is_dry_run(resource));
    before.retain(|resource| !is_dry_run(resource) && resource.step < step);
    let (severity, name) = (Severity::error_if(is_certain), &child.key.name);
    if let Some(resource) = beside.first() {
        let message = format!(
            "{resource}{} lies beside Application {name}, which installs its CRD: on a new cluster the parent's dry \
             run fails before any wave runs",
            and_more(beside.len())
        );
        report.add((Rule::CrdFromChild, severity), resource, resource.place(), message, &*fix);
    }
    if let Some(resource) = before.first() {
        let (more, own) = (and_more(before.len()), resource.step);
        let message = format!("{resource}{more} is in {own}, before Application {name} in {step} installs its CRD");
        report.add((Rule::CrdOrder, severity), resource, resource.wave_place(), message, fix);
    }
}
