//! The receivers that the platform team has named, and the formats that they take.

mod answer;
mod cloudevents;
mod line;
mod registry;
mod slack;
mod webhook;

pub use self::registry::Receivers;
