//! WaveGate against a real Argo CD. `tests/lab/mod.rs` explains the lab that these tests share.

#[path = "../lab/mod.rs"]
mod lab;

mod the_lab;
