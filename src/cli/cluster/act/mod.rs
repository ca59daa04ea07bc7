//! The commands that change something. Each first says what it acts on.

mod force;
mod requests;
mod steps;
mod suspension;

pub use self::force::Force;
pub use self::requests::{Approve, Retry, Skip};
pub use self::suspension::{Resume, Suspend, describe_suspension};
