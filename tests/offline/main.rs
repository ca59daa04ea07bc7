//! `plan`, `lint` and `init`, through the real binary.

mod files;
mod gate_table;
mod gates;
mod graph;
mod graph_rules;
mod init;
mod output;
mod plan;
mod properties;
mod rules;
mod support;
