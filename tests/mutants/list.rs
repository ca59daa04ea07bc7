//! The mutants that `cargo-mutants` lists.

use std::fs;
use std::ops::Range;
use std::path::Path;

use serde::Deserialize;
use wavegate_lab::Run;

pub struct Mutant {
    /// Counted from 1. With 0, none is switched on.
    pub number: usize,
    pub file: String,
    /// In bytes.
    pub range: Range<usize>,
    pub replacement: String,
    pub replaces_body: bool,
    pub returns_iterator: bool,
    /// Its file, function and line, with the change in brackets. It has no position, so it outlasts edits around it.
    pub name: String,
}

#[derive(Deserialize)]
struct Listed {
    file: String,
    function: Option<Function>,
    span: Span,
    replacement: String,
    genre: String,
}

#[derive(Deserialize)]
struct Function {
    function_name: String,
    return_type: String,
}

#[derive(Deserialize)]
struct Span {
    start: Position,
    end: Position,
}

/// Both are counted from 1.
#[derive(Deserialize)]
struct Position {
    line: usize,
    column: usize,
}

impl Position {
    fn offset_in(&self, text: &str) -> usize {
        let line: usize = text.split_inclusive('\n').take(self.line - 1).map(str::len).sum();
        line + text[line..].chars().take(self.column - 1).map(char::len_utf8).sum::<usize>()
    }
}

/// Those of `plan` and `admit`.
pub fn list(checkout: &Path) -> Vec<Mutant> {
    let files = ["--file", "src/engine/plan/*.rs", "--file", "src/engine/admit/*.rs"];
    let json = Run::new("cargo").args(&["mutants", "--list", "--json"]).args(&files).dir(checkout).within(600).ok();
    let listed: Vec<Listed> = serde_json::from_str(&json).unwrap();
    listed.into_iter().zip(1..).map(|(listed, number)| read(checkout, listed, number)).collect()
}

fn read(checkout: &Path, Listed { file, function, span, replacement, genre }: Listed, number: usize) -> Mutant {
    let text = fs::read_to_string(checkout.join(&file)).unwrap();
    let Function { function_name, return_type } = function.expect("a mutant of a constant cannot be switched");
    let (range, replaces_body) = (span.start.offset_in(&text)..span.end.offset_in(&text), genre == "FnValue");
    let before = text[..range.start].rsplit('\n').next().unwrap().trim_start();
    let after = text[range.end..].split('\n').next().unwrap();
    let change = match text[range.clone()].split_once('\n') {
        _ if replaces_body => format!("[body → {replacement}]"),
        Some((first_line, _)) => format!("{before}[{first_line} … → {replacement}]"),
        None => format!("{before}[{} → {replacement}]{after}", &text[range.clone()]),
    };
    let name = format!("{} {function_name}: {change}", file.trim_start_matches("src/engine/"));
    let returns_iterator = replaces_body && return_type.starts_with("-> impl Iterator");
    Mutant { number, file, range, replacement, replaces_body, returns_iterator, name }
}
