//! Drives the real engine against a model of Git, Argo CD and the API server. The judge looks only at the model.
//!
//! | variable | effect |
//! |---|---|
//! | `WAVEGATE_HISTORIES`, `WAVEGATE_FIRST_SEED` | How many random histories run, and from which seed. |
//! | `WAVEGATE_SEED` | Runs one, and prints all of it if it fails. |
//! | `WAVEGATE_WITH`, `WAVEGATE_WITHOUT` | Features that every history gets, or none, as in `Rollback,DryRuns`. |
//! | `WAVEGATE_FAULTS` | How many faults a history of the small world may have. |

mod api;
mod argo;
mod audience;
mod chaos;
mod clock;
mod cluster;
mod commits;
mod controller;
mod edges;
mod ending;
mod exhaustive;
mod features;
mod gate;
mod generate;
mod git;
mod judge;
mod objects;
mod owners;
mod people;
mod probes;
mod scenario;
mod search;
mod server;
mod snapshots;
mod story;
mod sync;
mod watches;
mod world;

pub use self::audience::UNKNOWN_RECEIVER;
pub use self::clock::SECOND;
use self::features::Features;
pub use self::git::Source;
pub use self::people::{ByHand, operate, skip};
pub use self::scenario::{Object, Role, Scenario};
use self::search::Choice;
pub use self::world::World;

/// The system's allocator takes a quarter of a history's time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn number(variable: &str) -> Option<u64> {
    std::env::var(variable).ok().map(|text| text.parse().expect(variable))
}

fn features(variable: &str) -> Features {
    Features::parse(&std::env::var(variable).unwrap_or_default())
}

#[test]
fn the_promise_holds_and_every_member_reaches_the_head() {
    let choice = Choice { with: features("WAVEGATE_WITH"), without: features("WAVEGATE_WITHOUT") };
    let first = number("WAVEGATE_FIRST_SEED").unwrap_or(0);
    let failures = match number("WAVEGATE_SEED") {
        Some(seed) => search::run(seed, choice, usize::MAX).into_iter().collect(),
        None => search::search(first..first + number("WAVEGATE_HISTORIES").unwrap_or(2000), choice),
    };
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
}

#[test]
fn every_history_of_a_small_world_is_sound() {
    let faults = number("WAVEGATE_FAULTS").unwrap_or(0) as usize;
    let (count, failures) = exhaustive::explore(faults);
    eprintln!("{count} histories with up to {faults} faults");
    assert!(failures.is_empty(), "\n{}", failures.join("\n\n"));
}
