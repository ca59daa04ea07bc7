//! What a step is told of the world.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use crate::model::{Catalog, Fence, GateKey, Key, Projects, Required, RequiredKey};

pub struct Facts<'a> {
    /// The spec is compiled once for each generation, and does not come through here.
    pub gate: &'a ObjectMeta,
    pub catalog: &'a Catalog,
    pub projects: &'a Projects,
    pub required: &'a HashMap<RequiredKey, Required>,
    pub fence: &'a Fence,
    /// What the other gates wait for.
    pub waits: &'a HashMap<GateKey, Waits>,
    /// All Applications arrive through one watch, and so in the order in which they were written.
    pub one_watch: bool,
    /// Argo CD's API can be asked what a target renders to.
    pub has_argocd_api: bool,
    /// Whether there is a receiver of this name that the gate may use.
    pub is_receiver_open: &'a dyn Fn(&str) -> bool,
    /// How many Events on members the controller can take now.
    pub room_for_events: usize,
    pub now: Timestamp,
}

/// Published by a gate only while it holds members back for another gate's: for each, one Application that only its own
/// gate can move on.
#[derive(Clone, Debug, PartialEq)]
pub struct Waits(pub(super) BTreeMap<Key, (Key, GateKey)>);
