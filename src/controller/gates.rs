//! Watches WaveGates into the index, and their names into the Controller's store.

use std::collections::HashMap;
use std::sync::Arc;

use kube::api::ObjectMeta;
use kube::core::PartialObjectMetaExt;
use kube::runtime::reflector::store::Writer;
use kube::runtime::watcher::Event;
use kube::{Api, Resource, ResourceExt};
use parking_lot::Mutex;

use super::context::Context;
use super::head::{Guarded, Head, key_of};
use super::index::Feed;
use super::watch;
use crate::api::keys;
use crate::engine::digest_of_status;
use crate::model::{Digest, GateKey};

/// All that the Controller knows of a gate.
fn name_of(key: &GateKey) -> Head {
    let (name, namespace) = (Some(key.name.to_string()), Some(key.namespace.to_string()));
    ObjectMeta { name, namespace, ..ObjectMeta::default() }.into_response_partial()
}

/// Several watches share the store, so none may list into it: each applies and deletes its own. The index says when
/// they are all complete.
pub fn open_store(mut store: Writer<Head>) -> Arc<Mutex<Writer<Head>>> {
    store.apply_watcher_event(&Event::Init);
    store.apply_watcher_event(&Event::InitDone);
    Arc::new(Mutex::new(store))
}

/// All that a step reads of a gate.
fn fingerprint(gate: &Guarded) -> Digest {
    let meta = gate.meta();
    let identity =
        format!("{:?} {:?} {} {:?}", meta.uid, meta.generation, gate.0.is_ok(), gate.labels().get(keys::VISIBLE));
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
                let version = gate.resource_version().and_then(|version| version.parse().ok()).unwrap_or_default();
                let status = digest_of_status(gate.0.as_ref().ok().and_then(|gate| gate.status.as_ref()));
                if known.insert(key.clone(), (print, true)).is_none_or(|(before, _)| before != print) {
                    gate.meta_mut().managed_fields = None;
                    gate.0.iter_mut().for_each(|gate| gate.status = None);
                    store.lock().apply_watcher_event(&Event::Apply(name_of(&key)));
                    index.put_gate(&key, gate);
                }
                index.see_status(&key, version, status);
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
