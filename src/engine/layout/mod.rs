//! Matching Applications to waves. The controller and the offline commands share it.

pub mod budget;
mod build;
mod criteria;
mod derived;
mod effort;
mod family;
mod globs;
mod parts;
mod pattern;
mod placement;
mod rules;
mod scope;
mod sight;
#[cfg(test)]
mod tests;

pub use build::Layout;
pub use parts::*;
pub use rules::Rules;
pub use scope::{Exclusion, Scope};
pub use sight::Sight;
