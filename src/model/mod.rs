//! The plain data through which the engine, Argo CD's wire format and the controller meet.

mod action;
mod app;
mod catalog;
mod digest;
mod key;
mod operation;
mod set_pass;
mod surroundings;

pub use action::*;
pub use app::*;
pub use catalog::{Catalog, Term, TermId};
pub use digest::{Digest, Digester};
pub use key::{GateKey, Key, Kind};
pub use operation::*;
pub use set_pass::end_of_queued_pass;
pub use surroundings::*;

/// A string that many snapshots share.
pub type Text = std::sync::Arc<str>;

/// Shortens text from a cluster to at most `limit` characters.
pub fn clip(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some(_) => text.chars().take(limit.saturating_sub(1)).chain(['…']).collect(),
        None => text.to_owned(),
    }
}
