//! The functions that sets commonly take from Sprig and Argo CD. A set that calls any other is not expanded.

use std::collections::BTreeMap;
use std::sync::Arc;

use gotmpl::{FuncMap, TemplateError, Value};
use k8s_openapi::ByteString;
use regex::Regex;
use sha2::{Digest, Sha256};

use super::parameters::normalize;
use crate::manifests::{Node, Value as Yaml, yaml};

/// The most that one string, or one function's result, may weigh.
pub const MAX_TEXT: usize = 1 << 20;
const MAX_DEPTH: usize = 100;

const NAMES: &str = "lower upper title trim trimAll trimPrefix trimSuffix nospace replace contains hasPrefix hasSuffix \
    trunc substr quote squote cat indent nindent toString splitList split join base dir ext normalize slugify \
    regexMatch regexFind regexReplaceAll regexReplaceAllLiteral b64enc b64dec sha256sum default empty coalesce ternary \
    fail list first last rest initial has append concat compact uniq sortAlpha dict get hasKey keys dig int int64 atoi \
    add add1 sub mul div mod max min kindIs toJson toRawJson toYaml fromJson fromYaml fromYamlArray";
/// Built in, and wrapped since each can double its input on every turn of a loop.
const GROWING: [&str; 6] = ["print", "printf", "println", "html", "js", "urlquery"];

pub fn all() -> FuncMap {
    let bounded = |name: &'static str| -> gotmpl::ValueFunc {
        Arc::new(move |arguments| {
            let fault = |cause: &str| TemplateError::Exec(format!("{name} {cause}"));
            let mut room = MAX_TEXT;
            if !arguments.iter().all(|argument| fits(argument, &mut room, MAX_DEPTH)) {
                return Err(fault("is given a value past the limit"));
            }
            if name == "fail" {
                return Err(fault(&arguments.first().map(text).unwrap_or_default()));
            }
            let families = [built_in, on_text, on_patterns, on_lists, on_maps, on_numbers, on_any];
            let result = families.iter().find_map(|family| family(name, arguments));
            result.ok_or_else(|| fault("cannot take these arguments"))
        })
    };
    NAMES.split_whitespace().chain(GROWING).map(|name| (name.to_owned(), bounded(name))).collect()
}

fn fits(value: &Value, room: &mut usize, depth: usize) -> bool {
    let Some(left) = room.checked_sub(1 + value.as_str().map_or(0, str::len)).filter(|_| depth > 0) else {
        return false;
    };
    *room = left;
    match value {
        Value::List(items) => items.iter().all(|item| fits(item, room, depth - 1)),
        Value::Map(map) => map.iter().all(|(key, it)| fits(&key.clone().into(), room, 1) && fits(it, room, depth - 1)),
        _ => true,
    }
}

pub fn value(node: &Node) -> Value {
    match &node.value {
        Yaml::Null => Value::Nil,
        Yaml::Bool(value) => Value::Bool(*value),
        Yaml::Integer(value) => Value::Int(*value),
        Yaml::Float(value) => Value::Float(*value),
        Yaml::Text(text) => Value::String(text.clone()),
        Yaml::List(items) => Value::List(items.iter().map(value).collect()),
        Yaml::Map(map) => map_of(map.iter().map(|(key, node)| (key.clone(), value(node)))),
    }
}

fn map_of(entries: impl Iterator<Item = (Arc<str>, Value)>) -> Value {
    entries.collect::<BTreeMap<_, _>>().into()
}

fn json(value: &Value) -> serde_json::Value {
    match value {
        Value::Bool(value) => (*value).into(),
        Value::Int(value) => (*value).into(),
        Value::Uint(value) => (*value).into(),
        Value::Float(value) => (*value).into(),
        Value::String(text) => (**text).into(),
        Value::List(items) => items.iter().map(json).collect(),
        Value::Map(map) => map.iter().map(|(key, field)| (&**key, json(field))).collect(),
        _ => serde_json::Value::Null,
    }
}

