//! Where each Application and wave stands, as `plan` found it, and that in words.

mod found;
mod waves;
mod wording;

pub use self::found::{Obstacle, Standing, WaveStanding};
pub use self::waves::{Finding, describe_obstacle, describe_wave, reason_of_wave, worst_blockers};
pub use self::wording::{Explainer, command};
