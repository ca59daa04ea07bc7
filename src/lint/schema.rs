//! What the API server would refuse in a gate, worked out from the CRD itself.

use std::collections::HashMap;

use kube::core::cel::{CompiledSchema, Validator, compile_schema};
use kube::{CustomResourceExt, Resource};
use regex::Regex;
use serde_json::Value as Json;

use super::hints::Hints;
use crate::api::{AFTER_IS_NOT_EARLIER, WaveGate};
use crate::manifests::{Node, Value, is_placeholder};

/// The fields of `ObjectMeta`, which a CRD's schema leaves out.
const METADATA: [&str; 15] = [
    "annotations",
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "finalizers",
    "generateName",
    "generation",
    "labels",
    "managedFields",
    "name",
    "namespace",
    "ownerReferences",
    "resourceVersion",
    "selfLink",
    "uid",
];
const DNS_LABEL: &str = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
const LABEL_WORD: &str = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?";

pub struct Refusal {
    pub at: usize,
    pub message: String,
    pub fix: String,
    /// The value is a placeholder, which may yet become a good one.
    pub is_pending: bool,
}

pub struct Schema {
    spec: Json,
    rules: CompiledSchema,
    validator: Validator,
    patterns: HashMap<String, Regex>,
}

impl Schema {
    pub fn new() -> Self {
        let mut crd = serde_json::to_value(WaveGate::crd()).unwrap_or_default();
        let spec = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"].take();
        Self { rules: compile_schema(&spec), spec, validator: Validator::new(), patterns: HashMap::new() }
    }

    pub fn check(&mut self, gate: &Node) -> Vec<Refusal> {
        let mut walk = Walk { patterns: &mut self.patterns, refusals: Vec::new() };
        walk.envelope(gate);
        let spec = &gate["spec"];
        let before = walk.refusals.len();
        if spec.is_null() {
            walk.refuse(
                gate.get("spec").unwrap_or(gate),
                "spec is missing".into(),
                "write spec: {} for a gate without waves",
            );
        } else {
            walk.value("spec", spec, &self.spec);
        }
        // As in the API server, rules run only on a value of the right shape and size.
        if walk.refusals.len() == before
            && let Err(errors) = self.validator.validate_compiled(&self.rules, &spec.without_nulls(), None)
        {
            let (of_after, others): (Vec<_>, Vec<_>) =
                errors.into_vec().into_iter().partition(|error| error.message == AFTER_IS_NOT_EARLIER);
            if !of_after.is_empty() {
                walk.misplaced_after(spec["waves"].items());
            }
            for error in others {
                let message = format!("spec.{}: {}", error.field_path, error.message);
                walk.refuse(follow(spec, &error.field_path), message, "see `kubectl explain wavegate.spec.waves`");
            }
        }
        walk.refusals
    }
}

/// The node at a path such as `waves[2].name`, or as near to it as exists.
fn follow<'a>(node: &'a Node, path: &str) -> &'a Node {
    path.split(['.', '[', ']']).fold(node, |node, step| {
        step.parse().map_or_else(|_| node.get(step), |index: usize| node.items().get(index)).unwrap_or(node)
    })
}

struct Walk<'a> {
    patterns: &'a mut HashMap<String, Regex>,
    refusals: Vec<Refusal>,
}

