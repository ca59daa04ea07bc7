//! Text to nodes, as kubectl and Argo CD read it: YAML 1.1 scalars, merge keys, and the last of two equal keys.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use serde::de::IgnoredAny;
use serde_saphyr::granit_parser::{ErrorKind, Event, Options, Parser, ScalarStyle, Tag};

use super::node::{NODE_WEIGHT, Node, Value};

const MAX_DEPTH: usize = 100;
/// What the aliases of one file may stand for. A value weighs its text and `NODE_WEIGHT`.
const MAX_ALIAS_WEIGHT: usize = 64 << 20;
/// With the size of a file, these keep its memory under 1 GiB. A key is a value too.
const MAX_VALUES: usize = 5_000_000;
const MAX_DOCUMENTS: usize = 100_000;

#[derive(Debug)]
pub struct Fault {
    pub at: usize,
    pub message: String,
    /// A limit was passed, and the rest of the file is not read.
    pub is_limit: bool,
}

impl Fault {
    fn syntax(at: usize, message: impl Into<String>) -> Self {
        Self { at, message: message.into(), is_limit: false }
    }

    fn too_many(at: usize, limit: usize, things: &str) -> Self {
        Self { at, message: format!("this passes the limit of {limit} {things} a file; split it"), is_limit: true }
    }

    fn too_deep(at: usize) -> Self {
        Self { at, message: format!("values are nested deeper than the limit of {MAX_DEPTH} levels"), is_limit: true }
    }
}

pub struct Document {
    pub range: Range<usize>,
    pub content: Result<Node, Fault>,
}

pub fn parse(text: &str) -> Vec<Document> {
    if let Some(at) = text.find('\0') {
        return vec![Document { range: at..at, content: Err(Fault::syntax(at, "this is binary data, not YAML")) }];
    }
    let mut documents = Vec::new();
    let ranges = json_documents(text).unwrap_or_else(|| yaml_documents(text));
    if let Some(Range { start: at, .. }) = ranges.get(MAX_DOCUMENTS).cloned() {
        return vec![Document { range: at..at, content: Err(Fault::too_many(at, MAX_DOCUMENTS, "documents")) }];
    }
    let mut spent = Spent::default();
    for range in ranges {
        let mut builder = Builder { open: Vec::new(), anchors: HashMap::new(), spent: &mut spent };
        let mut nodes = Vec::new();
        let fault = builder.read(&text[range.clone()], range.start, &mut nodes).err();
        let is_last = fault.as_ref().is_some_and(|fault| fault.is_limit);
        let contents = nodes.into_iter().map(Ok).chain(fault.map(Err));
        documents.extend(contents.map(|content| Document { range: range.clone(), content }));
        if is_last {
            break;
        }
    }
    documents
}

/// The first document of a text, or null if it has none.
pub fn first(text: &str) -> Result<Node, String> {
    let mut contents = parse(text).into_iter().map(|document| document.content);
    let found = contents.find(|content| !content.as_ref().is_ok_and(Node::is_null));
    found.unwrap_or(Ok(Node::NULL)).map_err(|fault| fault.message)
}

/// JSON objects may follow each other with no separator, as `jq` prints them.
fn json_documents(text: &str) -> Option<Vec<Range<usize>>> {
    if !text.trim_start().starts_with('{') {
        return None;
    }
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let (mut ranges, mut start) = (Vec::new(), 0);
    while let Some(value) = stream.next().filter(|_| ranges.len() <= MAX_DOCUMENTS) {
        value.ok()?;
        let end = stream.byte_offset();
        ranges.push(end - text[start..end].trim_start().len()..end);
        start = end;
    }
    Some(ranges)
}

/// Cuts before each `---`, so that a fault in one document does not hide the next.
fn yaml_documents(text: &str) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    let (mut start, mut offset, mut after_directive) = (0, 0, false);
    for line in text.split_inclusive('\n') {
        if ranges.len() > 2 * MAX_DOCUMENTS + 2 {
            break;
        }
        // Files that were joined keep their byte order marks.
        let bare = line.trim_start_matches('\u{feff}');
        let is_directive = bare.starts_with("%YAML ") || bare.starts_with("%TAG ");
        let is_marker =
            bare.strip_prefix("---").is_some_and(|rest| rest.chars().next().is_none_or(char::is_whitespace));
        if is_directive || is_marker || bare.len() < line.len() {
            if !after_directive {
                ranges.push(start..offset);
                start = offset + line.len() - bare.len();
            }
            after_directive = is_directive;
        } else if bare.trim_end() == "..." {
            ranges.push(start..offset + line.len());
            start = offset + line.len();
        }
        offset += line.len();
    }
    ranges.push(start..text.len());
    ranges.retain(|range| !range.is_empty());
    ranges
}

/// A node, with its size and depth as if its aliases were written out.
#[derive(Clone)]
struct Measured {
    node: Node,
    weight: usize,
    height: usize,
}

