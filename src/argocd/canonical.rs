//! Digests of JSON that are the same before and after Go has read and written it.

use serde_json::Value;
use serde_json::value::RawValue;

use crate::model::{Digest, Digester};

/// Helm values are the user's own document. Go keeps them whole, and an empty one means something.
const VERBATIM: &str = "valuesObject";

pub fn parse(raw: Option<&RawValue>) -> serde_json::Result<Value> {
    raw.map_or(Ok(Value::Null), |raw| serde_json::from_str(raw.get()))
}

pub fn digest(value: &Value) -> Digest {
    let mut digester = Digester::default();
    if !is_omitted(value) {
        add(&mut digester, value, false);
    }
    digester.finish()
}

pub fn same(a: Option<&RawValue>, b: Option<&RawValue>) -> serde_json::Result<bool> {
    Ok(a.map(RawValue::get) == b.map(RawValue::get) || digest(&parse(a)?) == digest(&parse(b)?))
}

pub fn is_omitted(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.iter().all(|(name, field)| is_omitted_field(name, field)),
        _ => false,
    }
}

fn is_omitted_field(name: &str, field: &Value) -> bool {
    match field {
        Value::Object(values) if name == VERBATIM => values.values().all(Value::is_null),
        _ => is_omitted(field),
    }
}

fn add(digester: &mut Digester, value: &Value, verbatim: bool) {
    match value {
        Value::Object(fields) => {
            // Status is written by merge patch, which cannot carry a null.
            let is_kept = |name: &str, field: &Value| !field.is_null() && (verbatim || !is_omitted_field(name, field));
            let mut kept: Vec<_> = fields.iter().filter(|(name, field)| is_kept(name, field)).collect();
            kept.sort_unstable_by_key(|(name, _)| *name);
            digester.add(format!("{{{}", kept.len()));
            for (name, field) in kept {
                digester.add(name);
                add(digester, field, verbatim || name == VERBATIM);
            }
        }
        Value::Array(items) => {
            digester.add(format!("[{}", items.len()));
            items.iter().for_each(|item| add(digester, item, verbatim));
        }
        // Argo CD rounds a long integer to a float when it writes `comparedTo`, and prints that in full.
        Value::Number(number) if !number.is_f64() => digester.add(number.as_f64().unwrap_or_default().to_string()),
        scalar => digester.add(scalar.to_string()),
    }
}