fn text(value: &Value) -> String {
    value.to_string()
}

/// As Sprig casts: what is no number is 0.
fn integer(value: &Value) -> i64 {
    value.as_int().or_else(|| value.as_str()?.parse().ok()).unwrap_or(i64::from(*value == Value::Bool(true)))
}

fn built_in(name: &str, arguments: &[Value]) -> Option<Value> {
    GROWING.contains(&name).then_some(())?;
    if name == "printf" {
        // Each verb can repeat an argument, or pad it to any width.
        let format = arguments.first()?.as_str()?;
        let mut flags = format.split('%').skip(1).flat_map(|verb| verb.split(char::is_alphabetic).next());
        let is_wide = flags.any(|flags| flags.len() > 5 || flags.contains('*'));
        (!is_wide && format.matches('%').count() <= 100).then_some(())?;
    }
    let operands: String = (0..arguments.len()).map(|index| format!(" (index . {index})")).collect();
    gotmpl::execute(&format!("{{{{{name}{operands}}}}}"), &Value::List(arguments.into())).ok().map(Value::from)
}

fn on_text(name: &str, arguments: &[Value]) -> Option<Value> {
    use Value::{Int, String as Text};
    let present = || arguments.iter().filter(|argument| **argument != Value::Nil).map(text);
    let spaced = |words: Vec<String>| words.join(" ");
    let result: String = match (name, arguments) {
        ("lower", [Text(it)]) => it.to_lowercase(),
        ("upper", [Text(it)]) => it.to_uppercase(),
        ("title", [Text(it)]) => title(it),
        ("trim", [Text(it)]) => it.trim().into(),
        ("trimAll", [Text(signs), Text(it)]) => it.trim_matches(|sign| signs.contains(sign)).into(),
        ("trimPrefix", [Text(start), Text(it)]) => it.strip_prefix(&**start).unwrap_or(it).into(),
        ("trimSuffix", [Text(end), Text(it)]) => it.strip_suffix(&**end).unwrap_or(it).into(),
        ("nospace", [Text(it)]) => it.split_whitespace().collect(),
        ("replace", [Text(old), Text(new), Text(it)]) if it.matches(&**old).count() * new.len() <= MAX_TEXT => {
            it.replace(&**old, new)
        }
        ("contains", [Text(part), Text(it)]) => return Some(Value::Bool(it.contains(&**part))),
        ("hasPrefix", [Text(start), Text(it)]) => return Some(Value::Bool(it.starts_with(&**start))),
        ("hasSuffix", [Text(end), Text(it)]) => return Some(Value::Bool(it.ends_with(&**end))),
        ("trunc", [Int(length), Text(it)]) => {
            let kept = it.len().min(usize::try_from(length.unsigned_abs()).ok()?);
            if *length < 0 { it.get(it.len() - kept..)? } else { it.get(..kept)? }.into()
        }
        ("substr", [Int(start), Int(end), Text(it)]) => {
            let end = usize::try_from(*end).map_or(it.len(), |end| end.min(it.len()));
            it.get(usize::try_from(*start).unwrap_or(0)..end)?.into()
        }
        ("quote", _) => spaced(present().map(|it| serde_json::Value::from(it).to_string()).collect()),
        ("squote", _) => spaced(present().map(|it| format!("'{it}'")).collect()),
        ("cat", _) => spaced(present().collect()),
        ("indent" | "nindent", [Int(width @ 0..=200), Text(it)]) if it.lines().count() <= 10_000 => {
            let start = format!("\n{}", " ".repeat(*width as usize));
            format!("{}{}", &start[usize::from(name == "indent")..], it.replace('\n', &start))
        }
        ("toString", [it]) => text(it),
        ("base", [Text(it)]) => it.rsplit('/').find(|part| !part.is_empty()).unwrap_or(".").into(),
        ("dir", [Text(it)]) => {
            it.rsplit_once('/').map_or(".", |(dir, _)| if dir.is_empty() { "/" } else { dir }).into()
        }
        ("ext", [Text(it)]) => it.rfind('.').map(|dot| &it[dot..]).filter(|it| !it.contains('/')).unwrap_or("").into(),
        ("normalize", [Text(it)]) => normalize(it),
        ("slugify", [Text(it)]) => slug(it, 50, true)?,
        ("slugify", [Int(length), Text(it)]) => slug(it, *length, true)?,
        ("slugify", [Int(length), Value::Bool(at_words), Text(it)]) => slug(it, *length, *at_words)?,
        ("b64enc", [Text(it)]) => serde_json::to_value(ByteString(it.as_bytes().into())).ok()?.as_str()?.into(),
        ("b64dec", [Text(it)]) => {
            String::from_utf8(serde_json::from_value::<ByteString>((**it).into()).ok()?.0).ok()?
        }
        ("sha256sum", [Text(it)]) => format!("{:x}", Sha256::digest(it.as_bytes())),
        _ => return None,
    };
    Some(result.into())
}

