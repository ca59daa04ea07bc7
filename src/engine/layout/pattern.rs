//! One glob, in a few bytes for each of its characters.
//!
//! globset decides what is well-formed and what it means, but its matchers take kilobytes each. So only its translation
//! into a regular expression is used. That has a small grammar, which is matched here without backtracking.

use globset::Glob;

use super::effort::Effort;

pub struct Pattern(Box<[Op]>);

#[derive(Clone, Copy, PartialEq)]
enum Op {
    /// One byte, from the first to the second.
    Range(u8, u8),
    /// Any number of bytes.
    Anything,
    Open,
    Or,
    Close,
}

impl Pattern {
    pub fn of(written: &str) -> Result<Self, String> {
        let glob = Glob::new(written).map_err(|error| error.kind().to_string())?;
        translate(glob.regex()).map(|ops| Self(ops.into())).ok_or_else(|| "its syntax is not supported".to_owned())
    }

    pub fn matches(&self, text: &str, effort: &Effort) -> bool {
        if !effort.spend(1 + self.0.len() / 16) {
            return false;
        }
        // Most globs are settled by their fixed ends.
        let (mut ops, mut text) = (&self.0[..], text.as_bytes());
        while let [Op::Range(low, high), later @ ..] = ops {
            match text {
                [byte, rest @ ..] if (low..=high).contains(&byte) => (ops, text) = (later, rest),
                _ => return false,
            }
        }
        while let [earlier @ .., Op::Range(low, high)] = ops {
            match text {
                [rest @ .., byte] if (low..=high).contains(&byte) => (ops, text) = (earlier, rest),
                _ => return false,
            }
        }
        ops == [Op::Anything] || run(ops, text, effort)
    }
}

/// Follows every way through the pattern at once, as the sorted positions in the text that those have reached.
fn run(ops: &[Op], text: &[u8], effort: &Effort) -> bool {
    let mut reached = vec![0];
    // For each open group: where it began, and where its earlier alternatives ended.
    let mut groups: Vec<(Vec<usize>, Vec<usize>)> = Vec::new();
    for op in ops {
        match *op {
            Op::Range(low, high) => reached.retain_mut(|at| {
                *at += 1;
                text.get(*at - 1).is_some_and(|byte| (low..=high).contains(byte))
            }),
            Op::Anything => reached = reached.first().map(|at| (*at..=text.len()).collect()).unwrap_or_default(),
            Op::Open => groups.push((reached.clone(), Vec::new())),
            Op::Or => {
                let Some((began, ended)) = groups.last_mut() else { return false };
                ended.append(&mut reached);
                reached.clone_from(began);
            }
            Op::Close => {
                reached.extend(groups.pop().unwrap_or_default().1);
                reached.sort_unstable();
                reached.dedup();
            }
        }
        if !effort.spend(2 + reached.len() / 2) || reached.is_empty() && groups.is_empty() {
            return false;
        }
    }
    reached.last() == Some(&text.len())
}

fn translate(regex: &str) -> Option<Vec<Op>> {
    let mut rest = regex.strip_prefix("(?-u)^")?.strip_suffix('$')?.as_bytes();
    let mut ops = Vec::new();
    while !rest.is_empty() {
        let (found, later): (&[Op], _) = match rest {
            [b'.', b'*', later @ ..] => (&[Op::Anything], later),
            [b'.', later @ ..] => (&[Op::Range(0, u8::MAX)], later),
            [b'/', b'?', later @ ..] => (&[Op::Open, Op::Range(b'/', b'/'), Op::Or, Op::Close], later),
            [b'(', b'?', b':', later @ ..] => (&[Op::Open], later),
            [b'|', later @ ..] => (&[Op::Or], later),
            [b')', later @ ..] => (&[Op::Close], later),
            [b'[', later @ ..] => (&[], class(later, &mut ops)?),
            [b'(' | b'*' | b'+' | b'?' | b'{' | b'^' | b'$', ..] => return None,
            _ => {
                let (byte, later) = literal(rest)?;
                (&[Op::Range(byte, byte)], later)
            }
        };
        ops.extend(found);
        rest = later;
    }
    Some(ops)
}

