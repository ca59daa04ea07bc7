//! Reading the annotation `wavegate.io/depends-on`.

use super::pattern::Pattern;
use crate::api::keys;
use crate::model::{Key, LONGEST_DEPENDS_ON, clip};

const GLOB_SIGNS: [char; 7] = ['*', '?', '[', ']', '{', '}', '\\'];

/// One entry, with the namespace filled in.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reference {
    pub namespace: String,
    pub name: String,
}

impl Reference {
    /// The entries in the annotation of an Application in this namespace, each once.
    pub fn all_in(annotation: &str, namespace: &str) -> Result<Vec<Self>, String> {
        if annotation.len() > LONGEST_DEPENDS_ON {
            let limit = LONGEST_DEPENDS_ON / 1024;
            return Err(format!("its annotation {} is longer than {limit} KiB; use a glob", keys::DEPENDS_ON));
        }
        let mut all = entries(annotation).iter().map(|it| Self::of(it, namespace)).collect::<Result<Vec<_>, _>>()?;
        all.sort_unstable();
        all.dedup();
        Ok(all)
    }

    fn of(written: &str, own_namespace: &str) -> Result<Self, String> {
        let (namespace, name) = written.split_once('/').unwrap_or((own_namespace, written));
        if namespace.is_empty() || name.is_empty() || name.contains('/') {
            let written = clip(written, 100);
            return Err(format!("{written:?} in {} is neither a name nor namespace/name", keys::DEPENDS_ON));
        }
        Ok(Self { namespace: namespace.to_owned(), name: name.to_owned() })
    }

    /// None for a glob.
    pub fn key(&self) -> Option<Key> {
        let namespace = self.literal_namespace().filter(|_| !self.name.contains(GLOB_SIGNS))?;
        Some(Key::application(namespace, &self.name))
    }

    pub fn literal_namespace(&self) -> Option<&str> {
        Some(&*self.namespace).filter(|namespace| !namespace.contains(GLOB_SIGNS))
    }

    /// What every name that it matches begins with.
    pub(super) fn prefix(&self) -> &str {
        self.name.split(GLOB_SIGNS).next().unwrap_or_default()
    }

    /// For the namespace and for the name.
    pub(super) fn patterns(&self) -> Result<(Pattern, Pattern), String> {
        let compile = |glob: &str| {
            let explain =
                |cause| format!("the glob {:?} in {} is malformed: {cause}", clip(glob, 100), keys::DEPENDS_ON);
            Pattern::of(glob).map_err(explain)
        };
        Ok((compile(&self.namespace)?, compile(&self.name)?))
    }

    /// As someone would write it on an Application in this namespace.
    pub fn written_in(&self, namespace: &str) -> String {
        match self.namespace == namespace {
            true => clip(&self.name, 253),
            false => clip(&format!("{}/{}", self.namespace, self.name), 317),
        }
    }
}

/// Commas and white space separate entries, but not within the braces of a glob.
fn entries(annotation: &str) -> Vec<String> {
    let (mut all, mut entry, mut depth) = (Vec::new(), String::new(), 0_usize);
    for letter in annotation.chars() {
        match letter {
            '{' => depth += 1,
            '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth == 0 && (letter == ',' || letter.is_whitespace()) {
            all.push(std::mem::take(&mut entry));
        } else if !letter.is_whitespace() {
            entry.push(letter);
        }
    }
    all.push(entry);
    all.retain(|entry| !entry.is_empty());
    all
}
