//! Which Applications install which CRDs.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::knowledge;
use crate::manifests::{Application, Bundle, Node, Object, Repository};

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
        self.on_cluster(&user.cluster, kind)
    }

    pub fn on_cluster(&self, cluster: &'a str, kind: Kind<'a>) -> Vec<(&'a Application, Evidence)> {
        let keys = [kind, (kind.0, "")].map(|kind| (cluster, kind));
        keys.iter().filter_map(|key| self.by_kind.get(key)).flatten().copied().collect()
    }

    pub fn is_custom(&self, object: &'a Object) -> bool {
        knowledge::is_custom(&object.group) || self.defined.contains_key(&kind_of(object))
    }

    /// Whether a CRD of the input shows that objects of this kind have no status.
    pub fn lacks_status(&self, kind: Kind<'a>) -> bool {
        self.defined.get(&kind).is_some_and(|crd| {
            let versions = crd.node["spec"]["versions"].items();
            let lacks = |version: &Node| {
                let schema = &version["schema"]["openAPIV3Schema"];
                let is_closed = schema.is_map() && !schema["x-kubernetes-preserve-unknown-fields"].is_true();
                is_closed && schema["properties"]["status"].is_null()
            };
            !versions.is_empty() && versions.iter().all(lacks)
        })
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
    let is_partial = application.bundle.is_some_and(|bundle| repository.bundles[bundle].is_partial);
    let (names, evidence) = if charts.is_empty() && (is_partial || repository.is_unseen(application)) {
        (vec![&*application.key.name], Evidence::Hint)
    } else {
        (charts, Evidence::Chart)
    };
    let groups = names.into_iter().filter_map(|name| knowledge::operator_groups(name.rsplit('/').next()?));
    groups.map(|groups| (if skips_crds { &[][..] } else { groups }, evidence)).collect()
}
