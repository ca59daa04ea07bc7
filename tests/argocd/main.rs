//! WaveGate against a real Argo CD. `tests/lab/mod.rs` explains the lab that these tests share.

#[path = "../lab/mod.rs"]
mod lab;
#[path = "../chart/promtool.rs"]
mod promtool;
#[path = "../chart/render.rs"]
mod render;

mod approval;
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
mod make_before_break;
mod offline;
mod order;
mod outliving;
mod pacing;
mod reporting;
mod requests;
mod requires;
mod rollback;
mod running;
mod steering;
mod the_lab;
