//! Whether this replica may act.

use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;

/// How long after it began a renewal the leader may act.
const MANDATE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Leadership {
    pub mandate: Mutex<Option<Mandate>>,
    pub last_attempt: Mutex<Option<Instant>>,
}

#[derive(Clone, Copy)]
pub struct Mandate {
    pub term: u64,
    /// The monotonic clock stops while a machine is suspended, and the wall clock can be set back.
    pub began: (Instant, SystemTime),
}

impl Leadership {
    /// Some while this replica may act. It changes whenever another may have led in between.
    pub fn term(&self) -> Option<u64> {
        let Mandate { term, began: (monotonic, wall) } = (*self.mandate.lock())?;
        (monotonic.elapsed() < MANDATE && wall.elapsed().unwrap_or_default() < MANDATE).then_some(term)
    }

    pub fn since_last_attempt(&self) -> Duration {
        self.last_attempt.lock().map(|at| at.elapsed()).unwrap_or_default()
    }
}