/// A list or mapping whose end is yet to come. A mapping's children are its keys and values in turn.
struct Open {
    at: usize,
    anchor: usize,
    children: Vec<Node>,
    weight: usize,
    height: usize,
}

/// What a file has used of its limits.
#[derive(Default)]
struct Spent {
    alias_weight: usize,
    values: usize,
}

struct Builder<'a> {
    open: Vec<Open>,
    anchors: HashMap<usize, Measured>,
    spent: &'a mut Spent,
}

impl Builder<'_> {
    fn read(&mut self, text: &str, base: usize, documents: &mut Vec<Node>) -> Result<(), Fault> {
        let mut options = Options::default();
        options.set_emit_comments(false);
        let mut root = None;
        for event in Parser::new_from_str_with_options(text, options) {
            let (event, span) = event.map_err(|error| {
                // A fault at the very end belongs to this document's last line, not to the next one's first.
                let at = base + error.marker().byte_offset().unwrap_or_default().min(text.trim_end().len());
                match error.kind() {
                    ErrorKind::RecursionLimitExceeded => Fault::too_deep(at),
                    _ => Fault::syntax(at, format!("this is not valid YAML: {}", error.info())),
                }
            })?;
            let at = base + span.start.byte_offset().unwrap_or_default();
            let (measured, anchor) = match event {
                Event::Scalar(text, style, anchor, tag) => {
                    let node = Node { value: scalar(&text, style, tag.as_deref()), at };
                    (Measured { node, weight: NODE_WEIGHT + text.len(), height: 0 }, anchor)
                }
                Event::Alias(anchor) => (self.alias(anchor, at)?, 0),
                Event::SequenceStart(_, anchor, _) | Event::MappingStart(_, anchor, _) => {
                    if self.open.len() == MAX_DEPTH {
                        return Err(Fault::too_deep(at));
                    }
                    self.open.push(Open { at, anchor, children: Vec::new(), weight: NODE_WEIGHT, height: 0 });
                    continue;
                }
                Event::SequenceEnd | Event::MappingEnd => {
                    let Some(Open { at, anchor, children, weight, height }) = self.open.pop() else { continue };
                    let is_list = matches!(event, Event::SequenceEnd);
                    let value = if is_list { Value::List(children.into()) } else { mapping(children)? };
                    (Measured { node: Node { value, at }, weight, height: height + 1 }, anchor)
                }
                Event::DocumentEnd => {
                    documents.extend(root.take());
                    continue;
                }
                _ => continue,
            };
            // An anchor takes as much memory as two more values.
            self.spent.values += if anchor == 0 { 1 } else { 3 };
            if self.spent.values > MAX_VALUES {
                return Err(Fault::too_many(at, MAX_VALUES, "values"));
            }
            if anchor != 0 {
                self.anchors.insert(anchor, measured.clone());
            }
            match self.open.last_mut() {
                Some(parent) => {
                    parent.weight += measured.weight;
                    parent.height = parent.height.max(measured.height);
                    parent.children.push(measured.node);
                }
                None => root = Some(measured.node),
            }
        }
        Ok(())
    }

    fn alias(&mut self, anchor: usize, at: usize) -> Result<Measured, Fault> {
        let Some(mut measured) = self.anchors.get(&anchor).cloned() else {
            return Err(Fault::syntax(at, "this alias refers to a value that contains it"));
        };
        self.spent.alias_weight += measured.weight;
        if self.spent.alias_weight > MAX_ALIAS_WEIGHT {
            let message = format!("aliases expand past the limit of {} MiB a file", MAX_ALIAS_WEIGHT >> 20);
            return Err(Fault { at, message, is_limit: true });
        }
        if self.open.len() + measured.height > MAX_DEPTH {
            return Err(Fault::too_deep(at));
        }
        measured.node.at = at;
        Ok(measured)
    }
}

fn mapping(children: Vec<Node>) -> Result<Value, Fault> {
    let mut own = Vec::with_capacity(children.len() / 2);
    let mut merged = Vec::new();
    let mut children = children.into_iter();
    while let (Some(key), Some(node)) = (children.next(), children.next()) {
        let name: Arc<str> = match key.value {
            Value::Text(text) => text,
            Value::List(_) | Value::Map(_) => {
                return Err(Fault::syntax(key.at, format!("a key must be a string, and this is {}", key.sort())));
            }
            _ => key.to_json().to_string().into(),
        };
        if &*name != "<<" {
            own.push((name, Node { at: key.at, ..node }));
            continue;
        }
        let sources = if let Value::List(items) = &node.value { items } else { std::slice::from_ref(&node) };
        for source in sources {
            let Value::Map(entries) = &source.value else {
                return Err(Fault::syntax(key.at, format!("<< merges mappings, and this is {}", source.sort())));
            };
            merged.extend_from_slice(entries);
        }
    }
    // The first of equal keys stays: the last one written, and else the first one merged.
    own.reverse();
    own.append(&mut merged);
    own.sort_by(|a, b| a.0.cmp(&b.0));
    own.dedup_by(|a, b| a.0 == b.0);
    Ok(Value::Map(own.into()))
}

