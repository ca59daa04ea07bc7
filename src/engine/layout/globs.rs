//! A list of names and globs.

use super::effort::Effort;
use super::pattern::Pattern;

pub struct Globs {
    /// Sorted.
    literals: Box<[Box<str>]>,
    patterns: Box<[Pattern]>,
}

impl Globs {
    /// None for an empty list.
    pub fn of(field: &str, written: &[String]) -> Result<Option<Box<Self>>, String> {
        if written.is_empty() {
            return Ok(None);
        }
        let (patterns, mut literals): (Vec<&str>, Vec<&str>) =
            written.iter().map(String::as_str).partition(|text| text.contains(['*', '?', '[', ']', '{', '}', '\\']));
        literals.sort_unstable();
        literals.dedup();
        let compile = |glob: &str| {
            Pattern::of(glob).map_err(|cause| format!("the glob {glob:?} in {field} is malformed: {cause}"))
        };
        let patterns = patterns.into_iter().map(compile).collect::<Result<_, _>>()?;
        Ok(Some(Box::new(Self { literals: literals.into_iter().map(Box::from).collect(), patterns })))
    }

    pub fn literals(&self) -> impl Iterator<Item = &str> {
        self.literals.iter().map(|literal| &**literal)
    }

    pub fn has_patterns(&self) -> bool {
        !self.patterns.is_empty()
    }

    pub fn admit(&self, text: &str, effort: &Effort) -> bool {
        !effort.is_spent()
            && (self.literals.binary_search_by(|literal| (**literal).cmp(text)).is_ok()
                || self.patterns.iter().any(|pattern| pattern.matches(text, effort)))
    }
}
