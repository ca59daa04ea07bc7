//! Finding the lines of a rendered object in the file that it was made from, which may be a template and no YAML.

use std::collections::HashMap;
use std::ops::Range;

use crate::manifests::{Node, Value};

/// How many documents of one kind are searched for a name that a prefix or suffix has changed.
const MOST_COMPARED: usize = 200;

/// Where a text has its documents and its keys.
#[derive(Default)]
pub struct Outline {
    keys: HashMap<String, Vec<usize>>,
    by_kind: HashMap<String, Vec<(String, Range<usize>)>>,
    by_name: HashMap<(String, String), Range<usize>>,
}

impl Outline {
    pub fn of(text: &str) -> Self {
        let (mut outline, mut offset, mut start) = (Self::default(), 0, 0);
        let (mut kind, mut name) = (None, None);
        for line in text.split_inclusive('\n').chain(["---"]) {
            if line.starts_with("---") {
                let (kind, name) = (kind.take().unwrap_or_default(), name.take().unwrap_or_default());
                outline.by_name.entry((String::clone(&kind), String::clone(&name))).or_insert(start..offset);
                outline.by_kind.entry(kind).or_default().push((name, start..offset));
                start = offset;
            }
            let entry = line.trim_start_matches([' ', '-']);
            if let Some((key, value)) = entry.split_once(':').filter(|_| !entry.starts_with('#')) {
                let bare = |text: &str| text.trim().trim_matches(['"', '\'', ',']).to_owned();
                match &*bare(key) {
                    "kind" => kind = kind.or_else(|| Some(bare(value))),
                    "name" => name = name.or_else(|| Some(bare(value))),
                    _ => {}
                }
                outline.keys.entry(bare(key)).or_default().push(offset + line.len() - entry.len());
            }
            offset += line.len();
        }
        outline
    }

    /// A copy of an object whose fields stand where the text has their keys, or else where it has their parent's.
    pub fn place(&self, object: &Node) -> Node {
        let (kind, name) = (object["kind"].text(), object["metadata"]["name"].text());
        let candidates = self.by_kind.get(kind).map_or(&[][..], Vec::as_slice);
        let similar = candidates.iter().take(MOST_COMPARED).filter(|(written, _)| name.contains(written));
        let similar =
            || similar.max_by_key(|(written, _)| written.len()).or(candidates.first()).map(|(_, range)| range);
        let range = self.by_name.get(&(kind.to_owned(), name.to_owned())).or_else(similar);
        self.place_within(object, range.cloned().unwrap_or(0..usize::MAX))
    }

    fn place_within(&self, node: &Node, range: Range<usize>) -> Node {
        let value = match &node.value {
            Value::Map(entries) => {
                let field = |key: &str, field| self.place_within(field, self.find(key, &range)..range.end);
                Value::Map(entries.iter().map(|(key, node)| (key.clone(), field(key, node))).collect())
            }
            Value::List(items) => {
                let mut start = range.start;
                let placed = items.iter().map(|item| {
                    let placed = self.place_within(item, start..range.end);
                    let found = || placed.entries().map(|(_, field)| field.at).filter(|at| *at > start);
                    let at = found().min().unwrap_or(range.start);
                    start = found().max().map_or(start, |last| last + 1);
                    Node { at, ..placed }
                });
                Value::List(placed.collect())
            }
            other => other.clone(),
        };
        Node { value, at: range.start }
    }

    fn find(&self, key: &str, range: &Range<usize>) -> usize {
        let next = self.keys.get(key).and_then(|all| all.get(all.partition_point(|at| *at < range.start)));
        next.copied().filter(|at| *at < range.end).unwrap_or(range.start)
    }
}
