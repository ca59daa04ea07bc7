//! The commands that change something. Each first says what it acts on.

mod annotation;
mod diff;
mod force;
mod requests;
mod skip;
mod steps;
mod suspension;

pub use self::force::Force;
pub use self::requests::{Approve, Retry};
pub use self::skip::Skip;
pub use self::suspension::{Resume, Suspend, describe_suspension};
