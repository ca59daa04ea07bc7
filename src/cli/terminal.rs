//! Writing to the terminal.

use std::io::{self, Write};

/// Makes text from a cluster or a file safe to show on one line: control codes, and the marks that reorder text, are
/// spelt out.
pub fn plain(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for sign in text.chars() {
        match sign {
            '\n' | '\r' | '\t' | '\u{2028}' | '\u{2029}' => shown.push(' '),
            '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                shown.extend(sign.escape_unicode());
            }
            _ if sign.is_control() => shown.extend(sign.escape_unicode()),
            _ => shown.push(sign),
        }
    }
    shown
}

/// Writes to standard output, without styles where that is no terminal or `NO_COLOR` is set. A reader that has left
/// is no error, so the exit code still tells the command's result.
pub fn print(text: &str) -> io::Result<()> {
    let mut out = anstream::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

/// Writes one line to standard error, which has nowhere to report its own failure.
pub fn complain(problem: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "error: {}", plain(&problem.to_string()));
}

#[cfg(test)]
mod tests {
    #[test]
    fn control_codes_are_spelt_out() {
        assert_eq!(super::plain("a\u{1b}[2J\nb\u{9b}\u{202e}é"), r"a\u{1b}[2J b\u{9b}\u{202e}é");
    }
}
