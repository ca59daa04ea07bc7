//! Which gates to write, and what goes into each of their waves.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use crate::engine::layout::Reference;
use crate::manifests::{Application, GapKind, Object, Place, Reach, Repository, SYNC_WAVE, is_placeholder};
use crate::model::{GateKey, Key};

const FALLBACK_NAME: &str = "apps";
/// On a set's template. Its value is the set's name, and a wave selects by it.
pub const SET_LABEL: &str = "wavegate.io/set";

pub struct Drafts<'a> {
    /// One for each root, since Argo CD never compares the numbers of two.
    pub gates: Vec<Draft<'a>>,
    /// What is in no gate on purpose, and why.
    pub aside: Vec<(&'a Application, &'static str)>,
    /// What no gate can name, since a tool has yet to fill in its name.
    pub unnamed: Vec<&'a Application>,
}

pub struct Draft<'a> {
    pub key: GateKey,
    pub waves: Vec<Wave<'a>>,
    /// Beside its own: those of its members, and of what they depend on.
    pub namespaces: BTreeSet<String>,
}

#[derive(Default)]
pub struct Wave<'a> {
    pub name: String,
    /// Each after those that it depends on.
    pub members: Vec<Member<'a>>,
    /// Tells a set's Applications in this wave from those in others.
    pub sync_wave: Option<i64>,
}

/// What gets a label: an Application, or a set's template.
#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub index: usize,
    pub object: &'a Object,
    /// For a set, the first of its Applications in the wave, if it has any.
    pub application: Option<&'a Application>,
}

impl Member<'_> {
    pub fn is_set(&self) -> bool {
        self.object.is_application_set()
    }
}

/// A gate's name is also a label's value, so it has the shape of a namespace's.
pub fn gate_name(text: &str) -> Result<String, String> {
    let is_valid = (1..=63).contains(&text.len())
        && text.chars().all(|sign| matches!(sign, 'a'..='z' | '0'..='9' | '-'))
        && text.trim_matches('-') == text;
    is_valid
        .then(|| text.to_owned())
        .ok_or_else(|| "use up to 63 lower-case letters, digits and inner dashes".to_owned())
}

/// As a gate or a member in this namespace writes it.
pub fn written_name(namespace: &str, key: &Key) -> String {
    if *key.namespace == *namespace { key.name.to_string() } else { key.to_string() }
}

/// A member, with the path of numbers that its wave is named for.
type Placed<'a> = (Vec<i64>, Member<'a>);

impl<'a> Drafts<'a> {
    pub fn of(repository: &'a Repository, name: Option<&str>) -> Self {
        let mut drafts = Self { gates: Vec::new(), aside: Vec::new(), unnamed: Vec::new() };
        let mut families = BTreeMap::<Option<&Key>, Vec<Placed>>::new();
        let parents: HashSet<&Key> =
            repository.applications.iter().filter_map(|it| Some(&repository.parent(it)?.key)).collect();
        let gaps = repository.omissions().filter(|gap| gap.kind == GapKind::Elsewhere);
        let unseen: HashSet<Place> = gaps.map(|gap| gap.place).collect();
        let mut paths = HashMap::new();
        for wave in &repository.implied.waves {
            let path: Vec<i64> = wave.name.split('/').filter_map(|number| number.parse().ok()).collect();
            let mut placed: Vec<(&usize, &usize)> = wave.applications.iter().zip(&wave.entries).collect();
            placed.sort_by_key(|(_, entry)| repository.implied.layout.entries[**entry].batch);
            for application in placed.into_iter().map(|(application, _)| &repository.applications[*application]) {
                paths.insert(application.object, path.clone());
                let (object, is_parent) = (repository.object(application.object), parents.contains(&application.key));
                let mut origins = object.sources().iter().flat_map(|source| [&source["path"], &source["chart"]]);
                let is_alone = application.parent.is_none() && object.set.is_none() && !is_parent;
                if wave.is_root() {
                    // The controller refreshes it without a label, and it may be what delivers the gate.
                    drafts.aside.push((application, "it is a root"));
                } else if is_alone && origins.any(|origin| unseen.contains(&object.place_of(origin))) {
                    drafts.aside.push((application, "it may be the others' parent"));
                } else if object.reach == Reach::LeftOut && application.parent.is_none() && !is_parent {
                    drafts.aside.push((application, "its folder is synced without its file"));
                } else if is_placeholder(&application.key.name) {
                    drafts.unnamed.push(application);
                } else {
                    let index =
                        object.set.filter(|set| can_be_selected(repository.object(*set))).unwrap_or(application.object);
                    let member = Member { index, object: repository.object(index), application: Some(application) };
                    let root = repository.root(application).map(|root| &root.key);
                    families.entry(root).or_default().push((path.clone(), member));
                }
            }
        }
        for (index, object) in sets_without_applications(repository) {
            let parent = repository.parent_of_set(index);
            let above = parent.map_or(Some(&Vec::new()), |parent| paths.get(&parent.object)).cloned();
            if let Some(path) = above.and_then(|above| path_of_set(above, object)) {
                let root = parent.and_then(|parent| repository.root(parent)).map(|root| &root.key);
                families.entry(root).or_default().push((path, Member { index, object, application: None }));
            }
        }
        let namespace = gate_name(&repository.implied.key.namespace).unwrap_or_else(|_| "argocd".to_owned());
        let named = name_families(families, name).into_iter();
        drafts.gates = named.map(|(name, members)| Draft::new(GateKey::new(&*namespace, name), members)).collect();
        drafts
    }
}

