//! Quick hashes that tell whether something has changed. None is ever stored.

use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::quality::FixedState;

pub fn hasher() -> impl Hasher {
    FixedState::default().build_hasher()
}

pub fn hash(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}
