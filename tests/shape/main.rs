//! The shape of `src/`: a type's `impl` blocks are in its own file, and no files import each other in a circle.

mod source;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::Path;

use self::source::Source;

fn stray_impls(source: &Source) -> Vec<String> {
    let stray = source.impls().into_iter().filter(|(file, _, home)| file != home);
    stray.map(|(file, name, home)| format!("{file} has an impl of {name}, which is in {home}")).collect()
}

/// The shortest circle through each file that is not on one already.
fn circles(source: &Source) -> Vec<String> {
    let imports = source.imports();
    let (mut circles, mut reported) = (Vec::new(), BTreeSet::new());
    for &file in imports.keys() {
        if let Some(circle) = circle_through(file, &imports).filter(|_| !reported.contains(file)) {
            circles.push(format!("{} -> {file}", circle.join(" -> ")));
            reported.extend(circle);
        }
    }
    circles
}

fn circle_through<'a>(start: &'a str, imports: &BTreeMap<&'a str, BTreeSet<&'a str>>) -> Option<Vec<&'a str>> {
    let (mut routes, mut seen) = (VecDeque::from([vec![start]]), BTreeSet::new());
    while let Some(route) = routes.pop_front() {
        for &next in imports.get(route.last()?).into_iter().flatten() {
            if next == start {
                return Some(route);
            }
            routes.extend(seen.insert(next).then(|| [&route[..], &[next]].concat()));
        }
    }
    None
}

fn product() -> Source {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    Source::read(&|file| std::fs::read_to_string(root.join(file)).ok())
}

#[test]
fn every_impl_is_in_the_file_of_its_type() {
    let stray = stray_impls(&product());
    assert!(stray.is_empty(), "{}", stray.join("\n"));
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let circles = circles(&product());
    assert!(circles.is_empty(), "{}", circles.join("\n"));
}

/// What is found in a folder with the files `mod.rs`, `a.rs` and `b.rs`.
fn faults(root: &str, a: &str, b: &str) -> Vec<String> {
    let root = format!("mod a; mod b; {root}");
    let files = BTreeMap::from([("lib.rs", "mod x;"), ("x/mod.rs", &root), ("x/a.rs", a), ("x/b.rs", b)]);
    let source = Source::read(&|file| files.get(file).map(ToString::to_string));
    [stray_impls(&source), circles(&source)].concat()
}

#[test]
fn a_circle_is_found_however_the_import_is_written() {
    for import in [
        "use super::a::A;",
        "use super::{a::{self}};",
        "use super::A as Other;",
        "use crate::x::a::*;",
        "fn f() { use super::{A}; }",
        "fn f() { println!(\"{}\", crate::x::A::new()); }",
    ] {
        let found = faults("pub use a::*;", "use super::b::B; pub struct A;", &format!("pub struct B; {import}"));
        assert_eq!(found, ["x/a.rs -> x/b.rs -> x/a.rs"], "{import}");
    }
    assert_eq!(faults("const X: u8 = 1; fn f() { a::f() }", "use super::X;", ""), ["x/a.rs -> x/mod.rs -> x/a.rs"]);
}

#[test]
fn an_impl_is_found_away_from_its_type() {
    for block in ["use super::A; impl A {}", "impl<T> From<T> for &super::a::A {}"] {
        assert_eq!(faults("pub use a::A;", "pub struct A;", block), ["x/b.rs has an impl of A, which is in x/a.rs"]);
    }
}

#[test]
fn re_exports_tests_and_foreign_types_are_no_faults() {
    let a = "use super::B; pub struct A; impl From<A> for String {}";
    let b = "pub struct B; #[cfg(test)] mod tests { use crate::x::A; impl A {} }";
    assert_eq!(faults("pub use a::A; pub use b::B;", a, b), [""; 0]);
}
