//! The record as WaveRollouts, and back. Where there are none it is rebuilt from the status and the operations.

mod objects;
mod rebuild;
mod restore;
mod stored;

pub use self::restore::{Recalled, RecalledApp, restore};
pub use self::stored::{Store, Urgency, writes_starts};
