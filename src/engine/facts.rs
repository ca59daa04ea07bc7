//! What a step is told of the world.

use std::collections::{BTreeSet, HashMap};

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
    pub now: Timestamp,
}

/// Published by a gate only while it waits for another gate's member.
#[derive(Clone, Debug, PartialEq)]
pub struct Waits {
    /// The Applications that only their own gate can move on.
    pub(super) on: Vec<(Key, GateKey)>,
    /// The members that it holds back meanwhile.
    pub(super) holds: BTreeSet<Key>,
}
