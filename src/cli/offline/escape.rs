//! Keeps text from files from becoming syntax in each output format.

use serde::Serialize;

use crate::cli::terminal::plain;

/// Indented JSON. What a terminal would act on is written as escapes, which read back as the same text.
pub fn json(value: &impl Serialize) -> String {
    let text = serde_json::to_string_pretty(value).unwrap_or_default();
    let mut escaped = String::with_capacity(text.len());
    for sign in text.chars() {
        if sign < '\u{7f}'
            || plain(sign.encode_utf8(&mut [0; 4])).starts_with(sign) && !matches!(sign, '\u{fffe}' | '\u{ffff}')
        {
            escaped.push(sign);
        } else {
            escaped += &format!("\\u{:04x}", u32::from(sign));
        }
    }
    escaped
}

/// A YAML string, in quotes unless every parser reads it as a string without.
pub fn yaml(text: &str) -> String {
    const KEYWORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];
    let is_word = text.starts_with(|sign: char| sign.is_ascii_lowercase())
        && text.chars().all(|sign| matches!(sign, 'a'..='z' | '0'..='9' | '-' | '.' | '/'));
    if is_word && !KEYWORDS.contains(&text) { text.to_owned() } else { json(&text) }
}

/// Text for a quoted Mermaid label.
pub fn mermaid(text: &str) -> String {
    let escape = |sign: char| match sign {
        '-' | '.' | '/' | ' ' | ',' | '(' | ')' => sign.to_string(),
        _ if sign.is_alphanumeric() => sign.to_string(),
        _ => format!("#{};", u32::from(sign)),
    };
    plain(text).chars().map(escape).collect()
}

pub fn github_message(text: &str) -> String {
    plain(text).replace('%', "%25")
}

pub fn github_property(text: &str) -> String {
    github_message(text).replace(':', "%3A").replace(',', "%2C")
}
