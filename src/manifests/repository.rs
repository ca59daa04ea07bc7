//! The input with the order that its gates give, by the controller's own matching.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::application::{Application, Position, position};
use super::catalog::Names;
use super::gate::Gate;
use super::layouts::{edges_alone, outline};
use super::precedence::Relation;
use super::{
    Bundle, Contents, File, Found, Gap, GapKind, Hides, Manifests, Object, Options, Phase, SYNC_WAVE, discovery,
};
use crate::api::{WaveGateSpec, is_set, keys};
use crate::engine::layout::{Entry, Layout, Missing, Role};
use crate::model::{Catalog, GateKey, Key, Kind};

/// The waves of two Applications in one gate.
pub struct Order<'a> {
    pub gate: &'a Gate,
    pub first: usize,
    pub second: usize,
    pub relation: Relation,
    /// Nothing that the input leaves out could change it.
    pub is_certain: bool,
}

pub struct Repository {
    pub manifests: Manifests,
    pub bundles: Vec<Bundle>,
    /// Sorted by key.
    pub applications: Vec<Application>,
    pub gates: Vec<Gate>,
    /// A gate without `waves` of which every Application is a member.
    pub implied: Gate,
    /// For each gate that is not in the input but has members there with `depends-on`: the order of those edges alone.
    pub absent: Vec<Layout>,
    by_object: HashMap<usize, usize>,
    /// By the object of an Application, a set or a gate: that of the Application which syncs it.
    syncers: HashMap<usize, usize>,
    bundle_of: HashMap<usize, usize>,
    /// Objects that Kustomize may move to another wave.
    inexact: HashSet<usize>,
}

impl Repository {
    /// An error is a fault of the arguments, or empty input.
    pub fn read(options: &Options) -> Result<Self, String> {
        let (manifests, contents) = discovery::discover(options)?;
        Ok(Self::of(manifests, contents, options))
    }

    /// The input as it would be after `edit`, and with one more file, which is the last.
    pub fn amended(self, options: &Options, edit: impl FnOnce(&mut [Object]), name: &str, text: String) -> Self {
        let Self { mut manifests, bundles, bundle_of, .. } = self;
        manifests.gaps.retain(|gap| gap.kind != GapKind::Duplicate);
        edit(&mut manifests.objects);
        manifests.add(File::new(name.to_owned(), None, Found::Named, Ok(text)));
        Self::of(manifests, Contents { bundles, bundle_of }, options)
    }

    fn of(mut manifests: Manifests, contents: Contents, options: &Options) -> Self {
        let mut gaps = std::mem::take(&mut manifests.gaps);
        let names = Names::new(&manifests, &contents, options.namespace.as_deref());
        let snapshots = names.snapshots(&mut gaps);
        let gate_key = |index: usize| GateKey::new(names.namespace(index), manifests.objects[index].name());
        let gates = names.distinct(Object::is_gate, gate_key, &mut gaps);

        let implied_key = GateKey::new(&*names.default_namespace, "sync-waves");
        let (mut catalog, mut all_members) =
            (Catalog::new(&implied_key.namespace), Catalog::new(&implied_key.namespace));
        catalog.own_namespace_only = options.own_namespace_only;
        let mut applications = Vec::new();
        for (object, app) in snapshots {
            let mut member = app.clone();
            member.shape.rolling_sync = false;
            if app.key.kind == Kind::Application {
                applications.push(Application::new(object, &app, &contents));
                member.shape.gate = Some(implied_key.clone());
            }
            all_members.insert(member);
            catalog.insert(app);
        }

        let read = |(key, object): (GateKey, usize)| {
            (key, object, serde_json::from_value(manifests.objects[object].node["spec"].without_nulls()).ok())
        };
        let specs: Vec<(GateKey, usize, Option<WaveGateSpec>)> = gates.into_iter().map(read).collect();
        for (key, object, spec) in &specs {
            let is_visible = is_set(manifests.objects[*object].labels()[keys::VISIBLE].as_str());
            spec.iter().for_each(|spec| outline(key, spec, is_visible, &mut catalog));
        }
        let annotated = applications.iter().filter(|application| application.depends_on.is_some());
        let mut absent: BTreeSet<&GateKey> = annotated.filter_map(|member| member.label.as_ref()).collect();
        specs.iter().for_each(|(key, ..)| _ = absent.remove(key));
        let absent = absent.into_iter().map(|key| edges_alone(key, &catalog)).collect();
        let gate = |(key, object, spec)| Gate::new(key, Some(object), spec, &catalog, &applications);
        let gates: Vec<Gate> = specs.into_iter().map(gate).collect();
        let implied = Gate::new(implied_key, None, Some(WaveGateSpec::default()), &all_members, &applications);
        if let Some((excess, first)) = implied.excess().zip(applications.first()).filter(|_| gates.is_empty()) {
            let message = format!("the Applications are too many to order as one gate: {excess}");
            gaps.push(
                Gap::new(GapKind::TooMany, manifests.objects[first.object].place(), message).hiding(Hides::Anything),
            );
        }
        let syncers = names.parents();
        manifests.gaps = gaps;
        let inexact = contents.bundles.iter().filter(|bundle| bundle.is_inexact).flat_map(|bundle| &bundle.objects);
        let mut repository = Self {
            by_object: applications
                .iter()
                .enumerate()
                .map(|(index, application)| (application.object, index))
                .collect(),
            syncers,
            bundle_of: contents.bundle_of,
            inexact: inexact.copied().collect(),
            bundles: contents.bundles,
            manifests,
            applications,
            gates,
            implied,
            absent,
        };
        repository.link();
        repository
    }

