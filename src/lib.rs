//! WaveGate orders Argo CD Applications across namespaces. The crate is one program; `docs/architecture.md` is its map.

mod api;
mod argocd;
mod cli;
mod controller;
mod engine;
mod lint;
mod manifests;
mod model;

pub use cli::main;
