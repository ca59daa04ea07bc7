//! Telling a template from a mistake.

use std::sync::LazyLock;

use regex::Regex;

use super::Node;
use super::yaml::Document;

/// Where the template syntax is, if that is why this document is no manifest.
pub fn syntax(text: &str, document: &Document) -> Option<usize> {
    let source = &text[document.range.clone()];
    let found = match &document.content {
        Ok(node) if node.as_str().is_some() || has_templated_identity(node) => action(source),
        Err(fault) if !fault.is_limit => action(source).or_else(|| bare_placeholder(source)),
        _ => None,
    };
    found.map(|at| document.range.start + at)
}

/// Whether text that cannot be read as it stands names the kind of an Application, a set or a gate.
pub fn mentions_order(text: &str) -> bool {
    static KIND: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?m)\bkind["']?: *(\{\{.*)?["']?(Application|ApplicationSet|WaveGate)\b"#)
            .expect("the pattern is valid")
    });
    KIND.is_match(text)
}

/// Quoted template syntax is valid YAML, but no object can be called that.
fn has_templated_identity(node: &Node) -> bool {
    let metadata = &node["metadata"];
    let identity = [&node["apiVersion"], &node["kind"], &metadata["name"], &metadata["namespace"]];
    !node["kind"].is_null() && identity.iter().any(|field| field.text().contains("{{"))
}

/// The first Go or Jinja template action.
fn action(text: &str) -> Option<usize> {
    let opened = |open, close| text.find(open).filter(|at| text[*at..].contains(close));
    [opened("{{", "}}"), opened("{%", "%}")].into_iter().flatten().min()
}

/// A line such as `<ANNOTATIONS>` or `${ANNOTATIONS}`, which a tool will replace with YAML.
fn bare_placeholder(text: &str) -> Option<usize> {
    let mut offset = 0;
    text.split_inclusive('\n').find_map(|line| {
        offset += line.len();
        let name = [("<", ">"), ("${", "}")]
            .iter()
            .find_map(|(open, close)| line.trim().strip_prefix(open)?.strip_suffix(close))?;
        let is_variable = !name.is_empty() && name.chars().all(|sign| matches!(sign, 'A'..='Z' | '0'..='9' | '_'));
        is_variable.then(|| offset - line.trim_start().len())
    })
}
