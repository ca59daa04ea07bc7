//! Stage 5: for each task an action, or the reason to wait. Nothing is written to an Application but through here.

mod heal;
mod refresh;
mod slots;
mod stale;
mod step;
mod sync;
mod writes;

pub use self::step::admit;
