//! Running a program with no shell, no plugins and no network, for a limited time and a limited output.

use std::ffi::OsString;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, io, thread};

use super::copy::Copy;
use super::refusal::Refusal;
use crate::manifests::Rendering;
use crate::manifests::file_text::{self, MAX_BYTES};
use crate::model::clip_middle;

/// What a version manager's shim needs to find the program.
const KEPT_VARIABLES: [&str; 4] = ["PATH", "HOME", "TMPDIR", "SYSTEMROOT"];
/// Nothing can listen on port 0, so a request that the checks before a run have missed goes nowhere.
const NO_PROXY: &str = "http://127.0.0.1:0";
const POLL: Duration = Duration::from_millis(2);
const LONGEST_MESSAGE: usize = 600;

pub struct Runner {
    pub settings: Rendering,
    /// The input's Argo CD lets a kustomization read files outside its folder.
    pub lifts_load_restriction: bool,
}

impl Runner {
    /// Returns the program's standard output.
    pub fn run(&self, program: &'static str, arguments: &[OsString], copy: &Copy) -> Result<String, Refusal> {
        let (scratch, mut command) = (copy.scratch(), Command::new(program));
        if !self.settings.allows_network {
            let kept = KEPT_VARIABLES.into_iter().filter_map(|name| Some((name, env::var_os(name)?)));
            command.env_clear().envs(kept).env("GIT_ALLOW_PROTOCOL", "none");
            command.env("HTTP_PROXY", NO_PROXY).env("HTTPS_PROXY", NO_PROXY);
        }
        let own = ["HELM_PLUGINS", "HELM_CACHE_HOME", "HELM_REPOSITORY_CONFIG", "KUSTOMIZE_PLUGIN_HOME", "KUBECONFIG"];
        command.envs(own.map(|name| (name, scratch.join(name)))).env("GIT_TERMINAL_PROMPT", "0");

        // Files, unlike pipes, need no reader, and no stray child of the program can hold them open against us.
        let (output, errors) = (scratch.join("stdout"), scratch.join("stderr"));
        command.args(arguments).current_dir(scratch).stdin(Stdio::null());
        command.stdout(fs::File::create(&output)?).stderr(fs::File::create(&errors)?);
        let mut child = command.spawn().map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => Refusal::NoProgram(program),
            _ => Refusal::Failed(format!("{program} cannot be started: {error}")),
        })?;
        let is_too_long = || [&output, &errors].iter().any(|path| path.metadata().is_ok_and(|it| it.len() > MAX_BYTES));
        let status = self.wait(&mut child, is_too_long).map_err(|cause| {
            let _ = child.kill().and_then(|()| child.wait());
            Refusal::Failed(format!("{program} was stopped: {cause}"))
        })?;
        if status.success() {
            return Ok(file_text::read(&output)?);
        }
        let said = copy.translate(&file_text::read(&errors)?);
        let is_noise = |line: &&str| line.starts_with("# Warning") || line.starts_with("Use --debug");
        let words: Vec<&str> = said.lines().filter(|line| !is_noise(line)).flat_map(str::split_whitespace).collect();
        Err(Refusal::Failed(match words.is_empty() {
            true => format!("{program} ended with {status}"),
            false => format!("{program} says: {}", clip_middle(&words.join(" "), LONGEST_MESSAGE)),
        }))
    }

    fn wait(&self, child: &mut Child, is_too_long: impl Fn() -> bool) -> Result<ExitStatus, String> {
        let began = Instant::now();
        loop {
            let status = child.try_wait().map_err(|error| error.to_string())?;
            if is_too_long() {
                return Err(format!("its output passes the limit of {} MiB", MAX_BYTES >> 20));
            } else if let Some(status) = status {
                return Ok(status);
            } else if began.elapsed() > self.settings.timeout {
                return Err(format!("it ran past the --render-timeout of {} s", self.settings.timeout.as_secs()));
            }
            thread::sleep(POLL);
        }
    }
}
