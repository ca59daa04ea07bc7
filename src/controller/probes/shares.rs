//! Limits on what is in flight, one for each key.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// A key is remembered only while someone holds or awaits one of its places.
#[derive(Default)]
pub struct Shares(Mutex<HashMap<String, Weak<Semaphore>>>);

impl Shares {
    /// Waits for a place under each key in turn. With the narrowest first, those who queue for it take no wider place.
    pub async fn take<const N: usize>(&self, limits: [(String, usize); N]) -> Vec<OwnedSemaphorePermit> {
        let mut places = Vec::with_capacity(N);
        for (key, limit) in limits {
            places.extend(self.semaphore(key, limit).acquire_owned().await);
        }
        places
    }

    fn semaphore(&self, key: String, limit: usize) -> Arc<Semaphore> {
        let mut all = self.0.lock();
        all.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let new = Arc::new(Semaphore::new(limit));
            all.retain(|_, semaphore| semaphore.strong_count() > 0);
            all.insert(key, Arc::downgrade(&new));
            new
        })
    }
}
