//! Runs the engine's tests with one mutant switched on, until the first of them fails.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use parking_lot::Mutex;

/// A mutant that uses more processor time than this, in seconds, is in a loop. Time on the clock would depend on the load.
const LONGEST: u32 = 90;
const MOST_KIB: u32 = 8 << 20;
const SUSPECTS: usize = 24;
const HISTORIES: &str = "engine::simulation::the_promise_holds";

pub struct Tests {
    pub binary: PathBuf,
    pub folder: PathBuf,
    /// The scripted tests that failed last. Neighbouring mutants mostly fail the same, so these run first.
    pub suspects: Mutex<Vec<String>>,
}

impl Tests {
    /// Says what noticed it.
    pub fn notice(&self, mutant: usize) -> Option<String> {
        let suspects = self.suspects.lock().clone();
        let suspects: Vec<&str> = suspects.iter().map(String::as_str).collect();
        let at_once = (!suspects.is_empty()).then(|| self.run(mutant, LONGEST, &suspects)).flatten();
        let Some(scripted) = at_once.or_else(|| self.run(mutant, LONGEST, &["engine::tests::"])) else {
            return self.run(mutant, LONGEST, &[HISTORIES, "--nocapture"]);
        };
        let mut suspects = self.suspects.lock();
        suspects.retain(|other| *other != scripted);
        suspects.insert(0, scripted.clone());
        suspects.truncate(SUSPECTS);
        Some(scripted)
    }

    /// With no mutant they must pass well within the limit, or every mutant would seem to be noticed.
    pub fn assert_sound(&self) {
        assert_eq!(self.run(0, LONGEST / 2, &["engine::tests::", HISTORIES]), None);
    }

    fn run(&self, mutant: usize, seconds: u32, arguments: &[&str]) -> Option<String> {
        let script = format!(r#"ulimit -t {seconds}; ulimit -v {MOST_KIB}; exec "$@" 2>&1"#);
        let mut command = Command::new("sh");
        command.args(["-c", &script, "sh"]).arg(&self.binary).arg("--test-threads=1").args(arguments);
        command.env("MUTANT", mutant.to_string()).envs([("RUST_BACKTRACE", "0"), ("INSTA_UPDATE", "no")]);
        let mut child = command.current_dir(&self.folder).stdout(Stdio::piped()).spawn().unwrap();
        let failure = BufReader::new(child.stdout.take().unwrap()).lines().map_while(Result::ok).find_map(|line| {
            let test = line.strip_prefix("test ").and_then(|line| line.strip_suffix(" ... FAILED"));
            test.or(line.find("WAVEGATE_SEED=").map(|start| &line[start..])).map(str::to_owned)
        });
        if failure.is_some() {
            child.kill().unwrap();
        }
        let status = child.wait().unwrap();
        failure.or((!status.success()).then(|| status.to_string()))
    }
}
