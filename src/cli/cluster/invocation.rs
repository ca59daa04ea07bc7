//! The names that the program runs under, and kubectl's freedom in where flags stand.

use std::env;
use std::ffi::OsString;
use std::path::Path;

use clap::{Args, Parser};

use super::options::Connection;

const PLUGIN: &str = "kubectl-wavegate";
/// kubectl runs a program of this name to complete a plugin's arguments.
const COMPLETER: &str = "kubectl_complete-wavegate";
/// The hidden command that answers for it.
pub const COMPLETE: &str = "__complete";

fn is_run_as(name: &str) -> bool {
    env::args_os().next().is_some_and(|path| Path::new(&path).file_stem().is_some_and(|stem| stem == name))
}

/// What the user typed to run it.
pub fn program() -> &'static str {
    if is_run_as(PLUGIN) { "kubectl wavegate" } else { "wavegate" }
}

/// Parses the process's arguments, or exits as clap does.
pub fn parse<Arguments: Parser>() -> Arguments {
    let mut words: Vec<OsString> = env::args_os().skip(1).collect();
    if is_run_as(COMPLETER) {
        words.splice(..0, [COMPLETE.into(), "--".into()]);
    }
    lead_with_command(&mut words);
    let mut command = Arguments::command().bin_name(program());
    let matches = command.clone().get_matches_from([program().into()].into_iter().chain(words));
    Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.format(&mut command).exit())
}

/// Turns `-n shop status` into `status -n shop`.
pub fn lead_with_command(words: &mut [OsString]) {
    let shared = Connection::augment_args(clap::Command::new(""));
    let flags: Vec<String> = shared.get_arguments().filter_map(|it| Some(format!("--{}", it.get_long()?))).collect();
    let is_flag = |word: &str| word == "-n" || flags.iter().any(|flag| flag == word);
    let mut position = 0;
    while let Some(word) = words.get(position).map(|word| word.to_string_lossy()) {
        position += match word.split_once('=') {
            _ if is_flag(&word) => 2,
            Some((flag, _)) if is_flag(flag) => 1,
            _ if word.starts_with("-n") => 1,
            _ if word.starts_with('-') => return,
            _ => return words[..=position].rotate_right(1),
        };
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn kubectls_flags_may_come_before_the_command() {
        for (typed, read) in [
            ("-n status --context=eu why db", "why -n status --context=eu db"),
            ("-nshop status", "status -nshop"),
            ("status -n shop", "status -n shop"),
            ("--help status", "--help status"),
            ("-n", "-n"),
        ] {
            let mut words: Vec<_> = typed.split(' ').map(Into::into).collect();
            super::lead_with_command(&mut words);
            assert_eq!(words.join(" ".as_ref()), read);
        }
    }
}
