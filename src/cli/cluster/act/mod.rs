//! The commands that change something. Each first says what it acts on.

mod annotation;
mod diff;
mod force;
mod requests;
mod skip;
mod steps;
mod suspension;
mod voice;

pub use self::force::Force;
pub use self::requests::{Approve, Retry, approve, awaited_approval, describe_approval, retry};
pub use self::skip::Skip;
pub use self::suspension::{Resume, Suspend, describe_suspension, resume, suspend};
pub use self::voice::Voice;
