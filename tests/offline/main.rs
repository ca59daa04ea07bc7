//! `plan`, `lint` and `init`, through the real binary.

mod checks;
mod deletion;
mod files;
mod gate_table;
mod gates;
mod graph;
mod graph_rules;
mod incidents;
mod init;
mod output;
mod plan;
mod properties;
mod rules;
mod support;
