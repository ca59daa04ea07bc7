//! Nulls in `helm.valuesObject`, each of which deletes a default of the chart.
//!
//! A merge patch drops them, and Argo CD stores an operation's state and its history by merge patch. So a sync that is
//! resumed, as after a hook, and a rollback would deploy the default. An operation therefore says each null again as a
//! parameter, and lists them in a comment in `helm.values`, which Argo CD ignores beside `valuesObject`.
//!
//! Moving the whole of `valuesObject` into `helm.values` would be shorter, but a `.argocd-source.yaml` with values of
//! its own would then replace all of them, where Argo CD merges the two.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const VALUES: &str = "/helm/valuesObject";
const COMMENT: &str = "# wavegate: ";
/// Helm refuses a parameter that is nested deeper.
const DEEPEST_PARAMETER: usize = 30;
/// Many nulls under one long key would otherwise cost the square of their size. Those beyond are not protected.
const MOST_NULLS: usize = 1000;
const MOST_BYTES: usize = 64 << 10;

#[derive(Serialize, Deserialize)]
struct Note {
    nulls: Vec<String>,
    /// How many of the parameters, from the first, stand for them.
    parameters: usize,
}

/// JSON pointers to a source's nulls, from `valuesObject` down, in a fixed order. An item of a list survives as it is.
pub fn find(source: &Value) -> Vec<String> {
    let mut search = Search::default();
    search.within(&source["helm"]["valuesObject"]);
    search.found.sort_unstable();
    search.found
}

#[derive(Default)]
struct Search {
    pointer: String,
    found: Vec<String>,
    bytes: usize,
}

impl Search {
    fn within(&mut self, value: &Value) {
        match value {
            Value::Object(fields) => {
                let open = fields.iter().filter(|(_, field)| field.is_null() || field.is_object() || field.is_array());
                open.for_each(|(key, field)| self.at(&key.replace('~', "~0").replace('/', "~1"), field));
            }
            Value::Array(items) => {
                let open = items.iter().enumerate().filter(|(_, item)| item.is_object() || item.is_array());
                open.for_each(|(index, item)| self.at(&index.to_string(), item));
            }
            _ => {}
        }
    }

    fn at(&mut self, step: &str, value: &Value) {
        let length = self.pointer.len();
        self.pointer.extend(["/", step]);
        if value.is_null() && self.found.len() < MOST_NULLS && self.bytes < MOST_BYTES {
            self.bytes += self.pointer.len();
            self.found.push(self.pointer.clone());
        }
        self.within(value);
        self.pointer.truncate(length);
    }
}

/// Puts back each null whose map is there and lacks the key, which is how a merge patch leaves it.
pub fn restore(source: &mut Value, nulls: &[String]) {
    for (parent, key) in nulls.iter().filter_map(|pointer| pointer.rsplit_once('/')) {
        if let Some(Value::Object(fields)) = source.pointer_mut(&format!("{VALUES}{parent}")) {
            fields.entry(unescape(key)).or_insert(Value::Null);
        }
    }
}

/// Makes a source fit for an operation. One without nulls stays as it is.
pub fn protect(source: &mut Value) {
    let nulls = find(source);
    if nulls.is_empty() {
        return;
    }
    let helm = &mut source["helm"];
    let given = helm["parameters"].as_array().cloned().unwrap_or_default();
    // The user's parameters win over values, and Argo CD passes parameters to Helm in no fixed order.
    let is_given = |name: &str| given.iter().filter_map(|it| it["name"].as_str()).any(|other| overlap(name, other));
    let names = nulls.iter().filter_map(|pointer| parameter_name(&helm["valuesObject"], pointer));
    let added: Vec<Value> =
        names.filter(|name| !is_given(name)).map(|it| json!({"name": it, "value": "null"})).collect();

    let note = json!(Note { nulls, parameters: added.len() });
    helm["values"] = format!("{COMMENT}{note}\n{}", helm["values"].as_str().unwrap_or_default()).into();
    helm["parameters"] = [added, given].concat().into();
}

/// Undoes [`protect`], and any merge patch since.
pub fn recover(source: &mut Value) {
    let read = || {
        let (note, values) = source["helm"]["values"].as_str()?.strip_prefix(COMMENT)?.split_once('\n')?;
        Some((serde_json::from_str::<Note>(note).ok()?, values.to_owned()))
    };
    let Some((note, values)) = read() else { return };
    source["helm"]["values"] = values.into();
    if let Some(Value::Array(parameters)) = source.pointer_mut("/helm/parameters") {
        parameters.drain(..note.parameters.min(parameters.len()));
    }
    restore(source, &note.nulls);
}

fn unescape(step: &str) -> String {
    step.replace("~1", "/").replace("~0", "~")
}

/// The name for Helm's `--set`, such as `hosts[0].example\.com`. It has none for an empty key.
fn parameter_name(values: &Value, pointer: &str) -> Option<String> {
    let (mut name, mut value) = (String::new(), values);
    for (depth, step) in pointer.split('/').skip(1).map(unescape).enumerate() {
        if step.is_empty() || depth >= DEEPEST_PARAMETER {
            return None;
        }
        if let Value::Array(items) = value {
            value = items.get(step.parse::<usize>().ok()?)?;
            name += &format!("[{step}]");
            continue;
        }
        value = value.get(&step)?;
        name.extend((depth > 0).then_some('.'));
        for sign in step.chars() {
            name.extend(r"\.,=[]".contains(sign).then_some('\\'));
            name.push(sign);
        }
    }
    Some(name)
}

/// Whether two parameters set the same value, or one a part of the other's.
fn overlap(a: &str, b: &str) -> bool {
    let is_within = |inner: &str, outer: &str| {
        inner.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
    };
    is_within(a, b) || is_within(b, a)
}
