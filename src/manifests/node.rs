//! A YAML value that knows where it was written.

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

static ABSENT: Node = Node { value: Value::Null, at: 0 };

impl Node {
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

    /// Visits every string value in this one.
    pub fn each_text<'a>(&'a self, visit: &mut impl FnMut(&'a str)) {
        match &self.value {
            Value::Text(text) => visit(text),
            Value::List(items) => items.iter().for_each(|item| item.each_text(visit)),
            Value::Map(entries) => entries.iter().for_each(|(_, node)| node.each_text(visit)),
            _ => {}
        }
    }

    /// A copy in which `rewrite` has replaced the string values that it gives an answer for.
    pub fn rewritten(&self, rewrite: &impl Fn(&str) -> Option<String>) -> Node {
        let value = match &self.value {
            Value::Text(text) => Value::Text(rewrite(text).map_or_else(|| text.clone(), Arc::from)),
            Value::List(items) => Value::List(items.iter().map(|item| item.rewritten(rewrite)).collect()),
            Value::Map(entries) => {
                Value::Map(entries.iter().map(|(key, node)| (key.clone(), node.rewritten(rewrite))).collect())
            }
            other => other.clone(),
        };
        Node { value, at: self.at }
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
