//! Drives the real engine against a model of Git, Argo CD and the watch cache, from a seed. The judge looks only at the
//! model's workloads and operations.
//!
//! `WAVEGATE_HISTORIES` sets how many histories run, and `WAVEGATE_FIRST_SEED` where they begin. `WAVEGATE_SEED` runs one
//! and prints all of it.

mod argo;
mod chaos;
mod driver;
mod git;
mod judge;
mod objects;
mod scenario;
mod sync;
mod world;

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

pub use self::objects::Source;
pub use self::scenario::{Object, Role, Scenario};
pub use self::world::{SECOND, World};
use super::safeguard::{REMOVED, Safeguard};

fn number(variable: &str) -> Option<u64> {
    std::env::var(variable).ok().map(|text| text.parse().expect(variable))
}

/// The violations in these histories, stopping soon after `enough` are found.
fn search(range: Range<u64>, enough: usize, removed: Option<Safeguard>) -> Vec<String> {
    let (next, found) = (AtomicU64::new(range.start), Mutex::new(Vec::new()));
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                REMOVED.set(removed);
                let seeds = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
                for seed in seeds.take_while(|seed| range.contains(seed) && found.lock().len() < enough) {
                    if let Err(failure) = chaos::history(seed, 30) {
                        // A long run need not end before its first seed can be looked at.
                        eprintln!("{}", failure.lines().next().unwrap_or_default());
                        found.lock().push(failure);
                    }
                }
            });
        }
    });
    found.into_inner()
}

#[test]
fn the_promise_holds_and_every_member_reaches_the_head() {
    let first = number("WAVEGATE_FIRST_SEED").unwrap_or(0);
    let failures = match number("WAVEGATE_SEED") {
        Some(seed) => chaos::history(seed, usize::MAX).err().into_iter().collect(),
        None => search(first..first + number("WAVEGATE_HISTORIES").unwrap_or(2000), 10, None),
    };
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

fn assert_noticed(removed: Safeguard) {
    let failures = search(0..2000, 3, Some(removed));
    assert!(failures.iter().any(|failure| failure.contains("the promise is broken")), "{failures:?}");
}

#[test]
fn it_notices_when_the_refresh_barrier_is_taken_out() {
    assert_noticed(Safeguard::RefreshBarrier);
}

#[test]
fn it_notices_when_the_owner_barrier_is_taken_out() {
    assert_noticed(Safeguard::OwnerBarrier);
}

#[test]
fn it_notices_when_the_pinning_is_taken_out() {
    assert_noticed(Safeguard::Pinning);
}