fn title(text: &str) -> String {
    let before = std::iter::once(' ').chain(text.chars());
    let is_in_word = |sign: char| sign.is_alphanumeric() || sign == '_';
    text.chars().zip(before).map(|(it, before)| if is_in_word(before) { it } else { it.to_ascii_uppercase() }).collect()
}

fn slug(text: &str, length: i64, at_words: bool) -> Option<String> {
    let (name, length) = (normalize(text), usize::try_from(length).ok().filter(|length| *length > 0)?);
    let slug = name.split(['-', '.']).filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
    if slug.len() <= length {
        return Some(slug);
    }
    let end = slug[..=length].rfind('-').filter(|_| at_words).unwrap_or(length);
    Some(slug[..end].trim_end_matches('-').to_owned())
}

fn on_patterns(name: &str, arguments: &[Value]) -> Option<Value> {
    let [Value::String(pattern), Value::String(it), rest @ ..] = arguments else { return None };
    let pattern = Regex::new(name.starts_with("regex").then_some(pattern)?).ok()?;
    let is_small = |new: &str| (it.len() + 1).saturating_mul(new.len()) <= MAX_TEXT;
    Some(match (name, rest) {
        ("regexMatch", []) => Value::Bool(pattern.is_match(it)),
        ("regexFind", []) => pattern.find(it).map_or("", |found| found.as_str()).into(),
        ("regexReplaceAll", [Value::String(new)]) if is_small(new) => (*pattern.replace_all(it, &**new)).into(),
        ("regexReplaceAllLiteral", [Value::String(new)]) if is_small(new) => {
            (*pattern.replace_all(it, regex::NoExpand(new))).into()
        }
        _ => return None,
    })
}

fn on_lists(name: &str, arguments: &[Value]) -> Option<Value> {
    use Value::{List, String as Text};
    Some(match (name, arguments) {
        ("list", items) => List(items.into()),
        ("splitList", [Text(sign), Text(it)]) if !sign.is_empty() => List(it.split(&**sign).map(Value::from).collect()),
        ("join", [Text(sign), List(items)]) if sign.len() * items.len() <= MAX_TEXT => {
            items.iter().filter(|item| **item != Value::Nil).map(text).collect::<Vec<_>>().join(sign).into()
        }
        ("first", [List(items)]) => items.first().cloned().unwrap_or(Value::Nil),
        ("last", [List(items)]) => items.last().cloned().unwrap_or(Value::Nil),
        ("rest", [List(items)]) => List(items.get(1..).unwrap_or_default().into()),
        ("initial", [List(items)]) => List(items[..items.len().saturating_sub(1)].into()),
        ("has", [item, List(items)]) => Value::Bool(items.contains(item)),
        ("has", [_, Value::Nil]) => Value::Bool(false),
        ("append", [List(items), item]) => List(items.iter().chain([item]).cloned().collect()),
        ("concat", lists) => {
            let lists = lists.iter().map(|list| if let List(items) = list { Some(&items[..]) } else { None });
            lists.collect::<Option<Vec<_>>>()?.concat().into()
        }
        ("compact", [List(items)]) => List(items.iter().filter(|item| item.is_truthy()).cloned().collect()),
        ("uniq", [List(items)]) => {
            let mut seen = std::collections::HashSet::new();
            List(items.iter().filter(|item| seen.insert(json(item).to_string())).cloned().collect())
        }
        ("sortAlpha", [List(items)]) => {
            let mut texts: Vec<String> = items.iter().map(text).collect();
            texts.sort();
            List(texts.into_iter().map(Value::from).collect())
        }
        _ => return None,
    })
}

