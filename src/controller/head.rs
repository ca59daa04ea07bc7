//! The forms in which the controller holds a WaveGate.

use kube::ResourceExt;
use kube::core::{DeserializeGuard, PartialObjectMeta};

use crate::api::WaveGate;
use crate::model::GateKey;

/// One gate that does not parse must not fail the list of all.
pub type Guarded = DeserializeGuard<WaveGate>;

/// A gate without spec and status. A second copy of each spec would double what many gates cost.
pub type Head = PartialObjectMeta<WaveGate>;

pub fn key_of(gate: &impl ResourceExt) -> GateKey {
    GateKey::new(gate.namespace().unwrap_or_default(), gate.name_any())
}
