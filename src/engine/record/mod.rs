//! What a rollout has done and has yet to do. Only `plan` changes it, and `store` keeps it as WaveRollouts.

mod clocks;
mod rollout;
mod round;
mod task;
mod whole;

pub use self::clocks::{Soak, Timeout, WaveProgress};
pub use self::rollout::{Course, Rollout};
pub use self::round::{Pin, Pinning, Round, Stage};
pub use self::task::{NoWayBack, Task};
pub use self::whole::Record;
