//! What happened, in words. A search keeps none, and runs a seed again to tell of it.

use super::clock::{Millis, START};

#[derive(Default)]
pub struct Story {
    pub is_kept: bool,
    pub lines: Vec<String>,
}

impl Story {
    pub fn add(&mut self, now: Millis, what: String) {
        self.lines.push(format!("{:8.3} {what}", (now - START) as f64 / 1000.0));
    }
}

/// Adds a line to the cluster's story, and formats nothing if it keeps none.
macro_rules! say {
    ($cluster:expr, $($words:tt)*) => {
        if $cluster.story.is_kept {
            let (now, what) = ($cluster.now, format!($($words)*));
            $cluster.story.add(now, what);
        }
    };
}
pub(super) use say;
