//! What to read, and how far to go.

use std::path::PathBuf;
use std::time::Duration;

use super::sets::Cluster;

#[derive(Clone, Default)]
pub struct Options {
    /// Files, folders and `-`.
    pub paths: Vec<PathBuf>,
    /// Patterns in the syntax of `.gitignore`.
    pub exclude: Vec<String>,
    /// Without it no program is run, and no source is followed out of `paths`.
    pub rendering: Option<Rendering>,
    pub clusters: Vec<Cluster>,
    /// The Application, or the folder of the chart or overlay, whose manifests standard input holds.
    pub stdin_for: Option<String>,
    /// For Applications and gates that have none, and get none from a parent.
    pub namespace: Option<String>,
    pub own_namespace_only: bool,
}

#[derive(Clone, Copy)]
pub struct Rendering {
    pub allows_network: bool,
    /// For each run of a program.
    pub timeout: Duration,
}
