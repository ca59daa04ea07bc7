//! Matching Applications to waves, and putting them in order. The controller and the offline commands share it.

mod batches;
pub mod budget;
mod build;
mod checks;
mod criteria;
mod dependencies;
mod derived;
mod effort;
mod family;
mod globs;
mod leaving;
mod parts;
mod pattern;
mod placement;
mod references;
mod rules;
mod scope;
mod sight;
#[cfg(test)]
mod tests;

pub use build::Layout;
pub use checks::{CheckRule, Method, Sampling};
pub use family::is_claimed_by;
pub use leaving::Leaver;
pub use parts::*;
pub use references::Reference;
pub use rules::Rules;
pub use scope::{Exclusion, Scope};
pub use sight::Sight;
