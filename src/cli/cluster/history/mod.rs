//! `history`: what a gate rolled out, when, and who had a hand in it.

mod command;
mod report;
#[cfg(test)]
mod tests;
mod text;

pub use self::command::Arguments;
pub use self::report::{Filter, Report, Rollout};
pub use self::text::{deed, time};
