//! Watches WaveGates into the index, and their names into the Controller's store.

use std::collections::HashMap;
use std::sync::Arc;

use kube::api::ObjectMeta;
use kube::core::{DeserializeGuard, PartialObjectMeta, PartialObjectMetaExt};
use kube::runtime::reflector::store::Writer;
use kube::runtime::watcher::Event;
use kube::{Api, Resource, ResourceExt};
use parking_lot::Mutex;

use super::index::Feed;
use super::{Context, watch};
use crate::api::WaveGate;
use crate::model::{Digest, GateKey};

/// One gate that does not parse must not fail the list of all.
pub type Guarded = DeserializeGuard<WaveGate>;

/// A gate without spec and status. A second copy of each spec would double what many gates cost.
pub type Head = PartialObjectMeta<WaveGate>;

/// All that the Controller knows of a gate.
fn name_of(key: &GateKey) -> Head {
    let (name, namespace) = (Some(key.name.to_string()), Some(key.namespace.to_string()));
    ObjectMeta { name, namespace, ..ObjectMeta::default() }.into_response_partial()
}

pub fn key_of(gate: &impl ResourceExt) -> GateKey {
    GateKey::new(gate.namespace().unwrap_or_default(), gate.name_any())
}

/// Several watches share the store, so none may list into it: each applies and deletes its own. The index says when
/// they are all complete.
pub fn open_store(mut store: Writer<Head>) -> Arc<Mutex<Writer<Head>>> {
    store.apply_watcher_event(&Event::Init);
    store.apply_watcher_event(&Event::InitDone);
    Arc::new(Mutex::new(store))
}

/// All that the engine reads of a gate, so that our own status writes wake nothing.
fn fingerprint(gate: &Guarded) -> Digest {
    let meta = gate.meta();
    let identity = format!("{:?} {:?} {}", meta.uid, meta.generation, gate.0.is_ok());
    Digest::of([&identity].into_iter().chain(gate.annotations().iter().flat_map(|(key, value)| [key, value])))
}

pub fn follow(
    context: Arc<Context>,
    scope: Option<String>,
    store: Arc<Mutex<Writer<Head>>>,
) -> impl Future<Output = ()> {
    let feed = Feed::Gates(scope.clone());
    context.index.lock().begin_list(&feed);
    let api: Api<Guarded> = match &scope {
        Some(namespace) => Api::namespaced(context.client.clone(), namespace),
        None => Api::all(context.client.clone()),
    };
    // With each, whether the list under way has had it.
    let mut known: HashMap<GateKey, (Digest, bool)> = HashMap::new();
    watch::follow(api, None, move |event| {
        let mut index = context.index.lock();
        let mut forget = |key: &GateKey| {
            store.lock().apply_watcher_event(&Event::Delete(name_of(key)));
            index.remove_gate(key);
        };
        match event {
            Err(_) => {}
            Ok(Event::Init) => {
                known.values_mut().for_each(|(_, is_listed)| *is_listed = false);
                index.begin_list(&feed);
            }
            Ok(Event::InitApply(mut gate) | Event::Apply(mut gate)) => {
                let (key, print) = (key_of(&gate), fingerprint(&gate));
                if known.insert(key.clone(), (print, true)).is_none_or(|(before, _)| before != print) {
                    gate.meta_mut().managed_fields = None;
                    gate.0.iter_mut().for_each(|gate| gate.status = None);
                    store.lock().apply_watcher_event(&Event::Apply(name_of(&key)));
                    index.put_gate(&key, gate);
                }
            }
            Ok(Event::Delete(gate)) => {
                known.remove(&key_of(&gate));
                forget(&key_of(&gate));
            }
            Ok(Event::InitDone) => {
                known.extract_if(|_, (_, is_listed)| !*is_listed).for_each(|(key, _)| forget(&key));
                index.end_list(&feed);
            }
        }
        true
    })
}
