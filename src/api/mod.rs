//! The WaveGate resource, and the labels and annotations around it.

#[cfg(test)]
mod generated;
pub mod keys;
mod reason;
mod requests;
mod rollout;
mod spec;
mod status;

pub use reason::{EventReason, Reason};
pub use requests::{APPLICATION_PREFIX, Suspension, WaveRequest, is_set};
pub use rollout::*;
pub use spec::*;
pub use status::*;
