//! The chart and the binary that the upgrade starts from.

use std::env;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::lab::{Lab, Run, SYSTEM, checkout};

/// It keeps all that it knows of a rollout in the gate's status and in operations, and has no WaveRollout.
const COMMIT: &str = "0c314c2a2c9b9c82f134443aef7af9d39004b427";

pub struct Earlier {
    /// Outside the checkout, or Cargo would take it for a part of this workspace.
    sources: TempDir,
    binary: PathBuf,
}

fn compile(sources: &Path) -> PathBuf {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join(COMMIT);
    Run::new(env!("CARGO"))
        .args(&["build", "--locked"])
        .dir(sources)
        .env("CARGO_TARGET_DIR", &target)
        .within(3600)
        .ok();
    target.join("debug/wavegate")
}

impl Earlier {
    pub fn build() -> Self {
        let sources = tempfile::tempdir().unwrap();
        let archive = sources.path().join("sources.tar");
        Run::new("git").args(&["archive", "--output"]).arg(&archive).arg(COMMIT).dir(&checkout("")).ok();
        Run::new("tar").arg("-xf").arg(&archive).dir(sources.path()).ok();
        let binary = match env::var_os("WAVEGATE_UPGRADE_FROM") {
            Some(built) => Path::new(&built).canonicalize().expect("WAVEGATE_UPGRADE_FROM names a file"),
            None => compile(sources.path()),
        };
        Self { sources, binary }
    }

    pub fn chart(&self) -> PathBuf {
        self.sources.path().join("charts/wavegate")
    }

    pub fn start_controller(&self, lab: &Lab) {
        let arguments = ["run", "--http-addr=127.0.0.1:0", "--log-format=json", "--identity=earlier"];
        let command = lab.command(&self.binary).args(&arguments).kubeconfig(&lab.service_account(SYSTEM, "wavegate"));
        let controller = lab.spawn_controller(command);
        lab.wait("the earlier controller to be ready", || controller.get("/readyz").0 == 200);
    }
}
