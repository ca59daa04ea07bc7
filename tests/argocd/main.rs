//! WaveGate against a real Argo CD. `tests/lab/mod.rs` explains the lab that these tests share.

#[path = "../lab/mod.rs"]
mod lab;
#[path = "../chart/promtool.rs"]
mod promtool;
#[path = "../chart/render.rs"]
mod render;

mod bad_input;
mod chart_lifecycle;
mod chart_monitoring;
mod chart_policies;
mod chart_rights;
mod cli_acting;
mod cli_errors;
mod cli_reading;
mod cli_waiting;
mod examples;
mod offline;
mod order;
mod reporting;
mod running;
mod the_lab;
