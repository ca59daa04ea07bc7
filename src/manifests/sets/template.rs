//! Filling in a set's strings, in either of its template styles.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use gotmpl::{MissingKey, Template, TemplateError};
use regex::Regex;

use super::failure::{Budget, Failure};
use super::functions::{self, MAX_TEXT};
use crate::manifests::Node;

const MAX_LOOP_TURNS: u64 = 10_000;

pub struct Filler {
    /// With the set's options and no text, under `goTemplate`.
    go: Option<Template>,
    parsed: HashMap<Arc<str>, Template>,
}

impl Filler {
    pub fn new(spec: &Node) -> Self {
        let is_strict = spec["goTemplateOptions"].items().iter().any(|option| option.text() == "missingkey=error");
        let go = spec["goTemplate"].is_true().then(|| {
            let missing = if is_strict { MissingKey::Error } else { MissingKey::Invalid };
            Template::new("template").funcs(functions::all()).max_range_iters(MAX_LOOP_TURNS).missing_key(missing)
        });
        Self { go, parsed: HashMap::new() }
    }

    pub fn is_go(&self) -> bool {
        self.go.is_some()
    }

    /// Fills in every key and string of a node.
    pub fn fill(&mut self, node: &Node, parameters: &Node, budget: &mut Budget) -> Result<Node, Failure> {
        budget.spend(node.measure().weight)?;
        let data = self.is_go().then(|| functions::value(parameters));
        node.rewritten(&mut |text| {
            if !text.contains("{{") {
                return Ok(text.clone());
            }
            let filled = match &data {
                Some(data) => self.execute(text, data)?,
                None => substitute(text, parameters)?,
            };
            budget.spend(filled.len())?;
            Ok(filled.into())
        })
    }

    fn execute(&mut self, text: &Arc<str>, data: &gotmpl::Value) -> Result<String, Failure> {
        // Templates that call each other can run for ever within every other limit.
        static CALL: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\{\{-?\s*(template|block)\b").expect("the pattern is valid"));
        if let Some(blank) = self.go.as_ref().filter(|_| !self.parsed.contains_key(text)) {
            if CALL.is_match(text) {
                return Err("its template calls another, which only Argo CD can do".into());
            }
            self.parsed.insert(text.clone(), blank.clone().parse(text).map_err(failure)?);
        }
        let mut output = Bounded(String::new());
        self.parsed[text].execute_fmt(&mut output, data).map_err(failure)?;
        Ok(output.0)
    }
}

fn failure(error: TemplateError) -> Failure {
    match error {
        TemplateError::UndefinedFunction(name) => format!("its template uses {name}, which only Argo CD has").into(),
        TemplateError::Write => too_long(),
        other => format!("its template fails: {other}").into(),
    }
}

fn too_long() -> Failure {
    format!("a string of its template passes the limit of {} MiB", MAX_TEXT >> 20).into()
}

struct Bounded(String);

impl std::fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.0 += text;
        if self.0.len() > MAX_TEXT { Err(std::fmt::Error) } else { Ok(()) }
    }
}

/// The style without `goTemplate`: `{{ name }}` is replaced, and stays where there is no such string.
fn substitute(text: &str, parameters: &Node) -> Result<String, Failure> {
    let (mut filled, mut rest) = (String::new(), text);
    while let Some((before, action)) = rest.split_once("{{")
        && let Some((name, after)) = action.split_once("}}")
    {
        filled += before;
        match parameters[name.trim()].as_str() {
            Some(value) => filled += value,
            None => filled.extend(["{{", name, "}}"]),
        }
        if filled.len() > MAX_TEXT {
            return Err(too_long());
        }
        rest = after;
    }
    Ok(filled + rest)
}