fn can_be_selected(set: &Object) -> bool {
    gate_name(&set.name().replace('.', "-")).is_ok()
}

/// Those that were not expanded, or generate nothing yet.
fn sets_without_applications(repository: &Repository) -> Vec<(usize, &Object)> {
    let objects = &repository.manifests.objects;
    let with: HashSet<&str> = objects.iter().filter_map(|object| Some(objects[object.set?].name())).collect();
    let is_whole = |set: &Object| !set.is_patch && set.node["spec"]["template"].is_map() && set.reach != Reach::LeftOut;
    let mut sets: Vec<_> =
        objects.iter().enumerate().filter(|(_, it)| it.is_application_set() && is_whole(it)).collect();
    let mut seen = HashSet::new();
    sets.retain(|(_, set)| can_be_selected(set) && !with.contains(set.name()) && seen.insert(set.name()));
    sets
}

/// None where each of its Applications gets a number of its own.
fn path_of_set(mut path: Vec<i64>, set: &Object) -> Option<Vec<i64>> {
    path.extend(set.annotations().get(SYNC_WAVE).map(|_| set.step.wave));
    let own = set.node["spec"]["template"]["metadata"]["annotations"].get(SYNC_WAVE);
    path.push(own.map_or(Some(0), |wave| wave.scalar()?.parse().ok())?);
    Some(path)
}

/// Families whose labels name one gate already stay together.
fn name_families<'a>(
    families: BTreeMap<Option<&Key>, Vec<Placed<'a>>>,
    given: Option<&str>,
) -> BTreeMap<String, Vec<Placed<'a>>> {
    let (is_only, mut named) = (families.len() == 1, BTreeMap::<String, Vec<Placed>>::new());
    for (root, members) in families {
        let labels: BTreeSet<&str> =
            members.iter().filter_map(|(_, it)| Some(&*it.application?.label.as_ref()?.name)).collect();
        let label = labels.first().filter(|_| labels.len() == 1 && given.is_none()).and_then(|it| gate_name(it).ok());
        let wanted = match (given, root) {
            (Some(given), Some(root)) if !is_only => format!("{given}-{}", root.name),
            (Some(given), _) => given.to_owned(),
            (None, root) => root.map_or(FALLBACK_NAME, |root| &root.name).to_owned(),
        };
        let wanted = gate_name(&wanted.replace('.', "-")).unwrap_or_else(|_| FALLBACK_NAME.to_owned());
        let numbered = (2..).map(|number| format!("{}-{number}", &wanted[..wanted.len().min(56)]));
        let free = [wanted.clone()].into_iter().chain(numbered).find(|name| !named.contains_key(name));
        named.entry(label.or(free).unwrap_or(wanted)).or_default().extend(members);
    }
    named
}

impl<'a> Draft<'a> {
    fn new(key: GateKey, placed: Vec<Placed<'a>>) -> Self {
        let mut namespaces: BTreeSet<String> = placed.iter().flat_map(|(_, member)| namespaces(member)).collect();
        namespaces.remove(&*key.namespace);
        let (mut by_path, mut spans) = (BTreeMap::<_, Vec<Member>>::new(), HashMap::<_, HashSet<_>>::new());
        for (path, member) in placed {
            if spans.entry(member.index).or_default().insert(path.clone()) {
                by_path.entry(path).or_default().push(member);
            }
        }
        let wave = |(path, members): (Vec<i64>, Vec<Member<'a>>)| Wave {
            name: path.iter().map(i64::to_string).collect::<Vec<_>>().join("/"),
            sync_wave: path.last().copied().filter(|_| members.iter().any(|member| spans[&member.index].len() > 1)),
            members,
        };
        Self { key, waves: by_path.into_iter().map(wave).collect(), namespaces }
    }

    pub fn members(&self) -> impl Iterator<Item = (&Wave<'a>, &Member<'a>)> {
        self.waves.iter().flat_map(|wave| wave.members.iter().map(move |member| (wave, member)))
    }
}

/// Its own, and those of what it depends on, which the gate has to see as well.
fn namespaces(member: &Member) -> Vec<String> {
    let Some(application) = member.application else {
        return member.object.namespace().map(str::to_owned).into_iter().collect();
    };
    let own = &application.key.namespace;
    let references = Reference::all_in(application.depends_on.as_deref().unwrap_or_default(), own).unwrap_or_default();
    let named = references.into_iter().filter_map(|reference| gate_name(reference.literal_namespace()?).ok());
    named.chain([own.to_string()]).collect()
}
