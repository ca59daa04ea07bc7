//! The WaveGate resource, and the labels and annotations around it.

mod checks;
mod duration;
#[cfg(test)]
mod generated;
pub mod keys;
mod notify;
mod reason;
mod requests;
mod rollout;
mod spec;
mod status;

pub use checks::*;
pub use duration::Duration;
pub use notify::*;
pub use reason::{EventReason, Reason, ReceiverReason};
pub use requests::{APPLICATION_PREFIX, Suspension, WaveRequest, is_set};
pub use rollout::*;
pub use spec::*;
pub use status::*;
