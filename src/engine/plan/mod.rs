//! Stage 4: the next record. It is the only code that creates, replaces or ends a task.

mod approval;
mod assess;
mod checks;
mod clocks;
mod deletion;
mod deletion_approval;
mod departures;
mod gather;
mod hold;
mod hold_end;
mod interventions;
mod life;
mod overtaking;
mod pass;
mod pin;
mod prune;
mod replace;
mod requirements;
mod review;
mod rollback;
mod sameness;
mod settle;
mod started;
mod step;
mod successors;
mod tasks;
mod tolerance;
mod trials;
mod verdicts;

pub use self::assess::assess;
pub use self::checks::jobs_in_use;
pub use self::rollback::why_no_rollback;
pub use self::started::note_started;
pub use self::step::{Requests, plan};
