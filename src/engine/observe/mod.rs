//! Stage 2: what each Application shows, and what has become of our writes to it. It has no opinion about order.

mod all;
mod basis;
mod damage;
mod manual;
mod observation;
mod operations;
mod probes;
mod refreshes;
mod renderings;
mod writes;

pub use self::all::{ManualStart, Observations, Settings};
pub use self::observation::{Need, Observation};
pub use self::operations::{Failure, Marks, Progress};
pub use self::refreshes::Refreshes;
pub use self::renderings::Likeness;
pub use self::writes::Sent;
