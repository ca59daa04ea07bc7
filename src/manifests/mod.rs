//! Manifests from files, for the commands that need no cluster. In stages: [`Manifests`] holds the objects as written,
//! [`Contents`] tells which Application syncs which of them, and [`Repository`] adds the order that gates give.

mod catalog;
mod contents;
mod cycles;
mod file;
mod gap;
mod kustomize;
mod layouts;
mod node;
mod object;
mod precedence;
mod repository;
mod roots;
mod sets;
mod templates;
mod written;
mod yaml;

pub use contents::Bundle;
use contents::Contents;
pub use cycles::Cycle;
pub use file::{File, NoSuchInput, Place};
pub use gap::{Gap, GapKind};
pub use node::{Node, Value};
pub use object::{HELM_HOOK, HOOK, Object, Phase, Step, is_placeholder};
pub use precedence::{Relation, awaited, earlier_of};
pub use repository::{Application, Gate, Order, Repository, Wave};
pub use written::Manifests;

pub use crate::argocd::SYNC_WAVE;
