//! A YAML value that knows where it was written.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Index;
use std::sync::Arc;

use serde::{Serialize, Serializer};

#[derive(Clone, Debug)]
pub struct Node {
    pub value: Value,
    /// The byte offset in its file. A mapping's value has that of its key, which is the line that people look for.
    pub at: usize,
}

/// Contents are shared, so an alias costs no memory.
#[derive(Clone, Debug)]
pub enum Value {
    Null,
    Bool(bool),
    Integer(i64),
    Float(f64),
    Text(Arc<str>),
    List(Arc<[Node]>),
    /// Sorted by key, with no key twice.
    Map(Arc<[(Arc<str>, Node)]>),
}

static ABSENT: Node = Node::NULL;

/// What a value weighs beside its text.
pub const NODE_WEIGHT: usize = 32;

/// A value as if its aliases were written out, found without doing so.
#[derive(Clone, Copy, PartialEq)]
pub struct Measure {
    /// Equal for equal values, wherever they stand.
    pub digest: u64,
    pub weight: usize,
}

impl Node {
    pub const NULL: Self = Self { value: Value::Null, at: 0 };

    pub fn string(text: impl Into<Arc<str>>) -> Self {
        Self { value: Value::Text(text.into()), at: 0 }
    }

    pub fn list(items: impl IntoIterator<Item = Node>) -> Self {
        Self { value: Value::List(items.into_iter().collect()), at: 0 }
    }

    /// Of two equal keys, the last stays.
    pub fn map<Key: Into<Arc<str>>>(entries: impl IntoIterator<Item = (Key, Node)>) -> Self {
        let sorted: BTreeMap<Arc<str>, Node> = entries.into_iter().map(|(key, node)| (key.into(), node)).collect();
        Self { value: Value::Map(sorted.into_iter().collect()), at: 0 }
    }

    /// A copy of a mapping with this field set.
    pub fn with(&self, key: &str, field: Node) -> Self {
        let entries = self.entries().map(|(key, node)| (key, node.clone()));
        Self { at: self.at, ..Self::map(entries.chain([(key, field)])) }
    }

    /// With a JSON merge patch applied: mappings merge, null deletes, and anything else replaces.
    pub fn patched(&self, patch: &Node) -> Self {
        if !patch.is_map() {
            return patch.clone();
        }
        let kept = self.entries().filter(|(key, _)| patch.get(key).is_none()).map(|(key, node)| (key, node.clone()));
        let set = patch.entries().filter(|(_, node)| !node.is_null()).map(|(key, node)| (key, self[key].patched(node)));
        Self { at: if self.is_map() { self.at } else { patch.at }, ..Self::map(kept.chain(set)) }
    }

    /// Go's zero value, which Argo CD does not tell from an absent field.
    pub fn is_zero(&self) -> bool {
        match &self.value {
            Value::Null | Value::Bool(false) => true,
            Value::Text(text) => text.is_empty(),
            Value::List(items) => items.is_empty(),
            Value::Map(entries) => {
                entries.iter().all(|(_, node)| !node.is_map() && node.is_zero() || node.is_bare_map())
            }
            _ => false,
        }
    }

    fn is_bare_map(&self) -> bool {
        self.is_map() && self.entries().next().is_none()
    }

    /// A copy that stands at this offset in all its parts.
    pub fn placed(&self, at: usize) -> Self {
        let value = match &self.value {
            Value::List(items) => Value::List(items.iter().map(|item| item.placed(at)).collect()),
            Value::Map(entries) => Value::Map(entries.iter().map(|(key, it)| (key.clone(), it.placed(at))).collect()),
            other => other.clone(),
        };
        Self { value, at }
    }

    /// Identifies a list or mapping that aliases may share, so that a walk can take it once.
    pub fn shared(&self) -> Option<*const ()> {
        match &self.value {
            Value::List(items) if Arc::strong_count(items) > 1 => Some(Arc::as_ptr(items).cast()),
            Value::Map(entries) if Arc::strong_count(entries) > 1 => Some(Arc::as_ptr(entries).cast()),
            _ => None,
        }
    }

    pub fn measure(&self) -> Measure {
        self.measure_with(&mut HashMap::new())
    }

    fn measure_with(&self, known: &mut HashMap<*const (), Measure>) -> Measure {
        if let Some(measure) = self.shared().and_then(|shared| known.get(&shared)) {
            return *measure;
        }
        let (mut hasher, mut weight) = (DefaultHasher::new(), NODE_WEIGHT + self.text().len());
        self.sort().hash(&mut hasher);
        self.scalar().hash(&mut hasher);
        for (key, node) in self.entries().chain(self.items().iter().map(|item| ("", item))) {
            let inner = node.measure_with(known);
            (key, inner.digest).hash(&mut hasher);
            weight = weight.saturating_add(inner.weight).saturating_add(key.len());
        }
        let measure = Measure { digest: hasher.finish(), weight };
        known.extend(self.shared().map(|shared| (shared, measure)));
        measure
    }

