//! The Applications of an ApplicationSet, generated as Argo CD's controller would.

mod clusters;
mod expansion;
mod failure;
mod functions;
mod generators;
mod git;
mod parameters;
mod template;

pub use clusters::Cluster;
pub use expansion::{Expander, gap, names};
