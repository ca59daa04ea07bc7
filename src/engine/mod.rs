//! Every decision, as a pure function of what is known: no client, clock or async.
//!
//! A step runs the stages `graph`, `observe`, `evidence`, `plan`, `admit` and `status`, and each imports only those
//! before it. [`Protocol`] turns a step into writes, in an order that a crash cannot spoil.

mod admit;
mod evidence;
mod facts;
mod fingerprint;
mod graph;
pub mod layout;
mod note;
mod observe;
mod plan;
mod protocol;
mod record;
mod relocate;
mod requests;
mod requires;
mod rules;
#[cfg(test)]
mod simulation;
mod standing;
mod state;
mod status;
mod store;
#[cfg(test)]
mod tests;
mod time;
mod view;
mod wait;
mod windows;

pub use self::facts::{Facts, Waits};
pub use self::note::Note;
pub use self::observe::Refreshes;
pub use self::protocol::{Protocol, Reply, Request, digest_of_status};
pub use self::status::unreadable_gate_status;
