//! One copy of each string that many Applications repeat.

use std::cell::RefCell;
use std::collections::HashSet;
use std::sync::Arc;

use crate::model::Text;

thread_local! {
    static KNOWN: RefCell<HashSet<Text>> = RefCell::default();
}

pub fn intern(text: &str) -> Text {
    KNOWN.with_borrow_mut(|known| {
        if let Some(shared) = known.get(text) {
            return shared.clone();
        }
        // Sweeping only when the table is full, and then leaving as much room again, keeps the cost constant.
        if known.len() == known.capacity() {
            known.retain(|shared| Arc::strong_count(shared) > 1);
            known.reserve(known.len().max(256));
        }
        let shared = Text::from(text);
        known.insert(shared.clone());
        shared
    })
}
