//! Where each Application and batch stands, as `plan` found it, and that in words.

mod batches;
mod check_hold;
mod deletion_wait;
mod deletions;
mod found;
mod wording;

pub use self::batches::{Finding, describe_batch, describe_obstacle, reason_of_batch, worst_blockers, worst_of_batch};
pub use self::check_hold::CheckHold;
pub use self::deletion_wait::DeletionWait;
pub use self::deletions::explain_deletion;
pub use self::found::{BatchStanding, Obstacle, Standing};
pub use self::wording::{Explainer, approve_command, command, subject_of};
