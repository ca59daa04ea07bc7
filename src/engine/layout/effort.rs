//! A bound on the work of matching, since all gates share one thread.

use std::cell::Cell;

/// The steps that are left. A step is about one comparison of a short text.
pub struct Effort(Cell<usize>);

impl Effort {
    pub fn of(steps: usize) -> Self {
        Self(Cell::new(steps))
    }

    /// Returns whether any are left. Once none are, nothing matches, so the caller has to discard its result.
    pub fn spend(&self, steps: usize) -> bool {
        self.0.set(self.0.get().saturating_sub(steps));
        !self.is_spent()
    }

    pub fn is_spent(&self) -> bool {
        self.0.get() == 0
    }
}
