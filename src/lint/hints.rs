//! The name that was probably meant.

/// Hints cost a pass over all names each, so only the first few findings get one.
const MAX_HINTS: usize = 50;

#[derive(Default)]
pub struct Hints {
    given: usize,
}

impl Hints {
    pub fn are_spent(&self) -> bool {
        self.given > MAX_HINTS
    }

    pub fn nearest<'n>(&mut self, written: &str, names: impl Iterator<Item = &'n str>) -> Option<&'n str> {
        self.given += 1;
        if self.are_spent() {
            return None;
        }
        let alike =
            names.filter(|name| name.len() < 256 && name.len().abs_diff(written.len()) <= 2 && *name != written);
        let (edits, name) = alike.map(|name| (strsim::damerau_levenshtein(written, name), name)).min()?;
        (edits <= 2 && edits * 3 <= written.len()).then_some(name)
    }
}
