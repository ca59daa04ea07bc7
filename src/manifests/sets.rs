//! The Applications of an ApplicationSet, as far as the set alone tells them.

use std::cell::Cell;

use super::{Gap, GapKind, Node, Object, Value};

/// Bytes that all sets together may expand to.
const MAX_EXPANSION: usize = 64 << 20;

pub fn expand(objects: &mut Vec<Object>, gaps: &mut Vec<Gap>) {
    let budget = Cell::new(MAX_EXPANSION);
    let mut generated = Vec::new();
    for (index, set) in objects.iter().enumerate() {
        if !set.is_application_set() || set.is_patch || set.node["spec"]["generators"].is_null() {
            continue;
        }
        match templates(&set.node["spec"], &budget) {
            Ok(nodes) => generated.extend(nodes.into_iter().map(|node| Object::generated(set.file, node, index))),
            Err(cause) => gaps.push(Gap {
                kind: GapKind::Unexpanded,
                place: set.place(),
                message: format!("the Applications of {set} are not in the input: {cause}"),
            }),
        }
    }
    objects.append(&mut generated);
}

/// The template, filled in for each element of the set's list generators.
fn templates(spec: &Node, budget: &Cell<usize>) -> Result<Vec<Node>, String> {
    if !spec["templatePatch"].is_null() {
        return Err("it has a templatePatch".to_owned());
    }
    let template = &spec["template"];
    let size = template.to_json().to_string().len();
    let mut nodes = Vec::new();
    for generator in spec["generators"].items() {
        if let Some((kind, _)) = generator.entries().find(|(kind, _)| *kind != "list") {
            return Err(format!("it generates them by {kind}"));
        }
        if let Some((field, _)) = generator["list"].entries().find(|(field, _)| *field != "elements") {
            return Err(format!("its list has {field}"));
        }
        for element in generator["list"]["elements"].items() {
            budget.set(budget.get().saturating_sub(size));
            let node = template.rewritten(&|text| text.contains("{{").then(|| fill(text, element, budget)));
            if budget.get() == 0 {
                return Err(format!("they pass the limit of {} MiB", MAX_EXPANSION >> 20));
            }
            let mut is_open = false;
            for part in [&node["metadata"], &node["spec"]["destination"]] {
                part.each_text(&mut |text| is_open |= text.contains("{{"));
            }
            if is_open {
                return Err("its template does more than insert values".to_owned());
            }
            nodes.push(node);
        }
    }
    Ok(nodes)
}

/// Replaces `{{ a.b }}` and `{{ .a.b }}`, and leaves any other action as it is.
fn fill(text: &str, element: &Node, budget: &Cell<usize>) -> String {
    let mut filled = String::new();
    let mut rest = text;
    while let Some((before, action)) = rest.split_once("{{")
        && let Some((name, after)) = action.split_once("}}")
        && budget.get() > 0
    {
        let path = name.trim().trim_start_matches('.');
        let found = element.get(path).unwrap_or_else(|| path.split('.').fold(element, |node, key| &node[key]));
        let value = match &found.value {
            Value::Text(value) => value.to_string(),
            Value::Integer(_) | Value::Bool(_) => found.to_json().to_string(),
            _ => ["{{", name, "}}"].concat(),
        };
        budget.set(budget.get().saturating_sub(value.len()));
        filled.extend([before, &value]);
        rest = after;
    }
    filled + rest
}
