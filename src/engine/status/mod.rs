//! Stage 6: conditions, Events, messages and the rest of the status, from all that a step found. No decision reads it back.

mod conditions;
mod cycle;
mod deletions;
mod disclosure;
mod fit;
mod lists;
mod member_events;
mod member_words;
mod notifications;
mod operations;
mod outbox;
mod queue;
mod reporter;
mod rollback;
mod situation;
mod warnings;

pub use self::conditions::unreadable_gate_status;
pub use self::cycle::waits_for_other_gates;
pub use self::fit::{LARGEST, fit};
pub use self::member_events::MemberEvents;
pub use self::operations::with_reason;
pub use self::outbox::Outbox;
pub use self::reporter::Reporter;