/// Reads from after a `[`, and returns what follows the `]`.
fn class<'a>(regex: &'a [u8], ops: &mut Vec<Op>) -> Option<&'a [u8]> {
    let (is_negated, mut rest) = regex.strip_prefix(b"^").map_or((false, regex), |rest| (true, rest));
    let mut ranges = Vec::new();
    while *rest.first()? != b']' {
        let (low, later) = literal(rest)?;
        let (high, later) = later.strip_prefix(b"-").map_or(Some((low, later)), literal)?;
        ranges.push((low, high));
        rest = later;
    }
    if is_negated {
        ranges = complement(ranges);
    }
    match ranges[..] {
        [] => return None,
        [(low, high)] => ops.push(Op::Range(low, high)),
        _ => {
            let openers = [Op::Open].into_iter().chain(std::iter::repeat(Op::Or));
            ops.extend(openers.zip(ranges).flat_map(|(opener, (low, high))| [opener, Op::Range(low, high)]));
            ops.push(Op::Close);
        }
    }
    Some(&rest[1..])
}

/// The ranges come from UTF-8, which never has the byte 255.
fn complement(mut ranges: Vec<(u8, u8)>) -> Vec<(u8, u8)> {
    ranges.sort_unstable();
    let (mut gaps, mut next) = (Vec::new(), 0);
    for (low, high) in ranges {
        gaps.extend((low > next).then(|| (next, low - 1)));
        next = next.max(high.saturating_add(1));
    }
    gaps.push((next, u8::MAX));
    gaps
}

fn literal(regex: &[u8]) -> Option<(u8, &[u8])> {
    match regex {
        [b'\\', b'x', high, low, later @ ..] => {
            Some((u8::from_str_radix(str::from_utf8(&[*high, *low]).ok()?, 16).ok()?, later))
        }
        [b'\\', sign, later @ ..] => sign.is_ascii_punctuation().then_some((*sign, later)),
        [byte, later @ ..] => Some((*byte, later)),
        [] => None,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::*;

    fn joined(pieces: &'static [&str], most: usize) -> impl Strategy<Value = String> {
        proptest::collection::vec(select(pieces), 0..=most).prop_map(|pieces| pieces.concat())
    }

    const GLOB_PIECES: &[&str] = &[
        "a",
        "b",
        "-",
        "/",
        ".",
        "é",
        "*",
        "*",
        "**",
        "**/",
        "/**",
        "?",
        "[",
        "]",
        "{",
        "}",
        ",",
        "\\",
        "!",
        "^",
        "$",
        "|",
        "(",
        "x",
        "[a-b]",
        "[!a]",
        "[^/b-]",
        "[]é]",
        "[[:punct:]]",
        "{a,b*}",
        "{,a}",
        "{a,{b,/}?}",
        "\\*",
    ];
    const TEXT_PIECES: &[&str] = &["a", "a", "b", "-", "/", ".", "é", "*", "]", "x"];

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(3000))]

        #[test]
        fn it_agrees_with_globset(glob in joined(GLOB_PIECES, 5), texts in proptest::collection::vec(joined(TEXT_PIECES, 5), 40)) {
            match (Pattern::of(&glob), Glob::new(&glob)) {
                (Ok(ours), Ok(theirs)) => {
                    let theirs = theirs.compile_matcher();
                    for text in texts.iter().chain([&glob]) {
                        prop_assert_eq!(ours.matches(text, &Effort::of(usize::MAX)), theirs.is_match(text), "{}", text);
                    }
                }
                (ours, theirs) => prop_assert_eq!(ours.err(), theirs.err().map(|error| error.kind().to_string())),
            }
        }
    }

    #[test]
    fn a_pattern_takes_a_few_bytes_for_each_character() {
        for glob in ["team-*", "*-{eu,us}-[0-9]?", "[!a-ce]*[abc]", "https://*.example.com/**"] {
            assert!(size_of_val(&*Pattern::of(glob).unwrap().0) <= glob.len() * 4, "{glob}");
        }
    }

    #[test]
    fn alternatives_and_stars_do_not_multiply() {
        let effort = Effort::of(20_000);
        assert!(!Pattern::of(&("{a,*a}".repeat(40) + "b*")).unwrap().matches(&"a".repeat(63), &effort));
        assert!(!effort.is_spent());
    }
}
