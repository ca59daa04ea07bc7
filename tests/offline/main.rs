//! `plan`, `lint` and `init`, through the real binary.

mod checks;
mod completeness;
mod deletion;
mod exclusion;
mod files;
mod gate_table;
mod gates;
mod graph;
mod graph_rules;
mod incidents;
mod init;
mod noise;
mod output;
mod plan;
mod properties;
mod render;
mod rules;
mod sets;
mod support;
