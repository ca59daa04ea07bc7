//! Stage 3: whether an Application and its owners are known to be as new as a change. It is kept in memory only.

mod freshness;
mod inquiry;
mod newcomers;
mod revisions;

pub use self::freshness::RequiredFreshness;
pub use self::inquiry::{
    Inquiry, Question, Unproven, is_being_compared, is_spec_to_come, is_undelivered, parents_with_spec,
};
pub use self::newcomers::{Newcomers, awaited_successor, uncreated};
pub use self::revisions::NewestRevisions;