fn on_maps(name: &str, arguments: &[Value]) -> Option<Value> {
    use Value::{Map, String as Text};
    Some(match (name, arguments) {
        ("dict", pairs) => {
            map_of(pairs.chunks(2).map(|it| (text(&it[0]).into(), it.get(1).cloned().unwrap_or_else(|| "".into()))))
        }
        ("split", [Text(sign), Text(it)]) if !sign.is_empty() => {
            map_of(it.split(&**sign).enumerate().map(|(index, part)| (format!("_{index}").into(), part.into())))
        }
        ("get", [Map(map), Text(key)]) => map.get(key).cloned().unwrap_or_else(|| "".into()),
        ("hasKey", [Map(map), Text(key)]) => Value::Bool(map.contains_key(key)),
        ("keys", [Map(map)]) => Value::List(map.keys().cloned().map(Text).collect()),
        ("dig", [keys @ .., otherwise, map @ Map(_)]) if !keys.is_empty() => {
            keys.iter().try_fold(map, |map, key| map.field(key.as_str()?)).unwrap_or(otherwise).clone()
        }
        _ => return None,
    })
}

fn on_numbers(name: &str, arguments: &[Value]) -> Option<Value> {
    let numbers: Vec<i64> = arguments.iter().map(integer).collect();
    Some(Value::Int(match (name, &numbers[..]) {
        ("int" | "int64" | "atoi", [it]) => *it,
        ("add1", [it]) => it.wrapping_add(1),
        ("add", all) => all.iter().copied().fold(0, i64::wrapping_add),
        ("mul", all) => all.iter().copied().reduce(i64::wrapping_mul)?,
        ("sub", [a, b]) => a.wrapping_sub(*b),
        ("div", [a, b]) => a.checked_div(*b)?,
        ("mod", [a, b]) => a.checked_rem(*b)?,
        ("max", all) => *all.iter().max()?,
        ("min", all) => *all.iter().min()?,
        _ => return None,
    }))
}

fn on_any(name: &str, arguments: &[Value]) -> Option<Value> {
    Some(match (name, arguments) {
        ("default", [otherwise, given @ ..]) => given.first().filter(|it| it.is_truthy()).unwrap_or(otherwise).clone(),
        ("empty", [it]) => Value::Bool(!it.is_truthy()),
        ("coalesce", all) => all.iter().find(|it| it.is_truthy()).cloned().unwrap_or(Value::Nil),
        ("ternary", [yes, no, Value::Bool(condition)]) => if *condition { yes } else { no }.clone(),
        ("kindIs", [Value::String(kind), it]) => Value::Bool(match it {
            Value::Nil => &**kind == "invalid",
            Value::Bool(_) => &**kind == "bool",
            Value::String(_) => &**kind == "string",
            Value::List(_) => &**kind == "slice",
            Value::Map(_) => &**kind == "map",
            // Parameters pass through JSON, which has no integers.
            _ => &**kind == "float64",
        }),
        ("toJson" | "toRawJson", [it]) => json(it).to_string().into(),
        ("toYaml", [it]) => serde_saphyr::to_string(&json(it)).ok()?.trim_end_matches('\n').into(),
        ("fromJson" | "fromYaml" | "fromYamlArray", [Value::String(it)]) => {
            value(&yaml::first(it).ok().filter(|node| node.measure().weight <= 8 * MAX_TEXT)?)
        }
        _ => return None,
    })
}
