//! Stage 6: conditions, Events and the rest of the status, from all that a step found. No decision reads it back.

mod conditions;
mod cycle;
mod deletions;
mod fit;
mod lists;
mod reporter;
mod rollback;
mod warnings;

pub use self::conditions::unreadable_gate_status;
pub use self::cycle::waits_for_other_gates;
pub use self::fit::{LARGEST, fit};
pub use self::reporter::Reporter;
