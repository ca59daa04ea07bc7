//! Which gates require which objects, and what each watch has shown. Every change returns the states that follow from it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use tokio::task::JoinSet;

use super::source::{Address, Source};
use crate::model::{GateKey, Required, RequiredKey, RequiredObject};

pub type Objects = HashMap<Address, RequiredObject>;
pub type States = Vec<(RequiredKey, Required)>;

#[derive(Default)]
pub struct Table {
    pub wanted: BTreeMap<RequiredKey, BTreeSet<GateKey>>,
    watches: HashMap<Source, Watch>,
}

struct Watch {
    /// None until its list is complete.
    objects: Option<Objects>,
    /// Dropping it ends the watch.
    _task: JoinSet<()>,
}

fn state(source: &Source, objects: &Objects, key: &RequiredKey) -> Required {
    let absent = Required::Absent { namespaced: source.namespaced };
    let version = |object: &RequiredObject| if key.is_read_whole { object.version } else { 0 };
    let object = objects.get(&source.address(key));
    object.map_or(absent, |object| Required::Present(RequiredObject { version: version(object), ..object.clone() }))
}

impl Table {
    pub fn watch_count(&self) -> usize {
        self.watches.len()
    }

    pub fn is_open(&self, source: &Source) -> bool {
        self.watches.contains_key(source)
    }

    pub fn is_covered(&self, key: &RequiredKey) -> bool {
        self.watches.iter().any(|(source, watch)| watch.objects.is_some() && source.covers(key))
    }

    /// What a watch shows of it.
    pub fn state_of(&self, key: &RequiredKey) -> Option<Required> {
        let mut covering = self.watches.iter().filter(|(source, _)| source.covers(key));
        covering.find_map(|(source, watch)| Some(state(source, watch.objects.as_ref()?, key)))
    }

    fn wanted_from<'a>(&'a self, source: &'a Source) -> impl Iterator<Item = &'a RequiredKey> {
        let (api_version, kind) = (source.api_version.clone(), source.kind.clone());
        let first =
            RequiredKey { api_version, kind, namespace: String::new(), name: String::new(), is_read_whole: false };
        let keys = self.wanted.range(first..).map(|(key, _)| key);
        keys.take_while(|key| key.kind == source.kind).filter(|key| source.covers(key))
    }

    pub fn open(&mut self, source: Source, task: JoinSet<()>) {
        self.watches.insert(source, Watch { objects: None, _task: task });
    }

    /// Takes a list that no watch follows. Where another watch shows an object, that may be newer.
    pub fn glance(&self, source: &Source, objects: &Objects) -> States {
        let unwatched = self.wanted_from(source).filter(|key| !self.is_covered(key));
        unwatched.map(|key| (key.clone(), state(source, objects, key))).collect()
    }

    /// Takes the list with which a watch begins. That watch replaces all narrower ones.
    pub fn list(&mut self, source: &Source, objects: Objects) -> States {
        let states = self.wanted_from(source).map(|key| (key.clone(), state(source, &objects, key))).collect();
        if let Some(watch) = self.watches.get_mut(source) {
            watch.objects = Some(objects);
            self.watches.retain(|other, _| other == source || !source.contains(other));
        }
        states
    }

    pub fn change(&mut self, source: &Source, address: &Address, object: Option<RequiredObject>) -> States {
        let Some(objects) = self.watches.get_mut(source).and_then(|it| it.objects.as_mut()) else { return Vec::new() };
        if objects.get(address) == object.as_ref() {
            return Vec::new();
        }
        match object {
            Some(object) => objects.insert(address.clone(), object),
            None => objects.remove(address),
        };
        let keys = self.wanted_from(source).filter(|key| key.name == address.1 && source.address(key) == *address);
        keys.filter_map(|key| Some((key.clone(), self.state_of(key)?))).collect()
    }

    /// Ends a watch. What only it showed is no longer known.
    pub fn close(&mut self, source: &Source, why: &Required) -> States {
        if self.watches.remove(source).is_none_or(|watch| watch.objects.is_none()) {
            return Vec::new();
        }
        self.wanted_from(source).map(|key| (key.clone(), self.state_of(key).unwrap_or_else(|| why.clone()))).collect()
    }

    pub fn close_unwanted(&mut self) {
        let unwanted = self.watches.keys().filter(|source| self.wanted_from(source).next().is_none());
        for source in unwanted.cloned().collect::<Vec<_>>() {
            self.watches.remove(&source);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(namespace: &str, name: &str) -> RequiredKey {
        RequiredKey {
            api_version: "v1".into(),
            kind: "Pod".into(),
            namespace: namespace.into(),
            name: name.into(),
            is_read_whole: false,
        }
    }

    fn wanting(keys: &[RequiredKey]) -> Table {
        Table { wanted: keys.iter().map(|key| (key.clone(), BTreeSet::new())).collect(), ..Table::default() }
    }

    #[test]
    fn a_wide_watch_replaces_the_narrow_ones_and_nothing_outlives_it() {
        let keys = [key("a", "db"), key("b", "db")];
        let mut table = wanting(&keys);
        let [cluster, _, object] = &Source::around(&keys[0], true)[..] else { panic!("three widths") };
        table.open(object.clone(), JoinSet::new());
        assert_eq!(table.list(object, Objects::new()), [(keys[0].clone(), Required::Absent { namespaced: true })]);
        table.open(cluster.clone(), JoinSet::new());
        assert_eq!((table.list(cluster, Objects::new()).len(), table.watch_count()), (2, 1));

        let states = table.change(cluster, &cluster.address(&keys[1]), Some(RequiredObject::default()));
        assert_eq!(states, [(keys[1].clone(), Required::Present(RequiredObject::default()))]);
        assert_eq!(table.close(cluster, &Required::Unreachable), keys.map(|key| (key, Required::Unreachable)));
    }

    #[test]
    fn an_object_without_a_namespace_serves_the_gates_of_all() {
        let keys = [key("a", "node"), key("b", "node")];
        let mut table = wanting(&keys);
        let object = Source::around(&keys[0], false).pop().unwrap();
        table.open(object.clone(), JoinSet::new());
        table.list(&object, Objects::new());
        assert_eq!(table.change(&object, &(String::new(), "node".into()), Some(RequiredObject::default())).len(), 2);
        table.wanted.clear();
        table.close_unwanted();
        assert_eq!(table.watch_count(), 0);
    }
}