    /// Tells each Application its parent, its gate and its waves.
    fn link(&mut self) {
        let Self { applications, gates, implied, .. } = self;
        let entries = &implied.layout.entries;
        for entry in entries {
            let mut owners = std::iter::successors(entry.owner.entry(), |owner| entries[*owner].owner.entry());
            let parent = owners.find_map(|owner| position(applications, &entries[owner].key));
            if let Some(index) = position(applications, &entry.key) {
                applications[index].parent = parent;
            }
        }
        for (index, gate) in gates.iter().chain([&*implied]).enumerate() {
            for (wave, held) in gate.waves.iter().enumerate() {
                for (application, entry) in held.applications.iter().zip(&held.entries) {
                    let positions = &mut applications[*application].positions;
                    if gate.object.is_some() || positions.is_empty() {
                        positions.push(Position { gate: index, wave, entry: *entry });
                    }
                }
            }
        }
        for application in applications {
            application.gate =
                application.label.as_ref().and_then(|key| gates.binary_search_by(|gate| gate.key.cmp(key)).ok());
        }
    }

    pub fn object(&self, index: usize) -> &Object {
        &self.manifests.objects[index]
    }

    pub fn objects<'a>(&'a self, bundle: &'a Bundle) -> impl Iterator<Item = &'a Object> {
        bundle.objects.iter().map(|index| self.object(*index))
    }

    /// The objects that a successful sync applies.
    pub fn synced<'a>(&'a self, bundle: &'a Bundle) -> impl Iterator<Item = &'a Object> {
        self.objects(bundle).filter(|object| object.step.phase != Phase::Never)
    }

    /// The Application that an object defines, unless another definition won.
    pub fn application(&self, object: usize) -> Option<&Application> {
        self.by_object.get(&object).map(|index| &self.applications[*index])
    }

    pub fn find(&self, key: &Key) -> Option<&Application> {
        position(&self.applications, key).map(|index| &self.applications[index])
    }

    pub fn parent(&self, child: &Application) -> Option<&Application> {
        child.parent.map(|parent| &self.applications[parent])
    }

    /// The Application that syncs a set.
    pub fn parent_of_set(&self, set: usize) -> Option<&Application> {
        self.application(*self.syncers.get(&set)?)
    }

    /// Itself or its topmost ancestor, if that is a parent which no number orders. Argo CD compares the numbers under
    /// one root only. Those that have none may be the children of one that is not in the input.
    pub fn root<'a>(&'a self, application: &'a Application) -> Option<&'a Application> {
        let top = self.ancestors(application).last().unwrap_or(application);
        let roots = self.implied.waves.first().filter(|wave| wave.is_root())?;
        roots.applications.binary_search_by(|root| self.applications[*root].key.cmp(&top.key)).ok().map(|_| top)
    }

    /// Nearest first.
    pub fn ancestors(&self, child: &Application) -> impl Iterator<Item = &Application> {
        std::iter::successors(self.parent(child), |ancestor| self.parent(ancestor))
    }

    /// Applications by parent. Those whose parent is not in the input are one family, without the unnumbered roots.
    pub fn families(&self) -> impl Iterator<Item = Vec<&Application>> {
        let parents: HashSet<usize> = self.applications.iter().filter_map(|child| child.parent).collect();
        let mut families = BTreeMap::<_, Vec<_>>::new();
        for (index, application) in self.applications.iter().enumerate() {
            let object = self.object(application.object);
            let is_root = application.parent.is_none() && parents.contains(&index);
            let is_unnumbered_root = is_root && object.annotations().get(SYNC_WAVE).is_none();
            families.entry((application.parent, object.set, is_unnumbered_root)).or_default().push(application);
        }
        families.into_values()
    }

