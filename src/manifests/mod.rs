//! Manifests from files, for the commands that need no cluster. In stages: [`Manifests`] holds the objects as written,
//! `discovery` adds what sets generate and sources render and tells which Application syncs which, and [`Repository`]
//! adds the order that gates give.

mod application;
mod catalog;
mod chart;
mod contents;
mod cycles;
mod discovery;
mod documents;
mod file;
mod file_text;
mod gap;
mod gate;
mod ignored;
mod kustomize;
mod layouts;
mod node;
mod object;
mod options;
mod paths;
mod precedence;
mod render;
mod repository;
mod sets;
mod templates;
mod written;
mod yaml;

pub use application::{Application, Position};
pub use contents::Bundle;
use contents::Contents;
pub use cycles::Cycle;
pub use file::{File, Found, Place};
pub use gap::{Gap, GapKind, Hides};
pub use gate::Gate;
pub use node::{Node, Value};
pub use object::{HELM_HOOK, HOOK, Object, Phase, Reach, Step, is_placeholder};
pub use options::{Options, Rendering};
pub use precedence::{Relation, awaited, earlier_of};
pub use repository::{Order, Repository};
pub use sets::Cluster;
pub use written::Manifests;

pub use crate::argocd::SYNC_WAVE;
