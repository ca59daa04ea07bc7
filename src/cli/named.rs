//! Flags of the form `NAME=VALUE`, by which sources and receivers are given.

use std::path::PathBuf;

use globset::{Glob, GlobSet, GlobSetBuilder};

pub fn named<T, E: ToString>(text: &str, parse: impl Fn(&str) -> Result<T, E>) -> Result<(String, T), String> {
    let (name, value) = text.split_once('=').ok_or("put a name and = before it")?;
    let is_plain = |it: char| it.is_ascii_lowercase() || it.is_ascii_digit() || it == '-';
    if !(1..=40).contains(&name.len()) || !name.chars().all(is_plain) {
        return Err("a name has up to 40 small letters, digits and hyphens".to_owned());
    }
    Ok((name.to_owned(), parse(value).map_err(|error| error.to_string())?))
}

pub fn named_file(text: &str) -> Result<(String, PathBuf), String> {
    named(text, str::parse)
}

pub fn of<'a, T>(all: &'a [(String, T)], name: &'a str) -> impl Iterator<Item = &'a T> {
    all.iter().filter(move |(its, _)| its == name).map(|(_, value)| value)
}

/// The first of the names, used or declared, that is not declared exactly once.
pub fn misnamed<'a, T>(declared: &'a [(String, T)], used: impl Iterator<Item = &'a String>) -> Option<&'a String> {
    used.chain(declared.iter().map(|it| &it.0)).find(|name| of(declared, name).count() != 1)
}

/// Those whose gates may use it.
pub fn namespaces_of(all: &[(String, Glob)], name: &str, default: &str) -> Result<GlobSet, String> {
    let mut globs = GlobSetBuilder::new();
    of(all, name).for_each(|glob| _ = globs.add(glob.clone()));
    if of(all, name).next().is_none() {
        globs.add(Glob::new(default).map_err(|error| error.to_string())?);
    }
    globs.build().map_err(|error| error.to_string())
}