    /// A string, number or boolean as text.
    pub fn scalar(&self) -> Option<Cow<'_, str>> {
        match &self.value {
            Value::Text(text) => Some(Cow::Borrowed(text)),
            Value::Bool(value) => Some(value.to_string().into()),
            Value::Integer(value) => Some(value.to_string().into()),
            Value::Float(value) => Some(value.to_string().into()),
            Value::Null | Value::List(_) | Value::Map(_) => None,
        }
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        let Value::Map(entries) = &self.value else { return None };
        entries.binary_search_by(|(name, _)| (**name).cmp(key)).ok().map(|place| &entries[place].1)
    }

    pub fn as_str(&self) -> Option<&str> {
        match &self.value {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }

    /// The string, or an empty one for any other value.
    pub fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    pub fn is_null(&self) -> bool {
        matches!(self.value, Value::Null)
    }

    pub fn is_true(&self) -> bool {
        matches!(self.value, Value::Bool(true))
    }

    pub fn is_map(&self) -> bool {
        matches!(self.value, Value::Map(_))
    }

    pub fn items(&self) -> &[Node] {
        match &self.value {
            Value::List(items) => items,
            _ => &[],
        }
    }

    pub fn entries(&self) -> impl Iterator<Item = (&str, &Node)> {
        let entries = match &self.value {
            Value::Map(entries) => &entries[..],
            _ => &[],
        };
        entries.iter().map(|(key, node)| (&**key, node))
    }

    /// Visits the string values in this one. What aliases repeat is visited once.
    pub fn each_text<'a>(&'a self, visit: &mut impl FnMut(&'a str)) {
        let (mut pending, mut seen) = (vec![self], HashSet::new());
        while let Some(node) = pending.pop() {
            if node.shared().is_none_or(|shared| seen.insert(shared)) {
                node.as_str().into_iter().for_each(&mut *visit);
                pending.extend(node.items().iter().chain(node.entries().map(|(_, field)| field)));
            }
        }
    }

    /// A copy in which `rewrite` has replaced every key and string value.
    pub fn rewritten<Error>(
        &self,
        rewrite: &mut impl FnMut(&Arc<str>) -> Result<Arc<str>, Error>,
    ) -> Result<Node, Error> {
        let value = match &self.value {
            Value::Text(text) => Value::Text(rewrite(text)?),
            Value::List(items) => Value::List(items.iter().map(|it| it.rewritten(rewrite)).collect::<Result<_, _>>()?),
            Value::Map(entries) => {
                let entries = entries.iter().map(|(key, node)| Ok((rewrite(key)?, node.rewritten(rewrite)?)));
                Self::map(entries.collect::<Result<Vec<_>, _>>()?).value
            }
            other => other.clone(),
        };
        Ok(Node { value, at: self.at })
    }

    pub fn to_json(&self) -> serde_json::Value {
        serde_json::to_value(self).unwrap_or_default()
    }

    /// As the API server stores it, which drops the fields that are null.
    pub fn without_nulls(&self) -> serde_json::Value {
        match &self.value {
            Value::List(items) => items.iter().map(Node::without_nulls).collect(),
            Value::Map(_) => self
                .entries()
                .filter(|(_, field)| !field.is_null())
                .map(|(key, field)| (key, field.without_nulls()))
                .collect(),
            _ => self.to_json(),
        }
    }

    /// What sort of value this is, for a message.
    pub fn sort(&self) -> &'static str {
        match self.value {
            Value::Null => "empty",
            Value::Bool(_) => "a boolean",
            Value::Integer(_) | Value::Float(_) => "a number",
            Value::Text(_) => "a string",
            Value::List(_) => "a list",
            Value::Map(_) => "a mapping",
        }
    }
}

/// An absent field reads as null, so that paths can be chained.
impl Index<&str> for Node {
    type Output = Node;

    fn index(&self, key: &str) -> &Node {
        self.get(key).unwrap_or(&ABSENT)
    }
}

impl Serialize for Node {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.value {
            Value::Null => serializer.serialize_unit(),
            Value::Bool(value) => serializer.serialize_bool(*value),
            Value::Integer(value) => serializer.serialize_i64(*value),
            Value::Float(value) => serializer.serialize_f64(*value),
            Value::Text(text) => serializer.serialize_str(text),
            Value::List(items) => serializer.collect_seq(items.iter()),
            Value::Map(_) => serializer.collect_map(self.entries()),
        }
    }
}
