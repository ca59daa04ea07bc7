//! A directory and a process group that go when this process does, however it ends.

use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::fs::symlink;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU16, Ordering};

use super::{Run, say};

/// Its input is a pipe that only we hold, so `read` returns when we drop it or die, even by SIGKILL.
const JANITOR: &str = r#"
trap '' HUP INT TERM
read -r _
kill -s KILL -- "-$1"
for _ in 1 2 3 4 5; do sleep 0.2; rm -rf -- "$2" && break; done
[ -e "$3/keep" ] || rm -rf -- "$3"
"#;

pub struct Sandbox {
    pub root: PathBuf,
    pub logs: PathBuf,
    path: OsString,
    /// Leads the process group that every program joins.
    leader: Child,
    janitor: Child,
}

impl Sandbox {
    /// `lock` stays locked until the last program is dead and the directory is gone.
    pub fn new(path: Vec<PathBuf>, lock: Option<File>) -> Self {
        let [root, logs] = ["wavegate-lab-", "wavegate-logs-"]
            .map(|prefix| tempfile::Builder::new().prefix(prefix).tempdir().expect("create a directory").keep());
        let shell = |script: &str| {
            let mut command = Command::new("sh");
            // Groups of their own keep the terminal's Ctrl-C away from them.
            command.args(["-c", script, "wavegate-lab"]).process_group(0);
            command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
            command
        };
        let leader = shell("read -r _").spawn().expect("start sh");
        let janitor = shell(JANITOR)
            .arg(leader.id().to_string())
            .args([&root, &logs])
            .stdout(lock.map_or_else(Stdio::null, Stdio::from))
            .spawn()
            .expect("start sh");
        fs::create_dir(root.join("bin")).expect("create a directory");
        let path =
            env::join_paths([root.join("bin")].into_iter().chain(path)).expect("the lab's directories fit in PATH");
        Self { root, logs, path, leader, janitor }
    }

    pub fn group(&self) -> u32 {
        self.leader.id()
    }

    /// A command that sees none of the user's settings, proxies or clusters.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Run {
        let mut run = Run::new(program);
        run.command.env_clear().process_group(self.group().cast_signed());
        run.dir(&self.root)
            .env("PATH", &self.path)
            .env("HOME", &self.root)
            .env("TMPDIR", &self.root)
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .kubeconfig(&self.root.join("kubeconfig"))
    }

    /// Puts a program on the sandbox's `PATH` under this name, unless it is there.
    pub fn link(&self, name: &str, program: &Path) {
        let link = self.root.join("bin").join(name);
        if let Err(error) = symlink(program, &link) {
            assert!(fs::read_link(&link).is_ok_and(|it| it == program), "cannot link {name}: {error}");
        }
    }

    pub fn keep_logs(&self) {
        if File::create_new(self.logs.join("keep")).is_ok() {
            say(&format!("keeping the logs of this run in {}", self.logs.display()));
        }
    }

    pub fn write(&self, name: &str, text: &str) -> PathBuf {
        let path = self.root.join(name);
        fs::write(&path, text).expect("write a file of the lab");
        path
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        // `wait` closes the child's input first.
        let _ = self.janitor.wait();
        let _ = self.leader.wait();
    }
}

/// Waits until no other lab runs on this machine.
pub(super) fn machine_lock() -> File {
    // Not under TMPDIR, which differs between users; whoever did not create it may still read it, and so lock it.
    const PATH: &str = "/tmp/wavegate-lab.lock";
    let lock = File::create_new(PATH).or_else(|_| File::open(PATH)).expect("open /tmp/wavegate-lab.lock");
    if lock.try_lock().is_err() {
        say("another lab is running on this machine; waiting for it to end");
        lock.lock().expect("lock /tmp/wavegate-lab.lock");
    }
    lock
}

/// A port below the ephemeral range, so no outgoing connection takes it while its server starts or restarts.
pub fn free_port() -> u16 {
    static NEXT: AtomicU16 = AtomicU16::new(21_000);
    std::iter::repeat_with(|| NEXT.fetch_add(1, Ordering::Relaxed))
        .take(1000)
        .find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .expect("find a free port on loopback")
}
