//! The parameters that a generator gives for one Application: a mapping, which is flat without `goTemplate`.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};

use super::failure::Failure;
use crate::manifests::Node;

/// `a: {b: [x]}` as `a.b.0: x`.
pub fn flat(parameters: &Node) -> BTreeMap<String, String> {
    let mut found = BTreeMap::new();
    let mut pending: Vec<(String, &Node)> = parameters.entries().map(|(key, node)| (key.to_owned(), node)).collect();
    while let Some((path, node)) = pending.pop() {
        pending.extend(node.entries().map(|(key, field)| (format!("{path}.{key}"), field)));
        pending.extend(node.items().iter().enumerate().map(|(index, item)| (format!("{path}.{index}"), item)));
        if let Some(text) = node.scalar().or(node.is_null().then_some("<nil>".into())) {
            found.insert(path, text.into_owned());
        }
    }
    found
}

pub fn flattened(parameters: &Node) -> Node {
    Node::map(flat(parameters).into_iter().map(|(key, text)| (key, Node::string(text))))
}

/// A test of labels, or of flat parameters, by a label selector. An absent selector passes all.
pub fn selector(node: &Node) -> Result<impl Fn(&BTreeMap<String, String>) -> bool + use<>, Failure> {
    let invalid = |error: &dyn std::fmt::Display| Failure::from(format!("a selector of it is not valid: {error}"));
    let written: Option<LabelSelector> = serde_json::from_value(node.without_nulls()).map_err(|it| invalid(&it))?;
    let selector = Selector::try_from(written.unwrap_or_default()).map_err(|it| invalid(&it))?;
    Ok(move |labels: &BTreeMap<String, String>| selector.matches(labels))
}

/// Argo CD's `normalize`: what is left of a text as a DNS name.
pub fn normalize(text: &str) -> String {
    let is_kept = |sign: char| matches!(sign, 'a'..='z' | '0'..='9' | '-' | '.');
    let name: String = text.to_lowercase().chars().map(|it| if is_kept(it) { it } else { '-' }).take(253).collect();
    name.trim_matches(['-', '.']).to_owned()
}
