//! WaveGate orders Argo CD Applications across namespaces. The crate is one program; `docs/architecture.md` is its map.

mod api;
mod cli;

pub use cli::main;