fn scalar(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Value {
    let is_typed = match tag {
        Some(tag) => matches!(tag.core_suffix(), Some("int" | "float" | "bool" | "null")),
        None => style == ScalarStyle::Plain,
    };
    if !is_typed {
        return Value::Text(text.into());
    }
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "true" | "True" | "TRUE" | "yes" | "Yes" | "YES" | "y" | "Y" | "on" | "On" | "ON" => Value::Bool(true),
        "false" | "False" | "FALSE" | "no" | "No" | "NO" | "n" | "N" | "off" | "Off" | "OFF" => Value::Bool(false),
        _ => number(text).unwrap_or_else(|| Value::Text(text.into())),
    }
}

fn number(text: &str) -> Option<Value> {
    if !text.starts_with(|sign: char| sign.is_ascii_digit() || "+-.".contains(sign)) {
        return None;
    }
    let text = text.replace('_', "");
    let (sign, digits) = text.split_at(usize::from(text.starts_with(['+', '-'])));
    let prefixed = [("0x", 16), ("0o", 8), ("0b", 2), ("0", 8), ("", 10)];
    let integer = prefixed.into_iter().find_map(|(prefix, radix)| {
        let digits = digits.strip_prefix(prefix).filter(|rest| !rest.starts_with(['+', '-']))?;
        i64::from_str_radix(&format!("{sign}{digits}"), radix).ok()
    });
    if let Some(integer) = integer {
        return Some(Value::Integer(integer));
    }
    let float = text.parse::<f64>().ok().filter(|float| float.is_finite())?;
    // On its way through JSON, 2.0 becomes 2.
    Some(if float.fract() == 0.0 && float.abs() < 1e15 { Value::Integer(float as i64) } else { Value::Float(float) })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parse(text: &str) -> (Vec<Node>, Vec<Fault>) {
        let (nodes, faults): (Vec<_>, Vec<_>) =
            super::parse(text).into_iter().map(|document| document.content).partition(Result::is_ok);
        (nodes.into_iter().flatten().collect(), faults.into_iter().filter_map(Result::err).collect())
    }

    fn values(text: &str) -> serde_json::Value {
        let (documents, faults) = parse(text);
        assert!(faults.is_empty(), "{faults:?}");
        documents.iter().map(Node::to_json).collect()
    }

    #[test]
    fn scalars_are_read_as_kubectl_reads_them() {
        assert_eq!(
            values("[no, On, 'no', 010, 09, -0x1f, 1_000, 2.0, 1.5, 1.2.3, -inf, 0-1, !!str 5, ~, 2026-01-02]"),
            json!([[false, true, "no", 8, 9, -31, 1000, 2, 1.5, "1.2.3", "-inf", "0-1", "5", null, "2026-01-02"]])
        );
    }

    #[test]
    fn written_keys_beat_merged_ones_and_the_last_stays() {
        let text = "a: &a {p: 1, q: 1}\nb: &b {q: 2, r: 2}\nc: {p: 3, <<: [*a, *b], s: 4, s: 5}";
        assert_eq!(values(text)[0]["c"], json!({"p": 3, "q": 1, "r": 2, "s": 5}));
    }

    #[test]
    fn documents_are_found_however_they_are_joined() {
        assert_eq!(
            values("%YAML 1.1\n---\na: 1\n...\n\u{feff}---\na: |\n  ---\n--- {a: 3}"),
            json!([{"a": 1}, {"a": "---\n"}, {"a": 3}])
        );
        assert_eq!(values("{\n\t\"a\":\t1\n}\n{\"a\":\"\\ud83c\\udf0a\\/\"}"), json!([{"a": 1}, {"a": "🌊/"}]));
    }

    #[test]
    fn a_bad_document_hides_no_other() {
        let text = "a: 1\n---\nb: \"é\n---\nc: 3\n";
        let (documents, faults) = parse(text);
        assert_eq!(documents.len(), 2);
        assert_eq!(&text[documents[1]["c"].at..], "c: 3\n");
        assert_eq!(text[..faults[0].at].matches('\n').count(), 2);
    }

    #[test]
    fn depth_is_limited_also_through_aliases() {
        let nested = |depth: usize, inner: &str| format!("{}{inner}{}", "[".repeat(depth), "]".repeat(depth));
        assert!(parse(&nested(MAX_DEPTH, "")).1.is_empty());
        assert!(parse(&nested(MAX_DEPTH + 1, "")).1[0].is_limit);
        assert!(parse(&format!("a: &a {}\nb: {}", nested(60, ""), nested(60, "*a"))).1[0].is_limit);
        assert!(parse("&a [*a]").1[0].message.contains("contains it"));
    }
}
