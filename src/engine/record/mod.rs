//! What the rollouts have done and have yet to do. Only `plan` changes it, and `store` keeps it as WaveRollouts.

mod clocks;
mod pins;
mod rollout;
mod round;
mod soak;
mod task;
mod whole;

pub use self::clocks::{Clocks, Timeout};
pub use self::pins::{Leftovers, Pin, Pinning, Pins};
pub use self::rollout::{Course, FormerTask, Rollout};
pub use self::round::{Round, Stage};
pub use self::soak::{Dip, Showing, Soak};
pub use self::task::{NoWayBack, Task};
pub use self::whole::Record;
