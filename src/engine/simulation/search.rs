//! Running many histories, and summing up those that fail.

use std::collections::BTreeMap;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use fastrand::Rng;
use parking_lot::Mutex;

use super::chaos;
use super::features::Features;
use super::world::World;

const SEEDS_SHOWN: usize = 6;

/// The features that every history gets, and those that none does.
#[derive(Clone, Copy)]
pub struct Choice {
    pub with: Features,
    pub without: Features,
}

impl Choice {
    fn draw(self, seed: u64) -> (Rng, Features) {
        let mut rng = Rng::with_seed(seed);
        let features = Features::random(&mut rng).adjusted(self.with, self.without);
        (rng, features)
    }
}

/// The violation in a history, with so many lines of its story. A panic counts as one.
pub fn violation_of(lines: usize, history: impl FnOnce(bool) -> World) -> Option<String> {
    match catch_unwind(AssertUnwindSafe(|| history(lines > 0))) {
        Ok(world) if lines == 0 => world.judge.violation,
        Ok(world) => world.judge.violation.as_ref().map(|it| format!("{it}\n{}", world.last_of_story(lines))),
        Err(panic) => {
            let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            Some(format!("panic: {}", text.unwrap_or_default()))
        }
    }
}

pub fn tag_of(violation: &str) -> String {
    violation.split(':').next().unwrap_or_default().to_owned()
}

pub fn run(seed: u64, choice: Choice, lines: usize) -> Option<String> {
    let (rng, features) = choice.draw(seed);
    violation_of(lines, |keeps_story| chaos::history(rng, features, keeps_story))
}

pub fn on_every_core(work: impl Fn() + Sync) {
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(&work);
        }
    });
}

/// Returns a line for each tag that was violated.
pub fn search(range: Range<u64>, choice: Choice) -> Vec<String> {
    let (next, began) = (AtomicU64::new(range.start), Instant::now());
    let found: Mutex<BTreeMap<String, Vec<(u64, String)>>> = Mutex::default();
    on_every_core(|| {
        let seeds = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        for seed in seeds.take_while(|seed| range.contains(seed)) {
            let Some(violation) = run(seed, choice, 0) else { continue };
            let mut found = found.lock();
            let alike = found.entry(tag_of(&violation)).or_default();
            if alike.is_empty() {
                // A long run need not end before its first seed can be looked at.
                eprintln!("WAVEGATE_SEED={seed}: {violation}");
            }
            alike.push((seed, violation));
        }
    });
    eprintln!("{} histories in {:.1?}", range.end - range.start, began.elapsed());
    found.into_inner().into_iter().map(|(tag, failures)| sum_up(&tag, failures, choice)).collect()
}

/// The seeds with the fewest features come first, since their stories are the easiest to read.
fn sum_up(tag: &str, mut failures: Vec<(u64, String)>, choice: Choice) -> String {
    failures.sort_by_cached_key(|(seed, _)| (choice.draw(*seed).1.iter().count(), *seed));
    let shared = failures.iter().fold(Features::ALL, |shared, (seed, _)| shared.shared_with(choice.draw(*seed).1));
    let seeds: Vec<u64> = failures.iter().take(SEEDS_SHOWN).map(|(seed, _)| *seed).collect();
    format!("{tag}: {} histories, all with {shared:?}, such as {seeds:?}\n    {}", failures.len(), failures[0].1)
}
