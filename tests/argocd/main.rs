//! WaveGate against a real Argo CD. `tests/lab/mod.rs` explains the lab that these tests share.

#[path = "../lab/mod.rs"]
mod lab;

mod bad_input;
mod examples;
mod order;
mod reporting;
mod running;
mod the_lab;
