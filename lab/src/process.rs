//! Running a program to its end, or keeping it running with a log.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process};

use super::wait::{PATIENCE, poll, tail};

/// A command that has not run yet.
#[must_use = "a command runs on ok(), fails(), output() or spawn()"]
pub struct Run {
    pub(super) command: Command,
    input: String,
    seconds: u64,
}

#[derive(Debug)]
pub struct Output {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        Self { command: Command::new(program), input: String::new(), seconds: PATIENCE }
    }

    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.command.arg(argument);
        self
    }

    pub fn args(mut self, arguments: &[&str]) -> Self {
        self.command.args(arguments);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn dir(mut self, directory: &Path) -> Self {
        self.command.current_dir(directory);
        self
    }

    pub fn kubeconfig(self, path: &Path) -> Self {
        self.env("KUBECONFIG", path)
    }

    pub fn stdin(mut self, input: impl ToString) -> Self {
        self.input = input.to_string();
        self
    }

    /// Gives the command this many seconds to end.
    pub fn within(mut self, seconds: u64) -> Self {
        self.seconds = seconds;
        self
    }

    /// Requires success, and returns standard output.
    #[track_caller]
    pub fn ok(mut self) -> String {
        let Output { status, stdout, stderr } = self.finish();
        assert!(status.success(), "`{}` ended with {status}\n{stdout}{stderr}", self.describe());
        stdout
    }

    /// Requires failure, and returns standard error.
    #[track_caller]
    pub fn fails(mut self) -> String {
        let Output { status, stdout, stderr } = self.finish();
        assert!(!status.success(), "`{}` should have failed\n{stdout}{stderr}", self.describe());
        stderr
    }

    #[track_caller]
    pub fn output(mut self) -> Output {
        self.finish()
    }

    /// Starts the command, with both of its outputs appended to `log`.
    #[track_caller]
    pub fn spawn(mut self, log: PathBuf) -> Process {
        let file = File::options().create(true).append(true).open(&log).expect("open a log");
        self.command.stdin(Stdio::null()).stdout(share(&file)).stderr(file);
        Process { child: Mutex::new(self.start()), log }
    }

    #[track_caller]
    fn finish(&mut self) -> Output {
        // Files, unlike pipes, never fill up and never wait for a grandchild to close them.
        let [mut stdin, stdout, stderr] = [(); 3].map(|()| tempfile::tempfile().expect("create a temporary file"));
        stdin.write_all(self.input.as_bytes()).and_then(|()| stdin.rewind()).expect("write the input");
        self.command.stdin(stdin).stdout(share(&stdout)).stderr(share(&stderr));
        let mut child = self.start();
        let status = poll(self.seconds, || child.try_wait().expect("wait for a child"));
        let [stdout, stderr] = [stdout, stderr]
            .map(|mut file| file.rewind().and_then(|()| io::read_to_string(file)).expect("read the output"));
        let Some(status) = status else {
            let _ = child.kill().and_then(|()| child.wait());
            panic!("`{}` did not end within {} s\n{stdout}{stderr}", self.describe(), self.seconds);
        };
        Output { status, stdout, stderr }
    }

    #[track_caller]
    fn start(&mut self) -> Child {
        match self.command.spawn() {
            Ok(child) => child,
            Err(error) => panic!("cannot start `{}`: {error}", self.describe()),
        }
    }

    fn describe(&self) -> String {
        let words = [self.command.get_program()].into_iter().chain(self.command.get_args());
        words.map(OsStr::to_string_lossy).collect::<Vec<_>>().join(" ")
    }
}

fn share(file: &File) -> File {
    file.try_clone().expect("duplicate a file descriptor")
}

/// A running program. Dropping it kills it.
pub struct Process {
    child: Mutex<Child>,
    log: PathBuf,
}

impl Process {
    pub fn pid(&self) -> u32 {
        self.child.lock().id()
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    pub fn log_path(&self) -> &Path {
        &self.log
    }

    /// How it ended, if it has.
    pub fn ended(&self) -> Option<ExitStatus> {
        self.child.lock().try_wait().expect("wait for a child")
    }

    /// Waits until it ends by itself.
    #[track_caller]
    pub fn wait(&self) -> ExitStatus {
        match poll(PATIENCE, || self.ended()) {
            Some(status) => status,
            None => panic!("still running after {PATIENCE} s: {}\n{}", self.log.display(), tail(&self.log())),
        }
    }

    /// SIGKILL, and waits until it is gone.
    pub fn kill(&self) {
        let mut child = self.child.lock();
        let _ = child.kill().and_then(|()| child.wait());
    }

    /// SIGTERM, and waits until it is gone.
    #[track_caller]
    pub fn terminate(&self) -> ExitStatus {
        self.signal(Signal::TERM);
        self.wait()
    }

    /// SIGSTOP.
    pub fn freeze(&self) {
        self.signal(Signal::STOP);
    }

    /// SIGCONT.
    pub fn thaw(&self) {
        self.signal(Signal::CONT);
    }

    pub fn signal(&self, signal: Signal) {
        let mut child = self.child.lock();
        // Once reaped, its id may be another process's.
        if matches!(child.try_wait(), Ok(None)) {
            kill_process(Pid::from_child(&child), signal).expect("signal a child");
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}
