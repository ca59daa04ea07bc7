//! Whether the tests notice each change that `cargo-mutants` can make to `plan` and `admit`. A build for each would take
//! days, so one build has them all, and a variable switches one on.
//!
//! It needs `cargo install cargo-mutants`, and runs only when named: `cargo test --test mutants -- --nocapture`.
//! `WAVEGATE_MUTANTS=plan/pin.rs` takes only those whose names have that text.

mod build;
mod list;
mod trial;
mod weave;

use std::collections::BTreeSet;
use std::path::Path;
use std::thread;

use parking_lot::Mutex;
use wavegate_lab::checkout;

use self::list::Mutant;
use self::trial::Tests;

const SURVIVORS: &str = include_str!("survivors.txt");

fn survivors<'a>(tests: &Tests, mutants: &[&'a Mutant]) -> Vec<&'a str> {
    let (queue, survivors) = (Mutex::new(mutants.iter()), Mutex::new(Vec::new()));
    let work = || {
        for Mutant { number, name, .. } in std::iter::from_fn(|| queue.lock().next()) {
            let notice = tests.notice(*number);
            println!("{number}\t{name}\t{}", notice.as_deref().unwrap_or("survives"));
            survivors.lock().extend(notice.is_none().then_some(name.as_str()));
        }
    };
    thread::scope(|scope| {
        (0..thread::available_parallelism().map_or(1, usize::from)).for_each(|_| _ = scope.spawn(work))
    });
    survivors.into_inner()
}

#[test]
fn each_mutant_is_noticed_or_has_a_reason_why_it_cannot_matter() {
    let (checkout, folder) = (checkout(""), Path::new(env!("CARGO_TARGET_TMPDIR")).join("mutants"));
    let wanted = std::env::var("WAVEGATE_MUTANTS").unwrap_or_default();
    let mutants: Vec<Mutant> = list::list(&checkout).into_iter().filter(|it| it.name.contains(&wanted)).collect();
    assert!(!mutants.is_empty(), "no mutant has {wanted:?} in its name");

    let (binary, viable) = build::build(&checkout, &folder, &mutants);
    let tests = Tests { binary, folder, suspects: Mutex::default() };
    tests.assert_sound();
    let survivors = survivors(&tests, &viable);
    println!("{} are listed, {} compile, {} survive", mutants.len(), viable.len(), survivors.len());

    let is_entry = |line: &&str| !line.is_empty() && !line.starts_with('#') && line.contains(&wanted);
    let explained: BTreeSet<&str> = SURVIVORS.lines().filter(is_entry).collect();
    let survivors: BTreeSet<&str> = survivors.into_iter().collect();
    let new: Vec<&str> = survivors.difference(&explained).copied().collect();
    let gone: Vec<&str> = explained.difference(&survivors).copied().collect();
    assert!(new.is_empty(), "these need a test, or a reason in survivors.txt:\n{}", new.join("\n"));
    assert!(gone.is_empty(), "these are in survivors.txt, and no longer survive:\n{}", gone.join("\n"));
}