impl Walk<'_> {
    fn refuse(&mut self, node: &Node, message: String, fix: impl Into<String>) {
        self.refusals.push(Refusal { at: node.at, message, fix: fix.into(), is_pending: is_placeholder(node.text()) });
    }

    fn is_match(&mut self, pattern: &str, text: &str) -> bool {
        if !self.patterns.contains_key(pattern) {
            self.patterns.insert(pattern.to_owned(), Regex::new(pattern).expect("the CRD's patterns are valid"));
        }
        self.patterns[pattern].is_match(text)
    }

    /// What every Kubernetes object must get right.
    fn envelope(&mut self, gate: &Node) {
        self.known_fields("", gate, &["apiVersion", "kind", "metadata", "spec", "status"]);
        let version = WaveGate::api_version(&());
        if gate["apiVersion"].text() != version {
            let message = format!("the apiVersion {:?} has no WaveGate", gate["apiVersion"].text());
            self.refuse(gate.get("apiVersion").unwrap_or(gate), message, format!("write apiVersion: {version}"));
        }
        let metadata = &gate["metadata"];
        self.known_fields("metadata.", metadata, &METADATA);
        let (name, namespace) = (&metadata["name"], &metadata["namespace"]);
        let fix = "use lower-case letters, digits and -";
        if name.is_null() {
            self.refuse(gate.get("metadata").unwrap_or(gate), "metadata.name is missing".into(), "name the gate");
        } else if name.text().len() > 253 || !self.is_match(&format!(r"^{DNS_LABEL}(\.{DNS_LABEL})*$"), name.text()) {
            self.refuse(name, format!("metadata.name: {} is not a valid name", name.to_json()), fix);
        }
        let is_given = !namespace.is_null() && namespace.as_str() != Some("");
        if is_given && (namespace.text().len() > 63 || !self.is_match(&format!("^{DNS_LABEL}$"), namespace.text())) {
            self.refuse(namespace, format!("metadata.namespace: {} is not a valid name", namespace.to_json()), fix);
        }
        let strings = serde_json::json!({"type": "object", "additionalProperties": {"type": "string"}});
        for field in ["labels", "annotations"].into_iter().filter(|field| !metadata[field].is_null()) {
            self.value(&format!("metadata.{field}"), &metadata[field], &strings);
            for (key, value) in metadata[field].entries() {
                let is_key = self.is_match(&format!(r"(?i-u)^({DNS_LABEL}(\.{DNS_LABEL})*/)?{LABEL_WORD}$"), key);
                if !is_key || (field == "labels" && !self.is_match(&format!("^({LABEL_WORD})?$"), value.text())) {
                    let message = format!("metadata.{field} cannot have {key:?}: {}", value.to_json());
                    self.refuse(value, message, "use up to 63 letters, digits and inner signs of - _ .");
                }
            }
        }
    }

    /// The CRD's rule says only that some `after` is wrong. This points at each such name.
    fn misplaced_after(&mut self, waves: &[Node]) {
        let (names, mut hints): (Vec<&str>, _) =
            (waves.iter().map(|wave| wave["name"].text()).collect(), Hints::default());
        for (index, wave) in waves.iter().enumerate() {
            let (own, earlier) = (names[index], &names[..index]);
            for entry in wave["after"].items().iter().filter(|entry| !earlier.contains(&entry.text())) {
                let (what, fix) = match entry.text() {
                    name if name == own => ("is that wave itself", "take it out".to_owned()),
                    name if names.contains(&name) => ("is a later wave", format!("list {name} before {own}")),
                    name => {
                        let near = hints.nearest(name, earlier.iter().copied());
                        (
                            "is no wave",
                            near.map_or("name an earlier wave".to_owned(), |it| format!("did you mean {it}?")),
                        )
                    }
                };
                self.refuse(entry, format!("spec.waves[{index}].after names {:?}, which {what}", entry.text()), fix);
            }
        }
    }

    fn known_fields(&mut self, prefix: &str, node: &Node, known: &[&str]) {
        for (key, field) in node.entries().filter(|(key, _)| !known.contains(key)) {
            let edits = |name: &str| strsim::damerau_levenshtein(&key.to_lowercase(), &name.to_lowercase());
            let alike = known.iter().filter(|name| name.len().abs_diff(key.len()) <= 2 && edits(name) <= 2);
            let fix = match alike.min_by_key(|name| edits(name)) {
                Some(name) => format!("did you mean {name}?"),
                None => format!("the fields here are {}", known.join(", ")),
            };
            self.refusals.push(Refusal {
                at: field.at,
                message: format!("{prefix}{key} is an unknown field"),
                fix,
                is_pending: false,
            });
        }
    }

    fn value(&mut self, path: &str, node: &Node, schema: &Json) {
        let is_either = schema["x-kubernetes-int-or-string"] == true;
        match (&node.value, schema["type"].as_str().unwrap_or_default()) {
            (Value::Map(_), "object") => self.object(path, node, schema),
            (Value::List(items), "array") => {
                self.bounds(path, node, (items.len() as f64, " items"), [&schema["minItems"], &schema["maxItems"]]);
                for (index, item) in items.iter().enumerate() {
                    self.value(&format!("{path}[{index}]"), item, &schema["items"]);
                }
                self.unique(path, items, &schema["x-kubernetes-list-map-keys"]);
            }
            (Value::Text(text), wanted) if wanted == "string" || is_either => self.text(path, node, text, schema),
            (Value::Integer(number), wanted) if wanted == "integer" || is_either => {
                self.bounds(path, node, (*number as f64, ""), [&schema["minimum"], &schema["maximum"]]);
            }
            (Value::Integer(_), "number") | (Value::Bool(_), "boolean") => {}
            (Value::Float(_), "number") if node.to_json().is_number() => {}
            (_, wanted) => {
                let wanted = match wanted {
                    "object" => "a mapping",
                    "array" => "a list, such as [a, b]",
                    "string" => "a string, in quotes if need be",
                    "integer" => "an integer without quotes",
                    "number" => "a finite number without quotes",
                    "boolean" => "true or false without quotes",
                    _ => "an integer or a string",
                };
                self.refuse(node, format!("{path} is {}", node.sort()), format!("write {wanted}"));
            }
        }
    }

    fn unique(&mut self, path: &str, items: &[Node], keys: &Json) {
        let (Some(key), mut seen) = (keys[0].as_str(), std::collections::HashSet::new()) else { return };
        for item in items.iter().filter(|item| item[key].as_str().is_some_and(|text| !seen.insert(text))) {
            self.refuse(&item[key], format!("{path} has that {key} twice"), format!("give each a {key} of its own"));
        }
    }

    fn object(&mut self, path: &str, node: &Node, schema: &Json) {
        let properties = &schema["properties"];
        let others = &schema["additionalProperties"];
        if others.is_null() {
            let known: Vec<&str> = properties.as_object().into_iter().flatten().map(|(name, _)| &**name).collect();
            self.known_fields(&format!("{path}."), node, &known);
        }
        for name in schema["required"].as_array().into_iter().flatten().filter_map(Json::as_str) {
            if node[name].is_null() {
                self.refuse(node, format!("{path}.{name} is missing"), format!("add {name}"));
            }
        }
        for (key, field) in node.entries() {
            let Some(schema) = properties.get(key).or(Some(others).filter(|others| others.is_object())) else {
                continue;
            };
            if !field.is_null() {
                self.value(&format!("{path}.{key}"), field, schema);
            } else if schema["nullable"] == true && schema["enum"].is_array() {
                // The API server drops or accepts every other null, but finds none in an enum.
                self.refuse(field, format!("{path}.{key} is empty"), "give it a value, or remove it");
            }
        }
    }

    fn text(&mut self, path: &str, node: &Node, text: &str, schema: &Json) {
        let choices: Vec<&str> = schema["enum"].as_array().into_iter().flatten().filter_map(Json::as_str).collect();
        if !choices.is_empty() && !choices.contains(&text) {
            self.refuse(node, format!("{path} cannot be {text:?}"), format!("write {}", choices.join(" or ")));
        } else if let Some(pattern) = schema["pattern"].as_str().filter(|pattern| !self.is_match(pattern, text)) {
            // A default is described by the wave's field of the same name.
            let field = path.replace("defaults", "waves");
            let field: Vec<&str> = field.split('.').filter_map(|step| step.split('[').next()).collect();
            let fix = format!("see `kubectl explain wavegate.{}`; it must match {pattern}", field.join("."));
            self.refuse(node, format!("{path} cannot be {text:?}"), fix);
        } else {
            let length = (text.chars().count() as f64, " characters");
            self.bounds(path, node, length, [&schema["minLength"], &schema["maxLength"]]);
        }
    }

    fn bounds(&mut self, path: &str, node: &Node, (size, unit): (f64, &str), [least, most]: [&Json; 2]) {
        let verb = if unit.is_empty() { "is" } else { "has" };
        let too_small = least.as_f64().filter(|least| size < *least).map(|least| format!("the least is {least}"));
        let too_large = most.as_f64().filter(|most| size > *most).map(|most| format!("the most is {most}"));
        if let Some(fix) = too_small.or(too_large) {
            self.refuse(node, format!("{path} {verb} {size}{unit}"), fix);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_crd_uses_only_keywords_that_are_checked() {
        const KNOWN: &str = "type description nullable format required enum pattern minLength maxLength minItems \
            maxItems minimum maximum x-kubernetes-int-or-string x-kubernetes-validations";
        let schema = Schema::new();
        assert!(!schema.rules.has_errors());
        let mut pending = vec![&schema.spec];
        while let Some(schema) = pending.pop() {
            for (keyword, value) in schema.as_object().unwrap() {
                match &**keyword {
                    "properties" => pending.extend(value.as_object().unwrap().values()),
                    "items" | "additionalProperties" => pending.push(value),
                    "pattern" => drop(Regex::new(value.as_str().unwrap()).unwrap()),
                    "format" => assert!(
                        value == "int64"
                            || value == "double" && schema.get("minimum").or(schema.get("maximum")).is_none()
                    ),
                    "x-kubernetes-list-type" => assert_eq!(value, "map"),
                    "x-kubernetes-list-map-keys" => assert_eq!(value.as_array().unwrap().len(), 1),
                    _ => assert!(KNOWN.split(' ').any(|known| known == keyword), "lint does not check {keyword}"),
                }
            }
        }
    }
}