    /// The gates, and then the implied one.
    pub fn orders(&self) -> impl Iterator<Item = &Gate> {
        self.gates.iter().chain([&self.implied])
    }

    pub fn order(&self, position: Position) -> &Gate {
        self.gates.get(position.gate).unwrap_or(&self.implied)
    }

    pub fn entry(&self, position: Position) -> &Entry {
        &self.order(position).layout.entries[position.entry]
    }

    /// Where a gate has both, the most favourable to `first` coming first.
    pub fn compare(&self, first: &Application, second: &Application) -> Option<Order<'_>> {
        let pairs = first.positions.iter().flat_map(|a| second.positions.iter().map(move |b| (*a, *b)));
        let related = pairs.filter(|(a, b)| a.gate == b.gate).filter_map(|(a, b)| Some((self.relation(a, b)?, a, b)));
        let (relation, a, b) = related.min_by_key(|(relation, ..)| *relation)?;
        let gate = self.order(a);
        // Without a gate, nothing says in which order two roots are applied.
        let root = |application| self.ancestors(application).last().map(|root| root.object);
        let is_ordered = gate.object.is_some() || root(first) == root(second);
        let key = |application| self.root(application).map(|root| &root.key);
        let relation = if gate.object.is_none() && key(first) != key(second) { Relation::Apart } else { relation };
        let is_certain = is_ordered && self.is_exact(first) && self.is_exact(second);
        Some(Order { gate, first: a.wave, second: b.wave, relation, is_certain })
    }

    /// None where the gate has no say: it only observes the second, or some of that one's edges could not be followed.
    fn relation(&self, first: Position, second: Position) -> Option<Relation> {
        let (gate, first, second) = (self.order(first), self.entry(first), self.entry(second));
        let relation = gate.precedence.relation(&gate.layout, first.batch, second.batch);
        let is_unknown = second.role != Role::Member || second.lacks_dependency();
        (relation != Relation::Unordered || !is_unknown).then_some(relation)
    }

    /// The members that have a wave, each with its entry.
    pub fn placed_members<'a>(&'a self, gate: &'a Gate) -> impl Iterator<Item = (&'a Application, &'a Entry)> + Clone {
        let placed = gate.waves.iter().flat_map(|wave| wave.applications.iter().zip(&wave.entries));
        let placed =
            placed.map(|(application, entry)| (&self.applications[*application], &gate.layout.entries[*entry]));
        placed.filter(|(_, entry)| entry.role == Role::Member)
    }

    pub fn is_gated(&self, application: &Application) -> bool {
        application.label.is_some() || application.positions.iter().any(|position| position.gate < self.gates.len())
    }

    /// Whether a later wave or another Application waits for its health. Nothing waits for a root's.
    pub fn is_awaited(&self, application: &Application) -> bool {
        application.positions.iter().any(|position| {
            let gate = self.order(*position);
            gate.is_awaited[self.entry(*position).batch as usize]
                && !(gate.spec.waves.is_empty() && gate.waves[position.wave].is_root())
        })
    }

    /// Whether it, its ancestors and its manifests are synced as they are written.
    pub fn is_exact(&self, application: &Application) -> bool {
        let mut line = std::iter::once(application).chain(self.ancestors(application));
        !application.bundle.is_some_and(|bundle| self.bundles[bundle].is_inexact)
            && !line.any(|link| self.inexact.contains(&link.object))
    }

    /// Whether none of its manifests are in the input.
    pub fn is_unseen(&self, application: &Application) -> bool {
        application.bundle.is_none_or(|bundle| self.bundles[bundle].objects.is_empty())
    }

    /// The gaps for which Applications or gates may be missing or wrong.
    pub fn omissions(&self) -> impl Iterator<Item = &Gap> {
        self.manifests.gaps.iter().filter(|gap| gap.hides != Hides::Nothing)
    }

    pub fn is_complete(&self) -> bool {
        self.omissions().next().is_none()
    }

    /// A gap for which an Application of this name may seem missing. A set comes first, as the likelier cause.
    pub fn may_have(&self, name: &str) -> Option<&Gap> {
        self.omissions().filter(|gap| gap.hides.covers(name)).min_by_key(|gap| !gap.is_of_a_set())
    }

    /// A gap that may hold what a wave lacks.
    pub fn may_fill(&self, missing: &Missing) -> Option<&Gap> {
        match missing {
            Missing::Name(name) => self.may_have(name.rsplit('/').next().unwrap_or(name)),
            _ => self.omissions().min_by_key(|gap| !gap.is_of_a_set()),
        }
    }
}
