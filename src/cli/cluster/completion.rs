//! Completion: a script for the shell, and answers for kubectl, which also have the names in the cluster.

use std::ffi::OsString;
use std::time::Duration;

use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};
use clap_complete::Shell;
use kube::config::Kubeconfig;

use super::client::{APPLICATIONS, Cluster, Resource};
use super::failure::{Exit, Result};
use super::invocation;
use super::options::{Connection, Named};
use crate::cli::terminal;

/// Cobra's directives, which end an answer.
const FILES: &str = ":0";
const NO_FILES: &str = ":4";
/// The shell stands still meanwhile.
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Args)]
pub struct Arguments {
    /// The shell
    shell: Shell,
}

#[derive(Args)]
pub struct Request {
    /// The words so far, of which the last is being typed
    #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
    words: Vec<OsString>,
}

impl Arguments {
    pub fn run(self, mut root: Command) -> Result<Exit> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut root, "wavegate", &mut script);
        terminal::print(&String::from_utf8_lossy(&script))?;
        Ok(Exit::Done)
    }
}

impl Request {
    pub async fn run(mut self, mut root: Command) -> Result<Exit> {
        let typed = self.words.pop().unwrap_or_default().to_string_lossy().into_owned();
        invocation::lead_with_command(&mut self.words);
        let words: Vec<String> = self.words.iter().map(|word| word.to_string_lossy().into_owned()).collect();
        root.build();

        // In `--flag=value`, kubectl's scripts put the flag back themselves.
        let (words, typed) = match typed.split_once('=').filter(|_| typed.starts_with('-')) {
            Some((flag, value)) => ([words, vec![flag.to_owned()]].concat(), value),
            None => (words, &*typed),
        };
        let found = tokio::time::timeout(PATIENCE, candidates(&root, &words, typed)).await.unwrap_or(Some(Vec::new()));
        let matching = found.iter().flatten().filter(|candidate| candidate.starts_with(typed));
        let lines: String = matching.map(|candidate| terminal::plain(candidate) + "\n").collect();
        terminal::print(&format!("{lines}{}\n", if found.is_some() { NO_FILES } else { FILES }))?;
        Ok(Exit::Done)
    }
}

fn flag_with_value<'a>(command: &'a Command, word: &str) -> Option<&'a Arg> {
    command.get_arguments().filter(|it| it.get_action().takes_values() && !it.is_require_equals_set()).find(|it| {
        it.get_long().is_some_and(|long| word == format!("--{long}"))
            || it.get_short().is_some_and(|short| word == format!("-{short}"))
    })
}

/// Nothing, where the shell should offer files.
async fn candidates(root: &Command, words: &[String], typed: &str) -> Option<Vec<String>> {
    let Some(command) = words.first().and_then(|word| root.find_subcommand(word)) else {
        let commands = root.get_subcommands().filter(|command| !command.is_hide_set());
        return Some(commands.map(|command| command.get_name().to_owned()).collect());
    };
    let flag = words.last().and_then(|word| flag_with_value(command, word));
    if flag.is_none() && typed.starts_with('-') {
        let flags = command.get_arguments().filter(|flag| !flag.is_hide_set());
        return Some(flags.filter_map(|flag| Some(format!("--{}", flag.get_long()?))).collect());
    }

    let whole = &words[..words.len() - usize::from(flag.is_some())];
    let given = command.clone().ignore_errors(true).try_get_matches_from(whole).unwrap_or_default();
    let is_open = |it: &&Arg| {
        let is_given = given.try_contains_id(it.get_id().as_str()).unwrap_or_default();
        !is_given || it.get_num_args().is_some_and(|range| range.max_values() > 1)
    };
    let Some(argument) = flag.or_else(|| command.get_positionals().find(is_open)) else { return Some(Vec::new()) };
    let choices = argument.get_possible_values();
    match argument.get_id().as_str() {
        _ if !choices.is_empty() => Some(choices.iter().map(|choice| choice.get_name().to_owned()).collect()),
        id @ ("gate" | "wave" | "waves" | "application" | "applications" | "namespace" | "context") => {
            Some(names(id, &given).await.unwrap_or_default())
        }
        "kubeconfig" => None,
        _ => flag.map(|_| Vec::new()),
    }
}

async fn names(argument: &str, given: &ArgMatches) -> Option<Vec<String>> {
    let connection = Connection::from_arg_matches(given).ok()?;
    if argument == "context" {
        let file = connection.kubeconfig.map_or_else(Kubeconfig::read, Kubeconfig::read_from).ok()?;
        return Some(file.contexts.into_iter().map(|context| context.name).collect());
    }
    let cluster = Cluster::connect(connection).await.ok()?;
    let mut names = Vec::new();
    if matches!(argument, "wave" | "waves") {
        let gate = cluster.gate(&cluster.gate_key(given.try_get_one::<Named>("gate").ok()??).ok()?).await.ok()?;
        names.extend(gate.status.waves.into_iter().map(|wave| wave.name));
    } else if argument == "namespace" {
        cluster.list(Resource::Gates, None, |gate| names.extend(gate.metadata.namespace)).await.ok()?;
        names.dedup();
    } else {
        let resource = if argument == "gate" { Resource::Gates } else { APPLICATIONS };
        cluster.list(resource, Some(&cluster.namespace), |object| names.extend(object.metadata.name)).await.ok()?;
    }
    Some(names)
}
